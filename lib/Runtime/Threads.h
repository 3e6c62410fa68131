//===- Threads.h - Parallel loops on the process's OpenMP pool ------------===//

#ifndef NVPRIMS_LIB_RUNTIME_THREADS_H
#define NVPRIMS_LIB_RUNTIME_THREADS_H

#include "Team.h"

namespace mlir::nvprims::runtime {

/// Whether work that takes about `cycles` gains from more than one thread.
bool isWorthThreads(int64_t cycles);

using RangeFunction = void (*)(const void *state, int64_t begin, int64_t end);
template <typename Body>
void callBody(const void *body, int64_t begin, int64_t end) {
  (*static_cast<const Body *>(body))(begin, end);
}

void splitRange(int64_t tasks, int64_t cycles, RangeFunction function,
                const void *state);

/// Calls `body(begin, end)` on ranges that cover [0, tasks), at most once on
/// each thread. `cycles` estimates the whole loop. `body` must not throw.
template <typename Body>
void parallelFor(int64_t tasks, int64_t cycles, const Body &body) {
  splitRange(tasks, cycles, callBody<Body>, &body);
}

void balanceRange(int64_t tasks, int64_t cycles, RangeFunction function,
                  const void *state);

/// Like `parallelFor`, but a thread takes its share in pieces, and then helps
/// with those of slower threads.
template <typename Body>
void balancedFor(int64_t tasks, int64_t cycles, const Body &body) {
  balanceRange(tasks, cycles, callBody<Body>, &body);
}

} // namespace mlir::nvprims::runtime

#endif // NVPRIMS_LIB_RUNTIME_THREADS_H
