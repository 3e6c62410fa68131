//===- GpuStaging.cpp - Chooses what waits in shared memory ---------------===//

#include "KernelGen/GPU/GpuSchedule.h"

using namespace mlir;
using namespace mlir::nvkernel;
using namespace mlir::nvprims;

/// What a block may have on every chip from sm_80 on.
constexpr int64_t kMaxStagedBytes = 99 * 1024;
constexpr int64_t kMinCopyBytes = 4;

int64_t GpuSchedule::getStagedBytes(LoadOp load) const {
  return llvm::alignToPowerOf2(
      stagedVectors * lanes * getByteWidth(load.getType()), kMaxAccessBytes);
}

/// A row stages what several passes read. With sums over rows, the registers
/// keep that, and what the first pass reads of the next row is staged.
void GpuSchedule::findStagedLoads(const Kernel &kernel) {
  bool isPipelined = kind == ScheduleKind::RowAndColumn;
  DenseMap<Operation *, int> passes;
  for (unsigned stage : llvm::seq(isPipelined ? 1 : kernel.getNumStages() + 1))
    for (LoadOp load : getStreams(kernel, kernel.getRoots(stage)))
      ++passes[load];
  stagedLoads = llvm::filter_to_vector(getStreams(kernel), [&](LoadOp load) {
    int64_t bytes = lanes * getByteWidth(load.getType());
    return passes[load] >= (isPipelined ? 1 : 2) && lanes > 1 &&
           bytes >= kMinCopyBytes && bytes <= kMaxAccessBytes &&
           kernel.getInputs(load).empty() &&
           getVectorAlignment(kernel, kernel.getIndex(load) - rowStart,
                              laneAxis, lanes) == lanes;
  });
  stagedVectors = countShare(kernel) * threadsPerBlock;
  if (!isPipelined)
    stagedVectors = std::min(stagedVectors, countVectors(kernel));
}

StringRef GpuSchedule::findStagingFault(const Kernel &kernel) const {
  if (sm < kAmpere)
    return "staged needs sm_80 or later";
  if (!cached &&
      (threadsPerBlock != team || countVectors(kernel) < team * cluster))
    return "a staged row needs a static length, a vector for each thread, and "
           "block = threads";
  if (stagedLoads.empty())
    return "no load is worth staging, in aligned vectors of 4 to 16 bytes";
  int64_t bytes = 0;
  for (LoadOp load : stagedLoads)
    bytes += getStagedBytes(load);
  int64_t results = 0;
  for (ReductionOp reduce : kernel.getOps<ReductionOp>())
    results += reduce.getNumResults();
  // Each warp and each block of a cluster leaves its results, of up to 8 bytes.
  bytes += results * 8 * (threadsPerBlock / kWarpSize + cluster + 2);
  return bytes > kMaxStagedBytes
             ? "a block would need more than 99 KiB of shared memory"
             : "";
}

/// Keeps a row in the shared memory of as few blocks as it fits in.
void GpuSchedule::chooseStagedRow(const Kernel &kernel) {
  GpuSchedule tried = *this;
  tried.staged = true;
  tried.team = tried.threadsPerBlock = kMaxTeam;
  for (; tried.cluster <= (sm >= kHopper ? kMaxCluster : 1); ++tried.cluster) {
    tried.findStagedLoads(kernel);
    if (tried.findStagingFault(kernel).empty()) {
      *this = tried;
      return;
    }
  }
}
