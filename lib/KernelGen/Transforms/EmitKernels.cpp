//===- EmitKernels.cpp - Generates the code of each kernel ----------------===//

#include "ABI/ABI.h"
#include "KernelGen/KernelTarget.h"
#include "KernelGen/Transforms/Online.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "nvprims/KernelGen/Passes.h"

namespace mlir::nvprims {
#define GEN_PASS_DEF_EMITKERNELSPASS
#include "nvprims/KernelGen/Passes.h.inc"
} // namespace mlir::nvprims

using namespace mlir;
using namespace mlir::nvkernel;
using namespace mlir::nvprims;

LaunchSite::LaunchSite(LaunchOp launch, const Kernel &kernel)
    : launch(launch), kernel(kernel), b(launch.getLoc(), launch),
      integers(b, b.getI64Type()), arguments(launch->getOperands()) {
  SmallVector<Attribute> blame;
  if (ArrayAttr stated = launch.getBlameAttr())
    llvm::append_range(blame, stated);
  blame.resize(kernel.getChecks().size(), b.getStringAttr(launch.getKernel()));
  launch.setBlameAttr(blame.empty() ? nullptr : b.getArrayAttr(blame));
}

LaunchSite::~LaunchSite() {
  for (Value scratch : llvm::drop_begin(arguments, launch->getNumOperands()))
    FreeOp::create(b, scratch, IntegerAttr());
  launch.erase();
}

void LaunchSite::addScratch(Value bytes) {
  arguments.push_back(AllocOp::create(b, bytes));
}

Value LaunchSite::countUnlessEmpty(Value count) const {
  if (!kernel.getStores(Per::Row).empty())
    return count;
  Value length =
      integers.evaluate(kernel.getRowLength(), LaunchOp(launch).getSymbols());
  return integers.mul(count, integers.min(length, 1));
}

KernelTarget::KernelTarget(ModuleOp module) : module(module) {
  module.walk<WalkOrder::PreOrder>([&](Operation *op) {
    bool isFunction = isa<FunctionOpInterface>(op);
    numFunctions += isFunction ? 1 : 0;
    return isa<ModuleOp, gpu::GPUModuleOp>(op) ? WalkResult::advance()
                                               : WalkResult::skip();
  });
}

LogicalResult KernelTarget::checkIsWhole(const Kernel &kernel,
                                         const Schedule &schedule) {
  KernelOp op = kernel.op;
  if (op.getScheduleAttr() != schedule.getAttr(op.getContext()))
    return op.emitOpError("needs --nvprims-choose-schedules first");
  return success();
}

std::string KernelTarget::createName(const Kernel &kernel) {
  StringRef name = KernelOp(kernel.op).getSymName().take_while(
      [](char c) { return llvm::isAlnum(c) || c == '_'; });
  return ("nvprims_kernel_" + Twine(numFunctions++) + "_" + name).str();
}

SmallVector<Type> KernelTarget::getParameterTypes(ValueRange arguments) {
  return llvm::map_to_vector(arguments.getTypes(), [](Type type) -> Type {
    return isa<MemoryType>(type) ? LLVM::LLVMPointerType::get(type.getContext())
                                 : type;
  });
}

static LogicalResult checkIsReady(const Kernel &kernel) {
  KernelOp op = kernel.op;
  if (StringRef obstacle = kernel.findObstacle(); !obstacle.empty())
    return op.emitOpError("cannot be emitted: ") << obstacle;
  if (op.getSchedule() && op.getScheduleAttr().getOnline() &&
      canMakeOnline(kernel))
    return op.emitOpError("needs --nvprims-make-reductions-online first");
  return success();
}

namespace {
struct EmitKernelsPass : nvprims::impl::EmitKernelsPassBase<EmitKernelsPass> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    // Code that was generated earlier, and perhaps edited, passes through.
    if (module.lookupSymbol(abi::kInfoSymbol))
      return;
    DenseMap<StringRef, SmallVector<LaunchOp>> launches;
    for (HostOp host : module.getOps<HostOp>())
      host.walk([&](LaunchOp op) { launches[op.getKernel()].push_back(op); });
    std::unique_ptr<KernelTarget> target =
        targetsCuda(module) ? createGpuTarget(module) : createCpuTarget(module);
    for (KernelOp op : llvm::to_vector(module.getOps<KernelOp>())) {
      Kernel kernel(op);
      if (failed(checkIsReady(kernel)) ||
          failed(target->emit(kernel, launches[op.getSymName()])))
        return signalPassFailure();
      op.erase();
    }
  }
};
} // namespace
