//===- HostOps.cpp - Verifies host programs -------------------------------===//

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Verifier.h"
#include "nvprims/Dialect/NVKernel/IR/NVKernel.h"

using namespace mlir;
using namespace mlir::nvkernel;
using nvprims::NVPrimsDialect;

static size_t countDynamic(ArrayRef<int64_t> numbers) {
  return llvm::count_if(numbers, ShapedType::isDynamic);
}

SmallVector<Type> nvkernel::getSlotTypes(Type type, Attribute layout) {
  Type i64 = IntegerType::get(type.getContext(), 64);
  auto tensor = dyn_cast<RankedTensorType>(type);
  if (!tensor)
    return {i64};
  SmallVector<Type> types = {MemoryType::get(type.getContext())};
  types.append(tensor.getNumDynamicDims(), i64);
  if (auto strided = dyn_cast_or_null<StridedLayoutAttr>(layout))
    types.append(countDynamic(strided.getStrides()), i64);
  return types;
}

OwningOpRef<func::FuncOp> HostOp::declare() {
  auto function = func::FuncOp::create(getLoc(), getSymName(), getSignature());
  function.setPrivate();
  function.setArgAttrsAttr(getArgAttrsAttr());
  function.setResAttrsAttr(getResAttrsAttr());
  return function;
}

LogicalResult HostOp::verify() {
  OwningOpRef<func::FuncOp> function = declare();
  if (failed(mlir::verify(*function)))
    return failure();
  SmallVector<Type> slots;
  for (auto [i, type] : llvm::enumerate(getSignature().getInputs()))
    slots.append(getSlotTypes(
        type, function->getArgAttr(i, NVPrimsDialect::kLayoutAttrName)));
  if (!llvm::equal(slots, getBody()->getArgumentTypes()))
    return emitOpError("needs arguments of the types ") << slots;
  if (getLikely() && getLikely()->size() != slots.size())
    return emitOpError("needs a likely value for each argument");
  size_t scalars = llvm::count_if(getSignature().getResults(), [](Type type) {
    return !isa<RankedTensorType>(type);
  });
  if (!isa<ReturnOp>(getBody()->back()) ||
      getBody()->back().getNumOperands() != scalars)
    return emitOpError("must return its ") << scalars << " scalar results";

  WalkResult result = getBody()->walk([&](Operation *op) -> WalkResult {
    if (!isa<scf::IfOp, scf::WhileOp, scf::YieldOp, scf::ConditionOp>(op) &&
        (!isa_and_nonnull<NVKernelDialect, arith::ArithDialect>(
             op->getDialect()) ||
         isa<ApplyOp, LiteralOp>(op)))
      return op->emitOpError("cannot be part of a host program");
    for (OpOperand &use : op->getOpOperands()) {
      auto view = use.get().getDefiningOp<StridedViewOp>();
      auto library = dyn_cast<LibraryOp>(op);
      bool isLent =
          library && library.getLent() && use == library.getOutputMutable();
      if (isa<ViewType>(use.get().getType()) &&
          (!view || !isa<LibraryOp, HostCallOp>(op) ||
           isLent != !view.getMemory()))
        return op->emitOpError("must be a call, whose views have memory just "
                               "where it lends none");
    }
    return success();
  });
  return failure(result.wasInterrupted());
}

LogicalResult ResultOp::verify() {
  auto host = (*this)->getParentOfType<HostOp>();
  if (!host || getNumber() >= host.getSignature().getNumResults())
    return emitOpError("names no result of a host program");
  Type type = host.getSignature().getResult(getNumber());
  if (!isa<RankedTensorType>(type) ||
      getSlotTypes(type).size() != 1 + getSizes().size() ||
      host.declare()->getResultAttr(getNumber(),
                                    NVPrimsDialect::kOverwritesAttrName))
    return emitOpError("needs a new tensor, and its dynamic sizes");
  return success();
}

LogicalResult StridedViewOp::verify() {
  auto [strides, offset] = getMemRefType().getStridesAndOffset();
  if (offset != 0 || getStrides().size() != countDynamic(strides) ||
      getSizes().size() != countDynamic(getMemRefType().getShape()))
    return emitOpError("needs each dynamic size and stride, and no offset");
  return success();
}

