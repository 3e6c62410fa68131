//===- Artifact.cpp - Fuzzes the readers of a compiled library ------------===//

#include "Runtime/Artifact.h"
#include "ABI/ABI.h"
#include "Runtime/ElfHeaders.h"
#include "Runtime/Inspection.h"

#include <sstream>

using namespace mlir::nvprims;

static void doNothing(NvprimsContext *, int64_t *) {}

/// Reads the bytes as an ELF header, and as the description of a module.
extern "C" int LLVMFuzzerTestOneInput(const char *data, size_t size) {
  std::string bytes(data, size);
  std::istringstream file(bytes);
  runtime::findElfProblem(file, size);

  bytes.insert(0, reinterpret_cast<const char *>(&size), sizeof size);
  std::string function = std::string(abi::kFunctionPrefix) + "main";
  NvprimsLibrary::Symbol symbols[] = {
      {abi::kInfoSymbol.data(), bytes.data()},
      {function.c_str(), reinterpret_cast<void *>(doNothing)}};
  NvprimsLibrary library = {runtime::kLibraryMagic, abi::kVersion, "x86-64", "",
                            std::size(symbols),     symbols};
  NvprimsModule *module = nullptr;
  if (NvprimsError *error = nvprimsModuleOpen(&library, &module)) {
    nvprimsErrorDestroy(error);
    return 0;
  }
  nvprimsModuleDescribe(module);
  nvprimsModuleDestroy(module);
  return 0;
}
