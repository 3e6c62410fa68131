//===- TileBuilder.h - Tasks that each take a few rows of a matrix --------===//

#ifndef NVPRIMS_LIB_CONVERSION_NVTENSORTONVPRIMS_TILEBUILDER_H
#define NVPRIMS_LIB_CONVERSION_NVTENSORTONVPRIMS_TILEBUILDER_H

#include "Dialect/NVPrims/IR/PrimBuilder.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlir::nvprims {

/// A run of positions along one axis.
struct Span {
  OpFoldResult first, count;
};

/// `count` tiles of `rows`, of which the last ends at `length`.
struct Tiling {
  OpFoldResult length, count, rows;
};

class TileBuilder : public PrimBuilder {
public:
  using PrimBuilder::PrimBuilder;

  Value get(OpFoldResult index) {
    return getValueOrCreateConstantIndexOp(builder, loc, index);
  }
  template <typename OpTy>
  OpFoldResult compute(OpFoldResult lhs, OpFoldResult rhs) {
    return getAsOpFoldResult(
        builder.createOrFold<OpTy>(loc, get(lhs), get(rhs)));
  }
  Span getRows(Value matrices) { return {index(0), sizes(matrices).end()[-2]}; }

  /// The tiles of a static length are equal where they can be.
  Tiling tile(OpFoldResult length, OpFoldResult maxRows);
  Tiling tile(OpFoldResult length, int64_t maxRows) {
    return tile(length, index(maxRows));
  }
  /// The same for attention, which `skips` keys or not.
  Tiling tileQueries(OpFoldResult queries, OpFoldResult keys, bool skips);
  Span getTile(const Tiling &tiling, Value number);

  /// Starts a loop whose tasks must write all of `results`.
  scf::ForallOp beginTasks(ArrayRef<OpFoldResult> bounds, ValueRange results);
  /// The same over the batch of `matrices`, and then over `more`.
  scf::ForallOp beginTasks(Value matrices, ArrayRef<OpFoldResult> more,
                           ValueRange results);
  /// Ends it, with `matrices` as those rows of the task's own results.
  void endTasks(scf::ForallOp tasks, ValueRange matrices, ArrayRef<Span> rows);
  /// Returns these rows and columns of a matrix, or of the task's own in a
  /// batch.
  Value cut(Value matrices, Span rows, std::optional<Span> columns = {});

  /// Returns the maxima along the first axis, which may be empty.
  Value findGreatest(Value x);
  /// Returns the run from the first to the last key that is not hidden.
  Span findShown(Value isHidden);

private:
  /// Where the task stands along the batch axes.
  Sizes head;
};

} // namespace mlir::nvprims

#endif // NVPRIMS_LIB_CONVERSION_NVTENSORTONVPRIMS_TILEBUILDER_H
