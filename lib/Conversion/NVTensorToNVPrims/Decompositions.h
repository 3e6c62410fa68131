//===- Decompositions.h - What the decompositions share -------------------===//

#ifndef NVPRIMS_LIB_CONVERSION_NVTENSORTONVPRIMS_DECOMPOSITIONS_H
#define NVPRIMS_LIB_CONVERSION_NVTENSORTONVPRIMS_DECOMPOSITIONS_H

#include "Dialect/NVPrims/IR/PrimBuilder.h"
#include "nvprims/Dialect/NVTensor/IR/NVTensor.h"

namespace mlir::nvprims {

/// Returns `kind` applied to `x`, in f32 if `x` is narrower and would round.
/// It need only be good for the type `result`, which by default is that of `x`.
Value buildActivation(PrimBuilder &b, nvtensor::Activation kind, Value x,
                      Type result = {});

/// Returns `activation(sums + bias + residual)`, rounded once to `element`. The
/// bias lies along the last axis. It and the residual may be null.
Value buildEpilogue(PrimBuilder &b, Value sums, Value bias, Value residual,
                    nvtensor::Activation activation, Type element);

/// Returns `lhs * rhs + bias`: a library call if one takes the element type.
Value buildMatmul(PrimBuilder &b, Value lhs, Value rhs, Value bias,
                  bool transposeRhs);

/// The input less its maximum, the exponentials of that, and their sum.
struct Softmax {
  Value shifted, exp, sum;
};
/// If it `mayBeMasked`, a row that is all minus infinity has the sum zero. If
/// it `storesMaxima`, they are a kernel of their own.
Softmax buildSoftmaxParts(PrimBuilder &b, Value x, int64_t dim,
                          bool mayBeMasked, bool storesMaxima = false);

/// Pads the last `low.size()` axes of `input` with `value`.
Value padLastAxes(PrimBuilder &b, Value input, TypedAttr value,
                  ArrayRef<int64_t> low, ArrayRef<int64_t> high,
                  ArrayRef<int64_t> interior = {});

/// Applies a flag of a matmul to `matrices`, which may be null.
inline Value orient(PrimBuilder &b, Value matrices, bool transposed) {
  return matrices && transposed ? b.transposeMatrix(matrices) : matrices;
}

void populateContractionPatterns(RewritePatternSet &patterns);
void populateLayerPatterns(RewritePatternSet &patterns);
void populateNormPatterns(RewritePatternSet &patterns);
void populatePoolingPatterns(RewritePatternSet &patterns);

// Parts of those four.
void populateAttentionPatterns(RewritePatternSet &patterns);
/// Attention with dropout, and the gradients of both kinds.
void populateTrainingAttentionPatterns(RewritePatternSet &patterns);
/// Group norm, and the gradients of all norms.
void populateDerivedNormPatterns(RewritePatternSet &patterns);
void populateLinearPatterns(RewritePatternSet &patterns);
void populateSoftmaxPatterns(RewritePatternSet &patterns);
void populateWideMatmulPatterns(RewritePatternSet &patterns);

} // namespace mlir::nvprims

#endif // NVPRIMS_LIB_CONVERSION_NVTENSORTONVPRIMS_DECOMPOSITIONS_H
