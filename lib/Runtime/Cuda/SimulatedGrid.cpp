//===- SimulatedGrid.cpp - Runs and checks the threads of one launch ------===//
//
// Each thread is a fiber that runs until its next barrier or shuffle. A warp
// runs as far as its next barrier before another starts, which is the widest
// drift that hardware allows. Successive blocks take their warps and lanes
// forwards, backwards and scattered.
//
// A wrong order alone shows a race only by luck. So shared memory also records
// who used each byte since the last barrier, which shows it in any order.
//
// An asynchronous copy lands as late as it may: when its thread waits for it.
//
// The blocks of a cluster run in turn, each as far as its next wait for the
// others.
//
//===----------------------------------------------------------------------===//

#include "SimulatedGrid.h"

#include "Traffic.h"

#include <algorithm>
#include <boost/context/detail/fcontext.hpp>
#include <cstring>
#include <numeric>
#include <optional>
#include <sys/mman.h>
#include <unistd.h>

using mlir::nvprims::abi::SimulatedKernel;
using mlir::nvprims::abi::SimulatedThread;
using namespace mlir::nvprims::runtime::cuda;
// The bare context switch, because a failed thread is abandoned where it is.
// The classes above it would unwind through generated code.
namespace fibers = boost::context::detail;

static constexpr int64_t kWarpSize = 32;
/// A kernel of 8 lanes that is unrolled 8 times has needed 256 KiB. Only the
/// pages that it touches take memory, and this is too small for a huge page.
static constexpr size_t kStackBytes = size_t{2000} * 1024;

namespace {

/// One host thread's fiber stacks, each above a guard page.
class Stacks {
public:
  ~Stacks() {
    for (char *stack : stacks)
      munmap(stack, kStackBytes);
  }

  bool reserve(size_t count) {
    while (stacks.size() < count) {
      void *stack = mmap(nullptr, kStackBytes, PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
      if (stack == MAP_FAILED)
        return false;
      stacks.push_back(static_cast<char *>(stack));
      if (mprotect(stack, getpagesize(), PROT_NONE) != 0)
        return false;
    }
    return true;
  }

  fibers::fcontext_t start(size_t index, void (*body)(fibers::transfer_t)) {
    // The stagger keeps the stacks' tops out of each other's cache sets.
    size_t bytes = kStackBytes - index % 64 * 320;
    return fibers::make_fcontext(stacks[index] + bytes, bytes, body);
  }

private:
  std::vector<char *> stacks;
};

class Grid;
struct Block;

/// An asynchronous copy into shared memory that has not landed.
struct PendingCopy {
  int64_t to;
  const void *from;
  int64_t bytes, group;
};

struct Thread : SimulatedThread {
  enum class State { Ready, AtShuffle, AtBarrier, AtClusterWait, Done };

  Grid *grid = nullptr;
  Block *block = nullptr;
  fibers::fcontext_t context = nullptr;
  State state = State::Ready;
  int64_t site = 0;
  /// How many barriers and shuffles it has passed in this block.
  int64_t meetings = 0;
  /// What it gives to a shuffle, from which lane it takes, and what it took.
  uint32_t offered = 0, sourceLane = 0, received = 0;
  /// How it has arrived at the cluster's barrier, if it has not waited since.
  std::optional<int64_t> arrival;
  std::vector<PendingCopy> copies;
  int64_t committedGroups = 0;
};

/// The last uses of a byte of shared memory. A phase lasts from one barrier to
/// the next.
struct SharedUse {
  static constexpr int16_t kSeveral = -1;

