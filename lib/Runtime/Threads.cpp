//===- Threads.cpp - Parallel loops on the process's OpenMP pool ----------===//

#include "Threads.h"

#include <algorithm>
#include <atomic>
#include <span>
#include <vector>

using namespace mlir::nvprims;
using namespace mlir::nvprims::runtime;

/// Starting and joining a spinning team costs about 3,000 cycles, and moving
/// operands between two cores' caches as much again.
static constexpr int64_t kCyclesPerThread = 10'000;
/// Cores differ in speed, as when another thread shares one. Taking over a
/// piece of another thread's work costs a few hundred cycles.
static constexpr int64_t kCyclesPerPiece = 5'000, kMaxPieces = 64;

bool runtime::isWorthThreads(int64_t cycles) {
  return cycles >= 2 * kCyclesPerThread;
}

void runtime::splitRange(int64_t tasks, int64_t cycles, RangeFunction function,
                         const void *state) {
  if (tasks <= 0)
    return;
  if (tasks == 1 || !isWorthThreads(cycles) || getNumThreads() == 1)
    return function(state, 0, tasks);

  struct Loop {
    int64_t tasks;
    RangeFunction function;
    const void *state;
  } loop = {tasks, function, state};
  // Fixed shares keep each thread on the data that it wrote in the kernel
  // before.
  runOnTeam(
      std::min(tasks, cycles / kCyclesPerThread),
      [](const void *shared, int64_t worker, int64_t workers) {
        const Loop &loop = *static_cast<const Loop *>(shared);
        int64_t share = loop.tasks / workers, extra = loop.tasks % workers;
        int64_t begin = worker * share + std::min(worker, extra);
        loop.function(loop.state, begin, begin + share + (worker < extra));
      },
      &loop);
}

namespace {
/// The pieces of one thread that nobody has taken yet. It takes them from the
/// front, and others take them from the back.
class alignas(64) Share {
public:
  struct alignas(8) Pieces {
    int32_t first, end;
  };

  void reset(int64_t count) {
    left.store({0, static_cast<int32_t>(count)}, std::memory_order_relaxed);
  }
  /// Takes half of what is left, which is nothing only if nothing is.
  Pieces take(bool isOwn) {
    Pieces seen = left.load(std::memory_order_relaxed);
    while (seen.first < seen.end) {
      int32_t count = std::max((seen.end - seen.first) / 2, 1);
      int32_t cut = isOwn ? seen.first + count : seen.end - count;
      Pieces front{seen.first, cut}, back{cut, seen.end};
      if (left.compare_exchange_weak(seen, isOwn ? back : front,
                                     std::memory_order_relaxed))
        return isOwn ? front : back;
    }
    return seen;
  }

private:
  std::atomic<Pieces> left;
};
} // namespace

void runtime::balanceRange(int64_t tasks, int64_t cycles,
                           RangeFunction function, const void *state) {
  if (tasks <= 0)
    return;
  if (tasks == 1 || !isWorthThreads(cycles) || getNumThreads() == 1)
    return function(state, 0, tasks);
  int64_t workers =
      std::min({tasks, cycles / kCyclesPerThread, int64_t{getNumThreads()}});
  int64_t pieces = std::min({(tasks + workers - 1) / workers, kMaxPieces,
                             cycles / workers / kCyclesPerPiece});
  // An aligned allocation would cost as much as waking the threads.
  static thread_local std::vector<Share> kept;
  if (std::ssize(kept) < workers)
    kept = std::vector<Share>(workers);
  std::span<Share> shares(kept.data(), workers);
  for (Share &share : shares)
    share.reset(pieces);
  auto finish = [&](int64_t worker, int64_t owner) {
    auto getStart = [&](int64_t piece) {
      return tasks * (owner * pieces + piece) / (workers * pieces);
    };
    for (Share::Pieces taken;
         taken = shares[owner].take(owner == worker), taken.first < taken.end;)
      if (getStart(taken.first) < getStart(taken.end))
        function(state, getStart(taken.first), getStart(taken.end));
  };
  // Each thread looks at a few others, near and far.
  parallelFor(workers, cycles, [&](int64_t worker, int64_t end) {
    for (; worker < end; ++worker) {
      finish(worker, worker);
      for (int64_t distance = 1; distance < workers; distance *= 2)
        finish(worker, (worker + distance) % workers);
    }
  });
}
