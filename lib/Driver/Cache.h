//===- Cache.h - Compiled code on disk and on a server --------------------===//

#ifndef NVPRIMS_LIB_DRIVER_CACHE_H
#define NVPRIMS_LIB_DRIVER_CACHE_H

#include "Executable.h"
#include "Targets.h"
#include "nvprims-c/Compiler.h"

namespace mlir::nvprims {

/// The place of one program in the caches. Nothing here fails: an entry that
/// cannot be read is a miss, and one that cannot be written gives a warning.
class CacheEntry {
public:
  /// The key covers `source`, the resources' contents, `target` and the
  /// compiler's `version`. `options` must name a cache directory.
  CacheEntry(StringRef source, const NvprimsCompileOptions &options,
             const Target &target, StringRef version);

  std::optional<Executable> load() const;
  void store(const Executable &executable) const;

private:
  std::optional<Executable> decode(StringRef bytes) const;
  void writeToDisk(StringRef bytes) const;

  const NvprimsCompileOptions &options;
  std::string key, path;
};

} // namespace mlir::nvprims

#endif // NVPRIMS_LIB_DRIVER_CACHE_H
