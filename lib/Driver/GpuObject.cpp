//===- GpuObject.cpp - A module's GPU kernels as an object file -----------===//

#include "GpuObject.h"

#include "CudaBinary/Embedding.h"
#include "ObjectCode.h"
#include "llvm/IR/Module.h"

using namespace mlir;

FailureOr<std::string> nvprims::emitGpuObject(ModuleOp module,
                                              const Target &target,
                                              StringRef dumpDirectory) {
  bool simulated = target.kind == Target::Kind::CudaSim;
  if (!simulated && target.kind != Target::Kind::Cuda)
    return std::string();
  llvm::LLVMContext context;
  std::unique_ptr<llvm::Module> code =
      simulated ? extractSimulatedKernels(module, context)
                : extractBinary(module, context);
  if (!code)
    return failure();
  // The simulator spends its time in its checks, so optimising gains little.
  return emitObject(*code, target, llvm::CodeGenOptLevel::None,
                    dumpDirectory.empty() ? ""
                                          : (dumpDirectory + "/gpu").str());
}
