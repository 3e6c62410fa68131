//===- GpuSchedule.cpp - Chooses how a kernel is spread over threads ------===//
//
// The numbers here follow from the published resources of an H100, and from the
// registers that ptxas reports. None has been tuned by timing a GPU.
//
//===----------------------------------------------------------------------===//

#include "KernelGen/GPU/GpuSchedule.h"

#include "KernelGen/GPU/Accumulators.h"
#include "nvprims/Dialect/NVPrims/IR/NVPrims.h"
#include "nvprims/Dialect/NVPrims/IR/NVPrimsAttrs.h"

#include <numeric>

using namespace mlir;
using namespace mlir::nvprims;
using Kind = GpuSchedule::Kind;

constexpr int64_t kMaxLanes = 8;
/// Independent loads for each thread. With half of the 2048 threads of each
/// multiprocessor resident, four cover the latency of memory.
constexpr int64_t kLoadsInFlight = 4;
/// About four blocks for each of 132 multiprocessors.
constexpr int64_t kBlocksToFill = 512;
constexpr int64_t kThreadsToFill = kBlocksToFill * 256;
/// Past this many instructions for each element, arithmetic hides the latency.
constexpr int64_t kCostlyElement = 150;
/// The largest team. It leaves 128 registers to each thread.
constexpr int64_t kMaxTeam = 512;
/// The registers of a thread that may hold its share of a row.
constexpr int64_t kRowRegisters = 72;
/// A split must give each thread this many vectors to be worth its launches.
constexpr int64_t kVectorsPerSplit = 8;
/// Stands for a reduction whose length is dynamic, in choosing splits.
constexpr int64_t kLongReduction = 1 << 22;
/// A shorter scatter-add stays in order, as it then takes about 0.1 ms at most.
constexpr int64_t kMinAtomicSteps = 256;
/// Below this extent most of a tile would be idle.
constexpr int64_t kMinTiledExtent = 16;
constexpr int64_t kMaxTileBytes = 40 * 1024;

/// The threads that share a row which does not stay in registers.
constexpr struct {
  int64_t upToElements, team;
} kLoopingTeams[] = {{64, 8},    {128, 16},    {3072, 32},
                     {6144, 64}, {16384, 128}, {INT64_MAX, 256}};

static int64_t estimate(const Poly &size) {
  return std::clamp(size.estimate(), 1.0, 1e15);
}

static int64_t roundUpToPower(int64_t value) {
  return llvm::PowerOf2Ceil(std::max<int64_t>(value, 1));
}

static int64_t ceilDiv(int64_t lhs, int64_t rhs) {
  return llvm::divideCeil(lhs, rhs);
}

SmallVector<const Node *> nvprims::getStreams(const Kernel &kernel) {
  SmallVector<const Node *> loads;
  int most = 0;
  for (const auto &node : kernel.nodes) {
    if (node->kind != Node::Kind::Load)
      continue;
    loads.push_back(node.get());
    most = std::max(most, llvm::popcount(node->axes));
  }
  llvm::erase_if(loads, [&](const Node *load) {
    return llvm::popcount(load->axes) < most;
  });
  return loads;
}

/// Guarded loads are mostly the pieces of a cat, of which one is read.
static int64_t countStreams(const Kernel &kernel) {
  SmallVector<const Node *> loads = getStreams(kernel);
  int64_t guarded =
      llvm::count_if(loads, [](auto *load) { return load->guard; });
  return std::max<int64_t>(loads.size() - guarded + (guarded != 0), 1);
}

/// Returns the lanes that make the widest consecutive access a whole vector.
static int64_t getFullLanes(const Kernel &kernel, unsigned axis) {
  // A small operand, such as a bias, stays in the cache and does not count.
  std::pair<int, int64_t> widest = {0, 0};
  auto visit = [&](unsigned buffer, const Poly &index) {
    if (kernel.getStride(index, axis) == 1)
      widest = std::max(
          widest, {llvm::popcount(kernel.getAxesOf(index)),
                   int64_t(getByteWidth(kernel.buffers[buffer].elementType))});
  };
  for (const auto &node : kernel.nodes)
    if (node->kind == Node::Kind::Load)
      visit(node->buffer, node->index);
  for (const Store &store : kernel.stores)
    visit(store.buffer, store.index);
  int64_t lanes =
      widest.second ? std::min(kMaxAccessBytes / widest.second, kMaxLanes) : 1;
  // One call of Philox gives four words.
  return kernel.has(Node::Kind::Random) ? std::max<int64_t>(lanes, 4) : lanes;
}

