//===- HostConverter.h - Rebuilds a host program in other ops -------------===//

#ifndef NVPRIMS_LIB_KERNELGEN_HOST_HOSTCONVERTER_H
#define NVPRIMS_LIB_KERNELGEN_HOST_HOSTCONVERTER_H

#include "KernelGen/Integers.h"
#include "mlir/IR/IRMapping.h"
#include "nvprims/Dialect/NVKernel/IR/NVKernel.h"

namespace mlir::nvprims {

/// Copies the arith and scf ops of a host program, and leaves its own ops to a
/// subclass.
class HostConverter {
public:
  virtual ~HostConverter() = default;

protected:
  /// Memory that passes through a branch or a loop becomes `memoryType`.
  HostConverter(nvkernel::HostOp host, Type memoryType)
      : host(host), b(host.getLoc(), host), integers(b, b.getI64Type()),
        memoryType(memoryType) {}

  /// Converts the ops of `block` at the builder's place.
  LogicalResult convert(Block &block);
  /// Converts one nvkernel op, and maps its results.
  virtual LogicalResult convertOwn(Operation *op) = 0;

  Value get(Value value) const { return value ? mapping.lookup(value) : value; }
  SmallVector<Value> get(ValueRange values) const;
  Type getType(Type type) const;
  SmallVector<Type> getTypes(TypeRange types) const;

  nvkernel::HostOp host;
  ImplicitLocOpBuilder b;
  Integers integers;
  Type memoryType;
  IRMapping mapping;
};

} // namespace mlir::nvprims

#endif // NVPRIMS_LIB_KERNELGEN_HOST_HOSTCONVERTER_H
