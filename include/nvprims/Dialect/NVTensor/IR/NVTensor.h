//===- NVTensor.h - The nvtensor dialect ----------------------------------===//

#ifndef NVPRIMS_DIALECT_NVTENSOR_IR_NVTENSOR_H
#define NVPRIMS_DIALECT_NVTENSOR_IR_NVTENSOR_H

#include "nvprims/Dialect/NVPrims/IR/NVPrims.h"

#include "nvprims/Dialect/NVTensor/IR/NVTensorDialect.h.inc"
#include "nvprims/Dialect/NVTensor/IR/NVTensorEnums.h.inc"

#define GET_OP_CLASSES
#include "nvprims/Dialect/NVTensor/IR/NVTensorOps.h.inc"

#endif // NVPRIMS_DIALECT_NVTENSOR_IR_NVTENSOR_H
