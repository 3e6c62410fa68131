//===- GpuSchedule.cpp - Chooses how a kernel is spread over threads ------===//
//
// The numbers here follow from the published resources of an H100, and from the
// registers that ptxas reports. None has been tuned by timing a GPU.
//
//===----------------------------------------------------------------------===//

#include "KernelGen/GPU/GpuSchedule.h"

#include "KernelGen/Transforms/Online.h"

using namespace mlir;
using namespace mlir::nvprims;
using namespace mlir::nvkernel;
using Kind = ScheduleKind;

/// Independent loads for each thread. With half of the 2048 threads of each
/// multiprocessor resident, four cover the latency of memory.
constexpr int64_t kLoadsInFlight = 4;
/// Four blocks for each multiprocessor.
constexpr int64_t kBlocksToFill = 4 * 132;
constexpr int64_t kThreadsToFill = kBlocksToFill * 256;
/// Past this many instructions for each element, arithmetic hides the latency.
constexpr int64_t kCostlyElement = 150;
/// The registers of a thread that may hold its share of a row.
constexpr int64_t kRowRegisters = 72;
/// A split must give each thread this many vectors to be worth its launches.
constexpr int64_t kVectorsPerSplit = 8;
/// Each block of a later pass combines the results of all splits again.
constexpr int64_t kSplitsPerMember = 8;
constexpr int64_t kMinSplitColumn = 16384;
/// Stands for a reduction whose length is dynamic, in choosing splits.
constexpr int64_t kLongReduction = 1 << 22;
/// A shorter scatter stays in one thread, as it then takes about 0.1 ms at
/// most.
constexpr int64_t kMinParallelSteps = 256;
/// A scatter's owner should expect this many steps, or it only searches.
constexpr int64_t kStepsPerOwner = 16;
/// The steps that a thread searches at once are the bits of one word.
constexpr int64_t kMaxSearched = 16;
/// A warp takes a scan of at least this many steps, unless there are threads
/// enough for each to take a column.
constexpr int64_t kMinTeamScan = 64, kScannedColumnsToFill = 8192;
/// The rows for which a thread loads and checks a gather's indices only once.
constexpr int64_t kSharingRows = 4;
/// Below this extent most of a tile would be idle.
constexpr int64_t kMinTiledExtent = 16;
constexpr int64_t kMaxTileBytes = 40 * 1024;
/// What a kernel may declare on every chip.
constexpr int64_t kMaxSharedBytes = 48 * 1024;
constexpr int64_t kMaxUnroll = 64;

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

/// Guarded loads are mostly the pieces of a cat, of which one is read.
static int64_t countStreams(const Kernel &kernel) {
  SmallVector<LoadOp> loads = getStreams(kernel);
  int64_t guarded =
      llvm::count_if(loads, [](LoadOp load) { return !!load.getGuard(); });
  return std::max<int64_t>(loads.size() - guarded + (guarded != 0), 1);
}

static int64_t chooseUnroll(const Kernel &kernel, int64_t lanes) {
  int64_t streams = countStreams(kernel);
  int64_t most = kernel.getCost() > kCostlyElement ? 1 : kLoadsInFlight;
  int64_t wanted = lanes == 1 ? 2 * kLoadsInFlight : kLoadsInFlight;
  return std::min(roundUpToPower(ceilDiv(wanted, streams)), most);
}

