//===- CacheFormat.h - The bytes of a cache entry -------------------------===//

#ifndef NVPRIMS_LIB_DRIVER_CACHEFORMAT_H
#define NVPRIMS_LIB_DRIVER_CACHEFORMAT_H

#include "Executable.h"
#include "nvprims-c/Compiler.h"
#include "llvm/ADT/ArrayRef.h"

#include <optional>

namespace mlir::nvprims {

/// Constants that lie in the caller's resources are stored by name alone.
std::string encodeCacheEntry(llvm::StringRef key, const Executable &executable);

/// Returns nothing if `bytes` is cut or corrupt, or was stored under another
/// key.
std::optional<Executable>
decodeCacheEntry(llvm::StringRef bytes, llvm::StringRef key,
                 llvm::ArrayRef<NvprimsResource> resources);

inline llvm::StringRef getBytes(const NvprimsResource &resource) {
  return {static_cast<const char *>(resource.data), resource.bytes};
}

} // namespace mlir::nvprims

#endif // NVPRIMS_LIB_DRIVER_CACHEFORMAT_H
