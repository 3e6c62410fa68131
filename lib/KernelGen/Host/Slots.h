//===- Slots.h - Reads and writes the slots of ABI.h ----------------------===//

#ifndef NVPRIMS_LIB_KERNELGEN_HOST_SLOTS_H
#define NVPRIMS_LIB_KERNELGEN_HOST_SLOTS_H

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/IR/ImplicitLocOpBuilder.h"

namespace mlir::nvprims {

/// Walks through an array of slots. Each holds a pointer, or an integer or
/// index that is widened to 64 bits.
class Slots {
public:
  Slots(ImplicitLocOpBuilder &b, Value base) : b(&b), base(base) {}
  /// Makes `count` slots on the stack, at the start of `entry`.
  static Slots allocate(ImplicitLocOpBuilder &b, Block &entry, int64_t count);

  Value getBase() const { return base; }
  /// Returns a walker that stands `count` slots further on.
  Slots after(int64_t count) const;

  Value read(Type type);
  SmallVector<Value> read(TypeRange types);
  void write(ValueRange values);

private:
  Value advance();

  ImplicitLocOpBuilder *b;
  Value base;
  int32_t next = 0;
};

} // namespace mlir::nvprims

#endif // NVPRIMS_LIB_KERNELGEN_HOST_SLOTS_H