LogicalResult LibraryOp::verify() {
  auto getType = [](Value view) {
    auto op = view.getDefiningOp<StridedViewOp>();
    return op ? dyn_cast<MemRefType>(op.getLayout()) : nullptr;
  };
  MemRefType output = getType(getOutput());
  for (OpOperand &operand : (*this)->getOpOperands()) {
    MemRefType type = getType(operand.get());
    bool isBias = getBias() && operand.getOperandNumber() == 2;
    if (!output || !type ||
        (type.getElementType() != output.getElementType() &&
         (getRoutine() != Routine::Matmul ||
          !output.getElementType().isF32())) ||
        type.getRank() != (isBias ? 1 : output.getRank()))
      return emitOpError("needs views of one rank and element type");
  }
  bool isMatmul = getRoutine() == Routine::Matmul;
  int64_t spatial = isMatmul ? 0 : output.getRank() - 2;
  if (output.getRank() < (isMatmul ? 2 : 3) || getGroupsAttr().getInt() < 1 ||
      !llvm::all_equal({spatial, std::ssize(getStride()),
                        std::ssize(getPadding()), std::ssize(getDilation())}))
    return emitOpError("has a geometry that does not fit its rank");
  return success();
}

LogicalResult HostCallOp::verify() {
  auto types = llvm::to_vector(getReturns().getAsValueRange<TypeAttr>());
  if (getOverwrites().size() != types.size() ||
      (getLayouts() && !fitLayouts(getLayoutsAttr(), types)))
    return emitOpError("needs an entry of each list for each that it returns");
  SmallVector<Type> slots;
  for (auto [type, operand] : llvm::zip(types, getOverwrites())) {
    if (operand >= static_cast<int64_t>(getInputs().size()))
      return emitOpError("overwrites no operand");
    if (operand < 0)
      slots.append(getSlotTypes(type));
  }
  if (!llvm::equal(slots, getResultTypes()))
    return emitOpError("needs results of the types ") << slots;
  return success();
}

LogicalResult LaunchOp::verifySymbolUses(SymbolTableCollection &symbols) {
  auto kernel =
      symbols.lookupNearestSymbolFrom<KernelOp>(*this, getKernelAttr());
  if (!kernel || kernel.getBuffers().size() != getBuffers().size() ||
      kernel.getSymbols().size() != getSymbols().size())
    return emitOpError("needs a kernel with as many buffers and symbols");
  return success();
}

LogicalResult RunOp::verifySymbolUses(SymbolTableCollection &symbols) {
  if (!getCondition() != !getFallback() || (getCondition() && getCycles()))
    return emitOpError("needs a GPU and a condition for a fallback");
  for (SymbolRefAttr name : {getFunctionAttr(), getFallbackAttr()}) {
    if (!name)
      continue;
    Operation *function = symbols.lookupNearestSymbolFrom(*this, name);
    StringRef expected = getCycles() ? "llvm.func" : "gpu.func";
    if (!function || function->getName().getStringRef() != expected)
      return emitOpError("names no ") << expected;
  }
  return success();
}

LogicalResult OnceOp::verifySymbolUses(SymbolTableCollection &symbols) {
  auto callee = symbols.lookupNearestSymbolFrom<HostOp>(*this, getCalleeAttr());
  if (!callee || callee->isAncestor(*this) ||
      !llvm::equal(callee.getBody()->getArgumentTypes(), getOperandTypes()) ||
      !llvm::equal(callee.getSignature().getResults(), getResultTypes(),
                   [](Type type, Type memory) {
                     return getSlotTypes(type) == ArrayRef(memory);
                   }))
    return emitOpError("needs another host program with these arguments, "
                       "and as many static tensors as results");
  return success();
}

LogicalResult TasksOp::verify() {
  if (getBody()->getNumArguments() != 1 ||
      !getBody()->getArgument(0).getType().isSignlessInteger(64))
    return emitOpError("needs one argument in its region, an i64");
  if (auto module = (*this)->getParentOfType<ModuleOp>();
      module && targetsCuda(module))
    return emitOpError("is for the CPU");
  WalkResult found = walk([](Operation *op) {
    auto alloc = dyn_cast<AllocOp>(op);
    if (!isa<LibraryOp, HostCallOp, OnceOp, ResultOp, SeedOp>(op) &&
        !(alloc && alloc.getShared()))
      return WalkResult::advance();
    op->emitOpError("needs the calling thread, and so cannot be in a task");
    return WalkResult::interrupt();
  });
  return failure(found.wasInterrupted());
}
