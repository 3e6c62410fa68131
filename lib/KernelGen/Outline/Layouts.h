//===- Layouts.h - The order of a tensor's axes in memory -----------------===//

#ifndef NVPRIMS_LIB_KERNELGEN_OUTLINE_LAYOUTS_H
#define NVPRIMS_LIB_KERNELGEN_OUTLINE_LAYOUTS_H

#include "KernelGen/Outline/Strides.h"

namespace mlir::nvprims {

/// Returns the order that the IR states for a tensor with memory of its own.
AxisOrder getOrder(Value tensor);

/// Returns the order that a permutation map states, or else the row-major one.
AxisOrder getStatedOrder(Attribute layout, int64_t rank);

} // namespace mlir::nvprims

#endif // NVPRIMS_LIB_KERNELGEN_OUTLINE_LAYOUTS_H
