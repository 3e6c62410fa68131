//===- HostFunction.h - Lowers a function on tensors to host code ---------===//

#ifndef NVPRIMS_LIB_KERNELGEN_HOST_HOSTFUNCTION_H
#define NVPRIMS_LIB_KERNELGEN_HOST_HOSTFUNCTION_H

#include "KernelGen/Host/Arena.h"
#include "KernelGen/Host/Layouts.h"
#include "KernelGen/Host/LikelySizes.h"
#include "KernelGen/Integers.h"
#include "KernelGen/KernelBuilder.h"
#include "KernelGen/KernelTarget.h"
#include "mlir/IR/IRMapping.h"

namespace mlir::nvprims {

/// A function of the program, and the host function that stands for it.
struct LoweredFunction {
  abi::FunctionInfo info;
  LLVM::LLVMFuncOp host;
};

/// Walks a function once, knowing at compile time where each tensor lies. Shape
/// ops only change that knowledge. Fusions become launches, and library ops
/// become calls.
class HostFunction : private LaunchSite {
public:
  HostFunction(FunctionOpInterface function,
               const llvm::StringMap<LoweredFunction> &functions,
               ModuleInterface &interface, KernelTarget &target);

  LogicalResult lower();

private:
  /// A block of device memory. It is allocated when its address is first
  /// needed.
  struct Storage {
    enum class Kind {
      /// An argument or a constant.
      Borrowed,
      /// Freed after its last use.
      Temporary,
      /// Leaves its region through the terminator.
      Yielded,
      /// A result of the function.
      Result,
    };
    Kind kind;
    Poly bytes = 0;
    Value address = {};
    /// The block in which it is allocated, and its last user there.
    Block *block = nullptr;
    Operation *lastUse = nullptr;
    std::optional<int64_t> arenaOffset = {};
    unsigned resultNumber = 0;
    bool isConstant = false;
    /// The argument that it holds, if a result overwrites that.
    Value overwritten = {};
    /// The argument that it holds, if that is a temporary for the host to free.
    BlockArgument released = {};
    /// The last op of `block` to read a tensor that lies in it.
    Operation *lastReader = nullptr;
    /// A temporary that the host owns, and so can keep or take for a result.
    bool isShared = false;
    /// The host may have kept it, so its elements must stay as they are.
    bool isKept = false;
    /// For a result, the shared memory that holds its elements already.
    Value adopted = {};
  };

  struct Buffer {
    Storage *storage;
    Strided layout;
  };

  // LaunchSite
  ImplicitLocOpBuilder &getBuilder() override { return b; }
  Value getContext() override { return lowered.host.getArgument(0); }
  Value storeSlots(ValueRange values) override;
  Value allocateScratch(Value bytes) override;

  // HostFunction.cpp: blocks and slots.
  LogicalResult lowerBlock(Block &block, ArrayRef<Buffer> destinations);
  LogicalResult lowerOp(Operation *op);
  void lowerArguments();
  LogicalResult lowerBody();
  Value getSlot(Value base, int64_t slot);
  Value loadSlot(Value base, int64_t slot, Type type);

  // Scalars.cpp: sizes, scalars, and the checks on them.
  LogicalResult lowerScalarOp(Operation *op);
  LogicalResult lowerExtract(Operation *op);
  Value evaluate(const Poly &poly);
  bool canEvaluate(const Poly &poly) const;
  Value getScalar(Value scalar);
  void bindScalar(Value scalar, Value host);
  /// Binds the dynamic sizes of `tensor` to what `next` gives, one by one.
  void bindSizes(Value tensor, function_ref<Value()> next);
  void addChecks(Block &block);
  void emitReadyChecks();

  // Buffers.cpp: where tensors lie, and for how long.
  void findLastUses(Block &block);
  void findPlaces(Block &block, ArrayRef<Buffer> destinations);
  Buffer createBuffer(Storage::Kind kind, Value tensor,
                      ArrayRef<int64_t> order);
  Buffer createTemporary(Value tensor);
  /// Memory for an operand of an extern call, in the layout that it states.
  Buffer createShared(OpOperand &operand);
  /// Describes memory that exists already.
  Buffer adopt(Storage::Kind kind, Value tensor, Value address,
               ArrayRef<int64_t> order);
  /// Returns the place that a later op would like `tensor` to be computed in.
  std::optional<Buffer> getPlace(Value tensor, Operation *producer);
  void bind(Value tensor, const Buffer &buffer);
  void keepUntil(Storage *storage, Operation *op);
  void release(Storage &storage);
  void releaseAfter(Operation *op);
  Value getAddress(const Buffer &buffer);
  void allocate(Storage &storage, Value bytes);
  /// Returns where `tensor` lies, computing it first if it lies nowhere.
  FailureOr<Buffer> getBuffer(Value tensor);
  Storage *getStorage(Value tensor);
  Value getReturned(unsigned number);
  bool liesAt(Value tensor, const Buffer &place);
  bool handOver(Value tensor, const Buffer &result);
  LogicalResult storeTerminatorOperands(Operation *terminator,
                                        ArrayRef<Buffer> destinations);

