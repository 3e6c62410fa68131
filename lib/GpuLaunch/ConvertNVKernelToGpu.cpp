//===- ConvertNVKernelToGpu.cpp - The exit for other GPU runtimes ---------===//

#include "GpuLaunch/MemRefConverter.h"

#include "KernelGen/Host/ModuleInterface.h"
#include "KernelGen/Schedule.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "nvprims/GpuLaunch/Passes.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/FormatVariadic.h"

namespace mlir::nvprims {
#define GEN_PASS_DEF_CONVERTNVKERNELTOGPUPASS
#include "nvprims/GpuLaunch/Passes.h.inc"
} // namespace mlir::nvprims

using namespace mlir;
using namespace mlir::nvkernel;
using namespace mlir::nvprims;

/// Declares the function on its first use with these types.
ValueRange MemRefConverter::call(const Twine &name, ValueRange operands,
                                 TypeRange results) {
  FunctionType type = b.getFunctionType(operands.getTypes(), results);
  Operation *&callee = symbols.made[{b.getStringAttr(name), type}];
  if (!callee) {
    callee = func::FuncOp::create(b.getLoc(), name.str(), type);
    cast<func::FuncOp>(callee).setPrivate();
    symbols.table.insert(callee);
  }
  return func::CallOp::create(b, cast<func::FuncOp>(callee), operands)
      .getResults();
}

static std::string getSuffix(Value memref) {
  return llvm::formatv("_{0}", getElementTypeOrSelf(memref));
}

LogicalResult MemRefConverter::convertLibrary(LibraryOp op) {
  bool isMatmul = op.getRoutine() == Routine::Matmul;
  if (op.getResidual() || op.getActivation() != nvtensor::Activation::None ||
      (op.getBias() && !isMatmul))
    return op.emitOpError("needs --nvprims-split-epilogues first");
  if (op.getLent()) {
    auto view = op.getOutput().getDefiningOp<StridedViewOp>();
    MemRefType type = view.getMemRefType();
    abi::ValueInfo info =
        describeValue(b.getLoc(), RankedTensorType::get(type.getShape(),
                                                        type.getElementType()))
            .value_or(abi::ValueInfo());
    Value memory = allocate(countBytes(b, info, get(view.getSizes())));
    mapping.map(op.getLent(), memory);
    mapping.map(op.getOutput(), memory);
  }
  auto operands = llvm::map_to_vector(op->getOperands(),
                                      [&](Value view) { return pass(view); });
  std::string name = "nvprims_" + stringifyRoutine(op.getRoutine()).str();
  if (!isMatmul) {
    name += llvm::formatv("_{0}d", op.getStride().size());
    for (ArrayRef<int64_t> list :
         {op.getStride(), op.getPadding(), op.getDilation()})
      for (int64_t number : list)
        operands.push_back(integers.get(number));
    operands.append({integers.get(op.getGroupsAttr().getInt()),
                     integers.get(op.getTransposed() ? 1 : 0)});
  }
  call(name + (op.getBias() ? "_bias" : "") + getSuffix(operands[0]), operands);
  return success();
}

void MemRefConverter::convertExtern(HostCallOp op) {
  SmallVector<Type> returned, types;
  for (auto [i, type] :
       llvm::enumerate(op.getReturns().getAsValueRange<TypeAttr>())) {
    if (op.getOverwrites()[i] >= 0)
      continue;
    returned.push_back(type);
    types.push_back(getBoundaryType(
        type, op.getLayouts() ? op.getLayoutsAttr()[i] : nullptr));
  }
  auto operands = llvm::map_to_vector(op.getInputs(),
                                      [&](Value input) { return pass(input); });
  SmallVector<Value> slots;
  for (auto [value, type] :
       llvm::zip(call(op.getTarget(), operands, types), returned))
    slots.append(takeApart(value, type));
  mapping.map(op.getResults(), slots);
}

LogicalResult MemRefConverter::convertOnce(OnceOp op) {
  for (Value argument : op.getArguments())
    if (argument.getDefiningOp<OffsetOp>() &&
        locate(argument).first.getType() != memoryType)
      return op.emitOpError("cannot pass part of an argument as a memref");
  OwningOpRef<func::FuncOp> callee =
      symbols.table.lookup<HostOp>(op.getCallee()).declare();
  ValueRange slots = op.getArguments();
  SmallVector<Value> operands;
  for (auto [i, type] : llvm::enumerate(callee->getArgumentTypes()))
    operands.push_back(putTogether(
        slots, type, callee->getArgAttr(i, NVPrimsDialect::kLayoutAttrName)));
  auto once = func::CallOp::create(
      b, op.getCallee(), getBoundaryType(*callee).getResults(), operands);
  for (auto [from, to, type] :
       llvm::zip(op.getResults(), once.getResults(), callee->getResultTypes()))
    mapping.map(from, kept.emplace_back(takeApart(to, type)[0]));
  return success();
}

LogicalResult MemRefConverter::convertReturn(ReturnOp op) {
  SmallVector<Value> values;
  ValueRange scalars = op.getValues();
  for (auto [i, type] : llvm::enumerate(source->getResultTypes())) {
    if (source->getResultAttr(i, NVPrimsDialect::kOverwritesAttrName))
      continue;
    ValueRange slots = results[i];
    bool isTensor = isa<RankedTensorType>(type);
    if (isTensor && slots.empty())
      return op.emitOpError("lacks result ") << i;
    values.push_back(
        putTogether(isTensor ? slots : scalars, type,
                    source->getResultAttr(i, NVPrimsDialect::kLayoutAttrName)));
  }
  func::ReturnOp::create(b, values);
  return success();
}

