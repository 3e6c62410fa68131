//===- CpuSchedule.cpp - Chooses how a CPU walks a kernel -----------------===//

#include "KernelGen/CPU/CpuSchedule.h"

#include "Conversion/Elementwise/Elementwise.h"
#include "KernelGen/Transforms/Online.h"

#include <cmath>

using namespace mlir;
using namespace mlir::nvprims;
using namespace mlir::nvkernel;

/// Elements in one pointwise item: enough to hide the divisions that place it.
constexpr int64_t kPointwiseTile = 4096;
/// A window over an image up to this wide takes a strip of channels down many
/// pixels, so that its weights stay in registers and its rows in L1. That
/// halves the time of a depthwise convolution. Wider images gained nothing.
constexpr int64_t kMaxStripImage = 32, kLeastWindowLoads = 9;
constexpr int64_t kStripChannels = 32, kStripPixels = 400;
/// A transposed tile is long along the stores, so that they and the other loads
/// stream: with square tiles of 64, `x + y.t()` took twice as long.
constexpr int64_t kTransposeRows = 32;
constexpr int64_t kTransposeColumns = 1024;
/// Terms that an accumulator takes before it is added to the total. This bounds
/// the rounding error of long sums.
constexpr int64_t kBlockSteps = 128;
/// A body has about one live value for each so many of its instructions.
constexpr int64_t kCostPerLiveValue = 16;
/// A kernel of such a cost waits on the latency of its math, and rows of this
/// length repay more code. With less for each buffer it waits on memory, and
/// spills took a quarter of the time of an optimizer's step.
constexpr int64_t kLeastChainCostPerBuffer = 8, kMaxChainCost = 100;
constexpr int64_t kLeastChainRow = 512;
/// A reduction with fewer items than this and more elements than the next is
/// split, so that each segment is a task.
constexpr double kFewItems = 8;
constexpr double kLeastSplitElements = 1 << 16;
/// Carried values stay on the stack up to the first size. Past the second they
/// would leave the L2 cache, and are computed again instead.
constexpr double kMaxStackBytes = 128 << 10;
constexpr double kMaxCarriedBytes = 1 << 20;
/// A longer row is read from memory in each pass. At twice this length, saving
/// a pass took a third off softmax and variance; at a quarter, it gained
/// nothing.
constexpr int64_t kLeastOnlineRow = 1 << 20;
/// The lines of a strip of columns crowd into few of the cache's sets. With
/// twice this many elements in one, saving a pass halved the time of a
/// variance.
constexpr int64_t kLeastOnlineColumns = 1 << 17;
/// A strip of columns is two cache lines wide. With half a line, the variance
/// of the columns of a 4096 x 1000 matrix took four times as long.
constexpr int64_t kLeastStripBits = 1024;
/// Longer rows fill enough of a register by themselves. A reduction gains for
/// longer, as it also spares combining the lanes.
constexpr int64_t kMaxShortRow = 7, kMaxShortReduction = 16, kMaxShortScan = 32;
/// The elements of the short rows of all lanes, which bounds the code.
constexpr int64_t kMaxInterleaved = 512;
/// A pointwise kernel has a copy of its body for each element of a short row.
constexpr int64_t kMaxUnrolledCost = 400;
/// The steps that a scan which rounds takes at once. The product of this many
/// f32 values lies within the range of f64.
constexpr int64_t kScanLanes = 4;
/// The tiles of a transpose are on the stack too.
constexpr int64_t kMaxTileElements = 1 << 16;

/// Finds the loads that are consecutive along another axis than the innermost,
/// for the axis that has most of them.
void CpuSchedule::findTiledLoads(const Kernel &kernel) {
  unsigned innermost = kernel.axes.size() - 1;
  for (unsigned axis : llvm::seq(innermost)) {
    SmallVector<Value> found;
    for (LoadOp load : kernel.getOps<LoadOp>()) {
      const Poly &index = kernel.getIndex(load);
      std::optional<Poly> across = kernel.getStride(index, innermost);
      if (kernel.getInputs(load).empty() &&
          kernel.getStride(index, axis) == 1 && across &&
          std::abs(across->estimate()) > 2)
        found.push_back(load);
    }
    if (found.size() > tiledLoads.size()) {
      tiledLoads = found;
      tileAxis = axis;
    }
  }
}