void GpuSchedule::chooseTranspose(const Kernel &kernel) {
  kind = Kind::Transpose;
  laneAxis = kernel.axes.size() - 1;
  fill(lanes, std::max<int64_t>(getFullLanes(kernel, laneAxis), 4));
  int64_t tile = getTileSize(), bytes = 0;
  fill(unroll, threadsPerBlock == 0
                   ? 2
                   : ceilDiv(tile * tile / lanes, threadsPerBlock));
  fill(threadsPerBlock, roundUpToPower(tile * tile / lanes / unroll));
  auto isLong = [&](unsigned axis) {
    return estimate(kernel.axes[axis].getExtent()) >= kMinTiledExtent;
  };
  for (LoadOp load : kernel.getOps<LoadOp>()) {
    const Poly &index = kernel.getIndex(load);
    std::optional<Poly> stride = kernel.getStride(index, laneAxis);
    if (!isLong(laneAxis) || !kernel.getInputs(load).empty() || !stride ||
        std::abs(stride->estimate()) <= 2)
      continue;
    for (unsigned axis : llvm::seq(laneAxis)) {
      int64_t more = tile * (tile + 1) *
                     std::max<int64_t>(getByteWidth(load.getType()), 4);
      if (kernel.getStride(index, axis) != 1 || !isLong(axis) ||
          (bytes && axis != tileAxis) || bytes + more > kMaxTileBytes)
        continue;
      tileAxis = axis;
      tiledLoads.push_back(load);
      bytes += more;
      break;
    }
  }
}

/// Whether each addition of a scatter can be one of four aligned floats.
static bool canAddVectors(const Kernel &kernel) {
  unsigned axis = kernel.axes.size() - 1;
  return !kernel.axes[axis].reduced &&
         kernel.axes[axis].getExtent().getConstant().value_or(0) % 4 == 0 &&
         llvm::all_of(kernel.getOps<StoreOp>(), [&](StoreOp store) {
           Value guard = store.getGuard();
           return store.getValue().getType().isF32() &&
                  (!guard || (kernel.getAxesOf(guard) >> axis & 1) == 0) &&
                  getVectorAlignment(kernel, kernel.getIndex(store), axis, 4) ==
                      4;
         });
}

/// Returns the instructions of a vector that do not depend on `axis`.
static int64_t countSharedWork(const Kernel &kernel, unsigned axis,
                               int64_t lanes) {
  int64_t work = 0;
  for (Value value : kernel.getValues())
    if (AxisSet axes = kernel.getAxesOf(value);
        axes != 0 && (axes >> axis & 1) == 0)
      work += countInstructions(value.getDefiningOp()) *
              (axes >> (kernel.axes.size() - 1) != 0 ? lanes : 1);
  return work;
}

void GpuSchedule::chooseRowTiles(const Kernel &kernel, bool isFree) {
  auto getGain = [&](unsigned axis) {
    return std::pair(countSharedWork(kernel, axis, lanes),
                     estimate(kernel.axes[axis].getExtent()));
  };
  for (unsigned axis : llvm::seq(laneAxis))
    if (getGain(axis) > getGain(tileAxis))
      tileAxis = axis;
  auto isSharedByLanes = [&](CheckedIndexOp check) {
    AxisSet axes = kernel.getAxesOf(check.getPosition());
    return (axes >> laneAxis & 1) != 0 && (axes >> tileAxis & 1) == 0;
  };
  int64_t vectors = estimate(kernel.getNumRows()) / lanes;
  if (isFree && !kernel.serial && !peeled &&
      estimate(kernel.axes[tileAxis].getExtent()) >= kSharingRows &&
      vectors >= kSharingRows * kThreadsToFill &&
      llvm::any_of(kernel.getOps<CheckedIndexOp>(), isSharedByLanes))
    tileRows = kSharingRows;
  if (tileRows != 0)
    fill(unroll, 1);
}

/// On a scatter, the additions are atomic.
void GpuSchedule::choosePointwise(const Kernel &kernel, bool isFree) {
  if (kernel.serial) {
    fill(lanes, sm >= kHopper && canAddVectors(kernel) ? 4 : 1);
    fill(unroll, lanes == 1 ? 1 : kLoadsInFlight);
    fill(threadsPerBlock, 128);
  } else {
    choosePeeling(kernel, kernel.axes.size() - 1, isFree);
  }
  chooseLanes(kernel, kernel.axes.size() - 1);
  chooseRowTiles(kernel, isFree);
  Poly elements = kernel.getNumRows();
  int64_t vectors =
      elements.getConstant() ? estimate(elements) / lanes : 2 * kThreadsToFill;
  int64_t loads = std::min(chooseUnroll(kernel, lanes),
                           roundUpToPower(vectors / kThreadsToFill));
  // One more may leave fewer threads idle at the end of a long row.
  int64_t perRow =
      kernel.axes.back().getExtent().getConstant().value_or(0) / lanes;
  auto countSlots = [&](int64_t each) {
    return llvm::alignTo(perRow, each * 128);
  };
  if (loads == kLoadsInFlight && perRow >= loads * 128 &&
      kernel.axes.size() > 1 && countSlots(loads + 1) < countSlots(loads))
    ++loads;
  fill(unroll, loads);
  fill(threadsPerBlock,
       std::clamp<int64_t>(roundUpToPower(vectors), kWarpSize, 128));
}

