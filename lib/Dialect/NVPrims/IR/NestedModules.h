//===- NestedModules.h - Functions that a module's pass cannot reach ------===//

#ifndef NVPRIMS_LIB_DIALECT_NVPRIMS_IR_NESTEDMODULES_H
#define NVPRIMS_LIB_DIALECT_NVPRIMS_IR_NESTEDMODULES_H

#include "mlir/IR/BuiltinOps.h"

namespace mlir::nvprims {

/// For a pass that works on the functions of one module, and would otherwise
/// leave those of an inner one as they are.
inline LogicalResult refuseNestedModules(ModuleOp module) {
  for (auto inner : module.getOps<ModuleOp>())
    if (!inner.getBody()->empty())
      return inner.emitError(
          "nvprims does not look inside a nested module; run the pass on it, "
          "as in --pass-pipeline='builtin.module(builtin.module(...))'");
  return success();
}

} // namespace mlir::nvprims

#endif // NVPRIMS_LIB_DIALECT_NVPRIMS_IR_NESTEDMODULES_H