static void chooseLanes(const Kernel &kernel, unsigned axis,
                        GpuSchedule &schedule) {
  schedule.laneAxis = axis;
  schedule.lanes = getFullLanes(kernel, axis);
  if (std::optional<int64_t> extent =
          kernel.axes[axis].getExtent().getConstant())
    schedule.lanes = std::gcd(schedule.lanes, *extent);
}

static int64_t chooseUnroll(const Kernel &kernel, const GpuSchedule &schedule) {
  int64_t streams = countStreams(kernel);
  int64_t most = kernel.getCost() > kCostlyElement ? 1 : kLoadsInFlight;
  int64_t wanted = schedule.lanes == 1 ? 2 * kLoadsInFlight : kLoadsInFlight;
  return std::min(roundUpToPower(ceilDiv(wanted, streams)), most);
}

static std::optional<GpuSchedule> chooseTranspose(const Kernel &kernel) {
  unsigned inner = kernel.axes.size() - 1;
  auto isLong = [&](unsigned axis) {
    return estimate(kernel.axes[axis].getExtent()) >= kMinTiledExtent;
  };
  if (!isLong(inner))
    return std::nullopt;

  GpuSchedule schedule;
  schedule.kind = Kind::Transpose;
  schedule.laneAxis = inner;
  schedule.lanes = std::max<int64_t>(getFullLanes(kernel, inner), 4);
  int64_t tile = schedule.getTileSize(), bytes = 0;
  for (const auto &node : kernel.nodes) {
    std::optional<Poly> stride;
    if (node->kind == Node::Kind::Load && node->inputs.empty())
      stride = kernel.getStride(node->index, inner);
    if (!stride || std::abs(stride->estimate()) <= 2)
      continue;
    for (unsigned axis : llvm::seq(inner)) {
      int64_t more =
          tile * (tile + 1) * std::max<int64_t>(getByteWidth(node->type), 4);
      if (kernel.getStride(node->index, axis) != 1 || !isLong(axis) ||
          (bytes && axis != schedule.tileAxis) || bytes + more > kMaxTileBytes)
        continue;
      schedule.tileAxis = axis;
      schedule.tiledLoads.push_back(node.get());
      bytes += more;
      break;
    }
  }
  if (schedule.tiledLoads.empty())
    return std::nullopt;
  schedule.unroll = 2;
  schedule.threadsPerBlock = tile * tile / schedule.lanes / schedule.unroll;
  return schedule;
}

static GpuSchedule choosePointwise(const Kernel &kernel) {
  if (std::optional<GpuSchedule> transpose = chooseTranspose(kernel))
    return *transpose;
  GpuSchedule schedule;
  chooseLanes(kernel, kernel.axes.size() - 1, schedule);
  Poly elements = kernel.getExtent(kernel.getAxes(/*reduced=*/false));
  int64_t vectors = elements.getConstant() ? estimate(elements) / schedule.lanes
                                           : 2 * kThreadsToFill;
  schedule.unroll = std::min(chooseUnroll(kernel, schedule),
                             roundUpToPower(vectors / kThreadsToFill));
  schedule.threadsPerBlock =
      std::clamp<int64_t>(roundUpToPower(vectors), kWarpSize, 128);
  return schedule;
}

/// Whether `vectors` for each thread can stay in registers between passes.
static bool fitsInRegisters(const Kernel &kernel, int64_t lanes,
                            int64_t vectors) {
  int64_t words = 0;
  auto add = [&](Type type) { words += ceilDiv(getByteWidth(type), 4); };
  for (auto [node, stage] : kernel.getCarriedNodes(/*loads=*/true))
    add(node->type);
  for (const Store &store : kernel.stores)
    if (store.mode == Store::Mode::SumOverRows)
      add(store.value->type);
  words = std::max(words, countStreams(kernel) / 2);
  return words * lanes * vectors <= kRowRegisters;
}

