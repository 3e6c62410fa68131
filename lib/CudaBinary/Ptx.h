//===- Ptx.h - Compiles LLVM IR to PTX ------------------------------------===//

#ifndef NVPRIMS_LIB_CUDABINARY_PTX_H
#define NVPRIMS_LIB_CUDABINARY_PTX_H

#include "Chip.h"

namespace llvm {
class Module;
} // namespace llvm

namespace mlir::nvprims {

/// Links `module` with the bitcode file `libdevice`, optimises it and gives its
/// PTX. The path may be empty if no kernel calls a math function.
llvm::Expected<std::string> compileToPtx(llvm::Module &module, Chip chip,
                                         llvm::StringRef libdevice);

} // namespace mlir::nvprims

#endif // NVPRIMS_LIB_CUDABINARY_PTX_H
