//===- DeduplicateKernels.cpp - Keeps one of equal kernels ----------------===//

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "nvprims/Dialect/NVKernel/IR/NVKernel.h"
#include "nvprims/KernelGen/Passes.h"

namespace mlir::nvprims {
#define GEN_PASS_DEF_DEDUPLICATEKERNELSPASS
#include "nvprims/KernelGen/Passes.h.inc"
} // namespace mlir::nvprims

using namespace mlir;
using namespace mlir::nvkernel;
using Same = OperationEquivalence;

static size_t computeHash(KernelOp kernel) {
  llvm::hash_code hash = 0;
  for (Operation &op : *kernel.getBody())
    hash = llvm::hash_combine(
        hash, Same::computeHash(&op, Same::ignoreHashValue,
                                Same::ignoreHashValue, Same::IgnoreLocations));
  return hash;
}

static bool areEqual(KernelOp lhs, KernelOp rhs) {
  KernelOp::Properties unnamed = lhs.getProperties();
  unnamed.sym_name = rhs.getSymNameAttr();
  return unnamed == rhs.getProperties() &&
         Same::isRegionEquivalentTo(&lhs.getRegion(), &rhs.getRegion(),
                                    Same::IgnoreLocations);
}

namespace {
struct DeduplicateKernelsPass
    : nvprims::impl::DeduplicateKernelsPassBase<DeduplicateKernelsPass> {
  void runOnOperation() override {
    std::unordered_map<size_t, SmallVector<KernelOp, 1>> kept;
    DenseMap<StringAttr, StringAttr> renamed;
    for (KernelOp kernel :
         llvm::make_early_inc_range(getOperation().getOps<KernelOp>())) {
      SmallVector<KernelOp, 1> &alike = kept[computeHash(kernel)];
      auto *first = llvm::find_if(
          alike, [&](KernelOp other) { return areEqual(kernel, other); });
      if (first == alike.end()) {
        alike.push_back(kernel);
        continue;
      }
      renamed[kernel.getSymNameAttr()] = first->getSymNameAttr();
      kernel.erase();
    }
    for (HostOp host : getOperation().getOps<HostOp>())
      host.walk([&](LaunchOp launch) {
        if (StringAttr name = renamed.lookup(launch.getKernelAttr().getAttr()))
          launch.setKernel(name);
      });
  }
};
} // namespace
