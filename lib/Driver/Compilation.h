//===- Compilation.h - One program on its way through the compiler --------===//

#ifndef NVPRIMS_LIB_DRIVER_COMPILATION_H
#define NVPRIMS_LIB_DRIVER_COMPILATION_H

#include "Executable.h"
#include "Targets.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/Diagnostics.h"
#include "mlir/IR/OwningOpRef.h"
#include "nvprims-c/Compiler.h"
#include "llvm/Support/JSON.h"
#include "llvm/Support/SourceMgr.h"

#include <chrono>

namespace mlir {
class PassManager;

namespace nvprims {

struct Explanation;

/// How long each stage took, for nvprimsModuleDescribe.
class Report {
public:
  /// Gives `name` the time since the last stage ended.
  void endStage(StringRef name);
  double getSeconds(StringRef stage) const;
  std::string toJson() const;

private:
  std::chrono::steady_clock::time_point start =
      std::chrono::steady_clock::now();
  llvm::json::Array stages;
};

/// Has an MLIR context of its own, so that nothing outlives it and several can
/// run at once. Errors hold the diagnostics as mlir-opt would print them.
class Compilation {
public:
  Compilation(const NvprimsCompileOptions &options, Report &report);

  llvm::Error parse(StringRef source);
  llvm::Error runPipeline(StringRef pipeline);
  llvm::Expected<Executable> compile(const Target &target,
                                     Explanation *explanation = nullptr);

  ModuleOp getModule() { return *module; }

private:
  LogicalResult run(PassManager &pm);
  llvm::Error takeDiagnostics();

  const NvprimsCompileOptions &options;
  Report &report;
  std::string dumpDirectory;

  llvm::SourceMgr sources;
  MLIRContext context;
  std::string diagnostics;
  llvm::raw_string_ostream diagnosticStream{diagnostics};
  SourceMgrDiagnosticHandler errorHandler;
  OwningOpRef<ModuleOp> module;
};

/// Makes the upstream transforms and all of ours known by name, once.
void registerPassesOnce();

} // namespace nvprims
} // namespace mlir

#endif // NVPRIMS_LIB_DRIVER_COMPILATION_H
