//===- ReductionShape.h - Which elements a reduction combines -------------===//

#ifndef NVPRIMS_LIB_ANALYSIS_REDUCTIONSHAPE_H
#define NVPRIMS_LIB_ANALYSIS_REDUCTIONSHAPE_H

#include "Analysis/SizeAnalysis.h"

namespace mlir::nvprims {

/// A tensor's row-major elements as alternating runs of kept and reduced axes.
/// Reshapes do not change it, so two reductions with one shape can share their
/// loops, and a broadcast with that shape undoes them.
struct ReductionShape {
  struct Run {
    Poly size;
    bool reduced;
    bool operator==(const Run &) const = default;
  };
  SmallVector<Run, 3> runs;

  static ReductionShape get(ArrayRef<Poly> sizes, ArrayRef<int64_t> reduced);

  bool operator==(const ReductionShape &) const = default;
  /// Whether this reduces the columns of the matrix whose rows `other` reduces.
  bool crosses(const ReductionShape &other) const;
};

/// Returns the axes that `op` reduces, if it is a reduction.
std::optional<SmallVector<int64_t>> getReducedAxes(Operation *op);

/// Whether `op` reduces so few elements that it is written out in full, and so
/// needs no loop of its own.
bool isUnrolledReduction(Operation *op);

/// Returns the shape of `op`, if it is a reduction that needs a loop.
std::optional<ReductionShape> getReductionShape(Operation *op,
                                                SizeAnalysis &sizes);

} // namespace mlir::nvprims

#endif // NVPRIMS_LIB_ANALYSIS_REDUCTIONSHAPE_H