  int64_t writePhase = -1, readPhase = -1;
  int16_t writer = 0, reader = 0;
  /// The same between a cluster's barriers: any use, and a write by `mapa`.
  int64_t usedRound = -1, mappedRound = -1;
  bool awaitsCopy = false;
};

struct alignas(32) SharedChunk {
  char bytes[32];
};

/// One of the blocks that run at a time.
struct Block {
  std::span<Thread> threads;
  std::vector<SharedChunk> shared;
  std::vector<SharedUse> sharedUses;
  int64_t phase = 0;
};

class Grid {
public:
  Grid(const SimulatedKernel &kernel, void **parameters, LaunchShape shape,
       std::span<const MemoryRange> memory)
      : kernel(kernel), parameters(parameters), blocks(shape.blocks),
        memory(memory), cluster(std::max(kernel.blocksPerCluster, 1)),
        threads(shape.threadsPerBlock * cluster.size()),
        order(shape.threadsPerBlock), traffic(Traffic::start(kernel, shape)) {
    int64_t threadsPerBlock = shape.threadsPerBlock;
    int64_t sharedBytes = kernel.sharedBytes + shape.dynamicSharedBytes;
    std::span<Thread> rest = threads;
    for (Block &block : cluster) {
      block.threads = rest.first(threadsPerBlock);
      rest = rest.subspan(threadsPerBlock);
      block.shared.resize(sharedBytes / sizeof(SharedChunk) + 1);
      block.sharedUses.resize(sharedBytes);
      for (int64_t id = 0; id < threadsPerBlock; ++id) {
        Thread &thread = block.threads[id];
        static_cast<SimulatedThread &>(thread) = {
            id,         0,       threadsPerBlock, blocks,    access,
            barrier,    shuffle, clusterBarrier,  copyAsync, commitCopies,
            awaitCopies};
        thread.grid = this;
        thread.block = &block;
      }
    }
  }

  std::string run(uint64_t seed) {
    thread_local Stacks stacks;
    size_t numFibers = kernel.synchronizes ? threads.size() : 1;
    if (!stacks.reserve(numFibers))
      return "the simulator has no memory for its threads";
    for (size_t i = 0; i < numFibers; ++i)
      threads[i].context = stacks.start(i, runFiber);

    int64_t clusters = blocks / std::ssize(cluster);
    for (int64_t i = 0; i < clusters && error.empty(); ++i) {
      int64_t id = (seed % 2 ? clusters - 1 - i : i) * std::ssize(cluster);
      firstPhase = ++phases;
      for (Block &block : cluster) {
        block.phase = firstPhase;
        for (Thread &thread : block.threads) {
          thread.blockId = id;
          thread.meetings = 0;
          thread.state = Thread::State::Ready;
        }
        ++id;
      }
      chooseOrder(seed + i);
      if (kernel.synchronizes)
        runCluster(seed + i);
      else
        resume(threads[0]);
      if (traffic)
        traffic->endCluster();
    }
    if (traffic)
      traffic->finish();
    return error;
  }

private:
  /// The lanes of a warp stay together in `order`.
  void chooseOrder(uint64_t seed) {
    std::iota(order.begin(), order.end(), 0);
    int64_t warps = order.size() / kWarpSize;
    if (seed % 3 == 1)
      std::reverse(order.begin(), order.end());
    else if (seed % 3 == 2 && order.size() % kWarpSize == 0)
      for (int64_t &id : order)
        id = (id / kWarpSize + seed) % warps * kWarpSize +
             (id * 13 + seed) % kWarpSize;
  }

  /// A fiber serves the same thread in every block. Where threads never wait
  /// for each other, one fiber serves them all.
  static void runFiber(fibers::transfer_t from) {
    Thread &thread = *static_cast<Thread *>(from.data);
    Grid &grid = *thread.grid;
    grid.scheduler = from.fctx;
    while (true) {
      if (grid.kernel.synchronizes)
        grid.runThread(thread);
      else
        for (int64_t id : grid.order)
          grid.runThread(grid.threads[id]);
      grid.suspend(thread, Thread::State::Done);
    }
  }

  void runThread(Thread &thread) {
    kernel.entry(&thread, parameters);
    if (!thread.copies.empty())
      stop(thread, "missing wait: a thread ends before its copy has landed");
  }

