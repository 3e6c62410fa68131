//===- Buffers.cpp - Where a host function keeps its tensors, and how long ===//

#include "KernelGen/Host/HostFunction.h"

#include "Dialect/NVTensor/IR/LibraryOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "nvprims/Dialect/NVPrims/IR/NVPrims.h"

using namespace mlir;
using namespace mlir::nvprims;

static Operation *getLater(Operation *lhs, Operation *rhs) {
  return !lhs || (rhs && lhs->isBeforeInBlock(rhs)) ? rhs : lhs;
}

/// Finds the last op of its own block that reads each tensor or an alias of it.
void HostFunction::findLastUses(Block &block) {
  auto find = [&](Value value, Operation *last) {
    for (Operation *user : value.getUsers()) {
      if (isa<tensor::DimOp>(user))
        continue;
      last = getLater(last, block.findAncestorOpInBlock(*user));
      if (isAliasOp(user) && user->getBlock() == &block)
        last = getLater(last, lastUses.lookup(user->getResult(0)));
    }
    lastUses[value] = last;
  };
  for (Operation &op : llvm::reverse(block))
    for (Value result : op.getResults())
      find(result, &op);
  for (Value argument : block.getArguments())
    find(argument, &block.front());
}

/// Works back from the results, each cat and each extern call to the ops that
/// make their elements, so that these can write in the right place at once.
void HostFunction::findPlaces(Block &block, ArrayRef<Buffer> destinations) {
  // The tensors in memory that an update goes on to change.
  DenseSet<Value> transient;
  auto propose = [&](Value tensor, const Buffer &place, bool isTransient) {
    if (tensor.getParentBlock() != &block ||
        (isTransient && !tensor.hasOneUse()))
      return;
    if (places.try_emplace(tensor, place).second && isTransient)
      transient.insert(tensor);
  };
  auto getOrCreatePlace = [&](Value tensor) {
    auto found = places.find(tensor);
    if (found != places.end() && !found->second.storage->overwritten)
      return found->second;
    Buffer place = createTemporary(tensor);
    places.try_emplace(tensor, place);
    return place;
  };
  // What an update changes is made in the place of its result, unless it is
  // read again.
  auto proposeUpdate = [&](Value input, Value result) {
    if (input.getParentBlock() != &block ||
        lastUses.lookup(input) != result.getDefiningOp())
      return;
    Buffer place =
        places.contains(result) ? places[result] : getOrCreatePlace(result);
    if (places.try_emplace(input, place).second)
      transient.insert(input);
  };
  auto isOnlyReadThrough = [&](Value input, Operation &op) {
    return llvm::count_if(op.getOperands(), [&](Value operand) {
             while (operand != input && operand.getDefiningOp() &&
                    isAliasOp(operand.getDefiningOp()))
               operand = operand.getDefiningOp()->getOperand(0);
             return operand == input;
           }) == 1;
  };

  for (auto [value, destination] :
       llvm::zip(block.getTerminator()->getOperands(), destinations))
    if (destination.storage)
      propose(value, destination, /*isTransient=*/false);

  for (Operation &op : llvm::reverse(block)) {
    for (OpOperand &operand : op.getOpOperands())
      if (nvtensor::getOperandLayout(operand))
        propose(operand.get(), createShared(operand), /*isTransient=*/false);
    if (op.getNumResults() != 1)
      continue;
    Value result = op.getResult(0);
    if (isa<CatOp, ComplexOp>(op)) {
      // Pieces are written one by one, so never over an argument.
      Buffer whole = places[result] = getOrCreatePlace(result);
      SmallVector<Poly> shape = sizes.getSizes(result);
      for (auto [operand, piece] :
           llvm::zip(op.getOperands(), getPieces(&op, whole.layout, sizes))) {
        SmallVector<Poly> pieceShape = sizes.getSizes(operand);
        if (auto cat = dyn_cast<CatOp>(op))
          pieceShape[cat.getDim()] = shape[cat.getDim()];
        if (pieceShape == shape)
          propose(operand, {whole.storage, piece}, transient.contains(result));
      }
    } else if (auto insert = dyn_cast<tensor::InsertSliceOp>(op)) {
      proposeUpdate(insert.getDest(), result);
    } else if (Value input = getScatterInput(&op)) {
      if (readsScatterInputOnce(&op) && isOnlyReadThrough(input, op))
        proposeUpdate(input, result);
    } else if (isAliasOp(&op) && places.contains(result)) {
      Buffer place = places[result];
      if (std::optional<Strided> layout =
              getOperandAlias(&op, place.layout, sizes))
        propose(op.getOperand(0), {place.storage, *layout},
                transient.contains(result));
    }
  }
}

