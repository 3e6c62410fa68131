//===- KernelBuilder.h - From tensor ops to a Kernel ----------------------===//

#ifndef NVPRIMS_LIB_KERNELGEN_KERNELBUILDER_H
#define NVPRIMS_LIB_KERNELGEN_KERNELBUILDER_H

#include "Analysis/SizeAnalysis.h"
#include "KernelGen/Kernel.h"
#include "llvm/ADT/MapVector.h"

namespace mlir::nvprims {

/// A tensor that a kernel writes, with strides in the function's sizes.
struct KernelOutput {
  Value value;
  SmallVector<Poly> strides;
};

/// A kernel, and what its parameters stand for in the function.
struct BoundKernel {
  Kernel kernel;
  /// The tensors that it reads. Their buffers follow those of the outputs.
  SmallVector<Value> inputs;
  SmallVector<Poly> symbols;
};

/// Values for some of a function's leaves.
using AssumedSizes = llvm::SmallMapVector<const Atom *, int64_t, 2>;

Poly assume(PolyContext &context, const Poly &poly, const AssumedSizes &sizes);

/// Returns the strides of a tensor that is in memory, or else null.
using StrideLookup = function_ref<const SmallVector<Poly> *(Value)>;

/// Builds the kernel that computes `outputs` from the tensors in memory,
/// looking into fusions on the way. The output of a scatter must already hold
/// the scatter's input. It may run only where `assumed` holds.
FailureOr<std::unique_ptr<BoundKernel>>
buildKernel(ArrayRef<KernelOutput> outputs, StrideLookup getStrides,
            SizeAnalysis &sizes, const AssumedSizes &assumed);

/// Returns the value inside a fusion for one of its results, the value outside
/// for one of its arguments, and any other value itself.
Value lookThroughFusion(Value value);

} // namespace mlir::nvprims

#endif // NVPRIMS_LIB_KERNELGEN_KERNELBUILDER_H