  void resume(Thread &thread) {
    thread.context = fibers::jump_fcontext(thread.context, &thread).fctx;
  }

  void suspend(Thread &thread, Thread::State state, int64_t site = -1) {
    thread.state = state;
    thread.site = site;
    thread.meetings += state == Thread::State::Done ? 0 : 1;
    scheduler = fibers::jump_fcontext(scheduler, nullptr).fctx;
  }

  void report(const Thread &thread, const std::string &problem) {
    error = problem + ", in thread " + std::to_string(thread.threadId) +
            " of block " + std::to_string(thread.blockId);
  }

  /// Reports from inside a thread, which is never resumed.
  [[noreturn]] void stop(Thread &thread, std::string problem) {
    report(thread, problem);
    std::string().swap(problem);
    while (true)
      suspend(thread, Thread::State::Done);
  }

  bool checkConverged(std::span<Thread> group, const char *problem) {
    for (Thread &thread : group) {
      if (thread.state != group[0].state || thread.site != group[0].site) {
        report(thread, problem);
        return false;
      }
    }
    return true;
  }

  void runCluster(uint64_t seed) {
    haveAllStarted = false;
    for (++round;; haveAllStarted = true) {
      awaitsWrites = false;
      for (size_t i = 0; i < cluster.size(); ++i)
        if (!runBlock(cluster[(i + seed) % cluster.size()]))
          return;
      if (!checkConverged(threads, "divergent barrier: not all threads of the "
                                   "cluster reach it"))
        return;
      if (threads[0].state == Thread::State::Done) {
        if (awaitsWrites)
          report(
              threads[0],
              "missing barrier: a block may end before another writes to it");
        return;
      }
      // A relaxed arrival orders no access.
      if (threads[0].arrival == Thread::Arrive) {
        ++round;
        for (Block &block : cluster)
          block.phase = ++phases;
      }
    }
  }

  /// Runs a block's threads to their next wait for the cluster, or their end.
  bool runBlock(Block &block) {
    while (true) {
      for (size_t begin = 0, end; begin < order.size(); begin = end) {
        end = begin + getWarp(block, order[begin]).size();
        if (!runWarp(block, std::span(order).subspan(begin, end - begin)))
          return false;
      }
      if (!checkConverged(block.threads,
                          "divergent barrier: not all threads of the "
                          "block reach it"))
        return false;
      if (block.threads[0].state != Thread::State::AtBarrier)
        return true;
      block.phase = ++phases;
    }
  }

  static std::span<Thread> getWarp(const Block &block, int64_t threadId) {
    size_t first = threadId / kWarpSize * kWarpSize;
    return block.threads.subspan(
        first, std::min<size_t>(kWarpSize, block.threads.size() - first));
  }

  /// Runs a warp's threads to their next barrier or their end.
  bool runWarp(Block &block, std::span<const int64_t> ids) {
    std::span<Thread> warp = getWarp(block, ids[0]);
    while (true) {
      bool shuffles = false;
      for (int64_t id : ids) {
        resume(block.threads[id]);
        if (!error.empty())
          return false;
        shuffles |= block.threads[id].state == Thread::State::AtShuffle;
      }
      if (!shuffles)
        return true;
      if (!checkConverged(warp, "divergent shuffle: not all lanes of the warp "
                                "reach it"))
        return false;
      for (Thread &thread : warp)
        thread.received = warp[thread.sourceLane].offered;
    }
  }

  static void barrier(SimulatedThread *base, int64_t site) {
    Thread &thread = *static_cast<Thread *>(base);
    thread.grid->suspend(thread, Thread::State::AtBarrier, site);
  }

