//===- ContractionSchedule.cpp - The tiles of a contraction ---------------===//

#include "KernelGen/CPU/CpuSchedule.h"

#include <cmath>

using namespace mlir;
using namespace mlir::nvprims;
using namespace mlir::nvkernel;

/// The rows that use each block of columns while it is in the cache. Twice as
/// many share columns that must be gathered.
constexpr int64_t kBlockRows = 72;
/// The terms of a block with AVX-512, whose columns then stay in L1. Narrower
/// registers take twice as many. Each block is summed by itself, so the number
/// must not depend on the rows.
constexpr int64_t kBlockTerms = 128;
/// A tile this narrow takes blocks of twice the rows.
constexpr int64_t kMaxNarrowTile = 16;
/// Larger rows of an item leave the L2 cache before the next strip needs them.
/// Strips of this many columns in all then share each block of them.
constexpr double kMaxRowBlockBytes = 256 << 10;
constexpr int64_t kGroupColumns = 128;
constexpr int64_t kManyItems = 16;
/// More rows in a tile need more address registers than there are.
constexpr int64_t kMaxTileRows = 12;
/// Eight independent sums hide the latency of a multiply-add.
constexpr int64_t kMaxRegisters = 8;
/// Beside the sums of more rows, a square no longer fits in the registers.
constexpr int64_t kMaxUnstagedRows = 4;
/// Each column that is transposed is a stream of its own. Twice as many were up
/// to a quarter slower.
constexpr int64_t kUnstagedColumns = 8;
/// A core reads a quarter more from memory in several streams than in one, and
/// then best without prefetches. A smaller strip hardly starts a stream.
constexpr int64_t kMaxStreams = 4;
constexpr double kLeastStreamElements = 4096;
constexpr int64_t kMaxTileColumns = 256, kMaxStagedTerms = 1024;

