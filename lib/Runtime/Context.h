//===- Context.h - One call of a host function ----------------------------===//

#ifndef NVPRIMS_LIB_RUNTIME_CONTEXT_H
#define NVPRIMS_LIB_RUNTIME_CONTEXT_H

#include "Module.h"

namespace mlir::nvprims::runtime {

/// Returns memory for a result, given its index and its bytes, or throws Error.
using ResultAllocator = std::function<void *(int64_t index, int64_t bytes)>;

/// Returns memory for a result from the host's allocator, or throws Error.
void *allocateHostResult(const NvprimsHost &host, int64_t index, int64_t bytes);

/// Runs function number `function` and returns its first failure. `host` may be
/// null. `allocator`, unless null, takes the place of the host's.
Error *callFunction(NvprimsInstance &instance, int64_t function, int64_t *slots,
                    const NvprimsHost *host,
                    const ResultAllocator *allocator) noexcept;

} // namespace mlir::nvprims::runtime

#endif // NVPRIMS_LIB_RUNTIME_CONTEXT_H
