//===- ControlFlow.cpp - Branches and loops in a host program -------------===//
//
// A tensor enters or leaves a region as a row-major allocation of its own,
// which travels as its address and its dynamic sizes. Whoever receives it frees
// it.
//
//===----------------------------------------------------------------------===//

#include "KernelGen/Outline/Outliner.h"

#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace mlir::nvprims;

static SmallVector<Type> getCarriedTypes(TypeRange types) {
  SmallVector<Type> carried;
  for (Type type : types) {
    if (isa<RankedTensorType, IndexType>(type))
      carried.append(nvkernel::getSlotTypes(type));
    else
      carried.push_back(type);
  }
  return carried;
}

SmallVector<Buffer> Outliner::createCarriedBuffers(ValueRange values) {
  return llvm::map_to_vector(values, [&](Value value) {
    auto tensor = dyn_cast<RankedTensorType>(value.getType());
    return tensor ? placement.createBuffer(Storage::Kind::Yielded, value,
                                           getRowMajorOrder(tensor.getRank()))
                  : Buffer();
  });
}

SmallVector<Value> Outliner::carry(ValueRange values,
                                   ArrayRef<Buffer> destinations) {
  SmallVector<Value> carried;
  for (auto [value, destination] : llvm::zip(values, destinations)) {
    if (!destination.storage) {
      carried.push_back(scalars.get(value));
      continue;
    }
    carried.push_back(placement.getAddress(destination));
    carried.append(scalars.getDynamicSizes(value));
  }
  return carried;
}

/// Gives `to` the regions of `from`, with the same kinds of terminator.
LogicalResult Outliner::lowerRegions(Operation *from, Operation *to) {
  auto receiveAll = [&](ValueRange values, ValueRange slots) {
    for (Value value : values)
      receive(value, slots);
  };
  for (auto [source, region] :
       llvm::zip(from->getRegions(), to->getRegions())) {
    if (source.empty())
      continue;
    Block &block = source.front();
    SmallVector<Type> types = getCarriedTypes(block.getArgumentTypes());
    OpBuilder::InsertionGuard restore(b);
    b.createBlock(&region, {}, types,
                  SmallVector<Location>(types.size(), b.getLoc()));
    placement.findLastUses(block);
    receiveAll(block.getArguments(), region.getArguments());

    ValueRange yielded = block.getTerminator()->getOperands();
    SmallVector<Buffer> destinations = createCarriedBuffers(yielded);
    llvm::SaveAndRestore outerChecks(scalars.checks, {});
    if (failed(lowerBlock(block, destinations)))
      return failure();
    SmallVector<Value> carried = carry(yielded, destinations);
    if (isa<scf::ConditionOp>(block.getTerminator()))
      scf::ConditionOp::create(b, carried[0], ArrayRef(carried).drop_front());
    else
      scf::YieldOp::create(b, carried);
  }
  receiveAll(from->getResults(), to->getResults());
  return success();
}

LogicalResult Outliner::lowerIf(scf::IfOp branch) {
  return lowerRegions(
      branch,
      scf::IfOp::create(b, getCarriedTypes(branch.getResultTypes()),
                        scalars.get(branch.getCondition()),
                        /*addThenBlock=*/false, /*addElseBlock=*/false));
}

LogicalResult Outliner::lowerWhile(scf::WhileOp loop) {
  SmallVector<Buffer> initial = createCarriedBuffers(loop.getInits());
  for (auto [value, destination] : llvm::zip(loop.getInits(), initial))
    if (destination.storage && failed(copyInto(value, destination)))
      return failure();
  SmallVector<Value> carried = carry(loop.getInits(), initial);
  return lowerRegions(
      loop,
      scf::WhileOp::create(b, getCarriedTypes(loop.getResultTypes()), carried));
}