static int64_t countSteps(const Kernel &kernel) {
  return kernel.getRowLength().getConstant().value_or(kLongReduction);
}

static bool mayAddAtomically(const Kernel &kernel) {
  bool repeatable = kernel.op->getParentOp()->hasAttr(kDeterministicAttrName);
  return kernel.serial && !kernel.has<PrefixOp>() &&
         llvm::all_of(kernel.getOps<StoreOp>(), [&](StoreOp store) {
           Type type = store.getValue().getType();
           return store.getAccumulate() && store.getCombiner().empty() &&
                  (!repeatable || type.isInteger()) &&
                  llvm::is_contained({4, 8}, getByteWidth(type));
         });
}

/// Splits a scatter among warps, where its rows alone would not fill the chip.
void GpuSchedule::chooseOwners(const Kernel &kernel, bool isFree) {
  SmallVector<unsigned> inner = getScatteredAxes(kernel, false);
  int64_t rows = estimate(kernel.getExtent(getScatteredAxes(kernel, true)));
  GpuSchedule owned = *this;
  if (!inner.empty())
    owned.chooseLanes(kernel, inner.back());
  fill(owned.lanes, 1);
  int64_t chunks =
      ceilDiv(estimate(kernel.getExtent(inner)), owned.lanes * kWarpSize);
  int64_t best = std::min(kThreadsToFill / kWarpSize / rows / chunks,
                          countSteps(kernel) / kStepsPerOwner);
  if (isFree ? best < 4 || countSteps(kernel) < kMinParallelSteps : !split)
    return;
  *this = owned;
  split = true;
  if (isFree)
    team = kWarpSize;
  // An odd number spreads indices that are all even too.
  if (splits == 1)
    splits = std::max<int64_t>(best, 2) | 1;
  fill(unroll, 2 * kLoadsInFlight);
  fill(threadsPerBlock, chunks * rows % 2 == 0 ? 2 * kWarpSize : kWarpSize);
}

void GpuSchedule::chooseSerial(const Kernel &kernel, bool isFree) {
  if (getScatteredPosition(kernel)) {
    chooseOwners(kernel, isFree);
    if (split)
      return;
  }
  int64_t steps = countSteps(kernel), rows = estimate(kernel.getNumRows());
  if (isFree && isSingleScan(kernel) && steps >= kMinTeamScan &&
      (kernel.axes.back().reduced || rows < kScannedColumnsToFill))
    team = kWarpSize;
  if (team == 1) {
    fill(lanes, 1);
    fill(threadsPerBlock, kWarpSize);
    fill(unroll, std::clamp<int64_t>(steps, 1, chooseUnroll(kernel, 1)));
    return;
  }
  chooseLanes(kernel, kernel.getAxes(/*reduced=*/true).back());
  int64_t vectors = ceilDiv(steps, lanes);
  bool staticRows = kernel.getNumRows().getConstant().has_value();
  if (isFree && staticRows)
    team = std::clamp(std::min(roundUpToPower(kThreadsToFill / 2 / rows),
                               roundUpToPower(vectors / kLoadsInFlight)),
                      kWarpSize, kMaxTeam);
  else if (isFree)
    team = std::clamp<int64_t>(roundUpToPower(vectors / kLoadsInFlight),
                               kWarpSize, 128);
  fill(unroll, std::clamp<int64_t>(ceilDiv(vectors, team), 1, kLoadsInFlight));
  fill(threadsPerBlock, std::max<int64_t>(team, 128));
  int64_t best =
      std::min(kBlocksToFill / 2 / rows, vectors / (team * kVectorsPerSplit));
  // A split reads the row twice.
  if (isFree)
    split = staticRows && best >= 4;
  if (split && splits == 1)
    splits = std::max<int64_t>(best, 2);
}

