//===- ApplyPatterns.h - How the rewrites are driven ----------------------===//

#ifndef NVPRIMS_LIB_DIALECT_NVTENSOR_TRANSFORMS_APPLYPATTERNS_H
#define NVPRIMS_LIB_DIALECT_NVTENSOR_TRANSFORMS_APPLYPATTERNS_H

#include "mlir/Interfaces/FunctionInterfaces.h"
#include "mlir/Rewrite/PatternApplicator.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

namespace mlir::nvtensor {

/// Applies patterns within `op` until none matches, producers first.
inline void applyPatterns(Operation *op,
                          void (*populate)(RewritePatternSet &)) {
  RewritePatternSet patterns(op->getContext());
  populate(patterns);
  GreedyRewriteConfig config;
  config.setUseTopDownTraversal().setRegionSimplificationLevel(
      GreedySimplifyRegionLevel::Disabled);
  // Stopping early leaves a correct program.
  (void)applyPatternsGreedily(op, std::move(patterns), config);
}

/// Applies patterns once to each function within `op`, and to `op` if it is
/// one. MLIR's drivers leave out the op that they are given.
inline void applyToFunctions(Operation *op,
                             void (*populate)(RewritePatternSet &)) {
  RewritePatternSet patterns(op->getContext());
  populate(patterns);
  FrozenRewritePatternSet frozen(std::move(patterns));
  PatternApplicator applicator(frozen);
  applicator.applyDefaultCostModel();
  PatternRewriter rewriter(op->getContext());
  op->walk([&](FunctionOpInterface function) {
    (void)applicator.matchAndRewrite(function, rewriter);
  });
}

} // namespace mlir::nvtensor

#endif // NVPRIMS_LIB_DIALECT_NVTENSOR_TRANSFORMS_APPLYPATTERNS_H
