//===- Source.cpp - Reads a program, within stated limits -----------------===//

#include "Source.h"

#include "mlir/Bytecode/BytecodeReader.h"
#include "mlir/IR/AsmState.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "mlir/IR/Verifier.h"
#include "mlir/Parser/Parser.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::nvprims;

StringRef nvprims::dropByteOrderMark(StringRef text) {
  text.consume_front("\xEF\xBB\xBF");
  return text;
}

llvm::Error nvprims::checkText(StringRef text, StringRef name) {
  if (isBytecode(llvm::MemoryBufferRef(text, name)))
    return llvm::Error::success();
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF"))
    return llvm::createStringError(
        name + ": error: the text is UTF-16; save it as UTF-8");

  constexpr StringRef openers = "([{<", closers = ")]}>";
  std::string open;
  for (size_t at = 0; at < text.size(); ++at) {
    char c = text[at];
    if (c == '"') {
      while (++at < text.size() && text[at] != '"' && text[at] != '\n')
        at += text[at] == '\\';
    } else if (text.substr(at).starts_with("//")) {
      at = std::min(text.find('\n', at), text.size());
    } else if (text.substr(at).starts_with("->") ||
               text.substr(at).starts_with("<=")) {
      ++at;
    } else if (size_t kind = openers.find(c); kind != StringRef::npos) {
      open += closers[kind];
      if (open.size() > kMaxNesting)
        return llvm::createStringError(llvm::formatv(
            "{0}:{1}: error: brackets nest deeper than the limit of {2}", name,
            text.take_front(at).count('\n') + 1, kMaxNesting));
    } else if (!open.empty() && c == open.back()) {
      open.pop_back();
    }
  }
  return llvm::Error::success();
}

/// Bytecode is read without recursion, so this is where its depth first shows.
/// A module that is refused is leaked, since destroying it would recurse too.
static LogicalResult checkNesting(OwningOpRef<ModuleOp> &module) {
  SmallVector<std::pair<Operation *, size_t>> pending = {{*module, 0}};
  while (!pending.empty()) {
    auto [op, depth] = pending.pop_back_val();
    if (depth > kMaxNesting)
      return emitError(module.release().getLoc())
             << "regions nest deeper than the limit of " << kMaxNesting;
    for (Region &region : op->getRegions())
      for (Operation &child : region.getOps())
        if (child.getNumRegions())
          pending.push_back({&child, depth + 1});
  }
  return success();
}

LogicalResult nvprims::checkBytecode(llvm::MemoryBufferRef file,
                                     const DialectRegistry &registry) {
  if (!isBytecode(file))
    return success();
  MLIRContext context(registry, MLIRContext::Threading::DISABLED);
  context.allowUnregisteredDialects();
  OwningOpRef<ModuleOp> module = ModuleOp::create(
      FileLineColLoc::get(&context, file.getBufferIdentifier(), 0, 0));
  {
    // Other faults are for the real reading to report.
    ScopedDiagnosticHandler silence(&context, [](Diagnostic &) {});
    std::ignore =
        readBytecodeFile(file, module->getBody(),
                         ParserConfig(&context, /*verifyAfterParse=*/false));
  }
  return checkNesting(module);
}

void nvprims::forEachResource(
    ModuleOp module,
    function_ref<void(Operation *, DenseResourceElementsAttr)> fn) {
  module.walk([&](Operation *op) {
    op->getAttrDictionary().walk(
        [&](DenseResourceElementsAttr attr) { fn(op, attr); });
  });
}

OwningOpRef<ModuleOp> nvprims::parseProgram(llvm::SourceMgr &sources,
                                            ArrayRef<NvprimsResource> resources,
                                            MLIRContext &context) {
  OwningOpRef<ModuleOp> module = parseSourceFile<ModuleOp>(
      sources, ParserConfig(&context, /*verifyAfterParse=*/false));
  if (!module || failed(checkNesting(module)))
    return nullptr;

  llvm::StringMap<ArrayRef<char>> given;
  for (const NvprimsResource &resource : resources)
    given[resource.name] = {static_cast<const char *>(resource.data),
                            resource.bytes};
  if (!given.empty())
    forEachResource(*module, [&](Operation *, DenseResourceElementsAttr attr) {
      DenseResourceElementsHandle handle = attr.getRawHandle();
      auto data = given.find(handle.getKey());
      if (data == given.end() || handle.getBlob())
        return;
      constexpr size_t kAlign = 16;
      handle.getResource()->setBlob(
          llvm::isAddrAligned(llvm::Align(kAlign), data->second.data())
              ? UnmanagedAsmResourceBlob::allocateWithAlign(data->second,
                                                            kAlign)
              : HeapAsmResourceBlob::allocateAndCopyWithAlign(data->second,
                                                              kAlign));
    });
  if (failed(verify(*module)))
    return nullptr;
  return module;
}