static int64_t getMaxShortRow(const Kernel &kernel) {
  if (!kernel.axes.back().reduced)
    return std::min(kMaxShortRow, kMaxUnrolledCost / (kernel.getCost() + 1));
  return kernel.serial ? kMaxShortScan : kMaxShortReduction;
}

/// Gives each lane a row of its own, if rows are short and that needs no
/// gather.
bool CpuSchedule::findShortRows(const Kernel &kernel) {
  unsigned inner = kernel.axes.size() - 1;
  int64_t length = kernel.axes.back().getExtent().getConstant().value_or(0);
  bool reduces = kernel.axes.back().reduced;
  if (inner == 0 || length < 2 || split || lanes == 1 ||
      (kernel.serial && !(reduces && isSingleScan(kernel))) ||
      kernel.getAxes(/*reduced=*/true).size() != (reduces ? 1 : 0) ||
      length > kMaxInterleaved / std::max<int64_t>(lanes, 1) ||
      length > getMaxShortRow(kernel))
    return false;
  SmallVector<Operation *> found;
  auto suits = [&](auto access) {
    const Poly &index = kernel.getIndex(access);
    std::optional<Poly> across = kernel.getStride(index, inner - 1);
    bool isDense = across == length && kernel.getStride(index, inner) == 1 &&
                   !access.getGuard() && !index.dependsOnData();
    if (isDense)
      found.push_back(access);
    return isDense || across == 0 || across == 1;
  };
  if (!llvm::all_of(kernel.getOps<LoadOp>(), suits) ||
      !llvm::all_of(kernel.getStores(Per::Element), suits) || found.empty())
    return false;
  shortRow = length;
  interleaved = found;
  return true;
}

void CpuSchedule::chooseForShortRows(const Kernel &kernel, int64_t leastRows) {
  auto getSize = [](const Poly &size) {
    return size.getConstant().value_or(INT64_MAX);
  };
  if (kind == ScheduleKind::RowAndColumn)
    return;
  // A few are summed in order, as many would be in their own lanes.
  if (getSize(kernel.getNumRows()) < leastRows) {
    if (kernel.axes.back().reduced &&
        getSize(kernel.getRowLength()) <= getMaxShortRow(kernel))
      lanes = 1;
    return;
  }
  if (kernel.axes.size() > 1 &&
      getSize(kernel.axes.end()[-2].getExtent()) >= leastRows &&
      findShortRows(kernel) && !kernel.serial)
    kind = kind == ScheduleKind::RowReduction ? ScheduleKind::ColumnReduction
                                              : ScheduleKind::Transpose;
}

/// Whether it makes one or two results from a window with padding.
static bool hasWindow(const Kernel &kernel) {
  return kernel.getStores(Per::Element).size() <= 2 &&
         llvm::any_of(kernel.getOps<LoadOp>(), [](LoadOp load) {
           return load.getGuard() &&
                  load.getBuffer().hasNUsesOrMore(kLeastWindowLoads);
         });
}

void CpuSchedule::findEdgeTests(const Kernel &kernel) {
  if (kind != ScheduleKind::Pointwise || !hasWindow(kernel))
    return;
  for (InRangeOp test : kernel.getOps<InRangeOp>()) {
    if ((kernel.getAxesOf(test) >> laneAxis & 1) != 0 ||
        !kernel.getInputs(test).empty())
      continue;
    // A test for a piece of a cat fails at half of the points or more. One with
    // an unknown range, as in a band of an image, is taken for a window's.
    auto range = kernel.getIndex(test).getRange();
    if (!range || (range->second - range->first + 1).estimate() <
                      2 * kernel.getLimit(test).estimate())
      edgeTests.push_back(test);
  }
}

