//===- ApplyPatterns.h - How the rewrites are driven ----------------------===//

#ifndef NVPRIMS_LIB_DIALECT_NVTENSOR_TRANSFORMS_APPLYPATTERNS_H
#define NVPRIMS_LIB_DIALECT_NVTENSOR_TRANSFORMS_APPLYPATTERNS_H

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

} // namespace mlir::nvtensor

#endif // NVPRIMS_LIB_DIALECT_NVTENSOR_TRANSFORMS_APPLYPATTERNS_H
