//===- Registration.cpp - Registers everything that nvprims offers --------===//

#include "nvprims/Pipelines/Registration.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/Func/Extensions/InlinerExtension.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "nvprims/Conversion/ExpandComplex/Passes.h"
#include "nvprims/Conversion/ExpandMath/Passes.h"
#include "nvprims/Conversion/Import/Passes.h"
#include "nvprims/Conversion/NVPrimsToLinalg/Passes.h"
#include "nvprims/Conversion/NVTensorToNVPrims/Passes.h"
#include "nvprims/CudaBinary/Passes.h"
#include "nvprims/Dialect/NVKernel/IR/NVKernel.h"
#include "nvprims/Dialect/NVPrims/Transforms/Passes.h"
#include "nvprims/Dialect/NVTensor/IR/NVTensor.h"
#include "nvprims/Dialect/NVTensor/Transforms/Passes.h"
#include "nvprims/Fusion/Passes.h"
#include "nvprims/GpuLaunch/Passes.h"
#include "nvprims/KernelGen/Passes.h"
#include "nvprims/Pipelines/Pipelines.h"
#include "nvprims/Training/Passes.h"

using namespace mlir;

void nvprims::registerDialects(DialectRegistry &registry) {
  registry
      .insert<affine::AffineDialect, arith::ArithDialect,
              cf::ControlFlowDialect, scf::SCFDialect, tensor::TensorDialect>();
  registry.insert<gpu::GPUDialect, linalg::LinalgDialect, math::MathDialect,
                  NVVM::NVVMDialect, vector::VectorDialect>();
  registry.insert<func::FuncDialect, nvkernel::NVKernelDialect,
                  nvprims::NVPrimsDialect, nvtensor::NVTensorDialect>();
  func::registerInlinerExtension(registry);
}

void nvprims::registerPasses() {
  nvtensor::registerNVTensorPasses();
  registerNVPrimsTransformsPasses();
  registerNVTensorToNVPrimsPasses();
  registerExpandComplexPasses();
  registerExpandMathPasses();
  registerImportPasses();
  registerNVPrimsToLinalgPasses();
  registerFusionPasses();
  registerKernelGenPasses();
  registerGpuLaunchPasses();
  registerTrainingPasses();
  PassPipelineRegistration<PartitionPipelineOptions>(
      "nvprims-partition-pipeline", "Rewrite joint functions, and split them",
      buildPartitionPipeline);
  PassPipelineRegistration<GraphPipelineOptions>(
      "nvprims-graph-pipeline", "Rewrite, decompose and fuse",
      [](OpPassManager &pm, const GraphPipelineOptions &options) {
        buildGraphPipeline(pm, options.epilogues);
      });
  PassPipelineRegistration<KernelPipelineOptions>(
      "nvprims-kernel-pipeline", "Compile to scheduled kernels, in nvkernel",
      buildKernelPipeline);
  PassPipelineRegistration<CpuPipelineOptions>(
      "convert-nvprims-to-vector",
      "From fusions to vector kernels and host functions",
      [](OpPassManager &pm, const CpuPipelineOptions &options) {
        buildCodeGeneration(pm, "cpu", {options.vectorBits});
      });
  PassPipelineRegistration<CpuPipelineOptions>(
      "nvprims-cpu-pipeline", "Compile for a CPU, to the LLVM dialect",
      buildCpuPipeline);
  PassPipelineRegistration<ReferencePipelineOptions>(
      "nvprims-reference-pipeline",
      "Compile with no rewrite or fusion, through linalg",
      buildReferencePipeline);
  registerCudaBinaryPasses();
  PassPipelineRegistration<>(
      "convert-nvprims-to-gpu",
      "From fusions to GPU kernels and host functions",
      [](OpPassManager &pm) { buildCodeGeneration(pm, "cuda"); });
  PassPipelineRegistration<>(
      "nvprims-gpu-launch-pipeline",
      "Compile for another runtime, to gpu.launch_func on memrefs",
      buildGpuLaunchPipeline);
  PassPipelineRegistration<CudaPipelineOptions>(
      "nvprims-cuda-pipeline",
      "Compile for a GPU, to the LLVM dialect and a gpu.binary",
      buildCudaPipeline);
  PassPipelineRegistration<>(
      "nvprims-cuda-sim-pipeline",
      "Compile for any GPU, to the LLVM and NVVM dialects",
      buildCudaSimPipeline);
}
