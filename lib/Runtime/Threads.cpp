//===- Threads.cpp - Parallel loops on the process's OpenMP pool ----------===//

#include "Threads.h"

#include <algorithm>
#include <pthread.h>

// Called directly, because clang's -fopenmp would bring in a second pool.
extern "C" {
void GOMP_parallel(void (*body)(void *), void *state, unsigned threads,
                   unsigned flags);
int omp_get_max_threads();
int omp_get_num_threads();
int omp_get_thread_num();
int omp_in_parallel();
void omp_set_num_threads(int count);
}

using namespace mlir::nvprims;
using namespace mlir::nvprims::runtime;

/// Starting and joining a spinning team costs about 3,000 cycles, and moving
/// operands between two cores' caches as much again.
static constexpr int64_t kCyclesPerThread = 10'000;

/// libgomp keeps a pool for each thread that starts loops. After a fork it
/// would wait for ever for that pool's threads, which the child does not have.
static thread_local bool lostItsPool = false;
[[maybe_unused]] static const int forkHandler =
    pthread_atfork(nullptr, nullptr, [] { lostItsPool = true; });

int runtime::getNumThreads() {
  return lostItsPool || omp_in_parallel() ? 1 : omp_get_max_threads();
}

bool runtime::isWorthThreads(int64_t cycles) {
  return cycles >= 2 * kCyclesPerThread;
}

ThreadLimit::ThreadLimit(int count) : previous(omp_get_max_threads()) {
  if (previous == count)
    previous = 0;
  else
    omp_set_num_threads(count);
}

ThreadLimit::~ThreadLimit() {
  if (previous)
    omp_set_num_threads(previous);
}

void runtime::splitRange(int64_t tasks, int64_t cycles, RangeFunction function,
                         const void *state) {
  if (tasks <= 0)
    return;
  if (tasks == 1 || !isWorthThreads(cycles) || getNumThreads() == 1)
    return function(state, 0, tasks);

  struct Loop {
    int64_t tasks, workers;
    RangeFunction function;
    const void *state;
  } loop = {tasks, std::min(tasks, cycles / kCyclesPerThread), function, state};
  // The whole team starts even for a few tasks, since libgomp ends the threads
  // that a smaller team leaves out. Fixed shares keep each thread on the data
  // that it wrote in the kernel before.
  GOMP_parallel(
      [](void *shared) {
        const Loop &loop = *static_cast<Loop *>(shared);
        int64_t workers =
            std::min<int64_t>(loop.workers, omp_get_num_threads());
        int64_t worker = omp_get_thread_num();
        if (worker >= workers)
          return;
        int64_t share = loop.tasks / workers, extra = loop.tasks % workers;
        int64_t begin = worker * share + std::min(worker, extra);
        loop.function(loop.state, begin, begin + share + (worker < extra));
      },
      &loop, 0, 0);
}
