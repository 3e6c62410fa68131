//===- LikelySizes.h - The dynamic sizes that deserve a kernel of their own
//===//

#ifndef NVPRIMS_LIB_KERNELGEN_HOST_LIKELYSIZES_H
#define NVPRIMS_LIB_KERNELGEN_HOST_LIKELYSIZES_H

#include "KernelGen/KernelBuilder.h"
#include "mlir/Interfaces/FunctionInterfaces.h"

namespace mlir::nvprims {

/// Knows what a function's `nvprims.likely_sizes` say of its leaves.
class LikelySizes {
public:
  LikelySizes(FunctionOpInterface function, SizeAnalysis &sizes);

  /// Returns the leaves for whose likely values `general` would be scheduled
  /// much better, if there are any.
  AssumedSizes choose(const BoundKernel &general) const;

private:
  SizeAnalysis &sizes;
  AssumedSizes likely;
};

} // namespace mlir::nvprims

#endif // NVPRIMS_LIB_KERNELGEN_HOST_LIKELYSIZES_H
