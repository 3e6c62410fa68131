//===- ContractionSchedule.cpp - The tiles of a contraction ---------------===//

#include "KernelGen/CPU/CpuSchedule.h"

#include <cmath>
#include <numeric>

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
/// Fewer items are shared out evenly only if their number is even.
constexpr int64_t kManyItems = 16;
/// With fewer, threads wait less for each other if the blocks are halved.
constexpr double kLeastItemsOfWholeBlocks = 48;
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
/// Finishing in registers took 3% off ResNets and MobileNet. GELU costs twice
/// this, and gained nothing.
constexpr int64_t kMaxCostInRegisters = 12;
constexpr int64_t kMaxTileColumns = 256, kMaxStagedTerms = 1024;

static std::optional<int64_t> getExtent(const Kernel &kernel,
                                        std::optional<unsigned> axis) {
  return axis ? kernel.axes[*axis].getExtent().getConstant() : 1;
}

/// Returns the registers for sums and columns. Words of several terms take two
/// where there is no instruction for them.
static int64_t countRegisters(const Contraction &contraction,
                              unsigned vectorBits) {
  return vectorBits == 512 ? 28
                           : (contraction.products[0].isInWords() ? 12 : 15);
}

/// Estimates the positions along those of the parallel axes that are in `axes`.
static double estimatePositions(const Kernel &kernel, AxisSet axes) {
  double count = 1;
  for (unsigned axis : kernel.getAxes(/*reduced=*/false))
    if (axes >> axis & 1)
      count *= kernel.axes[axis].getExtent().estimate();
  return count;
}

/// Estimates the columns of all matrices that meet the same rows.
static double estimateWidth(const Kernel &kernel, const Product &product) {
  return estimatePositions(kernel, kernel.getAxesOf(product.column) &
                                       ~kernel.getAxesOf(product.row));
}

bool CpuSchedule::hasAllRows(const Kernel &kernel,
                             const Product &product) const {
  return estimatePositions(kernel, ~kernel.getAxesOf(product.column)) <=
         static_cast<double>(blockRows);
}

/// Each register of columns is loaded once for all rows of a tile.
void CpuSchedule::chooseRegisterTile(const Kernel &kernel,
                                     unsigned vectorBits) {
  std::optional<int64_t> rows = getExtent(kernel, contraction->rowAxis);
  std::optional<int64_t> columns = getExtent(kernel, laneAxis);
  int64_t available = countRegisters(*contraction, vectorBits);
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
  heights = {tileRows};
  for (int64_t less : rows ? SmallVector<int64_t>{*rows % tileRows}
                           : SmallVector<int64_t>{3, 1})
    if (less > 0 && less < tileRows)
      heights.push_back(less);
}

void CpuSchedule::chooseBlockRows(const Kernel &kernel, bool liesReady) {
  int64_t scale = tileColumns <= kMaxNarrowTile ? 2 : 1;
  int64_t tiles =
      std::max<int64_t>((liesReady ? 1 : 2) * scale * kBlockRows / tileRows, 1);
  int64_t rows = getExtent(kernel, contraction->rowAxis).value_or(0);
  if (rows > 0) {
    int64_t all = llvm::divideCeilSigned(rows, tileRows);
    int64_t blocks = llvm::divideCeilSigned(all, tiles);
    double strips = kernel.getNumRows().estimate() /
                    (static_cast<double>(rows) *
                     kernel.axes[laneAxis].getExtent().estimate()) *
                    static_cast<double>(llvm::divideCeilSigned(
                        getExtent(kernel, laneAxis).value_or(1), tileColumns));
    if (liesReady && tiles > 1 &&
        strips * static_cast<double>(blocks) < kLeastItemsOfWholeBlocks)
      blocks = llvm::divideCeilSigned(all, tiles / 2);
    if (strips * static_cast<double>(blocks) < double{kManyItems} &&
        std::llround(strips) * blocks % 2 != 0 && blocks < all)
      ++blocks;
    tiles = llvm::divideCeilSigned(all, blocks);
  }
  blockRows = tiles * tileRows;
  // Lanes along the rows must start at a multiple of their number.
  if (contraction->storesAcross && (rows == 0 || blockRows < rows))
    blockRows = llvm::alignTo(blockRows, std::lcm(tileRows, registerLanes));
}

void CpuSchedule::chooseBlockSteps(const Kernel &kernel) {
  SmallVector<unsigned> reduced = kernel.getAxes(/*reduced=*/true);
  int64_t inner = kernel.getExtent(ArrayRef(reduced).drop_front())
                      .getConstant()
                      .value_or(INT32_MAX);
  int64_t terms = contraction->products[0].terms *
                  (registerLanes < 16 ? 2 : 1) * kBlockTerms;
  block = std::max<int64_t>(terms / std::max<int64_t>(inner, 1), 1);
  blockSteps = 0;
  for (const Product &product : contraction->products)
    blockSteps = std::max(blockSteps, block * inner / product.terms);
}