/// Returns the smallest team that holds a row in its registers, if any does.
static std::optional<int64_t>
chooseHoldingTeam(const Kernel &kernel, int64_t lanes, int64_t vectors) {
  for (int64_t team = 1; team <= kMaxTeam; team *= 2) {
    // One warp needs no barrier, which is worth a longer share.
    int64_t most = team < kWarpSize                        ? 2
                   : team == kWarpSize || team == kMaxTeam ? 8
                                                           : kLoadsInFlight;
    int64_t share = ceilDiv(vectors, team);
    if (share <= most && share * lanes <= 32 &&
        fitsInRegisters(kernel, lanes, share))
      return team;
  }
  return std::nullopt;
}

/// Spreads few long rows or columns over more blocks.
static int64_t chooseSplits(const Kernel &kernel, const GpuSchedule &schedule,
                            int64_t items, int64_t lanesAlongRow) {
  Poly length = kernel.getExtent(kernel.getAxes(/*reduced=*/true));
  bool staticItems = kernel.getExtent(kernel.getAxes(/*reduced=*/false))
                         .getConstant()
                         .has_value();
  int64_t vectors =
      length.getConstant().value_or(staticItems ? kLongReduction : 0) /
      lanesAlongRow;
  int64_t blocks = ceilDiv(items, schedule.threadsPerBlock / schedule.team);
  // Each block of a later pass combines the partial results again.
  int64_t splits = std::min({kBlocksToFill / blocks,
                             vectors / (schedule.team * kVectorsPerSplit),
                             8 * schedule.team});
  return splits < 3 || kernel.has(Store::Mode::SumOverRows) ? 1 : splits;
}

static GpuSchedule chooseRow(const Kernel &kernel) {
  GpuSchedule schedule;
  schedule.kind = Kind::Row;
  SmallVector<unsigned> reduced = kernel.getAxes(/*reduced=*/true);
  chooseLanes(kernel, reduced.back(), schedule);
  Poly length = kernel.getExtent(reduced);
  Poly rows = kernel.getExtent(kernel.getAxes(/*reduced=*/false));

  std::optional<int64_t> team;
  int64_t vectors = length.getConstant().value_or(0) / schedule.lanes;
  if (vectors)
    team = chooseHoldingTeam(kernel, schedule.lanes, vectors);
  schedule.inRegisters = team.has_value();
  if (team) {
    schedule.team = *team;
    schedule.unroll = ceilDiv(vectors, *team);
  } else {
    bool mayBeLong = !length.getConstant() && rows.getConstant() &&
                     estimate(rows) < kBlocksToFill;
    schedule.team = llvm::find_if(kLoopingTeams, [&](auto entry) {
                      return entry.upToElements >=
                             (mayBeLong ? kLongReduction : estimate(length));
                    })->team;
    schedule.unroll = chooseUnroll(kernel, schedule);
  }
  int64_t threads = rows.getConstant() ? estimate(rows) * schedule.team : 128;
  schedule.threadsPerBlock =
      std::max(schedule.team,
               std::clamp<int64_t>(roundUpToPower(threads), kWarpSize, 128));
  if (!schedule.inRegisters)
    schedule.splits =
        chooseSplits(kernel, schedule, estimate(rows), schedule.lanes);
  return schedule;
}