void CpuSchedule::chooseForWindows(const Kernel &kernel) {
  if (kind != ScheduleKind::Pointwise || kernel.axes.size() < 3)
    return;
  auto getExtent = [&](int fromEnd) {
    return kernel.axes.end()[-fromEnd].getExtent().getConstant().value_or(0);
  };
  int64_t channels = getExtent(1), width = getExtent(2), height = getExtent(3);
  if (!hasWindow(kernel) || width < 2 || width > kMaxStripImage || height < 2 ||
      channels < 4 * kStripChannels)
    return;
  bool isHalved = channels % kStripChannels == kStripChannels / 2;
  lanes = tileColumns = kStripChannels / (isHalved ? 2 : 1);
  int64_t bands = llvm::divideCeilSigned(height * width, kStripPixels);
  tileRows = llvm::divideCeilSigned(height, bands) * width;
}

/// A combiner of such ops gives the same bits for any grouping of its terms.
static bool isExact(ApplyOp op) {
  return !isa<FloatType>(op.getType()) ||
         op.applies<WhereOp, MaximumOp, MinimumOp>();
}

/// Returns how many neighbouring terms of a scan may be combined before the
/// total reaches them. Floats could overflow where the steps in order do not,
/// unless they are narrow ones that are summed or multiplied in f64.
static int64_t countScanLanes(const Kernel &kernel, unsigned vectorBits) {
  auto steps = kernel.getScans().front().getCombiner().getOps<ApplyOp>();
  if (llvm::all_of(steps, isExact))
    return vectorBits / 32;
  auto isDouble = [](auto op) { return op.getType().isF64(); };
  bool widens = llvm::none_of(kernel.getOps<LoadOp>(), isDouble) &&
                llvm::none_of(kernel.getOps<LiteralOp>(), isDouble) &&
                llvm::all_of(kernel.getOps<ApplyOp>(), [&](ApplyOp op) {
                  return !isDouble(op) || op.applies<ConvertElementTypeOp>();
                });
  return widens && llvm::all_of(
                       steps,
                       [&](ApplyOp op) { return isExact(op) || isDouble(op); })
             ? kScanLanes
             : 1;
}

/// Counts the buffers that hold an element for each of the kernel's.
static int64_t countStreams(const Kernel &kernel) {
  double elements = (kernel.getNumRows() * kernel.getRowLength()).estimate();
  return llvm::count_if(kernel.buffers, [&](const KernelBuffer &buffer) {
    return 2 * buffer.span.estimate() >= elements;
  });
}

