//===- Targets.h - What to compile for, and with which passes -------------===//

#ifndef NVPRIMS_LIB_DRIVER_TARGETS_H
#define NVPRIMS_LIB_DRIVER_TARGETS_H

#include "mlir/Support/LLVM.h"
#include "llvm/Support/CodeGen.h"
#include "llvm/Support/Error.h"

#include <memory>
#include <string>

namespace llvm {
class TargetMachine;
} // namespace llvm

namespace mlir {
class OpPassManager;

namespace nvprims {

struct Target {
  enum class Kind { Cpu, Cuda, CudaSim, Reference };

  /// An empty `name` is "cpu". An empty `chip` is this machine's CPU or GPU, or
  /// else the pipeline's default GPU.
  static llvm::Expected<Target> get(StringRef name, StringRef chip);

  /// Adds the passes that end in the LLVM dialect.
  void buildPipeline(OpPassManager &pm) const;

  /// Tells the options of a pipeline about the CPU.
  void describeCpu(auto &options) const {
    options.vectorBits = vectorBits;
    options.bf16Pairs = bf16Pairs;
    options.bf16Tiles = bf16Tiles;
  }

  std::unique_ptr<llvm::TargetMachine>
  createMachine(llvm::CodeGenOptLevel level) const;

  Kind kind = Kind::Cpu;
  /// The GPU, or empty.
  std::string gpu;
  /// LLVM's name and features for the CPU, which runs host functions too.
  std::string cpu, features;
  unsigned vectorBits = 0;
  bool bf16Pairs = false, bf16Tiles = false;
};

} // namespace nvprims
} // namespace mlir

#endif // NVPRIMS_LIB_DRIVER_TARGETS_H
