//===- Dialects.h - C API for the dialects and passes -------------*- C -*-===//
//
// For hosts that drive MLIR through its own C API. They must share one libMLIR
// with libnvprims.
//
//===----------------------------------------------------------------------===//

#ifndef NVPRIMS_C_DIALECTS_H
#define NVPRIMS_C_DIALECTS_H

#include "mlir-c/IR.h"
#include "nvprims-c/Runtime.h"

#ifdef __cplusplus
extern "C" {
#endif

/// Adds both dialects, and the upstream dialects that the pipelines need.
NVPRIMS_API void nvprimsRegisterDialects(MlirDialectRegistry registry);

/// Makes every pass and pipeline known to mlirParsePassPipeline.
NVPRIMS_API void nvprimsRegisterPasses(void);

#ifdef __cplusplus
}
#endif

#endif // NVPRIMS_C_DIALECTS_H