void CpuSchedule::chooseLanes(const Kernel &kernel, unsigned vectorBits) {
  int64_t scanLanes =
      shortRow == 0 && kernel.axes.back().reduced && isSingleScan(kernel)
          ? countScanLanes(kernel, vectorBits)
          : 1;
  scansLanes = scanLanes > 1;
  laneAxis = shortRow != 0 ? kernel.axes.size() - 2
                           : kernel.getAxes(hasReducedLanes()).back();
  unsigned widest = 32;
  for (Value value : kernel.getValues())
    if ((kernel.getAxesOf(value) >> laneAxis & 1) != 0 &&
        isa<FloatType>(value.getType()))
      widest = std::max(widest, value.getType().getIntOrFloatBitWidth());
  fill(registerLanes, vectorBits / widest);
  if (shortRow != 0)
    fill(lanes, kernel.serial ? vectorBits / 32 : registerLanes);
  if (kernel.serial && kernel.axes.back().reduced)
    fill(lanes, scanLanes);
  if (lanes != 0)
    return;

  // As many registers at once as leave half of them for constants. One register
  // of Philox blocks gives four of elements.
  int64_t available = vectorBits == 512 ? 32 : 16;
  int64_t live = 1 + kernel.getCost() / kCostPerLiveValue, registers = 4;
  // All results are computed before the first is stored.
  live = std::max<int64_t>(live, std::ssize(kernel.getStores(Per::Element)));
  while (registers > 1 && !kernel.has<RandomOp>() &&
         registers * live > available / 2)
    registers /= 2;
  // A long chain of dependent instructions needs many others beside it, even if
  // they spill. With eight of AVX2's registers, mish and SiLU took a fifth
  // less.
  if (vectorBits == 256 && !kernel.has<RandomOp>() &&
      kernel.getCost() >= kLeastChainCostPerBuffer *
                              std::max<int64_t>(countStreams(kernel), 2) &&
      kernel.getCost() <= kMaxChainCost &&
      kernel.axes.back().getExtent().estimate() >= kLeastChainRow)
    registers = kind == ScheduleKind::Pointwise ? 8 : 4;
  int64_t least = kind == ScheduleKind::ColumnReduction
                      ? std::max(kLeastStripBits / widest, registerLanes)
                      : registerLanes;
  lanes = std::max(registers * registerLanes, least);
  std::optional<int64_t> extent =
      kernel.axes[laneAxis].getExtent().getConstant();
  if (!extent)
    return;
  // Two walks down the same few cache lines take longer than one that spills.
  if (int64_t whole =
          registerLanes * (kernel.getCost() <= kMaxChainCost ? 8 : 4);
      kind == ScheduleKind::ColumnReduction && *extent <= whole) {
    lanes = llvm::PowerOf2Ceil(std::max<int64_t>(*extent, 1));
    return;
  }
  while (lanes > 1 && lanes / 2 >= *extent)
    lanes /= 2;
  // A narrower vector that leaves no tail halves the code.
  for (int64_t even = lanes; even >= least; even /= 2) {
    if (*extent % even == 0 && (even >= lanes / 2 || *extent < 4 * lanes)) {
      lanes = even;
      return;
    }
  }
}

void CpuSchedule::chooseTile(const Kernel &kernel) {
  tile.assign(kernel.getAxes(/*reduced=*/false).size(), 1);
  std::optional<int64_t> width = kernel.axes.back().getExtent().getConstant();
  if (kind == ScheduleKind::Transpose && shortRow != 0) {
    fill(tileRows, kPointwiseTile / 4);
    tile.end()[-2] = tileRows;
    tile.back() = shortRow;
    return;
  }
  if (kind == ScheduleKind::Pointwise) {
    fill(tileColumns, kPointwiseTile);
    if (tile.size() > 1) {
      fill(tileRows, width > 0
                         ? std::max<int64_t>(tileColumns / width.value_or(1), 1)
                         : 1);
      tile.end()[-2] = tileRows;
      // The rows of a strip go on along the next axis out.
      int64_t run = kernel.axes.end()[-2].getExtent().getConstant().value_or(0);
      if (tile.size() > 2 && tileColumns == lanes && run > 1 &&
          tileRows >= 2 * run) {
        tile.end()[-3] = tileRows / run;
        tile.end()[-2] = run;
      }
    }
  } else if (kind == ScheduleKind::Transpose && !tiledLoads.empty()) {
    // All tiles together stay in the L2 cache, and small tensors get small
    // ones.
    auto columns = static_cast<int64_t>(
        llvm::PowerOf2Ceil(width.value_or(kTransposeColumns)));
    auto limit = static_cast<int64_t>(
        llvm::bit_floor(kTransposeColumns / tiledLoads.size()));
    fill(tileColumns,
         std::max({std::min(columns, limit), lanes, registerLanes}));
    fill(tileRows, kTransposeRows);
    tile[tileAxis] = tileRows;
  }
  if (!hasReducedLanes())
    tile.back() = tileColumns != 0 ? tileColumns : lanes;
}

bool CpuSchedule::findCarried(const Kernel &kernel) {
  carried = kernel.getCarriedValues(/*loads=*/false);
  llvm::erase_if(carried, [&](auto kept) {
    return (kernel.getAxesOf(kept.first) >> laneAxis & 1) == 0;
  });
  SmallVector<unsigned> reduced = kernel.getAxes(/*reduced=*/true);
  bool isDynamic = !kernel.getRowLength().getConstant();
  auto width = static_cast<double>(lanes);
  double run = kernel.axes[reduced.pop_back_val()].getExtent().estimate();
  double elements = kernel.getExtent(reduced).estimate() * width *
                    (hasReducedLanes() ? std::ceil(run / width) : run);
  double bytes = 0;
  for (auto [value, stage] : carried)
    bytes += elements * static_cast<double>(
                            getByteWidth(getRegisterType(value.getType())));
  carriesOnStack = !isDynamic && bytes <= kMaxStackBytes;
  // Columns of unknown height could need as much memory as the tensor has.
  return !carried.empty() &&
         (isDynamic ? hasReducedLanes() : bytes <= kMaxCarriedBytes);
}

