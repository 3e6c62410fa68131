//===- Schedule.cpp - Chooses how a CPU walks a kernel --------------------===//

#include "KernelGen/CPU/Schedule.h"

#include "Conversion/Elementwise/Elementwise.h"
#include "KernelGen/AxisOrder.h"
#include "nvprims/Dialect/NVPrims/IR/NVPrims.h"

#include <cmath>

using namespace mlir;
using namespace mlir::nvprims;
using namespace mlir::nvprims::cpu;

/// Elements in one pointwise item: enough to hide the divisions that place it.
constexpr int64_t kPointwiseTile = 4096;
/// A transposed tile is long along the stores, so that they and the other loads
/// stream: with square tiles of 64, `x + y.t()` took twice as long.
constexpr int64_t kTransposeRows = 32;
constexpr int64_t kTransposeColumns = 1024;
/// Terms that an accumulator takes before it is added to the total. This bounds
/// the rounding error of long sums.
constexpr int64_t kBlockSteps = 128;
/// A body has about one live value for each so many of its instructions.
constexpr int64_t kCostPerLiveValue = 16;
/// A reduction with fewer items than this and more elements than the next is
/// split into about kSplitTasks tasks.
constexpr double kFewItems = 8;
constexpr double kLeastSplitElements = 1 << 16;
constexpr int64_t kSplitTasks = 32;
/// Tasks of a kernel in which each has scratch memory of its own.
constexpr int64_t kScratchTasks = 128;
/// Rows that add to one partial column sum, at least.
constexpr int64_t kLeastRowsPerSum = 32;
/// Carried values stay on the stack up to the first size. Past the second they
/// would leave the L2 cache, and are computed again instead.
constexpr double kMaxStackBytes = 128 << 10;
constexpr double kMaxCarriedBytes = 1 << 20;

static ScheduleKind chooseKind(const Kernel &kernel, int64_t registerLanes) {
  if (kernel.serial)
    return ScheduleKind::Serial;
  if (kernel.has(Store::Mode::SumOverRows))
    return ScheduleKind::RowAndColumn;
  if (kernel.axes.back().reduced)
    return ScheduleKind::RowReduction;
  if (kernel.getAxisSet(/*reduced=*/true) != 0)
    return ScheduleKind::ColumnReduction;
  TransposedLoads transposed = findTransposedLoads(kernel);
  bool fillsTiles = 2 * kernel.axes[transposed.axis].getExtent().estimate() >=
                    static_cast<double>(registerLanes);
  return !transposed.loads.empty() && fillsTiles ? ScheduleKind::Transpose
                                                 : ScheduleKind::Pointwise;
}

/// Returns how many of the widest values that vary along `axis` fill a
/// register.
static int64_t countRegisterLanes(const Kernel &kernel, unsigned axis,
                                  unsigned vectorBits) {
  unsigned widest = 32;
  for (const auto &node : kernel.nodes)
    if ((node->axes >> axis & 1) != 0 && isa<FloatType>(node->type))
      widest = std::max(widest, node->type.getIntOrFloatBitWidth());
  return vectorBits / widest;
}

static int64_t chooseLanes(const Kernel &kernel, const Schedule &schedule,
                           unsigned vectorBits) {
  if (kernel.serial && kernel.axes.back().reduced)
    return 1;
  // As many registers at once as leave half of them for constants. One register
  // of Philox blocks gives four of elements.
  int64_t available = vectorBits == 512 ? 32 : 16;
  int64_t live = 1 + kernel.getCost() / kCostPerLiveValue, registers = 4;
  while (registers > 1 && !kernel.has(Node::Kind::Random) &&
         registers * live > available / 2)
    registers /= 2;

  int64_t lanes = registers * schedule.registerLanes;
  std::optional<int64_t> extent =
      kernel.axes[schedule.laneAxis].getExtent().getConstant();
  if (!extent)
    return lanes;
  while (lanes > 1 && lanes / 2 >= *extent)
    lanes /= 2;
  // A narrower vector that leaves no tail halves the code.
  for (int64_t even = lanes; even >= schedule.registerLanes; even /= 2)
    if (*extent % even == 0 && (even >= lanes / 2 || *extent < 4 * lanes))
      return even;
  return lanes;
}

static void chooseCarried(const Kernel &kernel, Schedule &schedule) {
  auto carried = kernel.getCarriedNodes(/*loads=*/false);
  llvm::erase_if(carried, [&](auto kept) {
    return (kept.first->axes >> schedule.laneAxis & 1) == 0;
  });
  SmallVector<unsigned> reduced = kernel.getAxes(/*reduced=*/true);
  bool isDynamic = !kernel.getExtent(reduced).getConstant();
  auto lanes = static_cast<double>(schedule.lanes);
  double run = kernel.axes[reduced.pop_back_val()].getExtent().estimate();
  double elements = kernel.getExtent(reduced).estimate() * lanes *
                    (schedule.hasReducedLanes() ? std::ceil(run / lanes) : run);
  double bytes = 0;
  for (auto [node, stage] : carried)
    bytes += elements *
             static_cast<double>(getByteWidth(getRegisterType(node->type)));
  // Columns of unknown height could need as much memory as the tensor has.
  if (isDynamic ? schedule.hasReducedLanes() : bytes <= kMaxCarriedBytes)
    schedule.carried = carried;
  schedule.carriesOnStack = !isDynamic && bytes <= kMaxStackBytes;
}