/// Neighbouring items share the larger operand, and so each thread reads only
/// its own part of that.
void CpuSchedule::orderItems(const Kernel &kernel) {
  SmallVector<unsigned> parallel = kernel.getAxes(/*reduced=*/false);
  for (unsigned axis : parallel)
    tile.push_back(axis == contraction->rowAxis ? blockRows
                   : axis == laneAxis           ? tileColumns
                                                : 1);
  const Product &product = contraction->products[0];
  double bytes = static_cast<double>(blockRows) *
                 kernel.getRowLength().estimate() *
                 static_cast<double>(4 / product.terms);
  if (bytes > kMaxRowBlockBytes && 2 * blockRows >= kBlockRows)
    strips = std::max<int64_t>(
        kGroupColumns / tileColumns / std::ssize(contraction->products), 1);
  if (strips == 1 && contraction->rowAxis &&
      kernel.axes[*contraction->rowAxis].getExtent().estimate() <=
          estimateWidth(kernel, product))
    innermost = llvm::find(parallel, *contraction->rowAxis) - parallel.begin();
}

/// A single tile waits for memory, unless it takes its columns out of words.
/// With AVX-512, several streams were up to a fifth slower than prefetches.
void CpuSchedule::chooseStreams(const Kernel &kernel, unsigned vectorBits) {
  const Product &product = contraction->products[0];
  if (vectorBits == 512 ||
      getExtent(kernel, contraction->rowAxis) != tileRows || cached ||
      contraction->isCrossed() || contraction->hasScales() ||
      countWrittenOut(kernel, product) != 0 ||
      kernel.getRowLength().estimate() * static_cast<double>(tileColumns) <
          kLeastStreamElements)
    return;
  int64_t items = std::llround(estimateWidth(kernel, product)) / tileColumns;
  int64_t sums = tileRows * std::max<int64_t>(tileColumns / registerLanes, 1);
  int64_t room = countRegisters(*contraction, vectorBits) - tileRows - 1;
  strips =
      std::clamp<int64_t>(std::min(room / sums, items / 2), 1, kMaxStreams);
  if (int64_t groups = llvm::divideCeilSigned(items, strips);
      strips > 2 && groups < kManyItems && groups % 2 != 0)
    --strips;
  interleavesStrips = strips > 1;
}

/// Counts the instructions that follow the sums, for each result.
static int64_t getEpilogueCost(const Kernel &kernel) {
  auto isSum = [](Value value) { return !!value.getDefiningOp<ReductionOp>(); };
  const Stores &stores = kernel.getStores(Per::Row);
  auto stored = llvm::map_to_vector(
      stores, [](StoreOp store) -> Value { return store.getValue(); });
  int64_t cost = std::ssize(stores);
  for (Value value : kernel.getNeeded(stored, isSum))
    cost += countInstructions(value.getDefiningOp());
  return cost;
}

/// A single tile waits for its columns, and not for its epilogue. Masked stores
/// are slow without AVX-512, and every strip would have them.
bool CpuSchedule::canFinishInRegisters(const Kernel &kernel,
                                       unsigned vectorBits) const {
  return contraction->products.size() == 1 && !contraction->hasScales() &&
         !contraction->storesAcross && !interleavesStrips &&
         blockRows > tileRows &&
         tileRows * (tileColumns / registerLanes) <=
             countRegisters(*contraction, vectorBits) &&
         (vectorBits == 512 ||
          kernel.axes[laneAxis].getExtent().divideExactly(tileColumns)) &&
         getEpilogueCost(kernel) <= kMaxCostInRegisters;
}

void CpuSchedule::chooseContraction(const Kernel &kernel, unsigned vectorBits,
                                    bool isFree) {
  laneAxis = contraction->laneAxis;
  fill(registerLanes, vectorBits / 32);
  chooseRegisterTile(kernel, vectorBits);
  // Columns that are computed, or lie far apart, are gathered once for all
  // tiles.
  bool liesReady =
      llvm::all_of(contraction->products, [&](const Product &product) {
        auto load = product.column.getDefiningOp<LoadOp>();
        return load && !product.isCrossed &&
               getExtent(kernel, laneAxis) == tileColumns &&
               (!product.isInWords() || getLoadOfWords(kernel, load, laneAxis));
      });
  chooseBlockRows(kernel, liesReady);
  chooseBlockSteps(kernel);
  if (isFree)
    cached = (blockRows > tileRows ||
              (contraction->isCrossed() && tileRows > kMaxUnstagedRows)) &&
             blockSteps <= kMaxStagedTerms && !liesReady;
  orderItems(kernel);
  chooseStreams(kernel, vectorBits);
  finishesInRegisters = canFinishInRegisters(kernel, vectorBits);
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
