//===- BytecodeVersion.cpp - The version of stored IR ---------------------===//

#include "Dialect/NVPrims/IR/BytecodeVersion.h"

using namespace mlir;
using namespace mlir::nvprims;

void VersionedBytecode::writeVersion(DialectBytecodeWriter &writer) const {
  writer.writeVarInt(kBytecodeVersion);
}

std::unique_ptr<DialectVersion>
VersionedBytecode::readVersion(DialectBytecodeReader &reader) const {
  uint64_t version = 0;
  if (failed(reader.readVarInt(version)))
    return nullptr;
  if (version > kBytecodeVersion) {
    reader.emitError("this file has version ")
        << version << " of the '" << getDialect()->getNamespace()
        << "' dialect, but this nvprims reads only up to version "
        << kBytecodeVersion << "; use a newer nvprims";
    return nullptr;
  }
  return std::make_unique<DialectVersion>();
}
