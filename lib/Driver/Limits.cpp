//===- Limits.cpp - What no target can compile ----------------------------===//

#include "Limits.h"

#include "Dialect/NVPrims/IR/SizeRule.h"
#include "KernelGen/Host/ModuleInterface.h"
#include "Source.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "llvm/Support/CheckedArithmetic.h"

using namespace mlir;
using namespace mlir::nvprims;

constexpr int64_t kMaxElements = int64_t{1} << kMaxElementsLog2;

static LogicalResult checkType(Type type, Location loc) {
  if (isa<UnrankedTensorType>(type))
    return emitError(loc) << "the rank of " << type << " must be known";
  auto tensor = dyn_cast<RankedTensorType>(type);
  if (!tensor)
    return success();
  if (tensor.getRank() > NVPRIMS_MAX_RANK)
    return emitError(loc) << "a tensor has " << tensor.getRank()
                          << " axes, and the limit is " << NVPRIMS_MAX_RANK;
  if (!getDType(tensor.getElementType()) && !tensor.getElementType().isIndex())
    return emitError(loc) << "unsupported element type "
                          << tensor.getElementType();
  int64_t count = 1;
  for (int64_t size : tensor.getShape()) {
    count = llvm::checkedMul(count, std::max<int64_t>(size, 1))
                .value_or(kMaxElements + 1);
    if (count > kMaxElements)
      return emitError(loc)
             << type << " has more than the limit of 2^48 elements";
  }
  return success();
}

static LogicalResult checkResource(DenseResourceElementsAttr attr,
                                   Location loc) {
  DenseResourceElementsHandle handle = attr.getRawHandle();
  if (!handle.getBlob())
    return emitError(loc) << "resource '" << handle.getKey()
                          << "' has no data; it may have been elided";
  size_t wanted =
      attr.getNumElements() * (attr.getElementType().isIndex()
                                   ? 8
                                   : getByteWidth(attr.getElementType()));
  if (size_t bytes = handle.getBlob()->getData().size(); bytes != wanted)
    return emitError(loc) << "resource '" << handle.getKey() << "' has "
                          << bytes << " bytes, but " << attr.getType()
                          << " takes " << wanted;
  return success();
}

LogicalResult nvprims::checkLimits(ModuleOp module) {
  bool ok = true;
  DenseSet<Type> seen;
  auto check = [&](Value value) {
    if (ok && seen.insert(value.getType()).second)
      ok = succeeded(checkType(value.getType(), value.getLoc()));
  };
  module.walk([&](Block *block) {
    llvm::for_each(block->getArguments(), check);
    for (Operation &op : *block)
      llvm::for_each(op.getResults(), check);
  });
  forEachResource(module, [&](Operation *op, DenseResourceElementsAttr attr) {
    ok = ok && succeeded(checkType(attr.getType(), op->getLoc())) &&
         succeeded(checkResource(attr, op->getLoc()));
  });
  return success(ok);
}
