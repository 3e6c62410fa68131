//===- Backend.cpp - LLVM's passes, from its IR to an object file ---------===//

#include "ObjectCode.h"
#include "OutputFile.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Target/TargetMachine.h"
#include "llvm/Transforms/Utils/Cloning.h"

using namespace mlir;
using namespace mlir::nvprims;

/// Kernels arrive vectorised and unrolled, so they need only tidying.
static constexpr StringRef kKernelPasses =
    "always-inline,function(sroa,early-cse,simplifycfg,"
    "instcombine<no-verify-fixpoint>,loop-mssa(loop-rotate,licm),"
    "early-cse<memssa>,simplifycfg),globaldce";

static void optimize(llvm::Module &module, llvm::TargetMachine &machine) {
  llvm::LoopAnalysisManager loops;
  llvm::FunctionAnalysisManager functions;
  llvm::CGSCCAnalysisManager components;
  llvm::ModuleAnalysisManager modules;
  llvm::PassBuilder builder(&machine);
  builder.registerModuleAnalyses(modules);
  builder.registerCGSCCAnalyses(components);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, components, modules);
  llvm::ModulePassManager passes;
  llvm::cantFail(builder.parsePassPipeline(passes, kKernelPasses));
  passes.run(module, modules);
}

static void emit(llvm::Module &module, llvm::TargetMachine &machine,
                 llvm::CodeGenFileType type, llvm::raw_pwrite_stream &stream) {
  llvm::legacy::PassManager passes;
  machine.addPassesToEmitFile(passes, stream, nullptr, type);
  passes.run(module);
}

static void dump(const llvm::Module &module, llvm::TargetMachine &machine,
                 StringRef stem) {
  llvm::consumeError(mlir::nvprims::writeFile(
      stem + ".ll", [&](llvm::raw_ostream &os) { os << module; }));
  llvm::consumeError(
      mlir::nvprims::writeFile(stem + ".s", [&](llvm::raw_ostream &os) {
        llvm::buffer_ostream buffer(os);
        emit(*llvm::CloneModule(module), machine,
             llvm::CodeGenFileType::AssemblyFile, buffer);
      }));
}

std::string nvprims::emitObject(llvm::Module &module, const Target &target,
                                llvm::CodeGenOptLevel level,
                                StringRef dumpStem) {
  std::unique_ptr<llvm::TargetMachine> machine = target.createMachine(level);
  module.setTargetTriple(machine->getTargetTriple());
  module.setDataLayout(machine->createDataLayout());
  for (llvm::Function &function : module) {
    if (function.isDeclaration())
      continue;
    function.setDoesNotThrow();
    // Without one LLVM cannot align the stack. Spilled vectors then straddle
    // cache lines or a page, which made some runs three times as slow.
    function.addFnAttr("frame-pointer", "all");
    function.addFnAttr("prefer-vector-width",
                       std::to_string(target.vectorBits));
  }
  if (level != llvm::CodeGenOptLevel::None) {
    useX86Instructions(module, *machine);
    optimize(module, *machine);
    useX86Extrema(module);
    useX86Widening(module, *machine);
    useX86LookUps(module, *machine);
  }
  avoidX86Faults(module, *machine);
  if (!dumpStem.empty())
    dump(module, *machine, dumpStem);

  SmallString<0> object;
  llvm::raw_svector_ostream stream(object);
  emit(module, *machine, llvm::CodeGenFileType::ObjectFile, stream);
  return object.str().str();
}
