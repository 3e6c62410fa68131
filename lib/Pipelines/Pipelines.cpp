//===- Pipelines.cpp - From tensor programs to each target ----------------===//

#include "nvprims/Pipelines/Pipelines.h"

#include "mlir/Transforms/Passes.h"

using namespace mlir;
using namespace mlir::nvprims;

static void addCleanup(OpPassManager &pm) {
  pm.addPass(createCanonicalizerPass());
  pm.addPass(createCSEPass());
}

void nvprims::buildGraphPipeline(OpPassManager &pm) { addCleanup(pm); }

void nvprims::buildCpuPipeline(OpPassManager &pm,
                               const CpuPipelineOptions &options) {
  buildGraphPipeline(pm);
}