std::optional<HostFunction::Buffer>
HostFunction::getPlace(Value tensor, Operation *producer) {
  auto found = places.find(tensor);
  if (found == places.end())
    return std::nullopt;
  auto [storage, layout] = found->second;
  auto isKnown = [&](const Poly &poly) { return canEvaluate(poly); };
  if (!isKnown(storage->bytes) || !isKnown(layout.offset) ||
      !llvm::all_of(layout.strides, isKnown))
    return std::nullopt;
  if (storage->kind == Storage::Kind::Result &&
      !llvm::all_of(sizes.getSizes(getReturned(storage->resultNumber)),
                    isKnown))
    return std::nullopt;
  // An argument is overwritten only by its last reader or later, and only by a
  // kernel, whose reads can be examined.
  if (Value argument = storage->overwritten)
    if (!isa<FusionOp, tensor::InsertSliceOp>(producer) ||
        producer->isBeforeInBlock(storage->lastReader) ||
        llvm::is_contained(layout.strides, Poly(0)) ||
        sizes.getNumElements(tensor) != sizes.getNumElements(argument))
      return std::nullopt;
  return found->second;
}

Value HostFunction::getReturned(unsigned number) {
  return function.front().getTerminator()->getOperand(number);
}

HostFunction::Buffer HostFunction::createBuffer(Storage::Kind kind,
                                                Value tensor,
                                                ArrayRef<int64_t> order) {
  SmallVector<Poly> shape = sizes.getSizes(tensor);
  Poly bytes = getProduct(shape) * getByteWidth(getElementTypeOrSelf(tensor));
  return {&storages.emplace_back(Storage{kind, bytes}),
          Strided::getDense(shape, order)};
}

HostFunction::Buffer HostFunction::createTemporary(Value tensor) {
  return createBuffer(Storage::Kind::Temporary, tensor,
                      layouts.getOrder(tensor));
}

HostFunction::Buffer HostFunction::createShared(OpOperand &operand) {
  Buffer buffer =
      createBuffer(Storage::Kind::Temporary, operand.get(),
                   getStatedOrder(nvtensor::getOperandLayout(operand),
                                  getTensorType(operand.get()).getRank()));
  buffer.storage->isShared = true;
  return buffer;
}

HostFunction::Buffer HostFunction::adopt(Storage::Kind kind, Value tensor,
                                         Value address,
                                         ArrayRef<int64_t> order) {
  Buffer buffer = createBuffer(kind, tensor, order);
  buffer.storage->address = address;
  buffer.storage->block = tensor.getParentBlock();
  return buffer;
}

void HostFunction::bind(Value tensor, const Buffer &buffer) {
  buffers[tensor] = buffer;
  Storage *storage = buffer.storage;
  Operation *last = lastUses.at(tensor);
  keepUntil(storage, last);
  if (storage->block == last->getBlock())
    storage->lastReader = getLater(storage->lastReader, last);
}

void HostFunction::keepUntil(Storage *storage, Operation *op) {
  if (!storage->block)
    storage->block = op->getBlock();
  // Memory of an outer block outlives the op whose region reads it.
  if (storage->kind != Storage::Kind::Temporary ||
      storage->block != op->getBlock() ||
      getLater(storage->lastUse, op) == storage->lastUse)
    return;
  storage->lastUse = op;
  releases[op].push_back(storage);
}

void HostFunction::release(Storage &storage) {
  if (storage.arenaOffset)
    arena.release(*storage.arenaOffset);
  else if (BlockArgument argument = storage.released)
    interface.callRuntime(
        b, "nvprimsRtRelease", {},
        {getContext(), integers.get(argument.getArgNumber())});
  else
    interface.callRuntime(b, "nvprimsRtFree", {},
                          {getContext(), storage.address});
  storage.address = {};
}

void HostFunction::releaseAfter(Operation *op) {
  for (Storage *storage : releases.lookup(op))
    if (storage->lastUse == op && storage->address)
      release(*storage);
}

