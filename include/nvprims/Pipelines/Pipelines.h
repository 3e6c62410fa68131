//===- Pipelines.h - From tensor programs to each target ------------------===//

#ifndef NVPRIMS_PIPELINES_PIPELINES_H
#define NVPRIMS_PIPELINES_PIPELINES_H

#include "mlir/Pass/PassManager.h"
#include "mlir/Pass/PassOptions.h"

namespace mlir::nvprims {

struct CpuPipelineOptions : PassPipelineOptions<CpuPipelineOptions> {
  Option<unsigned> vectorBits{
      *this, "vector-bits",
      llvm::cl::desc("The width of a vector register, or 0 for the host's"),
      llvm::cl::init(0)};
};

struct CudaPipelineOptions : PassPipelineOptions<CudaPipelineOptions> {
  Option<std::string> chip{
      *this, "chip", llvm::cl::desc("The GPU to compile for: sm_75 or later"),
      llvm::cl::init("sm_90")};
  Option<std::string> toolkit{*this, "toolkit",
                              llvm::cl::desc("The folder of the CUDA toolkit")};
  Option<bool> report{
      *this, "report",
      llvm::cl::desc(
          "Give the binary's size and each kernel's resources as remarks"),
      llvm::cl::init(false)};
};

/// What applies the residual and the activation after a matmul or convolution.
enum class Epilogues { InLibraries, InKernels };

/// The graph rewrites, then decomposition and fusion. What remains is
/// `nvprims.fusion` regions, library ops and the shape ops between them.
void buildGraphPipeline(OpPassManager &pm,
                        Epilogues epilogues = Epilogues::InLibraries);

/// The graph pipeline, then vector kernels and a host function for each
/// function, in the LLVM dialect.
void buildCpuPipeline(OpPassManager &pm, const CpuPipelineOptions &options);

/// The graph pipeline, then host functions in the LLVM dialect and a
/// `gpu.module` in the LLVM and NVVM dialects, which the simulator runs.
void buildCudaSimPipeline(OpPassManager &pm);

/// As the simulator's pipeline, and then a `gpu.binary` for the `gpu.module`.
void buildCudaPipeline(OpPassManager &pm, const CudaPipelineOptions &options);

/// The oracle for the other targets: no rewrite and no fusion, through linalg
/// and upstream passes to the LLVM dialect.
void buildReferencePipeline(OpPassManager &pm);

} // namespace mlir::nvprims

#endif // NVPRIMS_PIPELINES_PIPELINES_H
