//===- Pipelines.cpp - From tensor programs to each target ----------------===//

#include "nvprims/Pipelines/Pipelines.h"

#include "CudaBinary/Chip.h"
#include "Reference/ReferencePipeline.h"
#include "mlir/Transforms/Passes.h"
#include "nvprims/Conversion/ExpandComplex/Passes.h"
#include "nvprims/Conversion/ExpandMath/Passes.h"
#include "nvprims/Conversion/Import/Passes.h"
#include "nvprims/CudaBinary/Passes.h"
#include "nvprims/Dialect/NVPrims/Transforms/Passes.h"
#include "nvprims/Dialect/NVTensor/Transforms/Passes.h"
#include "nvprims/Fusion/Passes.h"
#include "nvprims/GpuLaunch/Passes.h"
#include "nvprims/KernelGen/Passes.h"
#include "nvprims/Training/Passes.h"
#include "llvm/TargetParser/Host.h"

using namespace mlir;
using namespace mlir::nvprims;

static void addCleanup(OpPassManager &pm) {
  pm.addPass(createCanonicalizerPass());
  pm.addPass(createCSEPass());
}

static GenerateMatmulsPassOptions describeCpu(const auto &options) {
  return {resolveVectorBits(options.vectorBits), options.bf16Pairs,
          options.bf16Tiles};
}

static void addImports(OpPassManager &pm) {
  pm.addPass(createConvertStableHLOToNVPrimsPass());
  pm.addPass(createConvertUpstreamToNVPrimsPass());
}

/// The rewrites that are the same for every target, and for a joint function.
static void addFirstRewrites(OpPassManager &pm, bool bf16Tiles) {
  addImports(pm);
  pm.addPass(createInlinerPass({}, [](OpPassManager &) {}));
  pm.addPass(nvtensor::createChooseFormPass({bf16Tiles}));
  pm.addPass(nvtensor::createRemoveIdentityPass());
  // Offsets are given out before any dead op goes, so that a program draws the
  // same numbers on every target.
  pm.addPass(nvtensor::createLowerDropoutPass());
  pm.addPass(nvtensor::createFuseTransposePass());
  addCleanup(pm);
  pm.addPass(nvtensor::createFoldBatchNormPass());
}

void nvprims::buildPartitionPipeline(OpPassManager &pm,
                                     const PartitionPipelineOptions &options) {
  // A joint function comes from PyTorch, and so runs on this machine.
  addFirstRewrites(pm, llvm::sys::getHostCPUFeatures().lookup("amx-bf16"));
  pm.addPass(nvtensor::createChannelsLastPass());
  pm.addPass(createExposeRecomputablePass());
  addCleanup(pm);
  pm.addPass(createComputePickedPass());
  pm.addPass(createChunkLogitsPass());
  addCleanup(pm);
  pm.addPass(createPartitionPass(
      {.memoryBudget = options.memoryBudget, .shareResults = true}));
  pm.addPass(createAssignSavedLayoutsPass());
}

void nvprims::buildGraphPipeline(OpPassManager &pm, Epilogues epilogues,
                                 GenerateMatmulsPassOptions cpu) {
  addFirstRewrites(pm, cpu.bf16Tiles);
  pm.addPass(createFlattenIndexingPass());
  pm.addPass(createExpandSortsPass({epilogues == Epilogues::InLibraries}));
  pm.addPass(createExpandFloat8Pass());
  pm.addPass(nvtensor::createSinkCatPass());
  if (epilogues == Epilogues::InKernels)
    pm.addPass(createSplitEpiloguesPass());
  else
    pm.addPass(nvtensor::createFuseEpiloguePass());
  pm.addPass(nvtensor::createChannelsLastPass());
  if (epilogues == Epilogues::InLibraries) {
    pm.addPass(createTileAttentionPass());
    pm.addPass(createGenerateByteMatmulsPass({cpu.vectorBits}));
  }
  pm.addPass(createConvertNVTensorToNVPrimsPass());
  pm.addPass(createExpandComplexPass());
  addCleanup(pm);
  pm.addPass(createComputePickedPass());
  pm.addPass(createChunkLogitsPass());
  if (epilogues == Epilogues::InLibraries) {
    pm.addPass(createTileScoresPass({cpu.bf16Tiles}));
    pm.addPass(createTileConvsPass());
    pm.addPass(createGenerateMatmulsPass(cpu));
    pm.addPass(createWidenLibraryCallsPass({cpu.bf16Pairs}));
    pm.addPass(createUnfoldConvsPass());
    pm.addPass(createExpandWinogradPass({cpu.vectorBits}));
  }
  pm.addPass(createExpandFewRowsPass());
  if (epilogues == Epilogues::InLibraries)
    pm.addPass(createSplitActivationsPass());
  addCleanup(pm);
  pm.addPass(createSplitConstantsPass());
  pm.addPass(createFusePass());
  pm.addPass(createOrderStepsPass());
}

