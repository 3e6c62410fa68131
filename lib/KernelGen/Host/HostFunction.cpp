//===- HostFunction.cpp - Lowers a function on tensors to host code -------===//

#include "KernelGen/Host/HostFunction.h"

#include "Dialect/NVPrims/IR/FunctionAttributes.h"
#include "Dialect/NVPrims/IR/NestedModules.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"
#include "nvprims/Dialect/NVTensor/IR/NVTensor.h"

using namespace mlir;
using namespace mlir::nvprims;

HostFunction::HostFunction(FunctionOpInterface function,
                           const llvm::StringMap<LoweredFunction> &functions,
                           ModuleInterface &interface, KernelTarget &target)
    : function(function), functions(functions),
      lowered(functions.at(function.getName())), interface(interface),
      target(target), sizes(function), layouts(function, sizes),
      likelySizes(function, sizes),
      b(ImplicitLocOpBuilder::atBlockEnd(function.getLoc(),
                                         &lowered.host.getBody().front())),
      integers(b, b.getI64Type()), pointer(b.getType<LLVM::LLVMPointerType>()) {
}

Value HostFunction::getSlot(Value base, int64_t slot) {
  return b.createOrFold<LLVM::GEPOp>(
      pointer, b.getI64Type(), base,
      ArrayRef<LLVM::GEPArg>{static_cast<int32_t>(slot)});
}

Value HostFunction::loadSlot(Value base, int64_t slot, Type type) {
  return LLVM::LoadOp::create(b, type, getSlot(base, slot));
}

Value HostFunction::storeSlots(ValueRange values) {
  numCallSlots = std::max<int64_t>(numCallSlots, std::ssize(values));
  for (int64_t slot : llvm::seq(std::ssize(values)))
    LLVM::StoreOp::create(b, values[slot], getSlot(callSlots, slot));
  return callSlots;
}

LogicalResult HostFunction::lowerOp(Operation *op) {
  for (Type type : op->getResultTypes())
    if (isa<ShapedType>(type) && failed(describeValue(op->getLoc(), type)))
      return failure();

  // What no buffer is bound to is computed inside whichever kernel reads it.
  if (isa<FullOp, IotaOp, FromIndexOp>(op))
    return success();
  if (isAliasOp(op)) {
    auto from = buffers.find(op->getOperand(0));
    if (from != buffers.end())
      if (auto layout = getResultAlias(op, from->second.layout, sizes))
        bind(op->getResult(0), {from->second.storage, *layout});
    return success();
  }
  if (ElementsAttr value; matchPattern(op, m_Constant(&value))) {
    FailureOr<Value> address =
        interface.getConstantAddress(b, getContext(), value);
    if (failed(address))
      return failure();
    Value result = op->getResult(0);
    Buffer buffer = adopt(Storage::Kind::Borrowed, result, *address,
                          layouts.getOrder(result));
    buffer.storage->isConstant = true;
    bind(result, buffer);
    return success();
  }
  if (auto seed = dyn_cast<PhiloxSeedLikeOp>(op)) {
    Buffer buffer = getPlace(seed, op).value_or(createTemporary(seed));
    bind(seed, buffer);
    interface.callRuntime(b, "nvprimsRtSeed", {},
                          {getContext(), getAddress(buffer)});
    return success();
  }
  if (auto check = dyn_cast<cf::AssertOp>(op)) {
    interface.emitCheck(b, getContext(), getScalar(check.getArg()),
                        check.getMsg());
    return success();
  }
  if (isa<CatOp, ComplexOp>(op))
    return lowerJoin(op);
  if (isa<tensor::InsertSliceOp>(op))
    return lowerInsert(op);
  if (isa<CallOnceOp>(op))
    return lowerCallOnce(op);
  if (isa<RandLikeOp, NativeBatchNormOp>(op) ||
      isa_and_nonnull<nvtensor::NVTensorDialect>(op->getDialect()))
    return isa<nvtensor::ExternOp>(op) ? lowerExtern(op) : lowerLibraryCall(op);
  if (isa_and_nonnull<NVPrimsDialect>(op->getDialect()))
    return lowerKernel(op);
  if (isa<scf::IfOp>(op))
    return lowerIf(op);
  if (isa<scf::WhileOp>(op))
    return lowerWhile(op);
  if (isa<tensor::ExtractOp>(op))
    return lowerExtract(op);
  if (isa<tensor::DimOp, affine::AffineApplyOp>(op) ||
      isa_and_nonnull<arith::ArithDialect>(op->getDialect()))
    return lowerScalarOp(op);
  return op->emitOpError("cannot be compiled by nvprims");
}

/// `destinations` says where the terminator's operands go. That of a scalar has
/// no storage.
LogicalResult HostFunction::lowerBlock(Block &block,
                                       ArrayRef<Buffer> destinations) {
  addChecks(block);
  emitReadyChecks();
  findPlaces(block, destinations);
  for (Operation &op : block) {
    current = &op;
    b.setLoc(op.getLoc());
    size_t known = leaves.size();
    if (failed(&op == &block.back() ? storeTerminatorOperands(&op, destinations)
                                    : lowerOp(&op)))
      return failure();
    if (leaves.size() != known)
      emitReadyChecks();
    releaseAfter(&op);
  }
  current = block.getParentOp();
  return success();
}