LogicalResult MemRefConverter::convertOwn(Operation *op) {
  LogicalResult status = success();
  auto give = [&](Value value) { mapping.map(op->getResult(0), value); };
  TypeSwitch<Operation *>(op)
      .Case([&](AllocOp alloc) { give(allocate(get(alloc.getBytes()))); })
      .Case([&](FreeOp free) {
        if (!free.getArgument() &&
            llvm::none_of(free.getMemory().getUsers(), llvm::IsaPred<ResultOp>))
          createAndWait<gpu::DeallocOp>({}, get(free.getMemory()));
      })
      .Case([&](ResultOp result) {
        Type type = source->getResultTypes()[result.getNumber()];
        give(result.getAdopted()
                 ? get(result.getAdopted())
                 : allocate(countBytes(b,
                                       describeValue(b.getLoc(), type)
                                           .value_or(abi::ValueInfo()),
                                       get(result.getSizes()))));
        SmallVector<Value> &slots = results[result.getNumber()] = {result};
        llvm::append_range(slots, result.getSizes());
      })
      .Case([&](AddressOp address) {
        auto [base, bytes] = locate(address.getMemory());
        give(integers.add(
            toI64(memref::ExtractAlignedPointerAsIndexOp::create(b, base)),
            bytes));
      })
      .Case<ReadOp, SeedOp>([&](auto access) {
        auto [base, bytes] = locate(access.getMemory());
        Type bits = isa<ReadOp>(op) ? op->getResultTypes()[0] : b.getI64Type();
        Type element = getElementTypeOrSelf(base).isInteger(8)
                           ? bits
                           : getElementTypeOrSelf(base);
        Value view =
            createView(base, bytes,
                       MemRefType::get({}, element,
                                       b.getAttr<StridedLayoutAttr>(
                                           kDynamic, ArrayRef<int64_t>())),
                       {}, {});
        if (isa<SeedOp>(op))
          return void(call("nvprims_seed", view));
        Value value = call("nvprims_read" + getSuffix(view), view, element)[0];
        give(element.isInteger(1)
                 ? arith::ExtUIOp::create(b, bits, value)
                 : b.createOrFold<arith::BitcastOp>(bits, value));
      })
      .Case([&](CheckOp check) {
        cf::AssertOp::create(b, get(check.getCondition()),
                             describeOp(b.getLoc(), check.getMessage()));
      })
      .Case([&](RunOp run) {
        // A grid may not be empty.
        OpBuilder::InsertionGuard restore(b);
        Value hasBlocks = integers.less(0, get(run.getCount()));
        if (!getConstantIntValue(hasBlocks) || isZeroInteger(hasBlocks))
          b.setInsertionPoint(scf::IfOp::create(b, hasBlocks).thenYield());
        if (run.getCondition()) {
          auto branch = scf::IfOp::create(b, get(run.getCondition()),
                                          /*withElseRegion=*/true);
          b.setInsertionPoint(branch.elseYield());
          launch(run, run.getFallbackAttr());
          b.setInsertionPoint(branch.thenYield());
        }
        launch(run, run.getFunction());
      })
      .Case([&](DataOp data) { status = convertData(data); })
      .Case([&](LibraryOp library) { status = convertLibrary(library); })
      .Case([&](HostCallOp other) { convertExtern(other); })
      .Case([&](OnceOp once) { status = convertOnce(once); })
      .Case([&](ReturnOp end) { status = convertReturn(end); })
      .Case([&](LaunchOp launch) {
        status = launch.emitOpError("needs --nvprims-emit-kernels first");
      });
  return status;
}

LogicalResult MemRefConverter::run() {
  if (failed(describeFunction(*source)))
    return failure();
  auto function =
      func::FuncOp::create(b, host.getName(), getBoundaryType(*source));
  function.setVisibility(host.getVisibility());
  b.setInsertionPointToStart(function.addEntryBlock());
  SmallVector<Value> slots;
  for (auto [i, type] : llvm::enumerate(source->getArgumentTypes()))
    slots.append(
        takeApart(function.getArgument(i), type,
                  source->getArgAttr(i, NVPrimsDialect::kLayoutAttrName)));
  mapping.map(host.getBody()->getArguments(), slots);
  if (failed(convert(*host.getBody())))
    return failure();
  for (Value memory : kept) {
    b.setInsertionPoint(memory.getParentBlock()->getTerminator());
    createAndWait<gpu::DeallocOp>({}, memory);
  }
  return success();
}

static LogicalResult convertHosts(ModuleOp module) {
  if (!targetsCuda(module) || module.lookupSymbol(abi::kInfoSymbol))
    return emitError(module.getLoc(),
                     "needs host programs for the target cuda");
  Symbols symbols(module);
  for (auto kernels : module.getOps<gpu::GPUModuleOp>()) {
    for (auto kernel : llvm::to_vector(kernels.getOps<gpu::GPUFuncOp>())) {
      if (!kernel.getKnownBlockSize())
        return kernel.emitOpError("needs a known_block_size");
      kernel->remove();
      symbols.emitted[SymbolRefAttr::get(kernels.getNameAttr(),
                                         SymbolRefAttr::get(kernel))] = kernel;
    }
  }
  auto hosts = llvm::to_vector(module.getOps<HostOp>());
  for (HostOp host : hosts)
    if (failed(MemRefConverter(host, symbols).run()))
      return failure();
  for (HostOp host : hosts)
    host.erase();
  module->removeAttr(NVKernelDialect::kTargetAttrName);
  module->removeAttr(kDeterministicAttrName);
  return success();
}

namespace {
struct ConvertNVKernelToGpuPass
    : nvprims::impl::ConvertNVKernelToGpuPassBase<ConvertNVKernelToGpuPass> {
  void runOnOperation() override {
    if (failed(convertHosts(getOperation())))
      signalPassFailure();
  }
};
} // namespace
