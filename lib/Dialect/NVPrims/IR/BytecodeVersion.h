//===- BytecodeVersion.h - The version of stored IR -----------------------===//

#ifndef NVPRIMS_LIB_DIALECT_NVPRIMS_IR_BYTECODEVERSION_H
#define NVPRIMS_LIB_DIALECT_NVPRIMS_IR_BYTECODEVERSION_H

#include "mlir/Bytecode/BytecodeImplementation.h"

namespace mlir::nvprims {

/// Both dialects share it. A change to an op's operands, attributes or meaning
/// raises it, adds fixtures to test/Dialect/Stored, and upgrades older ops in
/// `upgradeFromVersion`.
inline constexpr uint64_t kBytecodeVersion = 1;

/// Writes the version into bytecode, and refuses bytecode of a later one.
struct VersionedBytecode : BytecodeDialectInterface {
  explicit VersionedBytecode(Dialect *dialect)
      : BytecodeDialectInterface(dialect) {}

  void writeVersion(DialectBytecodeWriter &writer) const override;
  std::unique_ptr<DialectVersion>
  readVersion(DialectBytecodeReader &reader) const override;
};

} // namespace mlir::nvprims

#endif // NVPRIMS_LIB_DIALECT_NVPRIMS_IR_BYTECODEVERSION_H
