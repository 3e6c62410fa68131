//===- ReferencePipeline.cpp - The slow, independent target ---------------===//
//
// Runs a program through --convert-nvprims-to-linalg and upstream passes alone.
// What upstream code would take from the C library, memory and a way to fail,
// it gets from the runtime instead.
//
//===----------------------------------------------------------------------===//

#include "Reference/ReferencePipeline.h"

#include "CallingConvention.h"
#include "Conversion/NVPrimsToLinalg/Preparation.h"
#include "Conversion/NVTensorToNVPrims/SizeChecks.h"
#include "Dialect/NVPrims/IR/NestedModules.h"
#include "UpstreamPipelines.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/Utils/Utils.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Transforms/RegionUtils.h"
#include "mlir/Transforms/WalkPatternRewriteDriver.h"
#include "nvprims/Conversion/NVPrimsToLinalg/Passes.h"
#include "nvprims/Dialect/NVTensor/Transforms/Passes.h"

using namespace mlir;
using namespace mlir::nvprims;

/// Inlines the calls in `function`. `active` holds its direct and indirect
/// callers.
static LogicalResult inlineCalls(func::FuncOp function, SymbolTable &symbols,
                                 SmallPtrSetImpl<Operation *> &active) {
  active.insert(function);
  WalkResult result = function.walk([&](Operation *call) -> WalkResult {
    if (!isa<func::CallOp, CallOnceOp>(call))
      return success();
    auto callee = symbols.lookup<func::FuncOp>(
        call->getAttrOfType<FlatSymbolRefAttr>("callee").getAttr());
    if (!callee || !callee.getBody().hasOneBlock() || active.contains(callee))
      return call->emitOpError(
          "needs a callee with one block and no recursion");
    if (failed(inlineCalls(callee, symbols, active)))
      return failure();
    IRRewriter rewriter(call);
    IRMapping mapping;
    mapping.map(callee.getArguments(), call->getOperands());
    for (Operation &op : callee.front().without_terminator())
      rewriter.clone(op, mapping);
    rewriter.replaceOp(call,
                       llvm::map_to_vector(
                           callee.front().getTerminator()->getOperands(),
                           [&](Value value) { return mapping.lookup(value); }));
    return success();
  });
  active.erase(function);
  return failure(result.wasInterrupted());
}

/// Frees a buffer after its last use. One that passes through a region's
/// arguments or results stays until the runtime ends the call.
static void freeAfterLastUse(memref::AllocOp alloc) {
  Operation *last = alloc;
  SmallVector<Value> aliases = {alloc};
  while (!aliases.empty()) {
    for (Operation *user : aliases.pop_back_val().getUsers()) {
      Operation *ancestor = alloc->getBlock()->findAncestorOpInBlock(*user);
      if (!ancestor || user->hasTrait<OpTrait::IsTerminator>() ||
          isa<RegionBranchOpInterface>(user))
        return;
      if (last->isBeforeInBlock(ancestor))
        last = ancestor;
      for (Value result : user->getResults())
        if (isa<MemRefType>(result.getType()))
          aliases.push_back(result);
    }
  }
  OpBuilder b(last->getNextNode());
  memref::DeallocOp::create(b, alloc.getLoc(), alloc);
}

/// A strided memref.copy would call into MLIR's own runtime library.
static void copyByLoops(memref::CopyOp copy) {
  OpBuilder b(copy);
  linalg::CopyOp::create(b, copy.getLoc(), copy.getSource(), copy.getTarget());
  copy.erase();
}

/// The other axes of an empty tensor may be too long to walk for nothing.
static void skipIfEmpty(scf::ForOp outer) {
  if (auto parent = dyn_cast<scf::ForOp>(outer->getParentOp());
      parent && llvm::hasSingleElement(parent.getBody()->without_terminator()))
    return;
  SmallVector<scf::ForOp> nest;
  getPerfectlyNestedLoops(nest, outer);
  ImplicitLocOpBuilder b(outer.getLoc(), outer);
  for (scf::ForOp inner : llvm::drop_begin(nest)) {
    Value first = inner.getLowerBound(), end = inner.getUpperBound();
    if (!outer.isDefinedOutsideOfLoop(first) ||
        !outer.isDefinedOutsideOfLoop(end))
      return;
    Value runs =
        b.createOrFold<arith::CmpIOp>(arith::CmpIPredicate::slt, first, end);
    outer.setUpperBound(b.createOrFold<arith::SelectOp>(
        runs, outer.getUpperBound(), outer.getLowerBound()));
  }
}

