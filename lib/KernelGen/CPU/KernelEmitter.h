//===- KernelEmitter.h - The loops of a CPU kernel ------------------------===//

#ifndef NVPRIMS_LIB_KERNELGEN_CPU_KERNELEMITTER_H
#define NVPRIMS_LIB_KERNELGEN_CPU_KERNELEMITTER_H

#include "KernelGen/BodyEmitter.h"
#include "KernelGen/CPU/WorkShares.h"

namespace mlir::nvprims {

inline constexpr unsigned kCacheLineBytes = 64;

/// Lays out the scratch memory of a kernel: one array for each of its carried
/// values, partial results or column sums.
struct ScratchLayout {
  /// Byte offsets, by the value that the array holds.
  DenseMap<Value, Value> offsets;
  /// Null if there is no array.
  Value bytes;

  ScratchLayout(const Kernel &kernel, const CpuSchedule &schedule,
                const WorkShares &shares, const Integers &integers);
};

/// Returns how many functions the kernel has, which run one after another.
unsigned getNumLaunches(const Kernel &kernel, const CpuSchedule &schedule);

/// Returns how many tasks the function `launch` has.
Value getNumTasks(const Kernel &kernel, const CpuSchedule &schedule,
                  const WorkShares &shares, unsigned launch);

/// Emits the body of one function of a kernel, at the start of that function.
class KernelEmitter : public BodyEmitter {
public:
  KernelEmitter(ImplicitLocOpBuilder &b, const Kernel &kernel,
                const CpuSchedule &schedule, ValueRange buffers,
                ValueRange symbols, Value scratch);

  /// Runs tasks [begin, end) of `launch`, and returns a fault or zero as an
  /// i32.
  Value emitTasks(unsigned launch, Value begin, Value end);

private:
  friend class ProductEmitter;
  using LoopBody = function_ref<Values(Value position, ValueRange carried)>;
  /// A range [first, end) of positions along an axis.
  struct Range {
    Value first, end;
  };

  void emitFault(int64_t fault) override;
  bool keepsNanPayloads() const override;
  Value emitGreater(Value lhs, Value rhs) override;
  Value widen(Value bits, Type element) override;
  Value narrow(Value f32, Type element, NanBits nans) override;
  bool prefersWholeLoads() const override { return true; }

  Value allocate(Type element, Value count);
  Value getScratch(Value owner);
  Value getExtent(unsigned axis);
  /// Emits a loop, each step of which has a Scope of its own.
  Values emitLoop(Range range, int64_t step, ValueRange initial, LoopBody body);
  void emitLoop(Range range, int64_t step, function_ref<void(Value)> body);
  /// Each side has a Scope of its own. A constant condition emits only one.
  Values emitIf(Value condition, function_ref<Values()> onTrue,
                function_ref<Values()> onFalse);
  /// Emits a loop over the lane axis: whole vectors, then a masked one.
  Values emitLaneLoop(Range range, ValueRange initial, LoopBody body);
  /// Returns the mask for lanes from `first` on, unless they always fit.
  Value getTailMask(unsigned axis, Value first, int64_t lanes);
  /// Binds the parallel axes that `item` has one point of, and returns its
  /// range of each.
  SmallVector<Range> bindItem(Value item);

  void emitInsideOrAtEdge(function_ref<void()> body);
  void emitPointwise(Value item);
  void emitTranspose(Value item, const DenseMap<Value, Value> &tiles);
  /// Transposes a square, whose side is a power of two.
  void transposeVectors(Values &rows);
  Values loadSquare(Value load, Value row, Value column, bool isAtEdge);
  Values loadWholeOrEdge(Value load, Value row, Value column);
  void fillTile(Value load, Value tile, Range rows, Range columns);

  void allocateInterleaved();
  Value getInterleavedLanes(Operation *access);
  Value loadStaged(nvkernel::LoadOp load) override;
  bool storeStaged(nvkernel::StoreOp store, Value bits) override;
  void moveInterleaved(Operation *access);
  /// Runs `body` between reading the short rows of the lanes and writing them.
  void emitInterleaved(function_ref<void()> body);
  void emitShortRows(Value item);

  /// Access `lanes` lanes of a tuple, with each member in an array of its own.
  Values loadTuple(Combined ops, function_ref<Value(Value)> getArray,
                   Value index, int64_t lanes);
  void storeTuple(Combined ops, function_ref<Value(Value)> getArray,
                  Value index, ValueRange tuple);
  /// Combines, in order, the tuples that `tasks` left `stride` apart.
  Values combineTasks(Combined ops, Range tasks, Value stride, Value offset,
                      int64_t lanes);
  /// Returns where the item starts along the last parallel axis.
  Value bindRow(Value item);
  Range bindBlock(Value block, Value &scratchIndex);
  Values emitPass(unsigned stage, Range blocks);
  Values emitSegment(unsigned stage, Value segment);
  Values emitWholePass(unsigned stage);
  Values emitElement(unsigned stage, Combined accumulated,
                     ValueRange accumulators, Value scratchIndex);
  void emitWholeOrLast(Value first, function_ref<void()> body);
  void emitRow(Value item);
  void emitSplitTask(unsigned stage, Value task);
  void emitRowTasks(Range tasks);
  void emitColumnTotals(Value block);

  /// An item of a contraction, and those that take each block of steps with it.
  struct ProductItem {
    Value number;
    Range group, rows, columns;
  };
  Value getSums(const Product &product, const ProductItem &item);
  void emitCrossedEpilogue(const ProductItem &item);
  void emitEpilogue(const ProductItem &item);
  void emitContraction(Range tasks);

  enum class Prefetch { IntoL1, IntoL2, ForOneUse, ForWriting };
  void prefetchLine(Value address, Prefetch kind);
  /// Fetches `count` elements from `index` on, which may lie past the buffer.
  void prefetch(unsigned buffer, const Poly &index, int64_t count,
                Prefetch kind);
  void prefetch(unsigned buffer, Value first, int64_t count, Prefetch kind);
  /// Returns the loads of consecutive lanes that the pass `stage` makes.
  SmallVector<nvkernel::LoadOp> getStreamedLoads(unsigned stage);
  void prefetchAhead(unsigned buffer, const Poly &index, int64_t count);
  void prefetchAhead(unsigned stage);
  void prefetchGatheredRows();
  void prefetchColumns(unsigned stage);
  void prefetchSquare(nvkernel::LoadOp load);
  void prefetchRow(unsigned stage);
  void findStreamedResults();
  void storeLanes(unsigned buffer, Value bits, Value address,
                  unsigned alignment) override;

  const CpuSchedule &schedule;
  const Integers &integers;
  SmallVector<Value> buffers, symbols;
  WorkShares shares;
  ScratchLayout layout;
  Value scratch, faults;
  /// For each buffer whose stores may bypass the caches, whether they do.
  DenseMap<unsigned, Value> streamsResult;
  /// The columns of a contraction's block, where they are `cached`.
  Value staged;
  /// A transposed square of each of its sums, where it `storesAcross`.
  Value crossed;
  /// This task's array for each carried value and each column's result.
  DenseMap<Value, Value> rowArrays;
  DenseMap<Operation *, Value> interleavedTiles;
};

} // namespace mlir::nvprims

#endif // NVPRIMS_LIB_KERNELGEN_CPU_KERNELEMITTER_H