/// Whether `vectors` for each thread can stay in registers between passes.
static bool fitsInRegisters(const Kernel &kernel, int64_t lanes,
                            int64_t vectors) {
  int64_t words = 0;
  auto add = [&](Value value) {
    words += ceilDiv(getByteWidth(value.getType()), 4);
  };
  for (auto [value, stage] : kernel.getCarriedValues(/*loads=*/true))
    add(value);
  llvm::for_each(getResults(kernel.getColumnReductions()), add);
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

/// Spreads a row over the registers of several blocks, if that spares a pass.
bool GpuSchedule::chooseCluster(const Kernel &kernel, int64_t vectors) {
  if (sm < kHopper || kind != Kind::RowReduction || kernel.getRoots(1).empty())
    return false;
  // Meeting costs each thread about as much as two vectors do.
  int64_t least = INT64_MAX;
  for (int64_t threads : {kMaxTeam / 2, kMaxTeam / 4, kMaxTeam}) {
    for (int64_t blocks : llvm::seq_inclusive<int64_t>(2, kMaxCluster)) {
      int64_t share = ceilDiv(vectors, blocks * threads);
      if (int64_t cost = blocks * threads * (share + 2);
          cost < least && share <= kMaxUnroll &&
          fitsInRegisters(kernel, lanes, share)) {
        least = cost;
        cluster = blocks;
        team = threads;
      }
    }
  }
  return cluster != 1;
}

int64_t GpuSchedule::countVectors(const Kernel &kernel) const {
  int64_t width = hasReducedLanes() ? lanes : 1;
  int64_t length = kernel.getRowLength().getConstant().value_or(0);
  return std::max<int64_t>(length - (peeled ? width - 1 : 0), 0) / width;
}

int64_t GpuSchedule::countShare(const Kernel &kernel) const {
  return ceilDiv(countVectors(kernel), team * cluster);
}

/// Spreads few long rows or columns over more blocks.
void GpuSchedule::chooseSplits(const Kernel &kernel, bool isFree,
                               int64_t items) {
  fill(unroll, cached ? countShare(kernel) : chooseUnroll(kernel, lanes));
  bool staticItems = kernel.getNumRows().getConstant().has_value();
  int64_t vectors = kernel.getRowLength().getConstant().value_or(
                        staticItems ? kLongReduction : 0) /
                    (hasReducedLanes() ? lanes : 1);
  int64_t blocks = ceilDiv(items, std::max<int64_t>(threadsPerBlock / team, 1));
  int64_t best =
      std::min({kBlocksToFill / blocks, vectors / (team * kVectorsPerSplit),
                kSplitsPerMember * team});
  if (isFree) {
    split = best >= 3 && !cached && !staged && kind != Kind::RowAndColumn;
    online = !cached && !staged && canMakeOnline(kernel);
  }
  if (split && splits == 1)
    splits = std::max<int64_t>(best, 2);
}

void GpuSchedule::chooseRow(const Kernel &kernel, bool isFree) {
  unsigned axis = kernel.getAxes(/*reduced=*/true).back();
  choosePeeling(kernel, axis, isFree);
  chooseLanes(kernel, axis);
  Poly length = kernel.getRowLength(), rows = kernel.getNumRows();
  if (isFree) {
    int64_t vectors = countVectors(kernel);
    std::optional<int64_t> holding =
        vectors ? chooseHoldingTeam(kernel, lanes, vectors) : std::nullopt;
    bool mayBeLong = !length.getConstant() && rows.getConstant() &&
                     estimate(rows) < kBlocksToFill;
    const auto *looping = llvm::find_if(kLoopingTeams, [&](auto entry) {
      return entry.upToElements >=
             (mayBeLong ? kLongReduction : estimate(length));
    });
    team = holding.value_or(looping->team);
    cached = holding || (vectors != 0 && chooseCluster(kernel, vectors));
    if (!cached && kind == Kind::RowReduction)
      chooseStagedRow(kernel);
  }
  int64_t threads = rows.getConstant() ? estimate(rows) * team : 128;
  fill(threadsPerBlock,
       std::max(team,
                std::clamp<int64_t>(roundUpToPower(threads), kWarpSize, 128)));
  chooseSplits(kernel, isFree, estimate(rows));
  if (isFree && cached && kind == Kind::RowAndColumn) {
    findStagedLoads(kernel);
    staged = findStagingFault(kernel).empty();
  }
  stagedLoads.clear();
  if (staged)
    findStagedLoads(kernel);
}

void GpuSchedule::chooseColumn(const Kernel &kernel, bool isFree) {
  chooseLanes(kernel, kernel.getAxes(/*reduced=*/false).back());
  Poly length = kernel.getRowLength(), width = kernel.getNumRows();
  int64_t columns = ceilDiv(estimate(width), lanes);
  if (isFree) {
    int64_t neighbours = std::min(
        kWarpSize,
        roundUpToPower(estimate(kernel.axes.back().getExtent()) / lanes));
    // Larger teams allow more splits. Eight vectors still fill a cache line.
    while (neighbours > 8 && estimate(length) >= kMinSplitColumn &&
           ceilDiv(columns, neighbours) * kSplitsPerMember *
                   (256 / neighbours) <
               kBlocksToFill)
      neighbours /= 2;
    bool fillsAlone = columns >= kThreadsToFill && neighbours == kWarpSize &&
                      length.getConstant() && estimate(length) <= 256;
    team = fillsAlone
               ? 1
               : std::min(256 / neighbours,
                          roundUpToPower(estimate(length) / kLoadsInFlight));
    int64_t share = countShare(kernel);
    cached = share && share <= 8 && share * lanes <= 32 &&
             fitsInRegisters(kernel, lanes, share);
  }
  int64_t threads = width.getConstant() ? roundUpToPower(columns) * team : 256;
  fill(threadsPerBlock,
       std::max(team, std::clamp<int64_t>(threads, kWarpSize, 256)));
  chooseSplits(kernel, isFree, columns);
}

StringRef GpuSchedule::findSerialFault(const Kernel &kernel) const {
  if (split && getScatteredPosition(kernel))
    return team == kWarpSize && unroll <= kMaxSearched &&
                   (lanes == 1 || !getScatteredAxes(kernel, false).empty())
               ? ""
               : "a split scatter needs threads = 32, unroll <= 16, and for "
                 "its lanes an axis that its index does not change along";
  if (team != 1 && (team < kWarpSize || !isSingleScan(kernel)))
    return "several threads can take only a single scan or a split scatter, "
           "and as whole warps";
  if (peeled)
    return "a scatter is not peeled";
  if (kind == Kind::Pointwise && lanes != 1)
    return lanes == 4 && sm >= kHopper && canAddVectors(kernel)
               ? ""
               : "an atomic addition has one lane, or from sm_90 on four "
                 "aligned floats";
  return team == 1 && lanes != 1
             ? "a scan or a scatter by one thread has one lane"
             : "";
}

StringRef GpuSchedule::findFault(const Kernel &kernel) const {
  if (registerLanes != 0 || tileColumns != 0)
    return "register_lanes and tile_columns are for CPUs";
  if (tileRows != 0 &&
      (kind != Kind::Pointwise || kernel.serial || peeled || unroll != 1 ||
       kernel.axes.size() == 1 || tileRows > kMaxUnroll))
    return "tile_rows is at most 64, and needs a pointwise kernel of several "
           "axes that is neither a scatter, peeled nor unrolled";
  if (lanes > 2 * kMaxLanes)
    return "a thread has at most 16 lanes";
  if (threadsPerBlock < std::max(team, kWarpSize))
    return "a block needs a whole warp, and all threads of a row";
  if (StringRef reason = kernel.serial ? findSerialFault(kernel) : "";
      !reason.empty())
    return reason;
  if (cluster != 1 && (sm < kHopper || threadsPerBlock != team))
    return "a cluster needs sm_90 or later, and block = threads";
  if (cluster != 1 && kernel.getNumStages() == 0)
    return "a cluster needs a reduction";
  if (StringRef reason = staged ? findStagingFault(kernel) : "";
      !reason.empty())
    return reason;
  if (peeled && (lanes == 1 || (hasReducedLanes() &&
                                kernel.getAxes(/*reduced=*/true).size() != 1)))
    return "a peeled row needs several lanes, and must be a single axis";
  if (peeled && cached && team < 2 * lanes)
    return "a row that is peeled and cached needs threads >= 2 * lanes";
  if (kind == Kind::Transpose) {
    if (tiledLoads.empty())
      return "no load runs across the innermost axis, between axes of at "
             "least 16 and in a tile that shared memory holds";
    if (lanes == 1 || threadsPerBlock * unroll != 64 * lanes)
      return "a transpose needs several lanes, and block * unroll = 64 * lanes";
    return "";
  }
  if (!peeled &&
      kernel.axes[laneAxis].getExtent().getConstant().value_or(0) % lanes != 0)
    return "lanes must divide the axis that they lie along";
  int64_t share = countShare(kernel);
  if (cached && (share == 0 || share > kMaxUnroll || unroll != share))
    return "a cached row needs a static length, and a share of `unroll` "
           "vectors, at most 64, for each thread";
  // The warps of a team meet in shared memory, for one reduction at a time.
  for (ReductionOp reduce : kernel.getOps<ReductionOp>()) {
    int64_t bytes = 0;
    for (Type type : reduce.getResultTypes())
      bytes += getByteWidth(type) * lanes;
    if (kind == Kind::ColumnReduction && team > 1 &&
        bytes * threadsPerBlock > kMaxSharedBytes)
      return "its threads would need more than 48 KiB of shared memory";
  }
  return "";
}

FailureOr<GpuSchedule> GpuSchedule::get(const Kernel &kernel, unsigned sm) {
  ScheduleAttr given = KernelOp(kernel.op).getScheduleAttr();
  GpuSchedule s(given);
  s.sm = sm;
  if (!given) {
    s.kind = chooseKind(kernel);
    if (GpuSchedule tiled = s; s.kind == Kind::Pointwise) {
      tiled.chooseTranspose(kernel);
      if (!tiled.tiledLoads.empty())
        return tiled;
    } else if (mayAddAtomically(kernel) &&
               countSteps(kernel) >= kMinParallelSteps) {
      s.kind = Kind::Pointwise;
    }
  } else if (kernel.serial && s.kind == Kind::Pointwise) {
    if (!mayAddAtomically(kernel))
      return refuseSchedule(kernel,
                            "only a scatter-add of 32 or 64 bits may be "
                            "pointwise, and of floats only if the "
                            "module need not be deterministic");
  } else if (StringRef reason = s.findMismatch(kernel); !reason.empty()) {
    return refuseSchedule(kernel, reason);
  }

  if (s.kind == Kind::Pointwise)
    s.choosePointwise(kernel, /*isFree=*/!given);
  else if (s.kind == Kind::Transpose)
    s.chooseTranspose(kernel);
  else if (s.kind == Kind::Serial)
    s.chooseSerial(kernel, /*isFree=*/!given);
  else if (s.kind == Kind::ColumnReduction)
    s.chooseColumn(kernel, /*isFree=*/!given);
  else
    s.chooseRow(kernel, /*isFree=*/!given);
  if (StringRef reason = s.findFault(kernel); !reason.empty())
    return refuseSchedule(kernel, reason);
  return s;
}

GpuSchedule GpuSchedule::getUnaligned() const {
  // A reduction keeps its lanes, as they decide the order of its sums.
  GpuSchedule unaligned = *this;
  unaligned.stagedLoads.clear();
  if (kind == Kind::Pointwise && lanes > 1) {
    unaligned.lanes = 1;
    unaligned.peeled = false;
    unaligned.rowStart = 0;
    unaligned.unroll = std::min<int64_t>(unroll, 2);
    unaligned.tileRows = 0;
  }
  return unaligned;
}