/// Makes the function return before `next` unless `holds`, and points `b` at
/// the code that then runs.
static void returnUnless(ImplicitLocOpBuilder &b, Value holds,
                         Operation *next) {
  Block *before = next->getBlock(), *after = before->splitBlock(next);
  Block *exit = b.createBlock(after);
  Operation *ret = LLVM::ReturnOp::create(b, ValueRange());
  b.setInsertionPointToEnd(before);
  LLVM::CondBrOp::create(b, holds, after, exit);
  b.setInsertionPoint(ret);
}

static Value getContextArgument(Operation *op) {
  return op->getParentOfType<FunctionOpInterface>().getArgument(0);
}

/// Raises `fault` as every target does: through a kernel that returns it.
static void raiseFault(ImplicitLocOpBuilder &b, ModuleInterface &interface,
                       Value context, abi::Fault fault) {
  ModuleOp module = interface.getModule();
  Type pointer = context.getType(), i64 = b.getI64Type();
  std::string name = "nvprims_fault_" + std::to_string(fault);
  auto kernel = module.lookupSymbol<LLVM::LLVMFuncOp>(name);
  if (!kernel) {
    OpBuilder::InsertionGuard guard(b);
    b.setInsertionPointToStart(module.getBody());
    kernel = LLVM::LLVMFuncOp::create(
        b, name,
        LLVM::LLVMFunctionType::get(b.getI32Type(), {pointer, i64, i64}));
    b.setInsertionPointToStart(kernel.addEntryBlock(b));
    Value result = LLVM::ConstantOp::create(
        b, b.getI32IntegerAttr(1 << abi::kFaultBits | fault));
    LLVM::ReturnOp::create(b, result);
  }
  interface.setChecks(b, context, describeOp(b.getLoc(), ""));
  Value one = LLVM::ConstantOp::create(b, b.getI64IntegerAttr(1));
  interface.callRuntime(b, "nvprimsRtParallel", {},
                        {context, LLVM::AddressOfOp::create(b, kernel),
                         LLVM::ZeroOp::create(b, pointer), one, one});
}

static void replaceAssert(cf::AssertOp op, ModuleInterface &interface) {
  ImplicitLocOpBuilder b(op.getLoc(), op);
  Value context = getContextArgument(op);
  returnUnless(b, op.getArg(), op);
  auto compare = op.getArg().getDefiningOp<arith::CmpIOp>();
  auto toI64 = [&](int operand) -> Value {
    if (!compare || !compare.getLhs().getType().isIndex())
      return {};
    return arith::IndexCastOp::create(b, b.getI64Type(),
                                      compare.getOperand(operand));
  };
  if (op.getMsg() == kIndexErrorMessage)
    raiseFault(b, interface, context, abi::IndexOutOfRange);
  else if (op.getMsg() == kDivisionErrorMessage)
    raiseFault(b, interface, context, abi::DivisionByZero);
  else
    interface.emitCheck(b, context, op.getArg(), op.getMsg(), toI64(0),
                        toI64(1));
  op.erase();
}

static void replaceMallocAndFree(LLVM::CallOp call,
                                 ModuleInterface &interface) {
  ImplicitLocOpBuilder b(call.getLoc(), call);
  Value context = getContextArgument(call), operand = call.getOperand(0);
  if (call.getCallee() == "free") {
    interface.callRuntime(b, "nvprimsRtFree", {}, {context, operand});
  } else {
    Value address = interface.callRuntime(
        b, "nvprimsRtAlloc", context.getType(), {context, operand});
    Value null = LLVM::ZeroOp::create(b, address.getType());
    returnUnless(
        b, LLVM::ICmpOp::create(b, LLVM::ICmpPredicate::ne, address, null),
        call);
    call.getResult().replaceAllUsesWith(address);
  }
  call.erase();
}

/// Last first, so that splitting a block at each moves few ops.
template <typename OpTy>
static SmallVector<OpTy> collectBackwards(ModuleOp module) {
  SmallVector<OpTy> ops;
  module.walk([&](OpTy op) { ops.push_back(op); });
  std::reverse(ops.begin(), ops.end());
  return ops;
}

