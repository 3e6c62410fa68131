//===- NVPrimsAttrs.h - Attributes of the nvprims dialect -----------------===//

#ifndef NVPRIMS_DIALECT_NVPRIMS_IR_NVPRIMSATTRS_H
#define NVPRIMS_DIALECT_NVPRIMS_IR_NVPRIMSATTRS_H

#include "mlir/IR/BuiltinAttributes.h"
#include "mlir/IR/OpImplementation.h"

#include "nvprims/Dialect/NVPrims/IR/NVPrimsEnums.h.inc"

#define GET_ATTRDEF_CLASSES
#include "nvprims/Dialect/NVPrims/IR/NVPrimsAttrs.h.inc"

#endif // NVPRIMS_DIALECT_NVPRIMS_IR_NVPRIMSATTRS_H
