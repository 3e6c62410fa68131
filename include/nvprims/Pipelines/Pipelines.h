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

/// The graph rewrites, then decomposition and fusion. What remains is
/// `nvprims.fusion` regions, library ops and the shape ops between them.
void buildGraphPipeline(OpPassManager &pm);

/// The graph pipeline, then vector kernels and a host function for each
/// function, in the LLVM dialect.
void buildCpuPipeline(OpPassManager &pm, const CpuPipelineOptions &options);

/// The oracle for the other targets: no rewrite and no fusion, through linalg
/// and upstream passes to the LLVM dialect.
void buildReferencePipeline(OpPassManager &pm);

} // namespace mlir::nvprims

#endif // NVPRIMS_PIPELINES_PIPELINES_H
