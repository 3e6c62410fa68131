//===- Source.h - Reads a program, within stated limits -------------------===//

#ifndef NVPRIMS_LIB_DRIVER_SOURCE_H
#define NVPRIMS_LIB_DRIVER_SOURCE_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OwningOpRef.h"
#include "nvprims-c/Compiler.h"
#include "llvm/Support/Error.h"
#include "llvm/Support/SourceMgr.h"

namespace mlir::nvprims {

/// How deep brackets and regions may nest. MLIR recurses on both.
inline constexpr size_t kMaxNesting = 500;

/// Returns `text` without its UTF-8 byte-order mark, if it has one.
StringRef dropByteOrderMark(StringRef text);

/// Refuses text that is in another encoding than UTF-8, or nests too deep.
llvm::Error checkText(StringRef text, StringRef name);

/// Refuses bytecode that nests too deep, for readers other than parseProgram.
LogicalResult checkBytecode(llvm::MemoryBufferRef file,
                            const DialectRegistry &registry);

/// Parses and verifies the main buffer of `sources`, then gives `resources` to
/// the attributes that name them. Returns null after a diagnostic.
OwningOpRef<ModuleOp> parseProgram(llvm::SourceMgr &sources,
                                   ArrayRef<NvprimsResource> resources,
                                   MLIRContext &context);

void forEachResource(
    ModuleOp module,
    function_ref<void(Operation *, DenseResourceElementsAttr)> fn);

} // namespace mlir::nvprims

#endif // NVPRIMS_LIB_DRIVER_SOURCE_H
