//===- OrderAxes.h - Fits a kernel's axes to its accesses -----------------===//

#ifndef NVPRIMS_LIB_KERNELGEN_TRANSFORMS_ORDERAXES_H
#define NVPRIMS_LIB_KERNELGEN_TRANSFORMS_ORDERAXES_H

#include "nvprims/Dialect/NVKernel/IR/NVKernel.h"

namespace mlir::nvprims {

/// Does to one kernel what --nvprims-order-axes does.
void orderAxes(nvkernel::KernelOp kernel);

} // namespace mlir::nvprims

#endif // NVPRIMS_LIB_KERNELGEN_TRANSFORMS_ORDERAXES_H
