//===- Threads.h - Parallel loops on the process's OpenMP pool ------------===//

#ifndef NVPRIMS_LIB_RUNTIME_THREADS_H
#define NVPRIMS_LIB_RUNTIME_THREADS_H

#include "Team.h"

namespace mlir::nvprims::runtime {

/// Whether work that takes about `cycles` gains from more than one thread.
bool isWorthThreads(int64_t cycles);

using RangeFunction = void (*)(const void *state, int64_t begin, int64_t end);
void splitRange(int64_t tasks, int64_t cycles, RangeFunction function,
                const void *state);

/// Calls `body(begin, end)` on ranges that cover [0, tasks), at most once on
/// each thread. `cycles` estimates the whole loop. `body` must not throw.
template <typename Body>
void parallelFor(int64_t tasks, int64_t cycles, const Body &body) {
  splitRange(
      tasks, cycles,
      [](const void *state, int64_t begin, int64_t end) {
        (*static_cast<const Body *>(state))(begin, end);
      },
      &body);
}

using PieceFunction = void (*)(const void *state, int64_t worker, int64_t begin,
                               int64_t end);
void balanceRange(int64_t tasks, int64_t cycles, PieceFunction function,
                  const void *state);

/// Like `parallelFor`, but a thread takes its share in pieces, and then helps
/// with those of slower threads. In `body(worker, begin, end)`, `worker` is the
/// thread's number, which is below `tasks` and `getNumThreads()`.
template <typename Body>
void balancedFor(int64_t tasks, int64_t cycles, const Body &body) {
  balanceRange(
      tasks, cycles,
      [](const void *state, int64_t worker, int64_t begin, int64_t end) {
        (*static_cast<const Body *>(state))(worker, begin, end);
      },
      &body);
}

} // namespace mlir::nvprims::runtime

#endif // NVPRIMS_LIB_RUNTIME_THREADS_H
