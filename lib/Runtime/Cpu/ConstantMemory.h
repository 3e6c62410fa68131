//===- ConstantMemory.h - Where derived weights lie -----------------------===//

#ifndef NVPRIMS_LIB_RUNTIME_CPU_CONSTANTMEMORY_H
#define NVPRIMS_LIB_RUNTIME_CPU_CONSTANTMEMORY_H

#include <cstdint>

namespace mlir::nvprims::runtime {

/// Returns aligned memory that shares huge pages with the blocks before it, or
/// throws Error. A model streams its weights a third faster from those.
void *allocateConstant(int64_t bytes);
void freeConstant(void *address) noexcept;

} // namespace mlir::nvprims::runtime

#endif // NVPRIMS_LIB_RUNTIME_CPU_CONSTANTMEMORY_H
