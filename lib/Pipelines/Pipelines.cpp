//===- Pipelines.cpp - From tensor programs to each target ----------------===//

#include "nvprims/Pipelines/Pipelines.h"

#include "Reference/ReferencePipeline.h"
#include "mlir/Transforms/Passes.h"
#include "nvprims/Conversion/ExpandComplex/Passes.h"
#include "nvprims/Conversion/ExpandMath/Passes.h"
#include "nvprims/Conversion/NVTensorToNVPrims/Passes.h"
#include "nvprims/CudaBinary/Passes.h"
#include "nvprims/Dialect/NVPrims/Transforms/Passes.h"
#include "nvprims/Dialect/NVTensor/Transforms/Passes.h"
#include "nvprims/Fusion/Passes.h"
#include "nvprims/KernelGen/GPU/Passes.h"
#include "nvprims/KernelGen/Passes.h"

using namespace mlir;
using namespace mlir::nvprims;

static void addCleanup(OpPassManager &pm) {
  pm.addPass(createCanonicalizerPass());
  pm.addPass(createCSEPass());
}

void nvprims::buildGraphPipeline(OpPassManager &pm, Epilogues epilogues) {
  pm.addPass(createInlinerPass({}, [](OpPassManager &) {}));
  pm.addPass(nvtensor::createRemoveIdentityPass());
  // Offsets are given out before any dead op goes, so that a program draws the
  // same numbers on every target.
  pm.addPass(nvtensor::createLowerDropoutPass());
  pm.addPass(nvtensor::createFuseTransposePass());
  addCleanup(pm);
  pm.addPass(nvtensor::createFoldBatchNormPass());
  pm.addPass(nvtensor::createSinkCatPass());
  if (epilogues == Epilogues::InKernels)
    pm.addPass(createSplitEpiloguesPass());
  else
    pm.addPass(nvtensor::createFuseEpiloguePass());
  pm.addPass(nvtensor::createChannelsLastPass());
  pm.addPass(createConvertNVTensorToNVPrimsPass());
  pm.addPass(createExpandComplexPass());
  addCleanup(pm);
  pm.addPass(createSplitConstantsPass());
  pm.addPass(createFusePass());
}

void nvprims::buildCpuPipeline(OpPassManager &pm,
                               const CpuPipelineOptions &options) {
  buildGraphPipeline(pm);
  pm.addPass(createConvertNVPrimsToVectorPass({options.vectorBits}));
  pm.addPass(createExpandMathPass());
  pm.addPass(createLowerToLLVMPass());
}

void nvprims::buildCudaSimPipeline(OpPassManager &pm) {
  buildGraphPipeline(pm, Epilogues::InKernels);
  pm.addPass(createConvertNVPrimsToGpuPass());
  pm.addPass(createLowerToLLVMPass());
  pm.addPass(createKernelsToNVVMPass());
}

void nvprims::buildCudaPipeline(OpPassManager &pm,
                                const CudaPipelineOptions &options) {
  buildCudaSimPipeline(pm);
  pm.addPass(createKernelsToBinaryPass(
      {options.chip, options.toolkit, options.report}));
}

void nvprims::buildReferencePipeline(OpPassManager &pm) {
  pm.addPass(createReferencePass());
}
