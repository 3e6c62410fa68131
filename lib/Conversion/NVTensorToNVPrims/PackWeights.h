//===- PackWeights.h - Weights in panels ----------------------------------===//

#ifndef NVPRIMS_LIB_CONVERSION_NVTENSORTONVPRIMS_PACKWEIGHTS_H
#define NVPRIMS_LIB_CONVERSION_NVTENSORTONVPRIMS_PACKWEIGHTS_H

#include "Dialect/NVPrims/IR/PrimBuilder.h"
#include "mlir/IR/PatternMatch.h"
#include "nvprims/Conversion/NVTensorToNVPrims/Passes.h"

namespace mlir::nvprims {

/// Knows which values are the same in every call. It must listen to the
/// rewriter, as a new value may take the address of an erased one.
class Constants : public RewriterBase::Listener {
public:
  bool contains(Value value);

private:
  void notifyOperationErased(Operation *op) override {
    for (Value result : op->getResults())
      known.erase(result);
  }

  DenseMap<Value, bool> known;
};

/// Whether the matrix `weights`, whose columns lie along `axis`, is constant
/// and large enough for `applyWeights`.
bool isWorthPacking(Constants &constants, Value weights, int64_t axis);

/// Returns `x[rows..., k]` times `weights` in 32 bits. Each panel of their
/// columns is stored in one piece, and the last may be padded. Quantised
/// weights are stored as they are, or in nibbles where they are clamped to
/// those.
Value applyWeights(PrimBuilder &b, Value x, Value weights, int64_t axis,
                   GenerateMatmulsPassOptions cpu);

} // namespace mlir::nvprims

#endif // NVPRIMS_LIB_CONVERSION_NVTENSORTONVPRIMS_PACKWEIGHTS_H