void HostFunction::allocate(Storage &storage, Value bytes) {
  std::optional<int64_t> known = getConstantIntValue(bytes);
  if (storage.kind == Storage::Kind::Temporary && known && !storage.isShared &&
      !interface.getModule()->hasAttr(ModuleInterface::kNoArenaAttrName)) {
    storage.arenaOffset = arena.allocate(*known);
    storage.address =
        LLVM::GEPOp::create(b, pointer, b.getI8Type(), arenaAddress,
                            ValueRange(integers.get(*storage.arenaOffset)));
    return;
  }
  if (storage.kind != Storage::Kind::Result) {
    storage.address = interface.callRuntime(
        b, storage.isShared ? "nvprimsRtAllocShared" : "nvprimsRtAlloc",
        pointer, {getContext(), bytes});
    return;
  }

  Value slots = lowered.host.getArgument(1);
  unsigned number = storage.resultNumber;
  int64_t first = resultSlots[number], slot = first + 1;
  Value given = loadSlot(slots, first, pointer);
  for (auto [size, stated] : llvm::zip(sizes.getSizes(getReturned(number)),
                                       lowered.info.results[number].sizes)) {
    if (stated != abi::kDynamic)
      continue;
    Value actual = evaluate(size);
    Value expected = loadSlot(slots, slot, b.getI64Type());
    Value isOpen = LLVM::ICmpOp::create(b, LLVM::ICmpPredicate::eq, given,
                                        LLVM::ZeroOp::create(b, pointer));
    interface.emitCheck(
        b, getContext(),
        arith::OrIOp::create(b, isOpen, integers.equal(actual, expected)),
        "result " + Twine(number) +
            " has size {0}, but its buffer has size {1}",
        actual, expected);
    LLVM::StoreOp::create(b, actual, getSlot(slots, slot++));
  }
  SmallVector<Value> arguments = {getContext(), integers.get(number), given,
                                  bytes};
  if (storage.adopted)
    arguments.push_back(storage.adopted);
  storage.address = interface.callRuntime(
      b, storage.adopted ? "nvprimsRtAdoptResult" : "nvprimsRtResult", pointer,
      arguments);
  LLVM::StoreOp::create(b, storage.address, getSlot(slots, first));
}

Value HostFunction::allocateScratch(Value bytes) {
  Storage &storage = scratch.emplace_back(Storage{Storage::Kind::Temporary});
  allocate(storage, bytes);
  return storage.address;
}

Value HostFunction::getAddress(const Buffer &buffer) {
  Storage &storage = *buffer.storage;
  keepUntil(&storage, current);
  if (!storage.address)
    allocate(storage, evaluate(storage.bytes));
  if (buffer.layout.offset == 0)
    return storage.address;
  return LLVM::GEPOp::create(b, pointer, b.getI8Type(), storage.address,
                             ValueRange(evaluate(buffer.layout.offset)));
}

FailureOr<HostFunction::Buffer> HostFunction::getBuffer(Value tensor) {
  if (auto found = buffers.find(tensor); found != buffers.end())
    return found->second;
  Buffer copy = createTemporary(tensor);
  if (failed(copyInto(tensor, copy)))
    return failure();
  return copy;
}

HostFunction::Storage *HostFunction::getStorage(Value tensor) {
  while (!buffers.contains(tensor) && isAliasOp(tensor.getDefiningOp()))
    tensor = tensor.getDefiningOp()->getOperand(0);
  return buffers.lookup(tensor).storage;
}

bool HostFunction::liesAt(Value tensor, const Buffer &place) {
  auto found = buffers.find(tensor);
  return found != buffers.end() && found->second.storage == place.storage &&
         found->second.layout.matches(place.layout, sizes.getSizes(tensor));
}

/// Makes the host's own memory a result, if `tensor` fills it as `result`
/// wants.
bool HostFunction::handOver(Value tensor, const Buffer &result) {
  auto [storage, layout] = buffers.lookup(tensor);
  if (!storage || !storage->isShared || storage->isKept ||
      result.storage->kind != Storage::Kind::Result ||
      result.storage->address || storage->bytes != result.storage->bytes ||
      !layout.matches(result.layout, sizes.getSizes(tensor)))
    return false;
  storage->isKept = true;
  result.storage->adopted = storage->address;
  getAddress(result);
  return true;
}

LogicalResult
HostFunction::storeTerminatorOperands(Operation *terminator,
                                      ArrayRef<Buffer> destinations) {
  // Arguments are overwritten last, and from copies where one feeds another.
  SmallVector<std::tuple<Value, Buffer, std::optional<Buffer>>, 0> overwrites;
  for (auto [value, destination] :
       llvm::zip(terminator->getOperands(), destinations)) {
    if (!destination.storage)
      continue;
    if (!destination.storage->overwritten) {
      if (!handOver(value, destination) && failed(copyInto(value, destination)))
        return failure();
    } else if (!liesAt(value, destination)) {
      std::optional<Buffer> copy;
      if (Storage *source = getStorage(value); source && source->overwritten)
        if (failed(copyInto(value, copy.emplace(createTemporary(value)))))
          return failure();
      overwrites.emplace_back(value, destination, copy);
    }
  }
  for (auto &[value, destination, copy] : overwrites) {
    if (copy)
      buffers[value] = *copy;
    if (failed(copyInto(value, destination)))
      return failure();
  }
  return success();
}
