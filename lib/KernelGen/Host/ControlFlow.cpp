//===- ControlFlow.cpp - Branches and loops in a host function ------------===//
//
// A tensor enters or leaves a region as a row-major allocation of its own,
// which travels as its address and its dynamic sizes. Whoever receives it frees
// it.
//
//===----------------------------------------------------------------------===//

#include "KernelGen/Host/HostFunction.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "nvprims/Dialect/NVPrims/IR/NVPrims.h"

using namespace mlir;
using namespace mlir::nvprims;

SmallVector<Type> HostFunction::getCarriedTypes(TypeRange types) {
  SmallVector<Type> carried;
  for (Type type : types) {
    auto tensor = dyn_cast<RankedTensorType>(type);
    carried.push_back(tensor           ? pointer
                      : type.isIndex() ? b.getI64Type()
                                       : type);
    carried.append(tensor ? tensor.getNumDynamicDims() : 0, b.getI64Type());
  }
  return carried;
}

SmallVector<HostFunction::Buffer>
HostFunction::createCarriedBuffers(ValueRange values) {
  return llvm::map_to_vector(values, [&](Value value) {
    auto tensor = dyn_cast<RankedTensorType>(value.getType());
    return tensor ? createBuffer(Storage::Kind::Yielded, value,
                                 getRowMajorOrder(tensor.getRank()))
                  : Buffer();
  });
}

SmallVector<Value> HostFunction::carry(ValueRange values,
                                       ArrayRef<Buffer> destinations) {
  SmallVector<Value> carried;
  for (auto [value, destination] : llvm::zip(values, destinations)) {
    if (!destination.storage) {
      carried.push_back(getScalar(value));
      continue;
    }
    carried.push_back(getAddress(destination));
    for (auto [size, stated] :
         llvm::zip(sizes.getSizes(value), getTensorType(value).getShape()))
      if (ShapedType::isDynamic(stated))
        carried.push_back(evaluate(size));
  }
  return carried;
}

void HostFunction::bindCarried(ValueRange values, ValueRange carried) {
  auto position = carried.begin();
  auto next = [&] { return *position++; };
  for (Value value : values) {
    auto tensor = dyn_cast<RankedTensorType>(value.getType());
    if (!tensor) {
      bindScalar(value, next());
      continue;
    }
    Value address = next();
    bindSizes(value, next);
    bind(value, adopt(Storage::Kind::Temporary, value, address,
                      getRowMajorOrder(tensor.getRank())));
  }
}

/// Lowers `from` into a new block of `to`, with the same kind of terminator.
LogicalResult HostFunction::lowerRegion(Region &from, Region &to) {
  Block &block = from.front();
  SmallVector<Type> types = getCarriedTypes(block.getArgumentTypes());
  OpBuilder::InsertionGuard restore(b);
  Block *host = b.createBlock(&to, {}, types,
                              SmallVector<Location>(types.size(), b.getLoc()));
  findLastUses(block);
  bindCarried(block.getArguments(), host->getArguments());

  Operation *terminator = block.getTerminator();
  SmallVector<Buffer> destinations =
      createCarriedBuffers(terminator->getOperands());
  SmallVector<SizeAnalysis::Constraint> outerChecks = std::exchange(checks, {});
  if (failed(lowerBlock(block, destinations)))
    return failure();
  checks = std::move(outerChecks);

  SmallVector<Value> carried = carry(terminator->getOperands(), destinations);
  if (!isa<scf::ConditionOp>(terminator)) {
    scf::YieldOp::create(b, carried);
    return success();
  }
  // A loop ends after a failure, whatever its own condition says.
  Value goesOn =
      LLVM::AndOp::create(b, carried[0], interface.isHealthy(b, getContext()));
  scf::ConditionOp::create(b, goesOn, ArrayRef(carried).drop_front());
  return success();
}

LogicalResult HostFunction::lowerIf(Operation *op) {
  auto host = scf::IfOp::create(b, getCarriedTypes(op->getResultTypes()),
                                getScalar(op->getOperand(0)),
                                /*addThenBlock=*/false, /*addElseBlock=*/false);
  for (auto [from, to] : llvm::zip(op->getRegions(), host->getRegions()))
    if (!from.empty() && failed(lowerRegion(from, to)))
      return failure();
  bindCarried(op->getResults(), host.getResults());
  return success();
}

LogicalResult HostFunction::lowerWhile(Operation *op) {
  SmallVector<Buffer> initial = createCarriedBuffers(op->getOperands());
  for (auto [value, destination] : llvm::zip(op->getOperands(), initial))
    if (destination.storage && failed(copyInto(value, destination)))
      return failure();
  auto host = scf::WhileOp::create(b, getCarriedTypes(op->getResultTypes()),
                                   carry(op->getOperands(), initial));
  for (auto [from, to] : llvm::zip(op->getRegions(), host->getRegions()))
    if (failed(lowerRegion(from, to)))
      return failure();
  bindCarried(op->getResults(), host.getResults());
  return success();
}
