//===- Error.h - The failure of a call ------------------------------------===//

#ifndef NVPRIMS_LIB_RUNTIME_ERROR_H
#define NVPRIMS_LIB_RUNTIME_ERROR_H

#include "nvprims-c/Runtime.h"

#include <string>

/// Thrown inside the runtime, and caught before it reaches compiled code or C.
struct NVPRIMS_API NvprimsError {
  NvprimsErrorKind kind;
  std::string message;
};

namespace mlir::nvprims::runtime {

using Error = NvprimsError;

/// Returns the exception being handled, for nvprimsErrorDestroy.
NVPRIMS_API Error *captureException() noexcept;

#if __cpp_exceptions
/// Runs `body`, and returns what it threw or else null.
template <typename Body>
Error *catchErrors(const Body &body) noexcept {
  try {
    body();
    return nullptr;
  } catch (...) {
    return captureException();
  }
}

/// Throws and destroys `error`, unless it is null.
inline void rethrow(Error *error) {
  if (!error)
    return;
  Error copy = *error;
  nvprimsErrorDestroy(error);
  throw std::move(copy);
}
#endif

/// Throws an Error of the kind InvalidArgument.
[[noreturn]] NVPRIMS_API void refuse(std::string message);

/// Returns the error for a kernel's abi::Fault. `place` may be empty.
Error describeFault(int32_t fault, const std::string &place);

} // namespace mlir::nvprims::runtime

#endif // NVPRIMS_LIB_RUNTIME_ERROR_H
