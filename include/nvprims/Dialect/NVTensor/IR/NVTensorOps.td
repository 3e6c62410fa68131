//===- NVTensorOps.td - All ops of the nvtensor dialect -------------------===//

#ifndef NVTENSOR_OPS_TD
#define NVTENSOR_OPS_TD

include "nvprims/Dialect/NVTensor/IR/LayerOps.td"
include "nvprims/Dialect/NVTensor/IR/LibraryOps.td"

#endif // NVTENSOR_OPS_TD
