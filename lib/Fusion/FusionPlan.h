//===- FusionPlan.h - Which ops of a block become which kernel ------------===//

#ifndef NVPRIMS_LIB_FUSION_FUSIONPLAN_H
#define NVPRIMS_LIB_FUSION_FUSIONPLAN_H

#include "Analysis/SizeAnalysis.h"

namespace mlir::nvprims {

struct FusionPlan {
  /// The ops of one kernel in the block's order, or one op that stays as it is.
  struct Step {
    SmallVector<Operation *, 1> ops;
    bool isKernel;
  };
  /// In the order in which they are to run.
  SmallVector<Step> steps;
  /// The ops of no step. Each kernel that needs one gets a copy.
  DenseSet<Operation *> copied;

  /// A tensor that passes through memory, and why either way to fuse fails.
  struct Refusal {
    Operation *producer, *user;
    StringRef notMerged, notInlined;
  };
  SmallVector<Refusal> refusals;
};

FusionPlan planFusion(Block &block, SizeAnalysis &sizes);

/// Rewrites `block` as `plan` says.
void applyFusionPlan(Block &block, const FusionPlan &plan);

} // namespace mlir::nvprims

#endif // NVPRIMS_LIB_FUSION_FUSIONPLAN_H
