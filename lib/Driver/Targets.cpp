//===- Targets.cpp - What to compile for, and with which passes -----------===//

#include "Targets.h"

#include "nvprims-c/Runtime.h"
#include "nvprims/Pipelines/Pipelines.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/MC/MCSubtargetInfo.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"
#include "llvm/TargetParser/Host.h"
#include "llvm/TargetParser/X86TargetParser.h"

using namespace mlir;
using namespace mlir::nvprims;

static llvm::Error refuse(const Twine &message) {
  return llvm::createStringError(std::errc::invalid_argument, "%s",
                                 message.str().c_str());
}

static std::string getHostFeatures() {
  SmallVector<std::string> features;
  for (const auto &feature : llvm::sys::getHostCPUFeatures())
    features.push_back((feature.second ? "+" : "-") + feature.first().str());
  llvm::sort(features);
  return llvm::join(features, ",");
}

llvm::Expected<Target> Target::get(StringRef name, StringRef chip) {
  auto kind = llvm::StringSwitch<std::optional<Kind>>(name)
                  .Cases({"", "cpu"}, Kind::Cpu)
                  .Case("cuda", Kind::Cuda)
                  .Case("cuda-sim", Kind::CudaSim)
                  .Case("reference", Kind::Reference)
                  .Default(std::nullopt);
  if (!kind)
    return refuse("unknown target '" + name +
                  "'; choose cpu, cuda, cuda-sim or reference");

  Target target;
  target.kind = *kind;
  if (*kind == Kind::Cuda || *kind == Kind::CudaSim)
    target.gpu = std::exchange(chip, "");
  if (*kind == Kind::Cuda) {
    if (int capability = target.gpu.empty() ? nvprimsGetGpuCapability() : 0)
      target.gpu = "sm_" + std::to_string(capability);
    // Only host functions run on the CPU, so any x86-64 will do.
    target.cpu = "x86-64";
  } else if (chip.empty() || chip == "native") {
    target.cpu = llvm::sys::getHostCPUName();
    target.features = getHostFeatures();
  } else if (llvm::X86::parseArchX86(chip, /*Only64Bit=*/true) ==
             llvm::X86::CK_None) {
    return refuse("unknown CPU '" + chip +
                  "'; choose native, x86-64-v2, x86-64-v3, x86-64-v4 or a name "
                  "that clang's -march takes");
  } else {
    target.cpu = chip;
  }

  auto machine = target.createMachine(llvm::CodeGenOptLevel::None);
  const llvm::MCSubtargetInfo &cpu = *machine->getMCSubtargetInfo();
  target.vectorBits = cpu.checkFeatures("+avx512bw") ? 512
                      : cpu.checkFeatures("+avx")    ? 256
                                                     : 128;
  target.bf16Pairs = cpu.checkFeatures("+avx512bf16");
  target.bf16Tiles = cpu.checkFeatures("+amx-bf16");
  return target;
}

void Target::buildPipeline(OpPassManager &pm) const {
  if (kind == Kind::Reference)
    return buildReferencePipeline(pm);
  if (kind == Kind::CudaSim)
    return buildCudaSimPipeline(pm);
  if (kind == Kind::Cuda) {
    CudaPipelineOptions options;
    if (!gpu.empty())
      options.chip = gpu;
    return buildCudaPipeline(pm, options);
  }
  CpuPipelineOptions options;
  describeCpu(options);
  buildCpuPipeline(pm, options);
}

std::unique_ptr<llvm::TargetMachine>
Target::createMachine(llvm::CodeGenOptLevel level) const {
  llvm::Triple triple(llvm::sys::getProcessTriple());
  static const llvm::Target *backend = [&] {
    llvm::InitializeNativeTarget();
    llvm::InitializeNativeTargetAsmPrinter();
    std::string error;
    return llvm::TargetRegistry::lookupTarget(triple, error);
  }();
  // This fuses only where the IR asks for it, and never across ops.
  llvm::TargetOptions options;
  options.AllowFPOpFusion = llvm::FPOpFusion::Standard;
  return std::unique_ptr<llvm::TargetMachine>(backend->createTargetMachine(
      triple, cpu, features, options, llvm::Reloc::PIC_, std::nullopt, level));
}
