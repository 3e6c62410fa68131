//===- Online.h - Whether reductions can share a pass ---------------------===//

#ifndef NVPRIMS_LIB_KERNELGEN_TRANSFORMS_ONLINE_H
#define NVPRIMS_LIB_KERNELGEN_TRANSFORMS_ONLINE_H

#include "KernelGen/Kernel.h"

namespace mlir::nvprims {

/// Whether --nvprims-make-reductions-online would save the kernel a pass.
bool canMakeOnline(const Kernel &kernel);

} // namespace mlir::nvprims

#endif // NVPRIMS_LIB_KERNELGEN_TRANSFORMS_ONLINE_H
