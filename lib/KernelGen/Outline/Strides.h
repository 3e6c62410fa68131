//===- Strides.h - Where a tensor's elements lie in memory ----------------===//

#ifndef NVPRIMS_LIB_KERNELGEN_OUTLINE_STRIDES_H
#define NVPRIMS_LIB_KERNELGEN_OUTLINE_STRIDES_H

#include "Analysis/SizeAnalysis.h"

namespace mlir::nvprims {

/// Axes from the outermost in memory to the innermost.
using AxisOrder = SmallVector<int64_t>;

AxisOrder getRowMajorOrder(int64_t rank);

/// A tensor within a block of memory.
struct Strided {
  /// In bytes.
  Poly offset;
  /// In elements.
  SmallVector<Poly> strides;

  static Strided getDense(ArrayRef<Poly> sizes, ArrayRef<int64_t> order);

  /// Whether both place every element of a tensor with `sizes` alike.
  bool matches(const Strided &other, ArrayRef<Poly> sizes) const;
};

/// Whether the result of `op` is some of its first operand's elements.
bool isAliasOp(Operation *op);

/// Returns where the result of the alias op `op` lies, given its operand, if
/// strides can say it.
std::optional<Strided> getResultAlias(Operation *op, Strided operand,
                                      SizeAnalysis &sizes);

/// Returns where the operand of the alias op `op` must lie for its result to
/// lie at `result`, if there is such a place.
std::optional<Strided> getOperandAlias(Operation *op, Strided result,
                                       SizeAnalysis &sizes);

/// Returns where each operand of a cat or of a complex op lies in its result.
SmallVector<Strided> getPieces(Operation *op, Strided result,
                               SizeAnalysis &sizes);

} // namespace mlir::nvprims

#endif // NVPRIMS_LIB_KERNELGEN_OUTLINE_STRIDES_H