/// Each pass leaves alone what it has done already, so a pipeline takes the
/// output of any earlier stage.
static void addScheduling(OpPassManager &pm, StringRef target,
                          ChooseSchedulesPassOptions machine) {
  pm.addPass(createAssignLayoutsPass());
  pm.addPass(createOutlineKernelsPass({target.str()}));
  pm.addPass(createOrderAxesPass());
  pm.addPass(createSplitTallColumnsPass());
  pm.addPass(createSpecializeKernelsPass());
  pm.addPass(createCSEPass());
  pm.addPass(createDeduplicateKernelsPass());
  pm.addPass(createChooseSchedulesPass(machine));
  pm.addPass(createMakeReductionsOnlinePass());
  pm.addPass(createJoinLaunchesPass());
}

void nvprims::buildKernelPipeline(OpPassManager &pm,
                                  const KernelPipelineOptions &options) {
  buildGraphPipeline(pm,
                     options.target == "cuda" ? Epilogues::InKernels
                                              : Epilogues::InLibraries,
                     describeCpu(options));
  addScheduling(pm, options.target, {options.vectorBits, options.sm});
}

void nvprims::buildCodeGeneration(OpPassManager &pm, StringRef target,
                                  ChooseSchedulesPassOptions machine) {
  addScheduling(pm, target, machine);
  pm.addPass(createEmitKernelsPass());
  pm.addPass(createPlanMemoryPass());
  pm.addPass(createLowerHostPass());
}

void nvprims::buildGpuLaunchPipeline(OpPassManager &pm) {
  buildGraphPipeline(pm, Epilogues::InKernels);
  // A host with its own runtime may have any chip.
  addScheduling(pm, "cuda", {.sm = 75});
  pm.addPass(createEmitKernelsPass());
  pm.addPass(createPlanMemoryPass());
  pm.addPass(createConvertNVKernelToGpuPass());
  pm.addPass(createCSEPass());
}

void nvprims::buildCpuPipeline(OpPassManager &pm,
                               const CpuPipelineOptions &options) {
  buildGraphPipeline(pm, Epilogues::InLibraries, describeCpu(options));
  buildCodeGeneration(pm, "cpu", {options.vectorBits});
  pm.addPass(createExpandMathPass());
  pm.addPass(createLowerToLLVMPass());
}

static void addLoweringToNVVM(OpPassManager &pm,
                              ChooseSchedulesPassOptions machine) {
  buildGraphPipeline(pm, Epilogues::InKernels);
  buildCodeGeneration(pm, "cuda", machine);
  pm.addPass(createLowerToLLVMPass());
  pm.addPass(createKernelsToNVVMPass());
}

void nvprims::buildCudaSimPipeline(OpPassManager &pm) {
  addLoweringToNVVM(pm, {});
}

void nvprims::buildCudaPipeline(OpPassManager &pm,
                                const CudaPipelineOptions &options) {
  // The last pass reports a name that is no chip.
  ChooseSchedulesPassOptions machine;
  if (std::optional<Chip> chip =
          llvm::expectedToStdOptional(Chip::parse(options.chip)))
    machine.sm = chip->getNumber();
  addLoweringToNVVM(pm, machine);
  pm.addPass(createKernelsToBinaryPass(
      {options.chip, options.toolkit, options.report}));
}

void nvprims::buildReferencePipeline(OpPassManager &pm,
                                     const ReferencePipelineOptions &options) {
  pm.addPass(nvtensor::createChooseFormPass());
  if (options.import)
    addImports(pm);
  pm.addPass(createReferencePass());
}
