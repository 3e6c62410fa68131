//===- Ptx.cpp - Compiles LLVM IR to PTX ----------------------------------===//

#include "Ptx.h"

#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/IRReader/IRReader.h"
#include "llvm/Linker/Linker.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/SourceMgr.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"

#include <mutex>

using namespace llvm;
using namespace mlir::nvprims;

/// PTX before 8.1 allows 4,096 bytes of parameters, and later ones 32,764.
constexpr size_t kMaxParametersOfOldPtx = 512, kMaxParameters = 4095;

static Expected<std::unique_ptr<TargetMachine>> createMachine(Chip chip,
                                                              bool needsPtx81) {
  static std::once_flag initialized;
  std::call_once(initialized, [] {
    LLVMInitializeNVPTXTargetInfo();
    LLVMInitializeNVPTXTarget();
    LLVMInitializeNVPTXTargetMC();
    LLVMInitializeNVPTXAsmPrinter();
  });
  Triple triple("nvptx64-nvidia-cuda");
  std::string error;
  const Target *target = TargetRegistry::lookupTarget(triple, error);
  if (!target)
    return createStringError(error);
  // Strict gives `mul.rn` and `add.rn`, which ptxas may not contract either.
  TargetOptions options;
  options.AllowFPOpFusion = FPOpFusion::Strict;
  // With no features LLVM picks the oldest PTX version that has the chip, which
  // the most drivers accept.
  bool needsNewer = needsPtx81 && !chip.impliesPtx81();
  return std::unique_ptr<TargetMachine>(target->createTargetMachine(
      triple, chip.getName(), needsNewer ? "+ptx81" : "", options,
      std::nullopt));
}

static bool usesBFloat16(Module &module) {
  auto isBFloat16 = [](Value *value) {
    return value->getType()->getScalarType()->isBFloatTy();
  };
  for (Function &function : module)
    for (Instruction &instruction : instructions(function))
      if (isBFloat16(&instruction) ||
          any_of(instruction.operands(), isBFloat16))
        return true;
  return false;
}

/// LLVM has no pattern for the atomic addition of four floats. Returns whether
/// there was one.
static bool lowerVectorAtomics(Module &module) {
  bool found = false;
  for (Function &function : module) {
    for (Instruction &inner : make_early_inc_range(instructions(function))) {
      auto *update = dyn_cast<AtomicRMWInst>(&inner);
      IRBuilder<> b(&inner);
      if (!update || !update->use_empty() ||
          update->getOperation() != AtomicRMWInst::FAdd ||
          update->getType() != FixedVectorType::get(b.getFloatTy(), 4))
        continue;
      SmallVector<Value *> operands = {
          b.CreateAddrSpaceCast(update->getPointerOperand(), b.getPtrTy(1))};
      for (uint64_t lane : seq(4))
        operands.push_back(
            b.CreateExtractElement(update->getValOperand(), lane));
      auto types =
          map_to_vector(operands, [](Value *v) { return v->getType(); });
      b.CreateCall(
          InlineAsm::get(FunctionType::get(b.getVoidTy(), types, false),
                         "red.global.add.v4.f32 [$0], {$1, $2, $3, $4};",
                         "l,f,f,f,f", /*hasSideEffects=*/true),
          operands);
      update->eraseFromParent();
      found = true;
    }
  }
  return found;
}

static Function *findLibdeviceCall(Module &module) {
  for (Function &function : module)
    if (function.isDeclaration() && function.getName().starts_with("__nv_"))
      return &function;
  return nullptr;
}

static Error linkLibdevice(Module &module, StringRef path) {
  Function *needed = findLibdeviceCall(module);
  if (!needed)
    return Error::success();
  if (path.empty())
    return createStringError(
        "a kernel calls " + needed->getName() +
        ", but libdevice.10.bc was not found: install the CUDA toolkit or set "
        "CUDA_HOME");
  SMDiagnostic diagnostic;
  std::unique_ptr<Module> library =
      getLazyIRFileModule(path, diagnostic, module.getContext());
  if (!library)
    return createStringError("cannot read " + path + ": " +
                             diagnostic.getMessage());
  library->setTargetTriple(module.getTargetTriple());
  library->setDataLayout(module.getDataLayout());
  if (Linker::linkModules(module, std::move(library), Linker::LinkOnlyNeeded))
    return createStringError("cannot link " + path);
  if (Function *missing = findLibdeviceCall(module))
    return createStringError(path + " has no " + missing->getName());
  for (GlobalObject &object : module.global_objects()) {
    auto *function = dyn_cast<Function>(&object);
    if (!object.isDeclaration() &&
        !(function && function->hasKernelCallingConv()))
      object.setLinkage(GlobalValue::InternalLinkage);
  }
  return Error::success();
}

static void optimize(Module &module, TargetMachine &machine) {
  // The schedules have already chosen how far to unroll and vectorise.
  PipelineTuningOptions tuning;
  tuning.LoopUnrolling = tuning.LoopInterleaving = false;
  tuning.LoopVectorization = tuning.SLPVectorization = false;
  LoopAnalysisManager loops;
  FunctionAnalysisManager functions;
  CGSCCAnalysisManager components;
  ModuleAnalysisManager modules;
  PassBuilder builder(&machine, tuning);
  builder.registerModuleAnalyses(modules);
  builder.registerCGSCCAnalyses(components);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, components, modules);
  builder.buildPerModuleDefaultPipeline(OptimizationLevel::O2)
      .run(module, modules);
}

Expected<std::string> mlir::nvprims::compileToPtx(Module &module, Chip chip,
                                                  StringRef libdevice) {
  if (!chip.hasBFloat16() && usesBFloat16(module))
    return createStringError("bf16 needs sm_80 or later, but the chip is " +
                             chip.getName());
  size_t numParameters = 0;
  for (Function &function : module)
    numParameters = std::max(numParameters, function.arg_size());
  if (numParameters > kMaxParameters)
    return createStringError("a kernel has " + Twine(numParameters) +
                             " parameters, and a GPU takes at most " +
                             Twine(kMaxParameters));
  bool addsVectors = lowerVectorAtomics(module);
  bool hasClusters = any_of(module, [](Function &function) {
    return function.hasFnAttribute("nvvm.cluster_dim");
  });
  if ((addsVectors || hasClusters) && chip.getNumber() < 90)
    return createStringError("the kernels were scheduled for sm_90 or later, "
                             "but the chip is " +
                             chip.getName());
  Expected<std::unique_ptr<TargetMachine>> machine = createMachine(
      chip.getPtxChip(),
      addsVectors || hasClusters || numParameters > kMaxParametersOfOldPtx);
  if (!machine)
    return machine.takeError();
  module.setTargetTriple((*machine)->getTargetTriple());
  module.setDataLayout((*machine)->createDataLayout());
  if (Error error = linkLibdevice(module, libdevice))
    return error;
  optimize(module, **machine);

  SmallString<0> ptx;
  raw_svector_ostream stream(ptx);
  legacy::PassManager passes;
  if ((*machine)->addPassesToEmitFile(passes, stream, nullptr,
                                      CodeGenFileType::AssemblyFile))
    return createStringError("this LLVM cannot emit PTX");
  passes.run(module);
  return std::string(ptx);
}
