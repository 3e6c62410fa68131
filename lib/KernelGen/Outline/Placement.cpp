//===- Placement.cpp - Where each tensor of a function lies ---------------===//

#include "KernelGen/Outline/Placement.h"

#include "Dialect/NVPrims/IR/Tags.h"
#include "Dialect/NVTensor/IR/LibraryOps.h"
#include "KernelGen/Outline/KernelBuilder.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "nvprims/Dialect/NVPrims/IR/NVPrims.h"

using namespace mlir;
using namespace mlir::nvprims;

/// In training, a temporary of this size comes from the host's allocator. What
/// saved tensors give back can then hold it, and it can later hold a gradient.
/// The allocator takes about a microsecond, and a pass over these bytes ten.
constexpr double kMinHostBytes = 1 << 18;

static Operation *getLater(Operation *lhs, Operation *rhs) {
  return !lhs || (rhs && lhs->isBeforeInBlock(rhs)) ? rhs : lhs;
}

Value nvprims::getScatterInput(Operation *op) {
  if (op->getNumResults() != 1)
    return {};
  auto scatter = lookThroughFusion(op->getResult(0)).getDefiningOp<ScatterOp>();
  return scatter ? lookThroughFusion(scatter.getInput()) : Value();
}

bool nvprims::readsScatterInputOnce(Operation *op) {
  Operation *scatter = lookThroughFusion(op->getResult(0)).getDefiningOp();
  return scatter->getOperand(0).hasOneUse();
}