  static void clusterBarrier(SimulatedThread *base, int64_t site,
                             int64_t step) {
    Thread &thread = *static_cast<Thread *>(base);
    if (thread.arrival.has_value() != (step == Thread::Wait))
      thread.grid->stop(
          thread, "arrivals and waits at a cluster's barrier must alternate");
    if (step != Thread::Wait) {
      thread.arrival = step;
      return;
    }
    thread.grid->suspend(thread, Thread::State::AtClusterWait, site);
    thread.arrival.reset();
  }

  static uint32_t shuffle(SimulatedThread *base, int64_t site, int64_t mode,
                          uint32_t members, uint32_t value, uint32_t operand,
                          uint32_t clamp) {
    Thread &thread = *static_cast<Thread *>(base);
    Grid &grid = *thread.grid;
    if (members != ~0u ||
        getWarp(*thread.block, thread.threadId).size() != kWarpSize)
      grid.stop(thread, "the simulator shuffles only whole warps");

    int lane = thread.threadId % kWarpSize, distance = operand % kWarpSize;
    int segment = (clamp >> 8) % kWarpSize, first = lane & segment;
    int bound = first | (clamp % kWarpSize & ~segment);
    int source = mode == Thread::Up          ? lane - distance
                 : mode == Thread::Down      ? lane + distance
                 : mode == Thread::Butterfly ? lane ^ distance
                                             : first | (distance & ~segment);
    bool inRange = mode == Thread::Up ? source >= bound : source <= bound;
    thread.sourceLane = inRange ? source : lane;
    thread.offered = value;
    grid.suspend(thread, Thread::State::AtShuffle, site);
    return thread.received;
  }

  static std::string describe(int64_t bytes, int64_t flags) {
    return std::to_string(bytes) + "-byte " +
           (flags & Thread::Write ? "write" : "read");
  }

  static void *access(SimulatedThread *base, int64_t signedAddress,
                      int64_t bytes, int64_t alignment, int64_t flags) {
    Thread &thread = *static_cast<Thread *>(base);
    Grid &grid = *thread.grid;
    uint64_t address = signedAddress;
    if (address & (alignment - 1))
      grid.stop(thread, "misaligned " + describe(bytes, flags) +
                            ": its address is " +
                            std::to_string(address % alignment) +
                            " past a multiple of " + std::to_string(alignment));
    if (flags & Thread::Shared)
      return grid.accessShared(thread, address, bytes, flags);
    for (const MemoryRange &range : grid.memory) {
      if (address < range.begin || address >= range.end ||
          uint64_t(bytes) > range.end - address)
        continue;
      if (grid.traffic)
        grid.traffic->record(thread, thread.meetings, range, address, bytes,
                             flags);
      return reinterpret_cast<void *>(address);
    }
    grid.stop(thread, "stray " + describe(bytes, flags) +
                          " outside every buffer of the launch");
  }

  static void copyAsync(SimulatedThread *base, int64_t to, const void *from,
                        int64_t bytes) {
    Thread &thread = *static_cast<Thread *>(base);
    access(base, to, bytes, bytes, Thread::Shared | Thread::Write);
    for (SharedUse &use :
         getUses(thread, *thread.block, to, bytes, Thread::Write))
      use.awaitsCopy = true;
    thread.copies.push_back({to, from, bytes, thread.committedGroups});
  }

  static void commitCopies(SimulatedThread *base) {
    ++static_cast<Thread *>(base)->committedGroups;
  }

  static void awaitCopies(SimulatedThread *base, int64_t groupsLeft) {
    Thread &thread = *static_cast<Thread *>(base);
    auto landed =
        std::ranges::partition_point(thread.copies, [&](PendingCopy copy) {
          return copy.group < thread.committedGroups - groupsLeft;
        });
    for (auto [to, from, bytes, group] :
         std::span(thread.copies.begin(), landed)) {
      for (SharedUse &use :
           getUses(thread, *thread.block, to, bytes, Thread::Write))
        use.awaitsCopy = false;
      std::memcpy(thread.grid->accessShared(thread, to, bytes, Thread::Write),
                  from, bytes);
    }
    thread.copies.erase(thread.copies.begin(), landed);
  }

