//===- Team.cpp - One parallel region for the steps of a call -------------===//

#include "Team.h"

#include <algorithm>
#include <atomic>
#include <pthread.h>
#include <thread>
#include <utility>
#include <xmmintrin.h>

// Called directly, because clang's -fopenmp would bring in a second pool.
extern "C" {
void GOMP_parallel_start(void (*body)(void *), void *state, unsigned threads);
void GOMP_parallel_end();
int omp_get_max_threads();
int omp_get_num_threads();
int omp_get_thread_num();
int omp_in_parallel();
void omp_set_num_threads(int count);
}

using namespace mlir::nvprims;
using namespace mlir::nvprims::runtime;

/// A waiting thread spins for some 50 microseconds, and then offers its core to
/// others for about a millisecond. Waking it after that takes as long as a
/// small kernel.
static constexpr int kSpins = 2'000, kYields = 4'000;

/// Returns the value that replaces `old`.
static uint32_t awaitChange(const std::atomic<uint32_t> &word, uint32_t old) {
  for (int round = 0;; ++round) {
    if (uint32_t now = word.load(std::memory_order_acquire); now != old)
      return now;
    if (round < kSpins)
      _mm_pause();
    else if (round < kSpins + kYields)
      std::this_thread::yield();
    else
      word.wait(old, std::memory_order_relaxed);
  }
}

namespace {

/// The region of one calling thread.
class Team {
public:
  void run(int64_t members, Job function, const void *argument);
  void release();

  /// Zero while there is no region.
  int size = 0;
  int scopes = 0;
  bool isBusy = false;
  /// libgomp keeps a pool for each thread that opens regions. After a fork it
  /// would wait for ever for that pool's threads, which the child does not
  /// have.
  bool lostItsPool = false;

private:
  /// A ticket holds a count of jobs, and under it the members of the last. So a
  /// thread that is no member reads nothing else, and nobody waits for it. A
  /// job of no members closes the region.
  static constexpr uint32_t kMaxMembers = 0xffff, kLastTicket = 0xfffe0000;

  void post(uint32_t members);
  void serve();

  alignas(64) std::atomic<uint32_t> ticket = 0;
  Job job = nullptr;
  const void *state = nullptr;
  /// These count the jobs that other threads have finished, and were given.
  alignas(64) std::atomic<uint32_t> finished = 0;
  alignas(64) uint32_t given = 0;
};

} // namespace

static thread_local Team team;
[[maybe_unused]] static const int forkHandler =
    pthread_atfork(nullptr, nullptr, [] {
      team.lostItsPool = true;
      team.size = 0;
    });

void Team::post(uint32_t members) {
  ticket = (ticket.load(std::memory_order_relaxed) | kMaxMembers) + 1 + members;
  ticket.notify_all();
}

void Team::serve() {
  uint32_t member = omp_get_thread_num();
  for (uint32_t seen = 0;;) {
    seen = awaitChange(ticket, seen);
    uint32_t members = seen & kMaxMembers;
    if (members == 0)
      return;
    if (member >= members)
      continue;
    job(state, member, members);
    ++finished;
    finished.notify_one();
  }
}

void Team::run(int64_t members, Job function, const void *argument) {
  if (size == 0) {
    ticket = 0;
    // The whole pool starts even for a small job, since libgomp ends the
    // threads that a smaller region leaves out.
    GOMP_parallel_start([](void *self) { static_cast<Team *>(self)->serve(); },
                        this, 0);
    size = omp_get_num_threads();
  }
  members = std::min<int64_t>({members, size, kMaxMembers});
  job = function;
  state = argument;
  post(members);
  given += members - 1;
  isBusy = true;
  function(argument, 0, members);
  isBusy = false;
  for (uint32_t count = finished; count != given;)
    count = awaitChange(finished, count);
  // No ticket may come twice in a region, as a slow thread would miss it.
  if (scopes == 0 || ticket >= kLastTicket)
    release();
}

void Team::release() {
  if (isBusy || std::exchange(size, 0) == 0)
    return;
  post(0);
  GOMP_parallel_end();
}

int runtime::getNumThreads() {
  if (team.size != 0)
    return team.isBusy ? 1 : team.size;
  return team.lostItsPool || omp_in_parallel() ? 1 : omp_get_max_threads();
}

void runtime::runOnTeam(int64_t members, Job job, const void *state) {
  team.run(members, job, state);
}

void runtime::releaseTeam() { team.release(); }

TeamScope::TeamScope() { ++team.scopes; }

TeamScope::~TeamScope() {
  --team.scopes;
  team.release();
}

ThreadLimit::ThreadLimit(int count) {
  team.release();
  previous = omp_get_max_threads();
  if (previous == count)
    previous = 0;
  else
    omp_set_num_threads(count);
}

ThreadLimit::~ThreadLimit() {
  team.release();
  if (previous)
    omp_set_num_threads(previous);
}
