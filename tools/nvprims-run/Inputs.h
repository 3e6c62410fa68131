//===- Inputs.h - Arguments from the command line -------------------------===//

#ifndef NVPRIMS_TOOLS_NVPRIMS_RUN_INPUTS_H
#define NVPRIMS_TOOLS_NVPRIMS_RUN_INPUTS_H

#include "Array.h"

namespace mlir::nvprims {

/// Makes an argument of `type` from `spec`, which is the path of a .npy file or
/// `[SHAPE=]VALUES`. VALUES is `random`, `random:LOW:HIGH`, `iota`, one number
/// for all elements, or a list with commas. Without a SHAPE such as `2x3`, each
/// dynamic size is `dynamicSize`.
llvm::Expected<Array> makeInput(llvm::StringRef spec, const NvprimsTensor &type,
                                int64_t dynamicSize, uint64_t seed);

llvm::Expected<Array> readNpyFile(llvm::StringRef path);

} // namespace mlir::nvprims

#endif // NVPRIMS_TOOLS_NVPRIMS_RUN_INPUTS_H
