//===- KernelBuilder.h - From tensor ops to a kernel ----------------------===//

#ifndef NVPRIMS_LIB_KERNELGEN_OUTLINE_KERNELBUILDER_H
#define NVPRIMS_LIB_KERNELGEN_OUTLINE_KERNELBUILDER_H

#include "Analysis/SizeAnalysis.h"
#include "nvprims/Dialect/NVKernel/IR/NVKernel.h"

namespace mlir::nvprims {

/// A tensor that a kernel writes, with strides in the function's sizes.
struct KernelOutput {
  Value value;
  SmallVector<Poly> strides;
};

/// A kernel that is in no module yet, and what its arguments stand for.
struct BoundKernel {
  OwningOpRef<nvkernel::KernelOp> kernel;
  /// The tensors that it reads. Their buffers follow those of the outputs.
  SmallVector<Value> inputs;
  SmallVector<Poly> symbols;
  /// For each of its ops that may fault, the op that it came from.
  SmallVector<Operation *> blamed;
  bool hasNoRows = false;
};

/// Returns the strides of a tensor that is in memory, or else null.
using StrideLookup = function_ref<const SmallVector<Poly> *(Value)>;

/// Builds the kernel that computes `outputs` from the tensors in memory,
/// looking into fusions on the way. The output of a scatter must already hold
/// the scatter's input. The axes follow the row-major order of the tensors.
FailureOr<BoundKernel> buildKernel(Location loc, ArrayRef<KernelOutput> outputs,
                                   StrideLookup getStrides,
                                   SizeAnalysis &sizes);

/// Returns the value inside a fusion for one of its results, the value outside
/// for one of its arguments, and any other value itself.
Value lookThroughFusion(Value value);

} // namespace mlir::nvprims

#endif // NVPRIMS_LIB_KERNELGEN_OUTLINE_KERNELBUILDER_H