/// Finds the last op of its own block that reads each tensor or an alias of it.
void Placement::findLastUses(Block &block) {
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
void Placement::findPlaces(Block &block, ValueRange results,
                           ArrayRef<Buffer> destinations) {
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

  for (auto [value, destination] : llvm::zip(results, destinations))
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

std::optional<Buffer> Placement::getPlace(Value tensor) {
  Operation *producer = tensor.getDefiningOp();
  auto found = places.find(tensor);
  if (found == places.end())
    return std::nullopt;
  auto [storage, layout] = found->second;
  if (!scalars.canEvaluate({storage->bytes, layout.offset}) ||
      !scalars.canEvaluate(layout.strides))
    return std::nullopt;
  if (storage->kind == Storage::Kind::Result &&
      !scalars.canEvaluate(sizes.getSizes(getReturned(storage->resultNumber))))
    return std::nullopt;
  // An argument is overwritten only by its last reader or later, and only by a
  // kernel, whose reads can be examined, or by a matmul that adds to it.
  auto matmul = dyn_cast<nvtensor::MatmulOp>(producer);
  if (Value argument = storage->overwritten)
    if (!(matmul ? matmul.getResidual() == argument
                 : isa<FusionOp, tensor::InsertSliceOp>(producer)) ||
        producer->isBeforeInBlock(storage->lastReader) ||
        llvm::is_contained(layout.strides, Poly(0)) ||
        sizes.getNumElements(tensor) != sizes.getNumElements(argument))
      return std::nullopt;
  return found->second;
}

Buffer Placement::getPlaceOrTemporary(Value tensor) {
  std::optional<Buffer> place = getPlace(tensor);
  return place ? *place : createTemporary(tensor);
}

Value Placement::getReturned(unsigned number) {
  return function.front().getTerminator()->getOperand(number);
}

Buffer Placement::createBuffer(Storage::Kind kind, Value tensor,
                               ArrayRef<int64_t> order) {
  SmallVector<Poly> shape = sizes.getSizes(tensor);
  Poly bytes = getProduct(shape) * getByteWidth(getElementTypeOrSelf(tensor));
  return {&storages.emplace_back(Storage{kind, bytes}),
          Strided::getDense(shape, order)};
}

Buffer Placement::createTemporary(Value tensor) {
  return createBuffer(Storage::Kind::Temporary, tensor, getOrder(tensor));
}

Buffer Placement::createShared(OpOperand &operand) {
  Buffer buffer =
      createBuffer(Storage::Kind::Temporary, operand.get(),
                   getStatedOrder(nvtensor::getOperandLayout(operand),
                                  getTensorType(operand.get()).getRank()));
  buffer.storage->isShared = true;
  return buffer;
}

Buffer Placement::adopt(Storage::Kind kind, Value tensor, Value address,
                        ArrayRef<int64_t> order) {
  Buffer buffer = createBuffer(kind, tensor, order);
  buffer.storage->address = address;
  buffer.storage->block = tensor.getParentBlock();
  if (kind == Storage::Kind::Temporary)
    owned[address.getParentBlock()].emplace_back(address, nullptr);
  return buffer;
}

void Placement::release(Value address, unsigned argument) {
  owned[b.getBlock()].emplace_back(address, b.getI64IntegerAttr(argument));
}

void Placement::freeTemporaries() {
  for (auto [address, argument] : owned.lookup(b.getBlock()))
    nvkernel::FreeOp::create(b, address, argument);
}

void Placement::bind(Value tensor, const Buffer &buffer) {
  Storage *storage = buffer.storage;
  buffers[tensor] = buffer;
  Operation *last = lastUses.at(tensor);
  if (!storage->block)
    storage->block = last->getBlock();
  if (storage->block == last->getBlock())
    storage->lastReader = getLater(storage->lastReader, last);
}

const Buffer *Placement::lookup(Value tensor) const {
  auto found = buffers.find(tensor);
  return found == buffers.end() ? nullptr : &found->second;
}

Storage *Placement::getStorage(Value tensor) const {
  while (!buffers.contains(tensor) && tensor.getDefiningOp() &&
         isAliasOp(tensor.getDefiningOp()))
    tensor = tensor.getDefiningOp()->getOperand(0);
  return buffers.lookup(tensor).storage;
}

bool Placement::liesAt(Value tensor, const Buffer &place) const {
  const Buffer *found = lookup(tensor);
  return found && found->storage == place.storage &&
         found->layout.matches(place.layout, sizes.getSizes(tensor));
}

void Placement::allocate(Storage &storage, Value adopted) {
  if (storage.kind == Storage::Kind::Result) {
    storage.address = nvkernel::ResultOp::create(
        b, storage.resultNumber,
        scalars.getDynamicSizes(getReturned(storage.resultNumber)), adopted);
    return;
  }
  Operation *parent = b.getBlock()->getParentOp();
  bool isInTask = isa<nvkernel::TasksOp>(parent) ||
                  parent->getParentOfType<nvkernel::TasksOp>();
  bool isFromHost = storage.isShared ||
                    (isForwardOrBackward(function) && !isInTask &&
                     sizes.getLikelyValue(storage.bytes) >= kMinHostBytes);
  storage.address =
      nvkernel::AllocOp::create(b, scalars.evaluate(storage.bytes), isFromHost);
  if (storage.kind == Storage::Kind::Temporary)
    owned[b.getBlock()].emplace_back(storage.address, nullptr);
}

Value Placement::getAddress(const Buffer &buffer) {
  if (!buffer.storage->address)
    allocate(*buffer.storage);
  if (buffer.layout.offset == 0)
    return buffer.storage->address;
  return nvkernel::OffsetOp::create(b, buffer.storage->address,
                                    scalars.evaluate(buffer.layout.offset));
}

bool Placement::handOver(Value tensor, const Buffer &result) {
  auto [storage, layout] = buffers.lookup(tensor);
  // Backward only reads a saved tensor, so the host may have that one too.
  auto savedFrom = function->getAttrOfType<IntegerAttr>(kSavedFromAttrName);
  bool isSaved =
      savedFrom && result.storage->resultNumber >= savedFrom.getInt();
  if (!storage ||
      !(storage->isShared ? !storage->isKept || isSaved
                          : storage->isLent && isSaved) ||
      result.storage->kind != Storage::Kind::Result ||
      result.storage->address || storage->bytes != result.storage->bytes ||
      !layout.matches(result.layout, sizes.getSizes(tensor)))
    return false;
  storage->isKept = true;
  allocate(*result.storage, storage->address);
  return true;
}
