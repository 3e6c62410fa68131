//===- Executable.h - Machine code, ready to link -------------------------===//

#ifndef NVPRIMS_LIB_DRIVER_EXECUTABLE_H
#define NVPRIMS_LIB_DRIVER_EXECUTABLE_H

#include "llvm/ADT/StringRef.h"
#include "llvm/Support/MemoryBuffer.h"

#include <memory>
#include <string>
#include <vector>

namespace mlir::nvprims {

struct Executable {
  /// Data that the objects refer to by name, and that LLVM never saw.
  struct Constant {
    static constexpr size_t kAlignment = 64;

    /// Returns a constant that owns an aligned copy of `bytes`.
    static Constant copy(llvm::StringRef symbol, llvm::StringRef bytes) {
      auto buffer = llvm::WritableMemoryBuffer::getNewUninitMemBuffer(
          bytes.size(), "", llvm::Align(kAlignment));
      llvm::copy(bytes, buffer->getBufferStart());
      llvm::StringRef data = buffer->MemoryBuffer::getBuffer();
      return {symbol.str(), data, "", std::move(buffer)};
    }

    std::string symbol;
    llvm::StringRef data;
    /// The caller's resource that `data` points to, if there is no `storage`.
    std::string resource;
    std::unique_ptr<llvm::MemoryBuffer> storage;
  };

  /// Position-independent ELF objects.
  std::vector<std::string> objects;
  std::vector<Constant> constants;
};

} // namespace mlir::nvprims

#endif // NVPRIMS_LIB_DRIVER_EXECUTABLE_H
