//===- ThreadEmitter.h - Emits the code of one GPU thread -----------------===//

#ifndef NVPRIMS_LIB_KERNELGEN_GPU_THREADEMITTER_H
#define NVPRIMS_LIB_KERNELGEN_GPU_THREADEMITTER_H

#include "KernelGen/BodyEmitter.h"
#include "KernelGen/GPU/GpuSchedule.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

namespace mlir::nvprims {

/// Some axes of a kernel as a row of vectors, whose lanes lie along the last.
///
/// Where that axis is *peeled*, its vectors begin at the first position that is
/// aligned. Each row has as many as the worst start allows, and its other
/// elements, before and after them, are its *edges*.
struct VectorSpace {
  VectorSpace(SmallVector<unsigned> axes, int64_t lanes = 1)
      : axes(std::move(axes)), lanes(lanes) {}
  /// With the lanes and the peeling of `schedule`.
  VectorSpace(SmallVector<unsigned> axes, const GpuSchedule &schedule);

  Value count(const Kernel &kernel, const Integers &integers,
              ValueRange symbols) const;
  Value countEdges(const Kernel &kernel, const Integers &integers,
                   ValueRange symbols) const;
  VectorSpace getLastAxis() const;

  SmallVector<unsigned> axes;
  int64_t lanes;
  /// As GpuSchedule::rowStart, if it is peeled.
  std::optional<Poly> rowStart;
};

/// What the launch of a GPU function has made sure of.
struct LaunchGuarantees {
  /// Vectors are whole, and as aligned as getVectorAlignment says.
  bool aligned = false;
  /// Every index fits in 31 bits.
  bool smallIndices = false;
};

/// The parameters of a GPU function, in their order.
struct ThreadParameters {
  ValueRange buffers, symbols, scratch;
  /// As abi::KernelInfo describes them.
  Value faultReport, faultLatch, faultBase;
  /// Where several launches share a grid: the block's number in its own.
  Value block = {};
};

/// A thread that falls past the end of its work does not branch around it. It
/// repeats the last vector, and is not *live*: it stores nothing and raises no
/// fault. So loads need no predicate, and every thread reaches every barrier.
class ThreadEmitter final : public BodyEmitter {
public:
  /// A place in the loops, with all that has been computed there.
  struct Point {
    State state;
    /// Null stands for true, and for all lanes.
    Value live, mask;
    std::optional<unsigned> laneAxis;
    /// Where its staged loads lie, if they come from shared memory.
    Value slot;
  };

  ThreadEmitter(ImplicitLocOpBuilder &b, const Kernel &kernel,
                ThreadParameters parameters, LaunchGuarantees guarantees,
                int64_t threadsPerBlock);

  ImplicitLocOpBuilder &getBuilder() { return b; }
  Value getScratch(unsigned index) const { return parameters.scratch[index]; }
  Value getThreadId();
  Value getBlockId();
  Value getNumBlocks();
  Value count(const VectorSpace &space);
  Value countEdges(const VectorSpace &space);
  Value getExtent(unsigned axis);

  Point getPoint() const { return {getState(), live, mask, laneAxis, slot}; }
  void goTo(const Point &point);
  /// Returns `position`, or the last before `end` in a thread that then is not
  /// live. `overruns` is false if it is known to lie before `end`.
  Value clamp(Value position, Value end, bool overruns);
  /// Binds the axes of `space` to its vector `position`.
  void bindVector(const VectorSpace &space, Value position);
  /// Binds the axes of a peeled `space` to its edge `position`.
  void bindEdge(const VectorSpace &space, Value position);
  /// Binds `axis` to its vector `position`.
  void bindVector(unsigned axis, Value position, int64_t lanes);
  /// Whether `count` is not known to be a multiple of `step`.
  static bool leavesRest(Value count, int64_t step);

