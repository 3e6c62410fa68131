//===- ChooseSchedules.cpp - Gives each kernel a schedule -----------------===//

#include "KernelGen/CPU/CpuSchedule.h"
#include "KernelGen/GPU/GpuSchedule.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "nvprims/KernelGen/Passes.h"
#include "llvm/TargetParser/Host.h"

namespace mlir::nvprims {
#define GEN_PASS_DEF_CHOOSESCHEDULESPASS
#include "nvprims/KernelGen/Passes.h.inc"
} // namespace mlir::nvprims

using namespace mlir;
using namespace mlir::nvkernel;
using namespace mlir::nvprims;

unsigned nvprims::resolveVectorBits(unsigned bits) {
  static const unsigned host = [] {
    llvm::StringMap<bool> features = llvm::sys::getHostCPUFeatures();
    if (features.lookup("avx512bw"))
      return 512;
    return features.lookup("avx") ? 256 : 128;
  }();
  return bits == 0 ? host : bits;
}

namespace {
struct ChooseSchedulesPass
    : nvprims::impl::ChooseSchedulesPassBase<ChooseSchedulesPass> {
  using Base::Base;

  LogicalResult schedule(KernelOp op, unsigned bits) {
    Kernel kernel(op);
    if (StringRef obstacle = kernel.findObstacle(); !obstacle.empty())
      return op.emitOpError("cannot be scheduled: ") << obstacle;
    auto record = [&](const auto &chosen) {
      if (succeeded(chosen))
        op.setScheduleAttr(chosen->getAttr(&getContext()));
      return success(succeeded(chosen));
    };
    return targetsCuda(getOperation()) ? record(GpuSchedule::get(kernel, sm))
                                       : record(CpuSchedule::get(kernel, bits));
  }

  void runOnOperation() override {
    unsigned bits = resolveVectorBits(vectorBits);
    if (bits != 128 && bits != 256 && bits != 512) {
      getOperation().emitError("vector-bits must be 128, 256 or 512, not ")
          << bits;
      return signalPassFailure();
    }
    for (KernelOp op : getOperation().getOps<KernelOp>())
      if (failed(schedule(op, bits)))
        signalPassFailure();
  }
};
} // namespace
