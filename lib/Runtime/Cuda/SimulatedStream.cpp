//===- SimulatedStream.cpp - The simulator's streams and graphs -----------===//

#include "SimulatedStream.h"

#include <map>
#include <mutex>
#include <utility>

using namespace mlir::nvprims::runtime;
using namespace mlir::nvprims::runtime::cuda;

static std::mutex streamsMutex;

/// Never destroyed, as modules may be unloaded while the process exits.
static std::map<void *, SimulatedStream> &getStreams() {
  static auto *streams = new std::map<void *, SimulatedStream>;
  return *streams;
}

static std::vector<SimulatedStream *> listStreams() {
  std::lock_guard lock(streamsMutex);
  std::vector<SimulatedStream *> streams;
  for (auto &[handle, stream] : getStreams())
    streams.push_back(&stream);
  return streams;
}

SimulatedStream &SimulatedStream::get(void *handle) {
  std::lock_guard lock(streamsMutex);
  return getStreams()[handle];
}

void SimulatedStream::synchronizeAll() {
  for (SimulatedStream *stream : listStreams())
    stream->synchronize();
}

void SimulatedStream::requireNoCapture(const char *action) {
  for (SimulatedStream *stream : listStreams())
    stream->refuseIfCapturing(action);
}

void SimulatedStream::refuseIfCapturing(const char *action) {
  if (!isCapturing())
    return;
  refusal = std::string(action) + " is not permitted during a capture";
  throw Error{NvprimsErrorDevice, refusal};
}

void SimulatedStream::enqueue(std::function<void()> work) {
  if (putsWorkOff())
    pending.work.push_back(std::move(work));
  else
    work();
}

void SimulatedStream::retain(std::shared_ptr<void> memory) {
  if (putsWorkOff())
    pending.memory.push_back(std::move(memory));
}

void SimulatedStream::pause() {
  refuseIfCapturing("pausing");
  state = State::Paused;
}

void SimulatedStream::synchronize() {
  refuseIfCapturing("waiting for the stream");
  if (!putsWorkOff())
    return;
  state = State::Running;
  SimulatedGraph due = std::exchange(pending, {});
  for (const std::function<void()> &work : due.work)
    work();
}

void SimulatedStream::beginCapture() {
  synchronize();
  state = State::Capturing;
}

std::shared_ptr<SimulatedGraph> SimulatedStream::endCapture() {
  state = State::Running;
  auto graph = std::make_shared<SimulatedGraph>(std::exchange(pending, {}));
  if (!refusal.empty())
    throw Error{NvprimsErrorDevice,
                "the capture failed: " + std::exchange(refusal, {})};
  return graph;
}

void SimulatedStream::replay(std::shared_ptr<SimulatedGraph> graph) {
  enqueue([graph = std::move(graph)] {
    for (const std::function<void()> &work : graph->work)
      work();
  });
}
