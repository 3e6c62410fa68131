//===- ObjectCode.h - From the LLVM dialect to machine code ---------------===//

#ifndef NVPRIMS_LIB_DRIVER_OBJECTCODE_H
#define NVPRIMS_LIB_DRIVER_OBJECTCODE_H

#include "Executable.h"
#include "Targets.h"
#include "mlir/IR/BuiltinOps.h"
#include "nvprims-c/Compiler.h"

namespace llvm {
class Module;
} // namespace llvm

namespace mlir::nvprims {

/// Compiles `module`, which it takes apart, on all cores. Constants that are
/// among `resources` are not copied. Unless `dumpDirectory` is empty, it gets
/// the LLVM IR and the assembly.
FailureOr<Executable> emitExecutable(ModuleOp module, const Target &target,
                                     ArrayRef<NvprimsResource> resources,
                                     StringRef dumpDirectory);

/// Optimises `module` unless `level` is None, and returns it as an object file.
/// `dumpStem` is empty, or a path without its extension.
std::string emitObject(llvm::Module &module, const Target &target,
                       llvm::CodeGenOptLevel level, StringRef dumpStem);

/// Replaces idioms by the instructions that they stand for. It expects code
/// that has not been optimised.
void useX86Instructions(llvm::Module &module,
                        const llvm::TargetMachine &machine);

/// The optimizer joins the two selections of a maximum or minimum that passes
/// NaN on. This parts them again, so that the inner one is one instruction.
void useX86Extrema(llvm::Module &module);

/// With AVX2, LLVM widens eight bf16 in three shuffles. Loaded into both halves
/// of a register, they need one. No optimisation may follow.
void useX86Widening(llvm::Module &module, const llvm::TargetMachine &machine);

/// Converts pairs of small integers to bf16 by a table in one register.
void useX86LookUps(llvm::Module &module, const llvm::TargetMachine &machine);

/// Works around faults in LLVM's x86 backend. No optimisation may follow.
void avoidX86Faults(llvm::Module &module, const llvm::TargetMachine &machine);

} // namespace mlir::nvprims

#endif // NVPRIMS_LIB_DRIVER_OBJECTCODE_H
