//===- NVKernelOps.td - All ops of the nvkernel dialect -------------------===//

#ifndef NVPRIMS_DIALECT_NVKERNEL_IR_NVKERNELOPS_TD
#define NVPRIMS_DIALECT_NVKERNEL_IR_NVKERNELOPS_TD

include "nvprims/Dialect/NVKernel/IR/HostOps.td"
include "nvprims/Dialect/NVKernel/IR/KernelOps.td"

#endif // NVPRIMS_DIALECT_NVKERNEL_IR_NVKERNELOPS_TD
