//===- Outliner.h - From one function to its host program -----------------===//

#ifndef NVPRIMS_LIB_KERNELGEN_OUTLINE_OUTLINER_H
#define NVPRIMS_LIB_KERNELGEN_OUTLINE_OUTLINER_H

#include "KernelGen/Outline/KernelBuilder.h"
#include "KernelGen/Outline/Placement.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace mlir::nvprims {

/// Walks a function once. Fusions become launches, library ops become calls,
/// and shape ops only change what the placement knows.
class Outliner {
public:
  /// `names` counts the uses of each name in the function's module.
  Outliner(func::FuncOp function, nvkernel::HostOp host, SymbolTable &functions,
           llvm::StringMap<unsigned> &names);

  LogicalResult run();

private:
  // OutlineKernels.cpp: functions and blocks.
  void bindArguments();
  void recordLikelySizes();
  /// `results` are what the terminator passes on.
  LogicalResult lowerBlock(Block &block, ValueRange results,
                           ArrayRef<Buffer> destinations);
  LogicalResult lowerOp(Operation *op);
  LogicalResult lowerExtract(tensor::ExtractOp extract);
  LogicalResult storeResults(ValueRange results, ArrayRef<Buffer> destinations);
  /// Takes a scalar, or a tensor that the block now owns, from `slots`.
  void receive(Value value, ValueRange &slots);

  // Launches.cpp: kernels.
  FailureOr<BoundKernel> build(ValueRange tensors,
                               ArrayRef<Buffer> destinations);
  void launch(BoundKernel &bound, ArrayRef<Buffer> destinations);
  bool readsBeforeWriting(BoundKernel &bound, ArrayRef<Buffer> destinations,
                          unsigned output);
  LogicalResult lowerKernel(Operation *op);
  Buffer getPart(OffsetSizeAndStrideOpInterface insert, Buffer whole);
  std::optional<Buffer> findPutBack(Operation *op);
  /// Returns how many operands of `op` lie in `storage`.
  int64_t countReads(Operation *op, const Storage *storage);
  LogicalResult lowerScatter(Operation *op, Value input);
  LogicalResult lowerInsert(tensor::InsertSliceOp insert);
  LogicalResult lowerJoin(Operation *op);
  LogicalResult lowerSort(ArgsortOp sort);
  LogicalResult copyInto(Value tensor, const Buffer &destination);
  /// Returns where `tensor` lies, computing it first if it lies nowhere.
  FailureOr<Buffer> getBuffer(Value tensor);

  // Calls.cpp: libraries, the host framework and other functions.
  struct CallOperand {
    Value value;
    SmallVector<Poly> sizes;
    Buffer buffer;
  };
  FailureOr<CallOperand> getCallOperand(Value value);
  CallOperand getCallResult(Operation *op);
  /// Returns a view or a scalar, or null for an operand that is absent.
  Value pass(const CallOperand &operand);
  FailureOr<CallOperand> getExternOperand(OpOperand &operand, bool isChanged);
  LogicalResult lowerLibraryCall(Operation *op);
  LogicalResult lowerExtern(nvtensor::ExternOp call);
  LogicalResult lowerCallOnce(CallOnceOp call);

  // ControlFlow.cpp.
  SmallVector<Buffer> createCarriedBuffers(ValueRange values);
  SmallVector<Value> carry(ValueRange values, ArrayRef<Buffer> destinations);
  void receiveAll(ValueRange values, ValueRange slots);
  FailureOr<SmallVector<Value>> lowerBody(Block &block);
  LogicalResult lowerRegions(Operation *from, Operation *to);
  LogicalResult lowerIf(scf::IfOp branch);
  LogicalResult lowerSwitch(scf::IndexSwitchOp choice, unsigned number,
                            SmallVectorImpl<Value> &carried);
  LogicalResult lowerWhile(scf::WhileOp loop);
  LogicalResult lowerFor(scf::ForOp loop);
  LogicalResult lowerForall(scf::ForallOp loop);

  func::FuncOp function;
  nvkernel::HostOp host;
  SymbolTable &functions;
  llvm::StringMap<unsigned> &names;
  SizeAnalysis sizes;
  ImplicitLocOpBuilder b;
  Scalars scalars;
  Placement placement;
};

} // namespace mlir::nvprims

#endif // NVPRIMS_LIB_KERNELGEN_OUTLINE_OUTLINER_H