void CpuSchedule::chooseContraction(const Kernel &kernel, unsigned vectorBits,
                                    bool isFree) {
  laneAxis = contraction->laneAxis;
  fill(registerLanes, vectorBits / 32);
  auto getExtent = [&](std::optional<unsigned> axis) {
    return axis ? kernel.axes[*axis].getExtent().getConstant() : 1;
  };
  std::optional<int64_t> rows = getExtent(contraction->rowAxis);
  std::optional<int64_t> columns = getExtent(laneAxis);

  // Each register of columns is loaded once for all rows of a tile, and pairs
  // take two where there is no instruction for them.
  bool inPairs = contraction->products[0].inPairs;
  int64_t available = vectorBits == 512 ? 28 : (inPairs ? 12 : 15);
  int64_t widest = vectorBits == 512 ? 4 : 2;
  if (contraction->isCrossed() && rows && *rows <= kMaxUnstagedRows)
    widest = std::max<int64_t>(kUnstagedColumns / registerLanes, 1);
  else if (rows && *rows > 0)
    widest = std::clamp(available / (*rows + 1), widest, kMaxRegisters);
  int64_t needed = llvm::divideCeilSigned(
      std::max<int64_t>(columns.value_or(kMaxTileColumns), 1), registerLanes);
  // Two strips of two registers would leave one of four idle.
  int64_t registers = needed == 3 && widest == 2 ? 3 : std::min(needed, widest);
  // Without AVX-512, a masked load of narrow elements is very slow.
  while (needed <= 2 * kMaxRegisters && needed % registers != 0 &&
         registers > (vectorBits < 512 && needed % 2 == 0 ? 2 : 3))
    --registers;
  fill(tileColumns,
       llvm::alignTo(registers * registerLanes, std::max<int64_t>(lanes, 1)));
  registers = std::max<int64_t>(tileColumns / registerLanes, 1);
  fill(lanes, std::min(tileColumns & -tileColumns, 4 * registerLanes));
  int64_t height =
      std::clamp<int64_t>(available / registers - 1, 1, kMaxTileRows);
  if (rows && *rows > 0)
    height =
        llvm::divideCeilSigned(*rows, llvm::divideCeilSigned(*rows, height));
  fill(tileRows, height);

  // Columns that are computed, or lie far apart, are gathered once for all
  // tiles.
  bool liesReady =
      llvm::all_of(contraction->products, [&](const Product &product) {
        auto load = product.column.getDefiningOp<LoadOp>();
        return load && !product.isCrossed && columns == tileColumns &&
               (!product.inPairs || getPairLoad(kernel, load, laneAxis));
      });
  int64_t scale = tileColumns <= kMaxNarrowTile ? 2 : 1;
  int64_t tiles =
      std::max<int64_t>((liesReady ? 1 : 2) * scale * kBlockRows / tileRows, 1);
  if (rows && *rows > 0) {
    int64_t all = llvm::divideCeilSigned(*rows, tileRows);
    int64_t blocks = llvm::divideCeilSigned(all, tiles);
    // Few items are shared out evenly only if their number is even.
    double strips = kernel.getNumRows().estimate() /
                    (static_cast<double>(*rows) *
                     kernel.axes[laneAxis].getExtent().estimate()) *
                    static_cast<double>(llvm::divideCeilSigned(
                        columns.value_or(1), tileColumns));
    if (strips * static_cast<double>(blocks) < double{kManyItems} &&
        std::llround(strips) * blocks % 2 != 0 && blocks < all)
      ++blocks;
    tiles = llvm::divideCeilSigned(all, blocks);
  }
  blockRows = tiles * tileRows;
  heights = {tileRows};
  for (int64_t less : rows ? SmallVector<int64_t>{*rows % tileRows}
                           : SmallVector<int64_t>{3, 1})
    if (less > 0 && less < tileRows)
      heights.push_back(less);

  SmallVector<unsigned> reduced = kernel.getAxes(/*reduced=*/true);
  int64_t inner = kernel.getExtent(ArrayRef(reduced).drop_front())
                      .getConstant()
                      .value_or(INT32_MAX);
  int64_t terms =
      (inPairs ? 2 : 1) * (registerLanes < 16 ? 2 : 1) * kBlockTerms;
  block = std::max<int64_t>(terms / std::max<int64_t>(inner, 1), 1);
  blockSteps = block * inner;
  if (llvm::all_of(contraction->products, std::mem_fn(&Product::inPairs)))
    blockSteps /= 2;

  if (isFree)
    cached = (blockRows > tileRows ||
              (contraction->isCrossed() && tileRows > kMaxUnstagedRows)) &&
             blockSteps <= kMaxStagedTerms && !liesReady;

  SmallVector<unsigned> parallel = kernel.getAxes(/*reduced=*/false);
  for (unsigned axis : parallel)
    tile.push_back(axis == contraction->rowAxis ? blockRows
                   : axis == laneAxis           ? tileColumns
                                                : 1);
  // Neighbouring items share the larger operand, and so each thread reads only
  // its own part of that.
  AxisSet across = kernel.getAxesOf(contraction->products[0].column);
  double width = 1;
  for (unsigned axis : parallel)
    if ((across & ~kernel.getAxesOf(contraction->products[0].row)) >> axis & 1)
      width *= kernel.axes[axis].getExtent().estimate();
  double bytes = static_cast<double>(blockRows) *
                 kernel.getRowLength().estimate() * (inPairs ? 2 : 4);
  if (bytes > kMaxRowBlockBytes && 2 * blockRows >= kBlockRows)
    strips = std::max<int64_t>(
        kGroupColumns / tileColumns / std::ssize(contraction->products), 1);
  if (strips == 1 && contraction->rowAxis &&
      kernel.axes[*contraction->rowAxis].getExtent().estimate() <= width)
    innermost = llvm::find(parallel, *contraction->rowAxis) - parallel.begin();

  // A single tile waits for memory, unless it takes its columns out of words.
  // With AVX-512, several streams were up to a fifth slower than prefetches.
  if (vectorBits < 512 && rows == tileRows && !cached &&
      !contraction->isCrossed() && !contraction->hasScales() &&
      countWrittenOut(kernel, contraction->products[0]) == 0 &&
      kernel.getRowLength().estimate() * static_cast<double>(tileColumns) >=
          kLeastStreamElements) {
    int64_t items = std::llround(width) / tileColumns;
    strips = std::clamp<int64_t>(
        std::min((available - tileRows - 1) / (tileRows * registers),
                 items / 2),
        1, kMaxStreams);
    auto isUneven = [&](int64_t groups) {
      return groups < kManyItems && groups % 2 != 0;
    };
    if (strips > 2 && isUneven(llvm::divideCeilSigned(items, strips)))
      --strips;
    interleavesStrips = strips > 1;
  }
}

StringRef CpuSchedule::findContractionFault() const {
  if (registerLanes == 1 || tileColumns % registerLanes != 0)
    return "tile_columns must be a multiple of register_lanes, which must "
           "exceed 1";
  if (tileRows > 2 * kMaxTileRows || tileColumns > kMaxTileColumns)
    return "the tile of a contraction has at most 24 rows and 256 columns";
  if (cached && blockSteps > kMaxStagedTerms)
    return "the inner reduced axes are too long to be cached";
  return "";
}