/// A block ends where its run does, so short runs make many of them.
static bool sumsManyBlocks(const Kernel &kernel, int64_t block,
                           int64_t segments) {
  bool rounds = false;
  for (unsigned stage : llvm::seq(kernel.getNumStages()))
    for (CombiningOpInterface reduce : kernel.getReductions(stage))
      for (ApplyOp apply : reduce.getCombiner().getOps<ApplyOp>())
        rounds |= apply.applies<AddOp>() && isa<FloatType>(apply.getType());
  SmallVector<unsigned> reduced = kernel.getAxes(/*reduced=*/true);
  double run = kernel.axes[reduced.pop_back_val()].getExtent().estimate();
  Poly runs = kernel.getExtent(reduced);
  double blocks = runs.estimate() * std::ceil(run / static_cast<double>(block));
  return rounds && (!runs.getConstant() ||
                    blocks > static_cast<double>(segments * kBlockSteps));
}

void CpuSchedule::choosePasses(const Kernel &kernel, unsigned vectorBits,
                               bool isWorthCarrying) {
  Poly row = kernel.getRowLength();
  // With a later pass, a strip had better stay in the cache.
  bool areTall = !hasReducedLanes() && kernel.getStores(Per::Element).empty() &&
                 row.getConstant().value_or(INT64_MAX) > kMaxUnsplitColumn;
  int64_t least =
      hasReducedLanes() ? kLeastOnlineRow : kLeastOnlineColumns / lanes;
  online = !isWorthCarrying && (areTall || row.getConstant() >= least) &&
           canMakeOnline(kernel);
  // Where most terms are read once, the sums of segments take far less memory
  // than an operand does.
  areTall &=
      countStreams(kernel) > 0 && kernel.getNumStages() == (online ? 2 : 1);

  double rows = kernel.getNumRows().estimate();
  bool isLarge =
      !row.getConstant() || rows * row.estimate() >= kLeastSplitElements;
  bool areFew = rows < kFewItems * static_cast<double>(tile.back());
  split = kind != ScheduleKind::RowAndColumn && shortRow == 0 && isLarge &&
          (areFew || areTall);
  cached = !split && isWorthCarrying;
  // Four registers of each moment would spill.
  if (areTall && online && lanes == 4 * registerLanes && vectorBits < 512 &&
      rows > static_cast<double>(lanes))
    tile.back() = lanes /= 2;
}

/// Whether nothing depends on which lane has which position, and all that the
/// lanes load and store is consecutive bf16.
bool CpuSchedule::canPairLanes(const Kernel &kernel) const {
  auto hasLanes = [&](Value value) {
    return value && (kernel.getAxesOf(value) >> laneAxis & 1) != 0;
  };
  auto isPaired = [&](auto access) {
    return kernel.buffers[getBufferNumber(access)].elementType.isBF16() &&
           kernel.getStride(kernel.getIndex(access), laneAxis) == 1 &&
           !kernel.getIndex(access).dependsOnData();
  };
  auto suits = [&](Value value) {
    if (auto load = value.getDefiningOp<LoadOp>(); load && hasLanes(value))
      return isPaired(load) && !hasLanes(load.getGuard());
    return !hasLanes(value) || isa<ApplyOp, ReductionOp>(value.getDefiningOp());
  };
  return (kind == ScheduleKind::Pointwise ||
          kind == ScheduleKind::RowReduction) &&
         lanes >= 2 * registerLanes &&
         llvm::all_of(kernel.getValues(), suits) &&
         llvm::all_of(kernel.getStores(Per::Element), [&](StoreOp store) {
           return isPaired(store) && !hasLanes(store.getGuard());
         });
}

