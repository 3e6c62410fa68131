//===- TileBuilder.h - Tasks that each take a few rows of a matrix --------===//

#ifndef NVPRIMS_LIB_CONVERSION_NVTENSORTONVPRIMS_TILEBUILDER_H
#define NVPRIMS_LIB_CONVERSION_NVTENSORTONVPRIMS_TILEBUILDER_H

#include "Dialect/NVPrims/IR/PrimBuilder.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlir::nvprims {

/// Each tile of attention transposes its keys anew: with 48 queries, 1,024 keys
/// took a tenth longer than with this many.
inline constexpr int64_t kMaxTileRows = 128;

/// A run of positions along one axis.
struct Span {
  OpFoldResult first, count;
};

/// `count` tiles of `rows`, of which the last ends at `length`.
struct Tiling {
  OpFoldResult length, count;
  int64_t rows;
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
  Tiling tile(OpFoldResult length, int64_t maxRows);
  Span getTile(const Tiling &tiling, Value number);

  /// Starts a loop over the batch of `matrices`, and then over `more`. Its
  /// tasks must write all of `results`.
  scf::ForallOp beginTasks(Value matrices, ArrayRef<OpFoldResult> more,
                           ValueRange results);
  /// Ends it, with `matrices` as those rows of the task's own results.
  void endTasks(scf::ForallOp tasks, ValueRange matrices, ArrayRef<Span> rows);
  /// Returns these rows and columns of a matrix, or of the task's own in a
  /// batch.
  Value cut(Value matrices, Span rows, std::optional<Span> columns = {});

private:
  /// Where the task stands along the batch axes.
  Sizes head;
};

} // namespace mlir::nvprims

#endif // NVPRIMS_LIB_CONVERSION_NVTENSORTONVPRIMS_TILEBUILDER_H
