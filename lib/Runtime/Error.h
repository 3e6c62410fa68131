//===- Error.h - The failure of a call ------------------------------------===//

#ifndef NVPRIMS_LIB_RUNTIME_ERROR_H
#define NVPRIMS_LIB_RUNTIME_ERROR_H

#include "nvprims-c/Runtime.h"

#include <string>

/// Thrown inside the runtime, and caught before it reaches compiled code or C.
struct NvprimsError {
  NvprimsErrorKind kind;
  std::string message;
};

namespace mlir::nvprims::runtime {
using Error = NvprimsError;
} // namespace mlir::nvprims::runtime

#endif // NVPRIMS_LIB_RUNTIME_ERROR_H
