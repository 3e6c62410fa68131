//===- SharedLibrary.h - Writes machine code as a library and a header ----===//

#ifndef NVPRIMS_LIB_DRIVER_SHAREDLIBRARY_H
#define NVPRIMS_LIB_DRIVER_SHAREDLIBRARY_H

#include "Executable.h"
#include "Targets.h"

namespace mlir::nvprims {

/// Links `executable` at `path` with the system's linker, and writes a C header
/// of the same stem. A failure leaves older files of those names as they were.
llvm::Error writeSharedLibrary(const Executable &executable,
                               const Target &target, StringRef path,
                               StringRef source);

} // namespace mlir::nvprims

#endif // NVPRIMS_LIB_DRIVER_SHAREDLIBRARY_H
