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

/// Returns all launches, with those that join one another in one group.
static std::vector<SmallVector<LaunchOp, 1>> findGroups(ModuleOp module) {
  std::vector<SmallVector<LaunchOp, 1>> groups;
  for (HostOp host : module.getOps<HostOp>())
    host.walk([&](LaunchOp op) {
      if (!op.getJoins() || !isa_and_nonnull<LaunchOp>(op->getPrevNode()))
        groups.emplace_back();
      groups.back().push_back(op);
    });
  return groups;
}

namespace {
struct EmitKernelsPass : nvprims::impl::EmitKernelsPassBase<EmitKernelsPass> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    // Code that was generated earlier, and perhaps edited, passes through.
    if (module.lookupSymbol(abi::kInfoSymbol))
      return;
    std::map<StringRef, Kernel> kernels;
    for (KernelOp op : module.getOps<KernelOp>())
      if (failed(checkIsReady(
              kernels.try_emplace(op.getSymName(), op).first->second)))
        return signalPassFailure();
    std::unique_ptr<KernelTarget> target =
        targetsCuda(module) ? createGpuTarget(module) : createCpuTarget(module);
    DenseMap<StringRef, SmallVector<LaunchOp>> launches;
    for (ArrayRef<LaunchOp> group : findGroups(module)) {
      auto members = llvm::map_to_vector(group, [&](LaunchOp launch) {
        return &std::as_const(kernels).at(launch.getKernel());
      });
      if (group.size() == 1 || !target->emitJoined(members, group))
        for (LaunchOp launch : group)
          launches[launch.getKernel()].push_back(launch);
    }
    for (KernelOp op : llvm::to_vector(module.getOps<KernelOp>())) {
      if (failed(target->emit(kernels.at(op.getSymName()),
                              launches[op.getSymName()])))
        return signalPassFailure();
      kernels.erase(op.getSymName());
      op.erase();
    }
  }
};
} // namespace
