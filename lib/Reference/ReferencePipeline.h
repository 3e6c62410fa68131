//===- ReferencePipeline.h - The slow, independent target -----------------===//

#ifndef NVPRIMS_LIB_REFERENCE_REFERENCEPIPELINE_H
#define NVPRIMS_LIB_REFERENCE_REFERENCEPIPELINE_H

#include "mlir/Pass/Pass.h"

namespace mlir::nvprims {

/// Compiles a module to the LLVM dialect, through linalg and upstream passes.
std::unique_ptr<Pass> createReferencePass();

} // namespace mlir::nvprims

#endif // NVPRIMS_LIB_REFERENCE_REFERENCEPIPELINE_H
