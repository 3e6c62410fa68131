//===- AxisOrder.h - Fits a kernel's axes to its memory accesses ----------===//

#ifndef NVPRIMS_LIB_KERNELGEN_AXISORDER_H
#define NVPRIMS_LIB_KERNELGEN_AXISORDER_H

#include "KernelGen/Kernel.h"

namespace mlir::nvprims {

/// Sorts the axes by their strides, and joins neighbours that every index walks
/// as one.
void orderAxes(Kernel &kernel);

/// Returns the loads of a pointwise kernel that are consecutive along `axis`
/// and not along the innermost axis, for the `axis` that has most of them.
struct TransposedLoads {
  unsigned axis = 0;
  SmallVector<const Node *> loads;
};
TransposedLoads findTransposedLoads(const Kernel &kernel);

} // namespace mlir::nvprims

#endif // NVPRIMS_LIB_KERNELGEN_AXISORDER_H
