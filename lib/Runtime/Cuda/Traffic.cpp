//===- Traffic.cpp - Counts what a simulated launch asks of memory --------===//

#include "Traffic.h"

#include "Runtime/Inspection.h"

#include <algorithm>
#include <atomic>
#include <mutex>
#include <utility>

using mlir::nvprims::abi::SimulatedKernel;
using mlir::nvprims::abi::SimulatedThread;
using namespace mlir::nvprims::runtime::cuda;

static constexpr int64_t kWarpSize = 32, kSectorBytes = 32, kWideBytes = 16;

static std::atomic<bool> isCounting;
static std::mutex mutex;
/// JSON objects, with commas between.
static std::string launches;

std::unique_ptr<Traffic> Traffic::start(const SimulatedKernel &kernel,
                                        LaunchShape shape) {
  if (!isCounting)
    return nullptr;
  auto traffic = std::make_unique<Traffic>();
  traffic->kernel = kernel.name;
  traffic->blocksPerCluster = std::max(kernel.blocksPerCluster, 1);
  traffic->shape = shape;
  return traffic;
}

void Traffic::record(const SimulatedThread &thread, int64_t meetings,
                     const MemoryRange &range, uint64_t address, int64_t bytes,
                     int64_t flags) {
  int64_t id = thread.blockId % blocksPerCluster * shape.threadsPerBlock +
               thread.threadId;
  visits.resize(std::max<size_t>(visits.size(), id + 1));
  std::vector<int32_t> &counts = visits[id];
  auto site = static_cast<size_t>(flags >> SimulatedThread::kSiteShift);
  counts.resize(std::max(counts.size(), site + 1));
  accesses.push_back({id / kWarpSize, flags, counts[site]++, address, bytes});
  accessed += bytes;

  std::vector<Sector> &all = sectors[range.begin];
  uint64_t first = range.begin / kSectorBytes;
  all.resize(
      std::max<size_t>(all.size(), range.end / kSectorBytes - first + 1));
  auto block = static_cast<int32_t>(thread.blockId);
  for (uint64_t at = address / kSectorBytes;
       at * kSectorBytes < address + bytes; ++at) {
    Sector &sector = all[at - first];
    bool writes = (flags & SimulatedThread::Write) != 0;
    int64_t moved = writes && !std::exchange(sector.isWritten, true) ? 1 : 0;
    written += moved * kSectorBytes;
    if (!writes || (flags & SimulatedThread::Atomic) != 0) {
      if (sector.isRead && sector.reader != block) {
        sector.reader = Sector::kSeveral;
      } else if (!sector.isRead || meetings > sector.meetings) {
        sector = {block, static_cast<int32_t>(meetings), true,
                  sector.isWritten};
        read += kSectorBytes;
        ++moved;
      }
    }
    if ((flags & SimulatedThread::FromData) == 0) {
      regular += moved * kSectorBytes;
      wide += bytes >= kWideBytes ? moved * kSectorBytes : 0;
    }
  }
}

void Traffic::endCluster() {
  std::ranges::sort(accesses);
  const Access *previous = nullptr;
  uint64_t end = 0;
  for (const Access &access : accesses) {
    if (!previous || previous->warp != access.warp ||
        previous->flags != access.flags || previous->repeat != access.repeat)
      end = 0;
    previous = &access;
    uint64_t begin = std::max(access.address, end);
    auto roundUp = [](uint64_t at) {
      return (at + kSectorBytes - 1) & -kSectorBytes;
    };
    uint64_t firstNew = std::max(access.address & -kSectorBytes, roundUp(end));
    end = std::max(end, access.address + access.bytes);
    auto bytes = static_cast<int64_t>(roundUp(end) - firstNew);
    used += static_cast<int64_t>(end - begin);
    touched += bytes;
  }
  accesses.clear();
  for (std::vector<int32_t> &counts : visits)
    counts.clear();
}

void Traffic::finish() {
  std::lock_guard lock(mutex);
  launches +=
      (launches.empty() ? "" : ", ") + (R"({"kernel": ")" + kernel) + '"';
  for (auto [name, value] : {std::pair("blocks", shape.blocks),
                             {"threads", shape.threadsPerBlock},
                             {"dynamic_shared", shape.dynamicSharedBytes},
                             {"read", read},
                             {"written", written},
                             {"accessed", accessed},
                             {"touched", touched},
                             {"used", used},
                             {"regular", regular},
                             {"wide", wide}})
    launches += std::string(", \"") + name + "\": " + std::to_string(value);
  launches += "}";
}

const char *nvprimsSimulatorTakeCounts(int32_t goOn) {
  static thread_local std::string taken;
  std::lock_guard lock(mutex);
  isCounting = goOn != 0;
  taken = "[" + std::exchange(launches, "") + "]";
  return taken.c_str();
}