/// Only the host's own calls, which are of public functions, release anything.
static bool isReleased(FunctionOpInterface function,
                       const abi::FunctionInfo &info, unsigned argument) {
  return function.getArgAttr(argument, kReleasedAttrName) &&
         function.isPublic() && !info.arguments[argument].constant &&
         llvm::none_of(info.results, [&](const abi::ValueInfo &result) {
           return result.overwrites == argument;
         });
}

void HostFunction::lowerArguments() {
  Value slots = lowered.host.getArgument(1);
  int64_t slot = 0;
  auto next = [&] { return loadSlot(slots, slot++, b.getI64Type()); };
  for (auto [argument, info] :
       llvm::zip(function.getArguments(), lowered.info.arguments)) {
    if (info.kind == abi::ValueInfo::Kind::Scalar) {
      bindScalar(argument, next());
      continue;
    }
    Value address = loadSlot(slots, slot++, pointer);
    bindSizes(argument, next);
    Buffer buffer =
        adopt(Storage::Kind::Borrowed, argument, address, info.order);
    buffer.storage->isConstant = info.constant;
    if (isReleased(function, lowered.info, argument.getArgNumber())) {
      buffer.storage->kind = Storage::Kind::Temporary;
      buffer.storage->released = argument;
    }
    for (auto [stride, stated] :
         llvm::zip(buffer.layout.strides, info.strides)) {
      if (stated != abi::kDynamic) {
        stride = stated;
        continue;
      }
      const Atom *leaf = sizes.createLeaf(Atom::Kind::Size);
      leaves[leaf] = next();
      stride = Poly(leaf);
    }
    bind(argument, buffer);
  }
  for (const abi::ValueInfo &info : lowered.info.results) {
    resultSlots.push_back(slot);
    slot += info.getNumSlots();
  }
}

LogicalResult HostFunction::lowerBody() {
  Block &body = function.front();
  findLastUses(body);
  lowerArguments();
  SmallVector<Buffer> destinations;
  ValueRange results = body.getTerminator()->getOperands();
  for (auto [number, value, info] :
       llvm::enumerate(results, lowered.info.results)) {
    if (info.kind == abi::ValueInfo::Kind::Scalar) {
      destinations.push_back({});
    } else if (info.overwrites >= 0) {
      Value argument = function.getArgument(info.overwrites);
      destinations.push_back(buffers.at(argument));
      destinations.back().storage->overwritten = argument;
      for (auto [has, needs] :
           llvm::zip(sizes.getSizes(value), sizes.getSizes(argument)))
        if (has != needs)
          checks.push_back({SizeRule::Constraint::Kind::Equal, has, needs,
                            function,
                            "overwrites an axis of size {1} with one of {0}"});
    } else {
      destinations.push_back(
          createBuffer(Storage::Kind::Result, value, info.order));
      destinations.back().storage->resultNumber = number;
    }
  }
  if (failed(lowerBlock(body, destinations)))
    return failure();
  for (auto [value, slot] : llvm::zip(results, resultSlots)) {
    if (isa<RankedTensorType>(value.getType()))
      continue;
    Value scalar = getScalar(value);
    if (scalar.getType().isInteger(1))
      scalar = arith::ExtUIOp::create(b, b.getI64Type(), scalar);
    LLVM::StoreOp::create(b, integers.get(scalar),
                          getSlot(lowered.host.getArgument(1), slot));
  }
  return success();
}

LogicalResult HostFunction::lower() {
  // These two sizes are known only at the end.
  auto slotCount = arith::ConstantIntOp::create(b, 0, 64);
  auto arenaSize = arith::ConstantIntOp::create(b, 0, 64);
  callSlots = LLVM::AllocaOp::create(b, pointer, b.getI64Type(), slotCount);
  arenaAddress = interface.callRuntime(b, "nvprimsRtAlloc", pointer,
                                       {getContext(), arenaSize});
  if (failed(lowerBody()))
    return failure();
  slotCount.setValueAttr(b.getI64IntegerAttr(numCallSlots));
  arenaSize.setValueAttr(b.getI64IntegerAttr(arena.getSize()));
  if (arenaAddress.use_empty())
    arenaAddress.getDefiningOp()->erase();
  else
    interface.callRuntime(b, "nvprimsRtFree", {}, {getContext(), arenaAddress});
  LLVM::ReturnOp::create(b, ValueRange());
  return success();
}

LogicalResult nvprims::lowerToHostFunctions(ModuleInterface &interface,
                                            KernelTarget &target) {
  if (failed(refuseNestedModules(interface.getModule())))
    return failure();
  auto sources = llvm::to_vector(interface.getModule().getOps<func::FuncOp>());
  llvm::StringMap<LoweredFunction> functions;
  for (func::FuncOp source : sources) {
    if (!source.getBody().hasOneBlock())
      return source.emitOpError("needs a body of one block to be compiled");
    FailureOr<abi::FunctionInfo> info = describeFunction(source);
    if (failed(info))
      return failure();
    functions[source.getName()] = {
        *info, interface.createHostFunction(source.getLoc(), source.getName())};
    if (source.isPublic())
      interface.getInfo().functions.push_back(*info);
  }
  for (func::FuncOp source : sources)
    if (failed(HostFunction(source, functions, interface, target).lower()))
      return failure();
  for (func::FuncOp source : sources)
    source.erase();
  return success();
}