  /// Emits the streams that `roots` need, other than those that are or may
  /// depend on one of `except`.
  void emitLoads(ArrayRef<Value> roots, ArrayRef<Value> except = {});
  /// Runs `body` in live threads where `condition`, which may be null, holds.
  void emitIfLive(Value condition, function_ref<void()> body);
  void emitLiveStores(const Stores &stores, Value condition = {});
  void emitAtomicAdds(const Stores &stores);
  /// Combines the inputs of `ops` at the live ones of `points` into `tuple`.
  /// The points are in order, and keep what that computes. An empty `tuple`
  /// stands for none.
  Values absorb(Combined ops, MutableArrayRef<Point> points, ValueRange tuple);
  /// Returns `tuple` in the live lanes, and `otherwise` in the rest.
  Values selectLive(ValueRange tuple, ValueRange otherwise);
  /// Emits a loop that carries `values`, and returns to the current point.
  void emitLoop(Value begin, Value end, Value step, SmallVector<Value> &values,
                function_ref<void(Value, SmallVector<Value> &)> body);

  /// Gives each of the schedule's staged loads an array in shared memory.
  void allocateStaged(const GpuSchedule &schedule);
  /// Says which vector of those arrays belongs to this point.
  void bindSlot(Value vector) { slot = vector; }
  /// Starts to copy this point's staged loads to its slot.
  void startCopies();
  /// Waits for all that this thread has started to copy.
  void awaitCopies();

  /// Returns at least `bytes` of shared memory that nothing else uses.
  Value allocateShared(int64_t bytes);
  void emitBarrier();
  /// Access a vector of register values whose `index` counts such vectors.
  Value loadVector(Value base, Value index, Type type);
  void storeVector(Value base, Value index, Value value);
  /// Combines `tuple` over `team` threads that lie `stride` apart, and gives
  /// the result to each. All threads of the block must call it.
  Values combineTeam(Combined ops, ValueRange tuple, int64_t team,
                     int64_t stride);
  /// Tells the other blocks of a cluster that this one has started.
  void announceBlock();
  /// Combines the scalars `tuple`, which all threads of a block have, over the
  /// `blocks` of a cluster.
  Values combineCluster(Combined ops, ValueRange tuple, int64_t blocks);
  Values shuffle(ValueRange tuple, gpu::ShuffleMode mode, Value operand);

private:
  void emitFault(int64_t fault) override;
  unsigned getAlignment(unsigned buffer, const Poly &index,
                        int64_t lanes) override;
  Value loadStaged(nvkernel::LoadOp load) override;
  Value emitGreater(Value lhs, Value rhs) override;
  Value widen(Value bits, Type element) override;
  Value narrow(Value f32, Type element, NanBits nans) override;
  Value round(Value f32, Type element, NanBits nans) override;

  Value bindOuterAxes(const VectorSpace &space, Value position, Value inner);
  /// Returns how many elements of a peeled row lie before its vectors.
  Value getHead(const VectorSpace &space);
  gpu::GPUFuncOp getFunction();
  /// An array of no bytes stands for the dynamic shared memory.
  LLVM::GlobalOp createShared(int64_t bytes);
  Value getExchange(int64_t bytes);
  Values combineWarps(Combined op, ValueRange tuple, int64_t warps,
                      int64_t stride);
  Value both(Value lhs, Value rhs);

  ThreadParameters parameters;
  LaunchGuarantees guarantees;
  int64_t threadsPerBlock;
  Value live, mask, slot;
  std::optional<unsigned> laneAxis;
  SmallVector<std::pair<nvkernel::LoadOp, Value>> stagedArrays;
  /// Where the warps of a column's team meet. It grows to the largest use.
  LLVM::GlobalOp exchange;
  unsigned numShared = 0, loopDepth = 0;
  bool knowsPeersStarted = false;
};

} // namespace mlir::nvprims

#endif // NVPRIMS_LIB_KERNELGEN_GPU_THREADEMITTER_H
