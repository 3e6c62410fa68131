//===- Traffic.h - Counts what a simulated launch asks of memory ----------===//

#ifndef NVPRIMS_LIB_RUNTIME_CUDA_TRAFFIC_H
#define NVPRIMS_LIB_RUNTIME_CUDA_TRAFFIC_H

#include "SimulatedGrid.h"

#include <map>
#include <memory>

namespace mlir::nvprims::runtime::cuda {

/// Memory moves in sectors of 32 bytes. A *request* is one access of all lanes
/// of a warp, and touches each of its sectors once.
///
/// The caches are taken to serve every repeated read in a launch but one kind:
/// a sector that a single block reads again after a barrier or a shuffle, as in
/// another pass over a row.
class Traffic {
public:
  /// Returns null unless counting is on.
  static std::unique_ptr<Traffic> start(const abi::SimulatedKernel &kernel,
                                        LaunchShape shape);

  /// `meetings` counts the barriers and shuffles that the thread has passed.
  void record(const abi::SimulatedThread &thread, int64_t meetings,
              const MemoryRange &range, uint64_t address, int64_t bytes,
              int64_t flags);
  /// Ends the blocks that have run together.
  void endCluster();
  /// Adds the launch to what nvprimsSimulatorTakeCounts gives.
  void finish();

private:
  struct Access {
    /// These tell requests apart. `repeat` counts a thread's visits of a site.
    int64_t warp, flags, repeat;
    uint64_t address;
    int64_t bytes;
    auto operator<=>(const Access &) const = default;
  };

  struct Sector {
    static constexpr int32_t kSeveral = -1;

    int32_t reader = 0, meetings = 0;
    bool isRead = false, isWritten = false;
  };

  std::string kernel;
  LaunchShape shape = {};
  int64_t blocksPerCluster = 1;
  /// Those of the current block, and how often each thread was at each site.
  std::vector<Access> accesses;
  std::vector<std::vector<int32_t>> visits;
  /// By the start of their range.
  std::map<uint64_t, std::vector<Sector>> sectors;
  /// Bytes that threads load and store. Then, over all requests: the bytes of
  /// their sectors, and how many of those are used.
  int64_t accessed = 0, touched = 0, used = 0;
  /// Bytes that pass the caches. Then those of them whose address no data
  /// decides, and those of these that a 16-byte access moves.
  int64_t read = 0, written = 0, regular = 0, wide = 0;
};

} // namespace mlir::nvprims::runtime::cuda

#endif // NVPRIMS_LIB_RUNTIME_CUDA_TRAFFIC_H
