//===- Context.h - One call of a host function ----------------------------===//

#ifndef NVPRIMS_LIB_RUNTIME_CONTEXT_H
#define NVPRIMS_LIB_RUNTIME_CONTEXT_H

#include "Host.h"
#include "Module.h"

namespace mlir::nvprims::runtime {

/// Calls function number `function` on slots laid out as ABI.h says, checks
/// nothing, and returns the first failure.
NVPRIMS_API Error *callFunction(NvprimsInstance &instance, int64_t function,
                                int64_t *slots, Host &host) noexcept;

} // namespace mlir::nvprims::runtime

#endif // NVPRIMS_LIB_RUNTIME_CONTEXT_H
