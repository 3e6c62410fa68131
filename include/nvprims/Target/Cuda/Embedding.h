//===- Embedding.h - Hands GPU kernels to the runtime ---------------------===//
//
// Both functions leave a module in the LLVM dialect alone, and define the
// symbols of Runtime/CudaImage.h.
//
//===----------------------------------------------------------------------===//

#ifndef NVPRIMS_TARGET_CUDA_EMBEDDING_H
#define NVPRIMS_TARGET_CUDA_EMBEDDING_H

#include "mlir/IR/BuiltinOps.h"

namespace llvm {
class LLVMContext;
class Module;
} // namespace llvm

namespace mlir::nvprims {

/// For the `cuda` target: replaces the `gpu.binary` with a global.
LogicalResult embedBinary(ModuleOp module);

/// For the `cuda-sim` target: removes the `gpu.module`, which is in the LLVM
/// and NVVM dialects, and returns its kernels as code for the host. Returns
/// null after an error.
std::unique_ptr<llvm::Module>
extractSimulatedKernels(ModuleOp module, llvm::LLVMContext &context);

} // namespace mlir::nvprims

#endif // NVPRIMS_TARGET_CUDA_EMBEDDING_H
