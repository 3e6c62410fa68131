//===- NVTensorToNVPrims.cpp - Layers into primitives ---------------------===//

#include "Decompositions.h"
#include "Dialect/NVTensor/IR/LibraryOps.h"
#include "mlir/Transforms/WalkPatternRewriteDriver.h"
#include "nvprims/Conversion/NVTensorToNVPrims/Passes.h"
#include "nvprims/Dialect/NVTensor/Transforms/Passes.h"

namespace mlir::nvprims {
#define GEN_PASS_DEF_CONVERTNVTENSORTONVPRIMSPASS
#include "nvprims/Conversion/NVTensorToNVPrims/Passes.h.inc"
} // namespace mlir::nvprims

using namespace mlir;
using namespace mlir::nvprims;

void nvprims::populateNVTensorToNVPrimsPatterns(RewritePatternSet &patterns) {
  nvtensor::populateRemoveIdentityPatterns(patterns);
  nvtensor::populateChooseFormPatterns(patterns);
  nvtensor::populateLowerDropoutPatterns(patterns);
  populateContractionPatterns(patterns);
  populateLayerPatterns(patterns);
  populateNormPatterns(patterns);
  populatePoolingPatterns(patterns);
}

namespace {
struct ConvertNVTensorToNVPrims
    : nvprims::impl::ConvertNVTensorToNVPrimsPassBase<
          ConvertNVTensorToNVPrims> {
  void runOnOperation() override {
    // The choice looks at the layers, so it is made while they are whole.
    RewritePatternSet choices(&getContext()), patterns(&getContext());
    nvtensor::populateChooseFormPatterns(choices);
    walkAndApplyPatterns(getOperation(), std::move(choices));
    populateNVTensorToNVPrimsPatterns(patterns);
    walkAndApplyPatterns(getOperation(), std::move(patterns));

    getOperation()->walk([&](Operation *op) {
      if (!nvtensor::isConv(op))
        return;
      Type element = getElementTypeOrSelf(op->getResult(0));
      if (nvtensor::isLibraryType(element))
        return;
      op->emitOpError("needs static kernel sizes on elements of type ")
          << element;
      signalPassFailure();
    });
  }
};
} // namespace