static void addLoweringToBuffers(OpPassManager &pm) {
  pm.addPass(createConvertNVPrimsToLinalgPass(
      {.accumulateInF64 = true, .scalarLoops = true}));
  addBufferization(pm);
}

static LogicalResult checkConstants(ModuleOp module) {
  WalkResult result = module.walk([](arith::ConstantOp op) -> WalkResult {
    auto value = dyn_cast<ElementsAttr>(op.getValue());
    return value ? checkConstantSize(op.getLoc(), value) : success();
  });
  return failure(result.wasInterrupted());
}

namespace {
struct Reference : PassWrapper<Reference, OperationPass<ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(Reference)

  StringRef getArgument() const override { return "nvprims-reference"; }

  void getDependentDialects(DialectRegistry &registry) const override {
    OpPassManager pm(ModuleOp::getOperationName());
    addLoweringToBuffers(pm);
    addLoweringToLoops(pm);
    addLoweringToBranches(pm);
    addLoweringToLLVM(pm);
    pm.getDependentDialects(registry);
    registerBufferizationModels(registry);
  }

  LogicalResult run(void (*add)(OpPassManager &)) {
    OpPassManager pm(ModuleOp::getOperationName());
    add(pm);
    return runPipeline(pm, getOperation());
  }

  LogicalResult createHostFunctions(ModuleInterface &interface) {
    ModuleOp module = getOperation();
    if (failed(refuseNestedModules(module)))
      return failure();
    auto functions = llvm::to_vector(module.getOps<func::FuncOp>());
    SymbolTable symbols(module);
    SmallPtrSet<Operation *, 4> active;
    for (func::FuncOp function : functions)
      if (failed(inlineCalls(function, symbols, active)))
        return failure();
    RewritePatternSet patterns(&getContext());
    nvtensor::populateLowerDropoutPatterns(patterns);
    walkAndApplyPatterns(module, std::move(patterns));
    module.walk(inlineFusion);
    module.walk(expandDot);
    // As on the other targets, an unused op raises no error.
    IRRewriter rewriter(&getContext());
    for (func::FuncOp function : functions)
      (void)runRegionDCE(rewriter, function.getBody());
    module.walk(
        [](Operation *op) { insertSizeChecks(op, /*keepPlaceholders=*/true); });

    for (func::FuncOp function : functions) {
      if (function.isExternal() || function.isPrivate())
        function.erase();
      else if (failed(convertToHostFunction(function, interface)))
        return failure();
    }
    return success();
  }

  LogicalResult lower() {
    ModuleOp module = getOperation();
    ModuleInterface interface(module, abi::ModuleInfo::Device::Cpu);
    if (failed(createHostFunctions(interface)) ||
        failed(checkConstants(module)) || failed(run(addLoweringToBuffers)))
      return failure();
    module.walk(copyByLoops);
    module.walk(freeAfterLastUse);
    if (failed(run(addLoweringToLoops)))
      return failure();
    module.walk<WalkOrder::PreOrder>(skipIfEmpty);
    if (failed(run(addLoweringToBranches)))
      return failure();
    for (cf::AssertOp op : collectBackwards<cf::AssertOp>(module))
      replaceAssert(op, interface);
    if (failed(run(addLoweringToLLVM)))
      return failure();
    for (LLVM::CallOp call : collectBackwards<LLVM::CallOp>(module))
      if (call.getCallee() == "malloc" || call.getCallee() == "free")
        replaceMallocAndFree(call, interface);
    interface.finish();

    WalkResult result = module.getBody()->walk([](Operation *op) -> WalkResult {
      if (isa_and_nonnull<LLVM::LLVMDialect>(op->getDialect()) ||
          isa<UnrealizedConversionCastOp>(op))
        return success();
      return op->emitOpError("cannot be compiled for the reference target");
    });
    return failure(result.wasInterrupted());
  }

  void runOnOperation() override {
    if (getOperation().lookupSymbol(abi::kInfoSymbol))
      return markAllAnalysesPreserved();
    if (failed(lower()))
      signalPassFailure();
  }
};
} // namespace

std::unique_ptr<Pass> nvprims::createReferencePass() {
  return std::make_unique<Reference>();
}
