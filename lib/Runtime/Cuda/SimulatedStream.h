//===- SimulatedStream.h - The simulator's streams and graphs -------------===//

#ifndef NVPRIMS_LIB_RUNTIME_CUDA_SIMULATEDSTREAM_H
#define NVPRIMS_LIB_RUNTIME_CUDA_SIMULATEDSTREAM_H

#include "Runtime/Error.h"

#include <functional>
#include <memory>
#include <vector>

namespace mlir::nvprims::runtime::cuda {

/// Work that has been put off, with the memory that it uses.
struct SimulatedGraph {
  std::vector<std::function<void()>> work;
  std::vector<std::shared_ptr<void>> memory;
};

/// A stream does its work at once, unless a test has it fall behind as a busy
/// GPU does, or records it. Only one thread may use such a stream. Methods
/// throw what the work throws, and what a driver would refuse.
class NVPRIMS_API SimulatedStream {
public:
  /// Any handle names a stream.
  static SimulatedStream &get(void *handle);
  static void synchronizeAll();
  /// Refuses `action`, and spoils the recording, if any stream is capturing.
  static void requireNoCapture(const char *action);

  bool putsWorkOff() const { return state != State::Running; }
  bool isCapturing() const { return state == State::Capturing; }

  void enqueue(std::function<void()> work);
  /// Keeps `memory` for as long as the work so far may run.
  void retain(std::shared_ptr<void> memory);

  /// Puts all work off until something waits for the stream.
  void pause();
  void synchronize();

  void beginCapture();
  std::shared_ptr<SimulatedGraph> endCapture();
  void replay(std::shared_ptr<SimulatedGraph> graph);

private:
  enum class State { Running, Paused, Capturing };

  void refuseIfCapturing(const char *action);

  State state = State::Running;
  SimulatedGraph pending;
  /// What spoilt the capture, if anything.
  std::string refusal;
};

} // namespace mlir::nvprims::runtime::cuda

#endif // NVPRIMS_LIB_RUNTIME_CUDA_SIMULATEDSTREAM_H
