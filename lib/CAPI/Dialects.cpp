//===- Dialects.cpp - C API for the dialects and passes -------------------===//

#include "nvprims-c/Dialects.h"

#include "Driver/Compilation.h"
#include "mlir/CAPI/IR.h"
#include "nvprims/Pipelines/Registration.h"

void nvprimsRegisterDialects(MlirDialectRegistry registry) {
  mlir::nvprims::registerDialects(*unwrap(registry));
}

void nvprimsRegisterPasses() { mlir::nvprims::registerPassesOnce(); }