  // Launches.cpp: kernels.
  FailureOr<std::unique_ptr<BoundKernel>>
  build(ValueRange tensors, ArrayRef<Buffer> destinations,
        const AssumedSizes &assumed = {});
  /// Runs `general`, or its twin for likely sizes where the call has those.
  LogicalResult launch(const BoundKernel &general, ValueRange tensors,
                       ArrayRef<Buffer> destinations);
  bool readsBeforeWriting(const BoundKernel &bound,
                          ArrayRef<Buffer> destinations, unsigned output);
  LogicalResult lowerKernel(Operation *op);
  LogicalResult lowerScatter(Operation *op, Value input);
  LogicalResult lowerInsert(Operation *op);
  LogicalResult lowerJoin(Operation *op);
  LogicalResult copyInto(Value tensor, const Buffer &destination);
  /// Returns the input of the scatter that `op` is or ends in, if any.
  static Value getScatterInput(Operation *op);
  /// Whether that scatter's index and updates do not read its input.
  static bool readsScatterInputOnce(Operation *op);

  // Calls.cpp: libraries, the host framework and other functions.
  struct CallOperand {
    Value value;
    SmallVector<Poly> sizes;
    Buffer buffer;
  };
  FailureOr<CallOperand> getCallOperand(Value value);
  CallOperand getCallResult(Operation *op);
  abi::ValueInfo pass(const CallOperand &operand, SmallVector<Value> &values);
  Value addCall(abi::CallInfo call);
  Value emitCall(abi::CallInfo call, ValueRange values);
  LogicalResult borrowResult(Operation *op, abi::CallInfo call,
                             MutableArrayRef<CallOperand> operands);
  FailureOr<CallOperand> getExternOperand(OpOperand &operand, bool isChanged);
  LogicalResult lowerLibraryCall(Operation *op);
  LogicalResult lowerExtern(Operation *op);
  LogicalResult lowerCallOnce(Operation *op);

  // ControlFlow.cpp.
  SmallVector<Type> getCarriedTypes(TypeRange types);
  SmallVector<Buffer> createCarriedBuffers(ValueRange values);
  SmallVector<Value> carry(ValueRange values, ArrayRef<Buffer> destinations);
  void bindCarried(ValueRange values, ValueRange carried);
  LogicalResult lowerRegion(Region &from, Region &to);
  LogicalResult lowerIf(Operation *op);
  LogicalResult lowerWhile(Operation *op);

  FunctionOpInterface function;
  const llvm::StringMap<LoweredFunction> &functions;
  LoweredFunction lowered;
  ModuleInterface &interface;
  KernelTarget &target;
  SizeAnalysis sizes;
  Layouts layouts;
  LikelySizes likelySizes;
  ImplicitLocOpBuilder b;
  Integers integers;
  Type pointer;
  /// The op that is being lowered.
  Operation *current = nullptr;

  DenseMap<const Atom *, Value> leaves;
  IRMapping scalars;
  /// The checks of the current block that wait for a leaf.
  SmallVector<SizeAnalysis::Constraint> checks;

  std::deque<Storage> storages;
  DenseMap<Value, Buffer> buffers, places;
  DenseMap<Value, Operation *> lastUses;
  DenseMap<Operation *, SmallVector<Storage *>> releases;
  /// What the kernel being launched has asked for.
  SmallVector<Storage> scratch;
  Arena arena;
  Value arenaAddress;

  /// The first slot of each result, and the slots that calls are made with.
  SmallVector<int64_t> resultSlots;
  Value callSlots;
  int64_t numCallSlots = 0;
};

} // namespace mlir::nvprims

#endif // NVPRIMS_LIB_KERNELGEN_HOST_HOSTFUNCTION_H
