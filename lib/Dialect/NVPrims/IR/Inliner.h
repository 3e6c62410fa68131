//===- Inliner.h - Lets every op of a dialect be inlined ------------------===//

#ifndef NVPRIMS_LIB_DIALECT_NVPRIMS_IR_INLINER_H
#define NVPRIMS_LIB_DIALECT_NVPRIMS_IR_INLINER_H

#include "mlir/Transforms/InliningUtils.h"

namespace mlir::nvprims {

struct Inliner : DialectInlinerInterface {
  using DialectInlinerInterface::DialectInlinerInterface;
  bool isLegalToInline(Operation *, Region *, bool, IRMapping &) const final {
    return true;
  }
};

} // namespace mlir::nvprims

#endif // NVPRIMS_LIB_DIALECT_NVPRIMS_IR_INLINER_H
