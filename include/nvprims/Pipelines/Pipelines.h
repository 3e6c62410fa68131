//===- Pipelines.h - From tensor programs to each target ------------------===//

#ifndef NVPRIMS_PIPELINES_PIPELINES_H
#define NVPRIMS_PIPELINES_PIPELINES_H

#include "mlir/Pass/PassManager.h"
#include "mlir/Pass/PassOptions.h"
#include "nvprims/Conversion/NVTensorToNVPrims/Passes.h"
#include "nvprims/KernelGen/Passes.h"

namespace mlir::nvprims {

/// What applies the residual and the activation after a matmul or convolution.
enum class Epilogues { InLibraries, InKernels };

/// What a pipeline is told of the CPU.
template <typename Self>
struct CpuOptions : PassPipelineOptions<Self> {
  template <typename T>
  using Option = mlir::detail::PassOptions::Option<T>;

  Option<unsigned> vectorBits{
      *this, "vector-bits",
      llvm::cl::desc(
          "The width of a CPU's vector register, or 0 for the host's"),
      llvm::cl::init(0)};
  Option<bool> bf16Pairs{*this, "bf16-pairs",
                         llvm::cl::desc("As for --nvprims-generate-matmuls"),
                         llvm::cl::init(true)};
  Option<bool> bf16Tiles{*this, "bf16-tiles",
                         llvm::cl::desc("As for --nvprims-generate-matmuls"),
                         llvm::cl::init(false)};
};

struct CpuPipelineOptions : CpuOptions<CpuPipelineOptions> {};

struct GraphPipelineOptions : PassPipelineOptions<GraphPipelineOptions> {
  Option<Epilogues> epilogues{
      *this, "target",
      llvm::cl::desc("The device whose libraries will be called"),
      llvm::cl::values(clEnumValN(Epilogues::InLibraries, "cpu", "oneDNN"),
                       clEnumValN(Epilogues::InKernels, "cuda", "NVIDIA's")),
      llvm::cl::init(Epilogues::InLibraries)};
};

struct PartitionPipelineOptions
    : PassPipelineOptions<PartitionPipelineOptions> {
  Option<double> memoryBudget{*this, "memory-budget",
                              llvm::cl::desc("As for --nvprims-partition"),
                              llvm::cl::init(1)};
};

struct KernelPipelineOptions : CpuOptions<KernelPipelineOptions> {
  Option<std::string> target{*this, "target", llvm::cl::desc("cpu or cuda"),
                             llvm::cl::init("cpu")};
  Option<unsigned> sm{
      *this, "sm",
      llvm::cl::desc(
          "The number of the oldest GPU that the kernels must run on"),
      llvm::cl::init(90)};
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

struct ReferencePipelineOptions
    : PassPipelineOptions<ReferencePipelineOptions> {
  Option<bool> import{
      *this, "import",
      llvm::cl::desc("Whether to start with the imports. Without them, linalg "
                     "and tensor ops get upstream's own lowering"),
      llvm::cl::init(true)};
};

/// The rewrites that reach across forward and backward, and then the partition
/// of each joint function. Any other pipeline takes the two halves from there.
void buildPartitionPipeline(OpPassManager &pm,
                            const PartitionPipelineOptions &options);

/// The graph rewrites, then decomposition and fusion. What remains is
/// `nvprims.fusion` regions, library ops and the shape ops between them.
void buildGraphPipeline(OpPassManager &pm,
                        Epilogues epilogues = Epilogues::InLibraries,
                        GenerateMatmulsPassOptions cpu = {});

/// The graph pipeline, then host programs and scheduled kernels in the
/// `nvkernel` dialect.
void buildKernelPipeline(OpPassManager &pm,
                         const KernelPipelineOptions &options);

/// From fusions to vector kernels or `gpu.func`s, and host functions that run
/// them. The result still has arith, math, scf and vector ops.
void buildCodeGeneration(OpPassManager &pm, StringRef target,
                         ChooseSchedulesPassOptions machine = {});

/// The kernel pipeline for a GPU, then a `gpu.module` and functions on memrefs
/// that launch its kernels. Only upstream dialects remain.
void buildGpuLaunchPipeline(OpPassManager &pm);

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
void buildReferencePipeline(OpPassManager &pm,
                            const ReferencePipelineOptions &options = {});

} // namespace mlir::nvprims

#endif // NVPRIMS_PIPELINES_PIPELINES_H