StringRef CpuSchedule::findFault(const Kernel &kernel) const {
  if (team != 1 || unroll != 0 || threadsPerBlock != 0)
    return "threads, unroll and block are for GPUs";
  if (peeled || staged || cluster != 1)
    return "peeled, staged and cluster are for GPUs";
  if (tileColumns % lanes != 0)
    return "tile_columns must be a multiple of lanes";
  if (contraction)
    return findContractionFault();
  if (cached && carried.empty())
    return "no later pass needs a value that is worth keeping";
  if (kind == ScheduleKind::Pointwise && tileRows > 1 && tile.size() == 1)
    return "tile_rows needs a second axis";
  if (shortRow != 0 && (lanes == 1 || tileRows % lanes != 0))
    return "short rows need several lanes, and a multiple of them as tile_rows";
  if (kind != ScheduleKind::Transpose || shortRow != 0)
    return "";
  if (tiledLoads.empty())
    return "no load runs across the innermost axis";
  if (registerLanes == 1 || tileRows % registerLanes != 0 ||
      tileColumns % registerLanes != 0)
    return "tiles must be multiples of register_lanes, which must exceed 1";
  if (tileRows * tileColumns > kMaxTileElements)
    return "a tile may have at most 65536 elements";
  return "";
}

FailureOr<CpuSchedule> CpuSchedule::get(const Kernel &kernel,
                                        unsigned vectorBits) {
  ScheduleAttr given = KernelOp(kernel.op).getScheduleAttr();
  CpuSchedule s(given);
  if (!given || s.kind == ScheduleKind::Contraction)
    s.contraction = Contraction::find(kernel);
  if (s.contraction &&
      (given || kernel.axes[s.contraction->laneAxis].getExtent().estimate() >=
                    kLeastContractionColumns)) {
    s.kind = ScheduleKind::Contraction;
    s.chooseContraction(kernel, vectorBits, /*isFree=*/!given);
    if (StringRef reason = s.findFault(kernel); !reason.empty())
      return refuseSchedule(kernel, reason);
    return s;
  }
  s.contraction.reset();
  if (chooseKind(kernel) == ScheduleKind::Pointwise)
    s.findTiledLoads(kernel);
  if (!given) {
    double rows = kernel.axes[s.tileAxis].getExtent().estimate();
    bool fillsTiles = !s.tiledLoads.empty() && 2 * rows >= vectorBits / 32.0;
    s.kind = fillsTiles ? ScheduleKind::Transpose : chooseKind(kernel);
    s.chooseForShortRows(kernel, vectorBits / 32);
    s.chooseForWindows(kernel);
  } else if (StringRef reason = s.findMismatch(kernel); !reason.empty()) {
    return refuseSchedule(kernel, reason);
  } else if ((s.kind == ScheduleKind::Transpose && s.tileColumns == 0) ||
             s.kind == ScheduleKind::ColumnReduction || kernel.serial) {
    s.findShortRows(kernel);
  }
  s.chooseLanes(kernel, vectorBits);
  s.chooseTile(kernel);
  s.findEdgeTests(kernel);
  s.pairsLanes = s.canPairLanes(kernel);
  s.block = kBlockSteps * (s.hasReducedLanes() ? s.lanes : 1);

  if (kernel.getAxisSet(/*reduced=*/true) != 0 && !kernel.serial) {
    int64_t segments = s.splits > 1 ? s.splits : kMaxSegments;
    s.group = sumsManyBlocks(kernel, s.block, segments) ? kBlockSteps : 0;
    bool isWorthCarrying = s.findCarried(kernel);
    if (!given)
      s.choosePasses(kernel, vectorBits, isWorthCarrying);
    if (!s.cached)
      s.carried.clear();
  }
  if (StringRef reason = s.findFault(kernel); !reason.empty())
    return refuseSchedule(kernel, reason);
  return s;
}
