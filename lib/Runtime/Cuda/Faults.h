//===- Faults.h - How a GPU's kernels report a bad index ------------------===//

#ifndef NVPRIMS_LIB_RUNTIME_CUDA_FAULTS_H
#define NVPRIMS_LIB_RUNTIME_CUDA_FAULTS_H

#include "Driver.h"
#include "Runtime/Error.h"

#include <optional>
#include <span>

namespace mlir::nvprims::runtime::cuda {

/// Numbers the messages of a module among those of the process, since one
/// module's call may report the fault of another's. Returns the first number.
int64_t registerPlaces(std::span<const std::string> messages);

/// The two words of abi::KernelInfo. They last as long as their context.
struct FaultWords {
  static FaultWords create(const Driver &driver, Stream stream);

  /// Returns the fault that a kernel has reported, if any, with no wait. The
  /// words are ready for another from this point of `stream` on.
  std::optional<Error> take(const Driver &driver, Stream stream) const;

  int32_t *reportOnHost = nullptr;
  Address report = 0, latch = 0;
};

} // namespace mlir::nvprims::runtime::cuda

#endif // NVPRIMS_LIB_RUNTIME_CUDA_FAULTS_H
