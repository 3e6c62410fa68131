//===- HostConverter.cpp - Rebuilds a host program in other ops -----------===//

#include "KernelGen/Host/HostConverter.h"

using namespace mlir;
using namespace mlir::nvprims;

SmallVector<Value> HostConverter::get(ValueRange values) const {
  return llvm::map_to_vector(values, [&](Value value) { return get(value); });
}

Type HostConverter::getType(Type type) const {
  return isa<nvkernel::MemoryType>(type) ? memoryType : type;
}

SmallVector<Type> HostConverter::getTypes(TypeRange types) const {
  return llvm::map_to_vector(types, [&](Type type) { return getType(type); });
}

LogicalResult HostConverter::convert(Block &block) {
  for (Operation &op : block) {
    b.setLoc(op.getLoc());
    if (isa<nvkernel::NVKernelDialect>(op.getDialect())) {
      if (failed(convertOwn(&op)))
        return failure();
      continue;
    }
    Operation *copy = b.cloneWithoutRegions(op, mapping);
    for (Value result : copy->getResults())
      result.setType(getType(result.getType()));
    for (auto [from, to] : llvm::zip(op.getRegions(), copy->getRegions())) {
      if (from.empty())
        continue;
      OpBuilder::InsertionGuard restore(b);
      b.createBlock(&to);
      for (Value argument : from.getArguments())
        mapping.map(argument,
                    to.addArgument(getType(argument.getType()), op.getLoc()));
      if (failed(convert(from.front())))
        return failure();
    }
  }
  return success();
}
