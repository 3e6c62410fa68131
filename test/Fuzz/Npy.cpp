//===- Npy.cpp - Fuzzes the reader of .npy files --------------------------===//

#include "nvprims-run/Npy.h"

using namespace mlir::nvprims;

/// Whatever is read must come back the same from the writer.
extern "C" int LLVMFuzzerTestOneInput(const char *data, size_t size) {
  auto array = llvm::expectedToOptional(readNpy({data, size}));
  if (!array)
    return 0;
  std::string file;
  llvm::raw_string_ostream os(file);
  writeNpy(*array, os);
  Array again = llvm::cantFail(readNpy(file));
  if (again.getType() != array->getType() ||
      again.getBytes() != array->getBytes())
    __builtin_trap();
  return 0;
}
