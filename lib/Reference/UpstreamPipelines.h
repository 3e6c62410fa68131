//===- UpstreamPipelines.h - From linalg to the LLVM dialect, by upstream passes
//===//

#ifndef NVPRIMS_LIB_REFERENCE_UPSTREAMPIPELINES_H
#define NVPRIMS_LIB_REFERENCE_UPSTREAMPIPELINES_H

#include "mlir/Pass/PassManager.h"

namespace mlir::nvprims {

void registerBufferizationModels(DialectRegistry &registry);

/// From tensors to buffers that are never freed.
void addBufferization(OpPassManager &pm);
void addLoweringToLoops(OpPassManager &pm);
/// From loops on buffers to branches and calls of libm.
void addLoweringToBranches(OpPassManager &pm);
void addLoweringToLLVM(OpPassManager &pm);

} // namespace mlir::nvprims

#endif // NVPRIMS_LIB_REFERENCE_UPSTREAMPIPELINES_H
