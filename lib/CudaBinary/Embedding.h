//===- Embedding.h - Hands GPU kernels to the runtime ---------------------===//
//
// Both functions leave only the LLVM dialect in `module`. What they return
// defines a symbol of ABI/CudaImage.h, and is null after an error.
//
//===----------------------------------------------------------------------===//

#ifndef NVPRIMS_LIB_CUDABINARY_EMBEDDING_H
#define NVPRIMS_LIB_CUDABINARY_EMBEDDING_H

#include "mlir/IR/BuiltinOps.h"

namespace llvm {
class LLVMContext;
class Module;
} // namespace llvm

namespace mlir::nvprims {

/// For the `cuda` target: removes the `gpu.binary`, and returns it as data for
/// the host.
std::unique_ptr<llvm::Module> extractBinary(ModuleOp module,
                                            llvm::LLVMContext &context);

/// For the `cuda-sim` target: removes the `gpu.module`, which is in the LLVM
/// and NVVM dialects, and returns its kernels as code for the host.
std::unique_ptr<llvm::Module>
extractSimulatedKernels(ModuleOp module, llvm::LLVMContext &context);

} // namespace mlir::nvprims

#endif // NVPRIMS_LIB_CUDABINARY_EMBEDDING_H
