//===- NVKernel.h - The nvkernel dialect ----------------------------------===//

#ifndef NVPRIMS_DIALECT_NVKERNEL_IR_NVKERNEL_H
#define NVPRIMS_DIALECT_NVKERNEL_IR_NVKERNEL_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"
#include "nvprims/Dialect/NVPrims/IR/NVPrimsAttrs.h"
#include "nvprims/Dialect/NVTensor/IR/NVTensor.h"

namespace mlir::nvkernel::detail {
LogicalResult verifyIndices(Operation *op);
LogicalResult verifyCombiner(Operation *op);
} // namespace mlir::nvkernel::detail

#include "nvprims/Dialect/NVKernel/IR/NVKernelDialect.h.inc"
#include "nvprims/Dialect/NVKernel/IR/NVKernelEnums.h.inc"
#include "nvprims/Dialect/NVKernel/IR/NVKernelInterfaces.h.inc"

#define GET_TYPEDEF_CLASSES
#include "nvprims/Dialect/NVKernel/IR/NVKernelTypes.h.inc"
#define GET_OP_CLASSES
#include "nvprims/Dialect/NVKernel/IR/NVKernelOps.h.inc"

namespace mlir::nvkernel {

/// Whether the module's `nvkernel.target` is `cuda`.
bool targetsCuda(ModuleOp module);

/// Whether `op` is free to choose where its results lie.
bool mayHaveLayouts(Operation *op);
/// Whether `layouts` has a permutation of the axes of each of `types`.
bool fitLayouts(ArrayAttr layouts, TypeRange types);

/// Returns the types that a tensor or scalar travels as in a host program.
SmallVector<Type> getSlotTypes(Type type, Attribute layout = {});

/// Returns the op that defines `value`, if it applies one of `Primitives`.
template <typename... Primitives>
ApplyOp matchApply(Value value) {
  auto apply = value.getDefiningOp<ApplyOp>();
  return apply && apply.applies<Primitives...>() ? apply : nullptr;
}

/// Returns the one op of a combiner that does nothing else, or null.
ApplyOp getSoleCombiner(CombiningOpInterface op);

} // namespace mlir::nvkernel

#endif // NVPRIMS_DIALECT_NVKERNEL_IR_NVKERNEL_H
