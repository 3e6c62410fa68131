//===- CacheEntry.cpp - Fuzzes the reader of cache entries ----------------===//

#include "Driver/CacheFormat.h"
#include "llvm/Support/Endian.h"
#include "llvm/Support/xxhash.h"

using namespace mlir::nvprims;

/// Tries the bytes as they are, and then behind a checksum that fits them.
extern "C" int LLVMFuzzerTestOneInput(const char *data, size_t size) {
  alignas(Executable::Constant::kAlignment) static const char weights[8] = {};
  const NvprimsResource resources[] = {{"a", weights, 8},
                                       {"b", weights + 1, 7}};
  llvm::StringRef bytes(data, size);
  decodeCacheEntry(bytes, "", resources);

  std::string sealed = std::string(8, '\0') + bytes.str();
  llvm::support::endian::write64le(sealed.data(), llvm::xxh3_64bits(bytes));
  auto executable = decodeCacheEntry(sealed, "", resources);
  if (executable &&
      !decodeCacheEntry(encodeCacheEntry("", *executable), "", resources))
    __builtin_trap();
  return 0;
}
