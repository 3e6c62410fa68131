//===- Logits.h - A wide matmul, and all that is as wide after it ---------===//

#ifndef NVPRIMS_LIB_TRAINING_LOGITS_H
#define NVPRIMS_LIB_TRAINING_LOGITS_H

#include "Analysis/SizeAnalysis.h"
#include "nvprims/Dialect/NVTensor/IR/NVTensor.h"

namespace mlir::nvprims {

/// The result of a matmul, as rows of `classes` elements, and the *wide* values
/// that are computed from it row by row. *Exits* read those and give less.
struct Logits {
  struct Exit {
    Operation *op;
    /// The operand that is wide.
    Value source;
    /// Whether it gives one sum over all rows, and not something for each.
    bool sumsRows;
  };

  /// Returns nothing if any op needs a wide value whole.
  static std::optional<Logits> find(nvtensor::MatmulOp product,
                                    SizeAnalysis &sizes);

  explicit Logits(nvtensor::MatmulOp product)
      : product(product), classes(product.getType().getShape().back()) {}

  nvtensor::MatmulOp product;
  int64_t classes;
  /// For each wide value, the slice whose rows it has, or null if it has all.
  DenseMap<Value, SliceOp> wide;
  SmallVector<Exit> exits;
};

/// Adds to `values` all in `block` that is computed from their elements.
void addDependents(Block &block, DenseSet<Value> &values);

/// Computes `exits` in one loop over chunks of `chunkRows` rows. Fails, and
/// leaves only dead ops, if one row needs what other rows give.
LogicalResult computeInChunks(Logits &logits, ArrayRef<Logits::Exit> exits,
                              int64_t chunkRows, SizeAnalysis &sizes);

/// Where the exits among the `late` values are all proportional to one late
/// number, computes them for the number 1 and scales them afterwards.
LogicalResult factorOutTangent(const Logits &logits,
                               const DenseSet<Value> &late);

} // namespace mlir::nvprims

#endif // NVPRIMS_LIB_TRAINING_LOGITS_H
