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
//===----------------------------------------------------------------------===//

#include "SimulatedGrid.h"

#include <algorithm>
#include <boost/context/detail/fcontext.hpp>
#include <numeric>
#include <sys/mman.h>
#include <unistd.h>

using mlir::nvprims::abi::SimulatedKernel;
using mlir::nvprims::abi::SimulatedThread;
using namespace mlir::nvprims::runtime::cuda;
// The bare context switch, because a failed thread is abandoned where it is.
// The classes above it would unwind through generated code.
namespace fibers = boost::context::detail;

static constexpr int64_t kWarpSize = 32;
static constexpr size_t kStackBytes = 256 * 1024;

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

struct Thread : SimulatedThread {
  enum class State { Ready, AtShuffle, AtBarrier, Done };

  Grid *grid = nullptr;
  fibers::fcontext_t context = nullptr;
  State state = State::Ready;
  int64_t site = 0;
  /// What it gives to a shuffle, from which lane it takes, and what it took.
  uint32_t offered = 0, sourceLane = 0, received = 0;
};

/// The last uses of a byte of shared memory. A phase lasts from one barrier to
/// the next.
struct SharedUse {
  static constexpr int16_t kSeveral = -1;

  int64_t writePhase = -1, readPhase = -1;
  int16_t writer = 0, reader = 0;
};

class Grid {
public:
  Grid(const SimulatedKernel &kernel, void **parameters, int64_t blocks,
       int64_t threadsPerBlock, std::span<const MemoryRange> memory)
      : kernel(kernel), parameters(parameters), blocks(blocks), memory(memory),
        threads(threadsPerBlock), order(threadsPerBlock),
        shared(kernel.sharedBytes / sizeof(SharedChunk) + 1),
        sharedUses(kernel.sharedBytes) {
    for (int64_t id = 0; id < threadsPerBlock; ++id) {
      static_cast<SimulatedThread &>(threads[id]) = {
          id, 0, threadsPerBlock, blocks, access, barrier, shuffle};
      threads[id].grid = this;
    }
  }

  std::string run(uint64_t seed) {
    thread_local Stacks stacks;
    size_t numFibers = kernel.synchronizes ? threads.size() : 1;
    if (!stacks.reserve(numFibers))
      return "the simulator has no memory for its threads";
    for (size_t i = 0; i < numFibers; ++i)
      threads[i].context = stacks.start(i, runFiber);

    for (int64_t i = 0; i < blocks && error.empty(); ++i) {
      int64_t block = seed % 2 ? blocks - 1 - i : i;
      for (Thread &thread : threads) {
        thread.blockId = block;
        thread.state = Thread::State::Ready;
      }
      chooseOrder(seed + i);
      firstPhase = ++phase;
      if (kernel.synchronizes)
        runBlock();
      else
        resume(threads[0]);
    }
    return error;
  }

private:
  struct alignas(32) SharedChunk {
    char bytes[32];
  };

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
        grid.kernel.entry(&thread, grid.parameters);
      else
        for (int64_t id : grid.order)
          grid.kernel.entry(&grid.threads[id], grid.parameters);
      grid.suspend(thread, Thread::State::Done);
    }
  }

  void resume(Thread &thread) {
    thread.context = fibers::jump_fcontext(thread.context, &thread).fctx;
  }

  void suspend(Thread &thread, Thread::State state, int64_t site = -1) {
    thread.state = state;
    thread.site = site;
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

  void runBlock() {
    while (true) {
      for (size_t begin = 0, end; begin < order.size(); begin = end) {
        end = begin + getWarp(order[begin]).size();
        if (!runWarp(std::span(order).subspan(begin, end - begin)))
          return;
      }
      if (!checkConverged(threads, "divergent barrier: not all threads of the "
                                   "block reach it") ||
          threads[0].state == Thread::State::Done)
        return;
      ++phase;
    }
  }

  std::span<Thread> getWarp(int64_t threadId) {
    size_t first = threadId / kWarpSize * kWarpSize;
    return std::span(threads).subspan(
        first, std::min<size_t>(kWarpSize, threads.size() - first));
  }

  /// Runs a warp's threads to their next barrier or their end.
  bool runWarp(std::span<const int64_t> ids) {
    std::span<Thread> warp = getWarp(ids[0]);
    while (true) {
      bool shuffles = false;
      for (int64_t id : ids) {
        resume(threads[id]);
        if (!error.empty())
          return false;
        shuffles |= threads[id].state == Thread::State::AtShuffle;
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

  static uint32_t shuffle(SimulatedThread *base, int64_t site, int64_t mode,
                          uint32_t members, uint32_t value, uint32_t operand,
                          uint32_t clamp) {
    Thread &thread = *static_cast<Thread *>(base);
    Grid &grid = *thread.grid;
    if (members != ~0u || grid.getWarp(thread.threadId).size() != kWarpSize)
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
    for (const MemoryRange &range : grid.memory)
      if (address >= range.begin && address < range.end &&
          uint64_t(bytes) <= range.end - address)
        return reinterpret_cast<void *>(address);
    grid.stop(thread, "stray " + describe(bytes, flags) +
                          " outside every buffer of the launch");
  }

  void *accessShared(Thread &thread, uint64_t offset, int64_t bytes,
                     int64_t flags) {
    if (offset >= sharedUses.size() || offset + bytes > sharedUses.size())
      stop(thread,
           "stray " + describe(bytes, flags) + " outside shared memory");
    auto id = static_cast<int16_t>(thread.threadId);
    bool writes = flags & Thread::Write;
    for (SharedUse &use : std::span(sharedUses).subspan(offset, bytes)) {
      if ((use.writePhase == phase && use.writer != id) ||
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
    return reinterpret_cast<char *>(shared.data()) + offset;
  }

  const SimulatedKernel &kernel;
  void **parameters;
  int64_t blocks;
  std::span<const MemoryRange> memory;
  std::vector<Thread> threads;
  std::vector<int64_t> order;
  std::vector<SharedChunk> shared;
  std::vector<SharedUse> sharedUses;
  /// The current phase, and the one in which the current block started.
  int64_t phase = 0, firstPhase = 0;
  fibers::fcontext_t scheduler = nullptr;
  std::string error;
};

} // namespace

std::string mlir::nvprims::runtime::cuda::runGrid(
    const SimulatedKernel &kernel, void **parameters, int64_t blocks,
    int64_t threadsPerBlock, std::span<const MemoryRange> memory,
    uint64_t seed) {
  return Grid(kernel, parameters, blocks, threadsPerBlock, memory).run(seed);
}