static GpuSchedule chooseColumn(const Kernel &kernel) {
  GpuSchedule schedule;
  schedule.kind = Kind::Column;
  chooseLanes(kernel, kernel.axes.size() - 1, schedule);
  Poly length = kernel.getExtent(kernel.getAxes(/*reduced=*/true));
  Poly width = kernel.getExtent(kernel.getAxes(/*reduced=*/false));
  int64_t columns = ceilDiv(estimate(width), schedule.lanes);
  int64_t neighbours = std::min(
      kWarpSize, roundUpToPower(estimate(kernel.axes.back().getExtent()) /
                                schedule.lanes));
  bool fillsAlone = columns >= kThreadsToFill && neighbours == kWarpSize &&
                    length.getConstant() && estimate(length) <= 256;
  schedule.team =
      fillsAlone ? 1
                 : std::min(256 / neighbours,
                            roundUpToPower(estimate(length) / kLoadsInFlight));
  schedule.threadsPerBlock =
      width.getConstant()
          ? std::clamp<int64_t>(roundUpToPower(columns) * schedule.team,
                                kWarpSize, 256)
          : 256;

  int64_t share = ceilDiv(length.getConstant().value_or(0), schedule.team);
  schedule.inRegisters = share && share <= 8 && share * schedule.lanes <= 32 &&
                         fitsInRegisters(kernel, schedule.lanes, share);
  schedule.unroll =
      schedule.inRegisters ? share : chooseUnroll(kernel, schedule);
  if (!schedule.inRegisters)
    schedule.splits = chooseSplits(kernel, schedule, columns, 1);
  return schedule;
}

static GpuSchedule chooseSerial(const Kernel &kernel, bool repeatable) {
  Poly length = kernel.getExtent(kernel.getAxes(/*reduced=*/true));
  int64_t steps = length.getConstant().value_or(kLongReduction);
  bool addsAtomically = llvm::all_of(kernel.stores, [&](const Store &store) {
    return store.mode == Store::Mode::Add &&
           (!repeatable || store.value->type.isInteger()) &&
           getByteWidth(store.value->type) >= 4;
  });
  GpuSchedule schedule;
  if (addsAtomically && steps >= kMinAtomicSteps &&
      !kernel.has(Node::Kind::Scan)) {
    schedule.threadsPerBlock = 128;
    return schedule;
  }
  schedule.kind = Kind::Serial;
  schedule.unroll =
      std::clamp<int64_t>(steps, 1, chooseUnroll(kernel, schedule));
  return schedule;
}

GpuSchedule nvprims::chooseGpuSchedule(const Kernel &kernel, bool repeatable) {
  if (kernel.serial)
    return chooseSerial(kernel, repeatable);
  if (!kernel.getAxisSet(/*reduced=*/true))
    return choosePointwise(kernel);
  GpuSchedule schedule =
      kernel.axes.back().reduced || kernel.has(Store::Mode::SumOverRows)
          ? chooseRow(kernel)
          : chooseColumn(kernel);
  schedule.online = !schedule.inRegisters && !OnlineGroup::find(kernel).empty();
  return schedule;
}

GpuSchedule nvprims::getUnalignedSchedule(const GpuSchedule &schedule) {
  // A reduction keeps its lanes, as they decide the order of its sums.
  GpuSchedule unaligned = schedule;
  if (schedule.kind == Kind::Pointwise && schedule.lanes > 1) {
    unaligned.lanes = 1;
    unaligned.unroll = std::min<int64_t>(schedule.unroll, 2);
  }
  return unaligned;
}

int64_t nvprims::getVectorAlignment(const Kernel &kernel, const Poly &index,
                                    unsigned laneAxis, int64_t lanes,
                                    SmallVectorImpl<Poly> *conditions) {
  if (kernel.getStride(index, laneAxis) != 1)
    return 1;
  Poly start = index - Poly(kernel.axes[laneAxis].atom);
  SmallVector<Poly> dynamicSteps;
  for (Term step : start.getTerms()) {
    llvm::erase_if(step.atoms, [](const Atom *atom) { return atom->varies; });
    if (step.atoms.empty())
      lanes = std::gcd(lanes, step.coefficient);
    else
      dynamicSteps.emplace_back(step);
  }
  if (conditions && lanes > 1)
    llvm::append_range(*conditions, dynamicSteps);
  return lanes;
}

Attribute GpuSchedule::getAttr(const Kernel &kernel,
                               MLIRContext *context) const {
  constexpr ScheduleKind kKinds[] = {
      ScheduleKind::Pointwise, ScheduleKind::Transpose, ScheduleKind::Serial,
      ScheduleKind::RowReduction, ScheduleKind::ColumnReduction};
  return ScheduleAttr::get(context,
                           kernel.has(Store::Mode::SumOverRows)
                               ? ScheduleKind::RowAndColumn
                               : kKinds[static_cast<int>(kind)],
                           lanes, team, inRegisters, splits > 1);
}
