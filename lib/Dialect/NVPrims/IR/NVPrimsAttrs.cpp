//===- NVPrimsAttrs.cpp - Attributes of the nvprims dialect ---------------===//

#include "nvprims/Dialect/NVPrims/IR/NVPrimsAttrs.h"

#include "mlir/IR/Builders.h"
#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

#include "nvprims/Dialect/NVPrims/IR/NVPrimsDialect.h.inc"
#include "nvprims/Dialect/NVPrims/IR/NVPrimsEnums.cpp.inc"

#define GET_ATTRDEF_CLASSES
#include "nvprims/Dialect/NVPrims/IR/NVPrimsAttrs.cpp.inc"

void mlir::nvprims::NVPrimsDialect::registerAttributes() {
  addAttributes<
#define GET_ATTRDEF_LIST
#include "nvprims/Dialect/NVPrims/IR/NVPrimsAttrs.cpp.inc"
      >();
}
