//===- Artifact.cpp - Opens libraries that were compiled ahead of time ----===//

#include "Artifact.h"

#include "ElfHeaders.h"
#include "Module.h"

#include <cpuid.h>
#include <dlfcn.h>
#include <filesystem>
#include <fstream>
#include <sys/stat.h>

using namespace mlir::nvprims;
using namespace mlir::nvprims::runtime;

static bool hostHas(const CpuFeature &feature) {
  std::array<unsigned, 4> r = {};
  unsigned state = 0, high = 0;
  __get_cpuid(1, r.data(), &r[1], &r[2], &r[3]);
  if (r[CpuFeature::Ecx] & bit_OSXSAVE)
    asm("xgetbv" : "=a"(state), "=d"(high) : "c"(0));
  return (state & feature.state) == feature.state &&
         __get_cpuid_count(feature.leaf, feature.subleaf, r.data(), &r[1],
                           &r[2], &r[3]) &&
         r[feature.where] >> feature.bit & 1;
}

static void checkLibrary(const NvprimsLibrary *library) {
  if (!library || library->magic != kLibraryMagic)
    refuse("the library was not compiled by nvprims");
  if (!abi::isKnownVersion(library->version))
    refuse("the library has ABI version " + std::to_string(library->version) +
           ", but this runtime has version " + std::to_string(abi::kVersion) +
           "; compile it again");
  std::string needed = std::string(",") + library->features, missing;
  for (const CpuFeature &feature : kCpuFeatures) {
    std::string name(feature.name);
    if (needed.find("," + name + ",") != std::string::npos && !hostHas(feature))
      missing += " " + name;
  }
  if (!missing.empty())
    throw Error{NvprimsErrorDevice,
                std::string("the library was compiled for ") + library->cpu +
                    ", and this CPU lacks" + missing};
}

static Error *openLibrary(const NvprimsLibrary *library,
                          const std::shared_ptr<void> &handle,
                          NvprimsModule **module) {
  if (Error *error = catchErrors([&] { checkLibrary(library); }))
    return error;
  auto lookup = [library, handle](const std::string &name) -> void * {
    for (const auto &symbol : std::span(library->symbols, library->numSymbols))
      if (name == symbol.name)
        return symbol.address;
    return nullptr;
  };
  return createModule(lookup, "[]", module);
}

NvprimsError *nvprimsModuleOpen(const NvprimsLibrary *library,
                                NvprimsModule **module) {
  return openLibrary(library, nullptr, module);
}

/// dlopen goes by name before it looks at a file, and would give back an older
/// library that is still open. This spells the inode into the name.
static std::string getNameOfThisFile(const char *path, uint64_t inode) {
  std::string name;
  for (; inode; inode >>= 1)
    name += inode & 1 ? "/." : "/";
  return name + std::filesystem::absolute(path).string();
}

NvprimsError *nvprimsModuleLoad(const char *path, NvprimsModule **module) {
  std::shared_ptr<void> handle;
  Error *error = catchErrors([&] {
    struct stat status;
    if (!path || !module)
      refuse("nvprimsModuleLoad was given a null pointer");
    if (stat(path, &status))
      refuse(std::generic_category().message(errno));
    std::ifstream file(path, std::ios::binary);
    if (const char *problem = findElfProblem(file, status.st_size))
      refuse(problem);
    void *opened = dlopen(getNameOfThisFile(path, status.st_ino).c_str(),
                          RTLD_NOW | RTLD_LOCAL);
    if (!opened)
      refuse(dlerror());
    handle = {opened, dlclose};
  });
  if (!error)
    error = openLibrary(static_cast<NvprimsLibrary *>(dlsym(
                            handle.get(), std::string(kLibrarySymbol).c_str())),
                        handle, module);
  if (error && path && error->kind != NvprimsErrorOutOfMemory)
    error->message =
        std::string("cannot load '") + path + "': " + error->message;
  return error;
}
