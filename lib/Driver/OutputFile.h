//===- OutputFile.h - Writes a file whole, or not at all ------------------===//

#ifndef NVPRIMS_LIB_DRIVER_OUTPUTFILE_H
#define NVPRIMS_LIB_DRIVER_OUTPUTFILE_H

#include "llvm/Support/Error.h"

namespace mlir::nvprims {

/// Makes `bytes` the contents of `path`, where "-" is the standard output. A
/// failure leaves the old file, and ends no process as llvm::writeToOutput
/// does. Links, pipes, devices and permissions stay what they are.
llvm::Error writeFile(const llvm::Twine &path, llvm::StringRef bytes);

/// Like the above, for what `print` prints.
llvm::Error writeFile(const llvm::Twine &path,
                      llvm::function_ref<void(llvm::raw_ostream &)> print);

/// Fails if writing `output` would destroy the file `source`.
llvm::Error checkIsNotSource(const llvm::Twine &output,
                             const llvm::Twine &source);

} // namespace mlir::nvprims

#endif // NVPRIMS_LIB_DRIVER_OUTPUTFILE_H
