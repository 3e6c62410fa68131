//===- ControlFlow.cpp - Branches and loops in a host program -------------===//
//
// A tensor enters or leaves a region as a row-major allocation of its own,
// which travels as its address and its dynamic sizes. Whoever receives it frees
// it. But a tensor of steady sizes stays in one place in a counted loop, where
// each iteration overwrites it, and so does the static result of a branch.
//
//===----------------------------------------------------------------------===//

#include "KernelGen/Outline/Outliner.h"

#include "Dialect/NVPrims/IR/Builders.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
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

/// Returns those of `values` that travel, as they have no address to stay at.
static auto getMoving(auto &&values, ArrayRef<Value> addresses) {
  SmallVector<std::decay_t<decltype(values[0])>> moving;
  for (auto [value, address] : llvm::zip(values, addresses))
    if (!address)
      moving.push_back(value);
  return moving;
}

/// Returns `place`, which lies at `address`, as a region sees it.
static Buffer borrow(Placement &placement, Value tensor, const Buffer &place,
                     Value address) {
  Buffer buffer = placement.adopt(Storage::Kind::Borrowed, tensor, address,
                                  getOrder(tensor));
  buffer.layout.strides = place.layout.strides;
  return buffer;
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

void Outliner::receiveAll(ValueRange values, ValueRange slots) {
  for (Value value : values)
    receive(value, slots);
}

/// Lowers a block whose arguments are bound, and returns what it passes on.
FailureOr<SmallVector<Value>> Outliner::lowerBody(Block &block) {
  ValueRange yielded = block.getTerminator()->getOperands();
  SmallVector<Buffer> destinations = createCarriedBuffers(yielded);
  llvm::SaveAndRestore outerChecks(scalars.checks, {});
  if (failed(lowerBlock(block, yielded, destinations)))
    return failure();
  return carry(yielded, destinations);
}

/// Gives `to` the regions of `from`, with the same kinds of terminator.
LogicalResult Outliner::lowerRegions(Operation *from, Operation *to) {
  for (auto [source, region] :
       llvm::zip(from->getRegions(), to->getRegions())) {
    Block &block = source.front();
    SmallVector<Type> types = getCarriedTypes(block.getArgumentTypes());
    OpBuilder::InsertionGuard restore(b);
    b.createBlock(&region, {}, types,
                  SmallVector<Location>(types.size(), b.getLoc()));
    placement.findLastUses(block);
    receiveAll(block.getArguments(), region.getArguments());
    FailureOr<SmallVector<Value>> carried = lowerBody(block);
    if (failed(carried))
      return failure();
    if (isa<scf::ConditionOp>(block.getTerminator()))
      scf::ConditionOp::create(b, carried->front(),
                               ArrayRef(*carried).drop_front());
    else
      scf::YieldOp::create(b, *carried);
  }
  receiveAll(from->getResults(), to->getResults());
  return success();
}

LogicalResult Outliner::lowerIf(scf::IfOp branch) {
  SmallVector<Buffer> places(branch.getNumResults());
  SmallVector<Value> addresses(places.size());
  for (auto [result, place, address] :
       llvm::zip(branch.getResults(), places, addresses)) {
    auto type = dyn_cast<RankedTensorType>(result.getType());
    if (!type || !type.hasStaticShape())
      continue;
    place = placement.getPlaceOrTemporary(result);
    address = placement.getAddress(place);
    placement.bind(result, place);
  }
  SmallVector<Value> moving =
      getMoving(ValueRange(branch.getResults()), addresses);
  auto lowered =
      scf::IfOp::create(b, getCarriedTypes(ValueRange(moving).getTypes()),
                        scalars.get(branch.getCondition()),
                        /*addThenBlock=*/false, /*addElseBlock=*/false);
  for (auto [source, region] :
       llvm::zip(branch->getRegions(), lowered->getRegions())) {
    if (source.empty())
      continue;
    Block &block = source.front();
    OpBuilder::InsertionGuard restore(b);
    b.createBlock(&region);
    placement.findLastUses(block);
    ValueRange yielded = block.getTerminator()->getOperands();
    SmallVector<Buffer> destinations = createCarriedBuffers(yielded);
    for (auto [result, place, address, destination] :
         llvm::zip(branch.getResults(), places, addresses, destinations))
      if (address)
        destination = borrow(placement, result, place, address);
    llvm::SaveAndRestore outerChecks(scalars.checks, {});
    if (failed(lowerBlock(block, yielded, destinations)))
      return failure();
    scf::YieldOp::create(b, carry(getMoving(yielded, addresses),
                                  getMoving(destinations, addresses)));
  }
  receiveAll(moving, lowered.getResults());
  return success();
}

/// Lowers the cases from `number` on, as a chain of branches.
LogicalResult Outliner::lowerSwitch(scf::IndexSwitchOp choice, unsigned number,
                                    SmallVectorImpl<Value> &carried) {
  auto lowerCase = [&](Block &block) {
    placement.findLastUses(block);
    FailureOr<SmallVector<Value>> values = lowerBody(block);
    carried = values.value_or(SmallVector<Value>());
    return LogicalResult(values);
  };
  // Even a lone default gets a block of its own, at whose end it frees memory.
  bool hasCases = choice.getNumCases() != 0;
  if (number != 0 && number >= choice.getNumCases())
    return lowerCase(choice.getDefaultBlock());
  Value matches = hasCases ? Integers(b, b.getI64Type())
                                 .equal(scalars.get(choice.getArg()),
                                        choice.getCases()[number])
                           : Integers(b, b.getI1Type()).get(1);
  auto branch =
      scf::IfOp::create(b, getCarriedTypes(choice.getResultTypes()), matches,
                        /*addThenBlock=*/true, /*addElseBlock=*/true);
  OpBuilder::InsertionGuard restore(b);
  b.setInsertionPointToStart(branch.thenBlock());
  if (failed(lowerCase(hasCases ? choice.getCaseBlock(number)
                                : choice.getDefaultBlock())))
    return failure();
  scf::YieldOp::create(b, carried);
  b.setInsertionPointToStart(branch.elseBlock());
  if (failed(lowerSwitch(choice, number + 1, carried)))
    return failure();
  scf::YieldOp::create(b, carried);
  carried.assign(branch.result_begin(), branch.result_end());
  return success();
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

/// The host's loop is an scf.while, which a failure can end.
LogicalResult Outliner::lowerFor(scf::ForOp loop) {
  Value step = scalars.get(loop.getStep());
  Value end = scalars.get(loop.getUpperBound());
  auto less = [&](Value lhs, Value rhs) {
    return arith::CmpIOp::create(b,
                                 loop.getUnsignedCmp()
                                     ? arith::CmpIPredicate::ult
                                     : arith::CmpIPredicate::slt,
                                 lhs, rhs);
  };
  if (getConstantIntValue(loop.getStep()).value_or(0) <= 0)
    nvkernel::CheckOp::create(b, less(Integers(b, step.getType()).get(0), step),
                              "'scf.for' op needs a positive step", {});

  SmallVector<Buffer> places = createCarriedBuffers(loop.getInitArgs());
  SmallVector<Value> addresses(places.size());
  for (auto [init, argument, result, place, address] :
       llvm::zip(loop.getInitArgs(), loop.getRegionIterArgs(),
                 loop.getResults(), places, addresses)) {
    if (keepsItsSizes(argument)) {
      place = placement.getPlaceOrTemporary(result);
      address = placement.getAddress(place);
      placement.bind(result, place);
    }
    if (place.storage && failed(copyInto(init, place)))
      return failure();
  }
  SmallVector<Value> initial =
      carry(getMoving(ValueRange(loop.getInitArgs()), addresses),
            getMoving(places, addresses));
  initial.insert(initial.begin(), scalars.get(loop.getLowerBound()));
  auto counted = scf::WhileOp::create(
      b, ValueRange(initial).getTypes(), initial,
      [&](OpBuilder &, Location, ValueRange values) {
        scf::ConditionOp::create(b, less(values[0], end), values);
      },
      /*afterBuilder=*/nullptr);
  {
    OpBuilder::InsertionGuard restore(b);
    b.setInsertionPointToStart(counted.getAfterBody());
    Block &body = *loop.getBody();
    ValueRange slots = counted.getAfterArguments();
    ValueRange yielded = loop.getYieldedValues();
    placement.findLastUses(body);
    scalars.bind(loop.getInductionVar(), slots[0]);
    receiveAll(getMoving(ValueRange(loop.getRegionIterArgs()), addresses),
               slots.drop_front());
    SmallVector<Buffer> destinations = createCarriedBuffers(yielded);
    for (auto [argument, place, address, destination] :
         llvm::zip(loop.getRegionIterArgs(), places, addresses, destinations)) {
      if (!address)
        continue;
      destination = borrow(placement, argument, place, address);
      destination.storage->overwritten = argument;
      placement.bind(argument, destination);
    }
    llvm::SaveAndRestore outerChecks(scalars.checks, {});
    if (failed(lowerBlock(body, yielded, destinations)))
      return failure();
    SmallVector<Value> next = carry(getMoving(yielded, addresses),
                                    getMoving(destinations, addresses));
    next.insert(next.begin(), arith::AddIOp::create(b, slots[0], step));
    scf::YieldOp::create(b, next);
  }
  receiveAll(getMoving(ValueRange(loop.getResults()), addresses),
             counted.getResults().drop_front());
  return success();
}

/// Returns the one slice that each iteration writes of `shared`, which it does
/// not read, or null.
static tensor::ParallelInsertSliceOp getSoleInsert(BlockArgument shared) {
  auto insert =
      shared.hasOneUse()
          ? dyn_cast<tensor::ParallelInsertSliceOp>(*shared.user_begin())
          : nullptr;
  return insert && insert.getDest() == shared && insert.hasUnitStride() &&
                 insert.getSourceType().getRank() ==
                     insert.getDestType().getRank()
             ? insert
             : nullptr;
}

LogicalResult Outliner::lowerForall(scf::ForallOp loop) {
  if (nvkernel::targetsCuda(loop->getParentOfType<ModuleOp>()) ||
      !loop.isNormalized() ||
      !llvm::all_of(loop.getRegionOutArgs(), getSoleInsert))
    return loop.emitOpError(
        "can be compiled only for the CPU, from 0 in steps of 1, and where "
        "it only writes one dense slice of each result");
  SmallVector<Buffer> places;
  for (auto [init, result] : llvm::zip(loop.getOutputs(), loop.getResults())) {
    Buffer place = places.emplace_back(placement.getPlaceOrTemporary(result));
    placement.getAddress(place);
    if (!loop->hasAttr(kWritesAllAttrName) && failed(copyInto(init, place)))
      return failure();
    placement.bind(result, place);
  }
  Integers integers(b, b.getI64Type());
  Value count = integers.get(1);
  SmallVector<Value> bounds;
  for (OpFoldResult bound : loop.getMixedUpperBound()) {
    bounds.push_back(integers.max(scalars.evaluate(sizes.getIndex(bound)), 0));
    count = integers.mul(count, bounds.back());
  }

  auto tasks = nvkernel::TasksOp::create(b, count);
  OpBuilder::InsertionGuard restore(b);
  Value task = b.createBlock(&tasks.getRegion(), {}, b.getI64Type(), b.getLoc())
                   ->getArgument(0);
  for (size_t axis : llvm::reverse(llvm::seq(bounds.size()))) {
    scalars.bind(loop.getBody()->getArgument(axis),
                 integers.rem(task, bounds[axis]));
    task = integers.div(task, bounds[axis]);
  }
  SmallVector<Value> parts;
  for (auto [shared, place] : llvm::zip(loop.getRegionOutArgs(), places)) {
    parts.push_back(getSoleInsert(shared).getSource());
    place = getPart(getSoleInsert(shared), place);
  }
  placement.findLastUses(*loop.getBody());
  llvm::SaveAndRestore outerChecks(scalars.checks, {});
  if (failed(lowerBlock(*loop.getBody(), parts, places)))
    return failure();
  return tasks.verify();
}
