//===- Team.h - One parallel region for the steps of a call ---------------===//
//
// Kernels, oneDNN and PyTorch all run on libgomp, so they share one pool and
// one setting for its size. Each of its regions costs two barriers and their
// system calls. So a call opens one region at its first parallel step, and its
// threads wait there for the next.
//
//===----------------------------------------------------------------------===//

#ifndef NVPRIMS_LIB_RUNTIME_TEAM_H
#define NVPRIMS_LIB_RUNTIME_TEAM_H

#include <cstdint>

namespace mlir::nvprims::runtime {

/// How many threads a loop started here and now may use.
int getNumThreads();

using Job = void (*)(const void *state, int64_t member, int64_t members);

/// Runs `job` on at most `members` threads, of which the calling one is the
/// first. `getNumThreads()` must exceed 1, and `job` must not throw.
void runOnTeam(int64_t members, Job job, const void *state);

/// Closes the calling thread's region, if it has one. Inside it, another user
/// of OpenMP would get a single thread.
void releaseTeam();

/// Keeps a region that the calling thread opens from one job to the next.
class TeamScope {
public:
  TeamScope();
  TeamScope(const TeamScope &) = delete;
  ~TeamScope();
};

/// Gives oneDNN `count` threads of the pool on the calling thread while it
/// lives.
class ThreadLimit {
public:
  explicit ThreadLimit(int count);
  ThreadLimit(const ThreadLimit &) = delete;
  ~ThreadLimit();

private:
  /// Zero if nothing had to change.
  int previous;
};

} // namespace mlir::nvprims::runtime

#endif // NVPRIMS_LIB_RUNTIME_TEAM_H