  static std::span<SharedUse> getUses(Thread &thread, Block &block,
                                      uint64_t offset, int64_t bytes,
                                      int64_t flags) {
    if (offset >= block.sharedUses.size() ||
        offset + bytes > block.sharedUses.size())
      thread.grid->stop(thread, "stray " + describe(bytes, flags) +
                                    " outside shared memory");
    return std::span(block.sharedUses).subspan(offset, bytes);
  }

  /// Writes to the shared memory of some block of the cluster.
  void *accessPeer(Thread &thread, uint64_t address, int64_t bytes,
                   int64_t flags) {
    uint64_t rank = (address >> Thread::kPeerShift) - 1;
    auto offset = static_cast<uint32_t>(address);
    if (rank >= cluster.size() || (flags & Thread::Write) == 0)
      stop(thread,
           "stray " + describe(bytes, flags) + " outside shared memory");
    if (!haveAllStarted || thread.arrival)
      stop(thread,
           "missing barrier: a write to a block that may not have started");
    for (SharedUse &use :
         getUses(thread, cluster[rank], offset, bytes, flags)) {
      if (use.usedRound == round)
        stop(thread,
             "missing barrier: a write to another block races with a thread");
      use.usedRound = use.mappedRound = round;
      use.writePhase = cluster[rank].phase;
    }
    awaitsWrites = true;
    return reinterpret_cast<char *>(cluster[rank].shared.data()) + offset;
  }

  void *accessShared(Thread &thread, uint64_t offset, int64_t bytes,
                     int64_t flags) {
    if (offset >> Thread::kPeerShift != 0)
      return accessPeer(thread, offset, bytes, flags);
    int64_t phase = thread.block->phase;
    auto id = static_cast<int16_t>(thread.threadId);
    bool writes = flags & Thread::Write;
    for (SharedUse &use :
         getUses(thread, *thread.block, offset, bytes, flags)) {
      use.usedRound = round;
      if (use.awaitsCopy)
        stop(thread, "missing wait: a " + describe(bytes, flags) +
                         " of shared memory races with an asynchronous copy");
      if (use.mappedRound == round ||
          (use.writePhase == phase && use.writer != id) ||
          (writes && use.readPhase == phase && use.reader != id))
        stop(thread, "missing barrier: a " + describe(bytes, flags) +
                         " of shared memory races with another thread");
      if (writes) {
        use.writePhase = phase;
        use.writer = id;
        continue;
      }
      if (use.writePhase < firstPhase)
        stop(thread, "missing barrier or write: a " + describe(bytes, flags) +
                         " of shared memory that no thread has written");
      bool others = use.readPhase == phase && use.reader != id;
      use.reader = others ? SharedUse::kSeveral : id;
      use.readPhase = phase;
    }
    return reinterpret_cast<char *>(thread.block->shared.data()) + offset;
  }

  const SimulatedKernel &kernel;
  void **parameters;
  int64_t blocks;
  std::span<const MemoryRange> memory;
  std::vector<Block> cluster;
  std::vector<Thread> threads;
  std::vector<int64_t> order;
  std::unique_ptr<Traffic> traffic;
  /// The latest phase, and the one in which the current blocks started.
  int64_t phases = 0, firstPhase = 0;
  /// Counts the stretches between the barriers of clusters.
  int64_t round = 0;
  bool haveAllStarted = false;
  /// Whether a block has written to another since the last such barrier.
  bool awaitsWrites = false;
  fibers::fcontext_t scheduler = nullptr;
  std::string error;
};

} // namespace

std::string mlir::nvprims::runtime::cuda::runGrid(
    const SimulatedKernel &kernel, void **parameters, LaunchShape shape,
    std::span<const MemoryRange> memory, uint64_t seed) {
  return Grid(kernel, parameters, shape, memory).run(seed);
}
