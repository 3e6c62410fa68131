//===- Jit.h - Links machine code into this process -----------------------===//

#ifndef NVPRIMS_LIB_DRIVER_JIT_H
#define NVPRIMS_LIB_DRIVER_JIT_H

#include "Executable.h"
#include "Runtime/Device.h"
#include "llvm/Support/Error.h"

namespace mlir::nvprims {

/// Returns a function that finds symbols of `executable` and keeps it loaded.
llvm::Expected<runtime::SymbolLookup> linkInProcess(Executable executable);

} // namespace mlir::nvprims

#endif // NVPRIMS_LIB_DRIVER_JIT_H