/// A block ends where its run does, so short runs make many of them.
static bool sumsManyBlocks(const Kernel &kernel, const Schedule &schedule) {
  bool rounds = llvm::any_of(kernel.nodes, [](const auto &node) {
    return node->kind == Node::Kind::Reduce &&
           node->combiner == Combiner::Sum && isa<FloatType>(node->type);
  });
  SmallVector<unsigned> reduced = kernel.getAxes(/*reduced=*/true);
  double run = kernel.axes[reduced.pop_back_val()].getExtent().estimate();
  Poly runs = kernel.getExtent(reduced);
  double blocks =
      runs.estimate() * std::ceil(run / static_cast<double>(schedule.block));
  return rounds && (!runs.getConstant() || blocks > kBlockSteps);
}

Schedule Schedule::choose(const Kernel &kernel, unsigned vectorBits) {
  Schedule schedule;
  SmallVector<unsigned> parallel = kernel.getAxes(/*reduced=*/false);
  SmallVector<unsigned> reduced = kernel.getAxes(/*reduced=*/true);
  schedule.kind = chooseKind(kernel, vectorBits / 32);
  schedule.laneAxis =
      schedule.hasReducedLanes() ? reduced.back() : parallel.back();
  schedule.registerLanes =
      countRegisterLanes(kernel, schedule.laneAxis, vectorBits);
  schedule.lanes = chooseLanes(kernel, schedule, vectorBits);
  schedule.tile.assign(parallel.size(), 1);
  schedule.block = kBlockSteps;

  if (schedule.kind == ScheduleKind::Pointwise) {
    schedule.tile.back() = kPointwiseTile;
    int64_t width = kernel.axes.back().getExtent().getConstant().value_or(0);
    if (parallel.size() > 1 && width > 0)
      schedule.tile.end()[-2] = std::max<int64_t>(kPointwiseTile / width, 1);
  } else if (schedule.kind == ScheduleKind::Transpose) {
    TransposedLoads transposed = findTransposedLoads(kernel);
    // All tiles together stay in the L2 cache, and small tensors get small
    // ones.
    auto columns = static_cast<int64_t>(llvm::PowerOf2Ceil(
        kernel.axes.back().getExtent().getConstant().value_or(
            kTransposeColumns)));
    auto limit = static_cast<int64_t>(
        llvm::bit_floor(kTransposeColumns / transposed.loads.size()));
    schedule.tile.back() = std::max(
        {std::min(columns, limit), schedule.lanes, schedule.registerLanes});
    schedule.tile[transposed.axis] = kTransposeRows;
  } else if (schedule.hasReducedLanes()) {
    schedule.block *= schedule.lanes;
  } else {
    schedule.tile.back() = schedule.lanes;
  }

  double rows = kernel.getExtent(parallel).estimate();
  double row = kernel.getExtent(reduced).estimate();
  bool isDynamicRow = !kernel.getExtent(reduced).getConstant();
  schedule.split =
      (schedule.kind == ScheduleKind::RowReduction ||
       schedule.kind == ScheduleKind::ColumnReduction) &&
      rows < kFewItems * static_cast<double>(schedule.tile.back()) &&
      (isDynamicRow || rows * row >= kLeastSplitElements);

  if (!reduced.empty() && !kernel.serial && sumsManyBlocks(kernel, schedule))
    schedule.group = kBlockSteps;
  if (!reduced.empty() && !kernel.serial && !schedule.split)
    chooseCarried(kernel, schedule);
  return schedule;
}

ScheduleAttr Schedule::getAttr(MLIRContext *context) const {
  return ScheduleAttr::get(context, kind, lanes, /*threads=*/1,
                           /*cached=*/!carried.empty(), split);
}

Partition::Partition(const Kernel &kernel, const Schedule &schedule,
                     const Integers &integers, ValueRange symbols) {
  auto getExtent = [&](ArrayRef<unsigned> axes) {
    return integers.evaluate(kernel.getExtent(axes), symbols);
  };
  items = integers.get(1);
  for (auto [axis, tile] :
       llvm::zip(kernel.getAxes(/*reduced=*/false), schedule.tile)) {
    tiles.push_back(integers.ceilDiv(getExtent(axis), tile));
    items = integers.mul(items, tiles.back());
  }

  SmallVector<unsigned> reduced = kernel.getAxes(/*reduced=*/true);
  runLength = getExtent(ArrayRef(reduced).take_back());
  if (!reduced.empty())
    reduced.pop_back();
  Value runs = getExtent(reduced);
  blocksPerRun = integers.ceilDiv(runLength, schedule.block);
  blocks = integers.mul(runs, blocksPerRun);
  paddedRun = integers.mul(schedule.hasReducedLanes()
                               ? integers.ceilDiv(runLength, schedule.lanes)
                               : runLength,
                           schedule.lanes);
  paddedRow = integers.mul(runs, paddedRun);

  splits = itemsPerTask = integers.get(1);
  if (schedule.split)
    splits = integers.max(
        integers.min(blocks, integers.ceilDiv(kSplitTasks, items)), 1);
  if (schedule.kind == ScheduleKind::RowAndColumn)
    itemsPerTask =
        integers.max(integers.ceilDiv(items, kScratchTasks), kLeastRowsPerSum);
  else if (!schedule.carried.empty() && !schedule.carriesOnStack)
    itemsPerTask = integers.ceilDiv(items, kScratchTasks);
  tasks = integers.mul(integers.ceilDiv(items, itemsPerTask), splits);
}
