//===- Cache.cpp - Compiled code on disk and on a server ------------------===//

#include "Cache.h"

#include "CacheFormat.h"
#include "RemoteCache.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Config/llvm-config.h"
#include "llvm/Support/BLAKE3.h"
#include "llvm/Support/CachePruning.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Process.h"

#include <atomic>
#include <sys/time.h>
#include <unistd.h>

using namespace mlir;
using namespace mlir::nvprims;
namespace fs = llvm::sys::fs;

static constexpr uint64_t kDefaultLimitInMiB = 2048;
/// llvm::pruneCache deletes only files whose names start so.
static constexpr StringRef kFilePrefix = "llvmcache-";

CacheEntry::CacheEntry(StringRef source, const NvprimsCompileOptions &options,
                       const Target &target, StringRef version)
    : options(options) {
  llvm::BLAKE3 hash;
  auto add = [&](StringRef text) {
    hash.update(std::to_string(text.size()) + ":");
    hash.update(text);
  };
  std::string kind = std::to_string(static_cast<int>(target.kind));
  for (StringRef text : std::initializer_list<StringRef>{
           version, LLVM_VERSION_STRING, kind, target.gpu, target.cpu,
           target.features, options.sourceName, source})
    add(text);
  for (const NvprimsResource &resource :
       ArrayRef(options.resources, options.numResources)) {
    add(resource.name);
    add(getBytes(resource));
  }
  key = llvm::toHex(hash.final(), /*LowerCase=*/true);
  path = (Twine(options.cacheDirectory) + "/" + kFilePrefix + key).str();
}

std::optional<Executable> CacheEntry::decode(StringRef bytes) const {
  return decodeCacheEntry(bytes, key,
                          {options.resources, options.numResources});
}

std::optional<Executable> CacheEntry::load() const {
  // An entry is code, so one that another user could have written is not run.
  fs::file_status status;
  if (!fs::status(path, status) && fs::is_regular_file(status) &&
      (status.getUser() == geteuid() || status.getUser() == 0) &&
      !(status.permissions() & (fs::group_write | fs::others_write))) {
    auto file = llvm::MemoryBuffer::getFile(path, false, false,
                                            /*IsVolatile=*/true);
    if (auto executable = file ? decode((*file)->getBuffer()) : std::nullopt) {
      // Pruning goes by the time of access, which file systems may not keep.
      utimes(path.c_str(), nullptr);
      return executable;
    }
  }
  std::optional<std::string> bytes = getFromRemoteCache(key);
  std::optional<Executable> executable = bytes ? decode(*bytes) : std::nullopt;
  if (executable)
    writeToDisk(*bytes);
  return executable;
}

void CacheEntry::store(const Executable &executable) const {
  std::string bytes = encodeCacheEntry(key, executable);
  writeToDisk(bytes);
  putInRemoteCache(key, bytes);
}

static void warnOnce(const Twine &message) {
  static std::atomic<bool> warned = false;
  if (!warned.exchange(true))
    llvm::errs() << "nvprims: warning: " << message << "\n";
}

static uint64_t getLimit() {
  uint64_t limit = kDefaultLimitInMiB;
  auto text = llvm::sys::Process::GetEnv("NVPRIMS_CACHE_LIMIT_MB");
  if (text && !llvm::to_integer(*text, limit, 10))
    warnOnce("NVPRIMS_CACHE_LIMIT_MB is not a whole number, and is ignored");
  return std::max<uint64_t>(llvm::SaturatingMultiply<uint64_t>(limit, 1 << 20),
                            1);
}

static llvm::Error writeAtomically(StringRef directory, const std::string &path,
                                   StringRef bytes) {
  if (std::error_code error =
          fs::create_directories(directory, true, fs::owner_all))
    return llvm::errorCodeToError(error);
  // Not a TempFile, which would install signal handlers in the host. What a
  // killed process leaves behind is pruned like any old entry.
  int descriptor = -1;
  SmallString<128> temporary;
  if (std::error_code error =
          fs::createUniqueFile(path + ".%%%%%%%%", descriptor, temporary,
                               fs::OF_None, fs::owner_read | fs::owner_write))
    return llvm::errorCodeToError(error);
  llvm::raw_fd_ostream os(descriptor, /*shouldClose=*/true);
  os << bytes;
  os.close();
  std::error_code error = os.error();
  os.clear_error();
  if (error || (error = fs::rename(temporary, path)))
    std::ignore = fs::remove(temporary);
  return llvm::errorCodeToError(error);
}

void CacheEntry::writeToDisk(StringRef bytes) const {
  if (llvm::Error error = writeAtomically(options.cacheDirectory, path, bytes))
    return warnOnce(Twine("cannot write to the cache in ") +
                    options.cacheDirectory + ": " +
                    llvm::toString(std::move(error)));
  llvm::CachePruningPolicy policy;
  policy.Interval = policy.Expiration = std::chrono::seconds(0);
  policy.MaxSizePercentageOfAvailableSpace = 0;
  policy.MaxSizeBytes = getLimit();
  llvm::pruneCache(options.cacheDirectory, policy);
}
