//===- Npy.h - NumPy's file format ----------------------------------------===//

#ifndef NVPRIMS_TOOLS_NVPRIMS_RUN_NPY_H
#define NVPRIMS_TOOLS_NVPRIMS_RUN_NPY_H

#include "Array.h"

namespace mlir::nvprims {

/// Reads any header version, byte order and axis order. A two-byte void type
/// is bf16, as ml_dtypes writes it.
llvm::Expected<Array> readNpy(llvm::StringRef file);

void writeNpy(const Array &array, llvm::raw_ostream &os);

} // namespace mlir::nvprims

#endif // NVPRIMS_TOOLS_NVPRIMS_RUN_NPY_H
