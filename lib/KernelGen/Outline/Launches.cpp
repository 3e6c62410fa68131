//===- Launches.cpp - The kernels that a host program runs ----------------===//

#include "KernelGen/Outline/Outliner.h"

#include "Dialect/NVPrims/IR/Faults.h"
#include "KernelGen/Host/ModuleInterface.h"
#include "KernelGen/Kernel.h"
#include "KernelGen/Transforms/OrderAxes.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"

using namespace mlir;
using namespace mlir::nvprims;

FailureOr<BoundKernel> Outliner::build(ValueRange tensors,
                                       ArrayRef<Buffer> destinations) {
  SmallVector<KernelOutput> outputs;
  for (auto [tensor, destination] : llvm::zip_equal(tensors, destinations))
    outputs.push_back({tensor, destination.layout.strides});
  auto getStrides = [&](Value tensor) {
    const Buffer *buffer = placement.lookup(tensor);
    return buffer ? &buffer->layout.strides : nullptr;
  };
  return buildKernel(b.getLoc(), outputs, getStrides, sizes);
}

void Outliner::launch(BoundKernel &bound, ArrayRef<Buffer> destinations) {
  SmallVector<Value> buffers;
  for (const Buffer &destination : destinations)
    buffers.push_back(placement.getAddress(destination));
  if (bound.hasNoRows)
    return;
  for (Value input : bound.inputs)
    buffers.push_back(placement.getAddress(*placement.lookup(input)));
  auto symbols = llvm::map_to_vector(
      bound.symbols, [&](const Poly &poly) { return scalars.evaluate(poly); });
  SmallVector<Attribute> blame;
  for (Operation *op : bound.blamed)
    blame.push_back(b.getStringAttr(
        describeOp(op->getLoc(), op->getName().getStringRef())));

  nvkernel::KernelOp kernel = bound.kernel.release();
  StringRef stem = kernel.getSymName();
  while (!names.try_emplace(kernel.getSymName(), 1).second)
    kernel.setSymName((stem + "." + Twine(names[stem]++)).str());
  host->getBlock()->push_back(kernel);
  nvkernel::LaunchOp::create(b, kernel.getSymName(), buffers, symbols,
                             blame.empty() ? nullptr : b.getArrayAttr(blame));
}

/// Whether each element of `output` is read, if at all, only where and before
/// it is written.
bool Outliner::readsBeforeWriting(BoundKernel &bound,
                                  ArrayRef<Buffer> destinations,
                                  unsigned output) {
  // Equal indices may look different until the axes are split.
  orderAxes(*bound.kernel);
  Kernel kernel(*bound.kernel);
  const Buffer &destination = destinations[output];
  Operation *store = *kernel.op.getBuffers()[output].user_begin();
  // A CPU's last pass over a row starts when all others have ended.
  bool isLast =
      kernel.getAxisSet(/*reduced=*/true) == 0 ||
      (!nvkernel::targetsCuda(function->getParentOfType<ModuleOp>()) &&
       !kernel.serial && kernel.getColumnReductions().empty() &&
       llvm::is_contained(kernel.getStores(kernel.getNumStages()), store));
  int64_t width = getByteWidth(kernel.buffers[output].elementType);
  return llvm::all_of(kernel.getOps<nvkernel::LoadOp>(), [&](auto load) {
    const Buffer &source = *placement.lookup(
        bound.inputs[getBufferNumber(load) - destinations.size()]);
    if (source.storage != destination.storage)
      return true;
    std::optional<int64_t> apart =
        (destination.layout.offset - source.layout.offset).getConstant();
    return isLast && apart && getByteWidth(load.getType()) == width &&
           (kernel.getIndex(load) - kernel.getIndex(store)) * width == *apart;
  });
}

LogicalResult Outliner::lowerKernel(Operation *op) {
  if (Value input = getScatterInput(op))
    return lowerScatter(op, input);
  if (op->getNumResults() == 0)
    return success();
  ValueRange results = op->getResults();
  SmallVector<Buffer> destinations;
  std::optional<Buffer> part =
      results.size() == 1 ? findPutBack(op) : std::nullopt;
  for (Value result : results)
    destinations.push_back(part ? *part
                                : placement.getPlaceOrTemporary(result));
  auto bound = build(results, destinations);
  if (failed(bound))
    return failure();

  bool moved = false;
  for (auto [number, destination] : llvm::enumerate(destinations)) {
    // A kernel that faults must leave the arguments as they were.
    if ((part || destination.storage->overwritten) &&
        (!bound->blamed.empty() ||
         !readsBeforeWriting(*bound, destinations, number))) {
      destination = placement.createTemporary(results[number]);
      moved = true;
    }
  }
  if (moved && failed(bound = build(results, destinations)))
    return failure();
  launch(*bound, destinations);
  for (auto [result, destination] : llvm::zip(results, destinations))
    placement.bind(result, destination);
  return success();
}

/// Returns the slice of `whole` that `insert` writes.
Buffer Outliner::getPart(OffsetSizeAndStrideOpInterface insert, Buffer whole) {
  int64_t width = getByteWidth(getElementTypeOrSelf(insert->getOperand(0)));
  for (auto [stride, offset, step] :
       llvm::zip(whole.layout.strides, insert.getMixedOffsets(),
                 insert.getMixedStrides())) {
    whole.layout.offset =
        whole.layout.offset + stride * sizes.getIndex(offset) * width;
    stride = stride * sizes.getIndex(step);
  }
  return whole;
}

/// A write must not move before such an op.
static bool mayRaise(Operation *op) {
  return op
      ->walk([](Operation *inner) {
        return mayFail(inner) || isa<cf::AssertOp, nvtensor::ExternOp>(inner)
                   ? WalkResult::interrupt()
                   : WalkResult::advance();
      })
      .wasInterrupted();
}

/// Returns where the result of `op` is inserted in place, if that is its only
/// use, and nothing else reads that memory from now on.
std::optional<Buffer> Outliner::findPutBack(Operation *op) {
  Value value = op->getResult(0);
  SmallVector<Operation *> aliases;
  while (value.hasOneUse() && isAliasOp(*value.user_begin()))
    value = aliases.emplace_back(*value.user_begin())->getResult(0);
  auto insert = value.hasOneUse()
                    ? dyn_cast<tensor::InsertSliceOp>(*value.user_begin())
                    : nullptr;
  if (!insert || insert.getSource() != value ||
      insert->getBlock() != op->getBlock() ||
      insert.getSourceType().getRank() != insert.getType().getRank() ||
      sizes.getNumElements(value) != sizes.getNumElements(op->getResult(0)))
    return std::nullopt;
  std::optional<Buffer> whole = placement.getPlace(insert);
  if (!whole || whole->storage->lastReader != insert ||
      !placement.liesAt(insert.getDest(), *whole))
    return std::nullopt;
  for (Operation *next = op->getNextNode(); next != insert;
       next = next->getNextNode())
    if (!isAliasOp(next) && !isa<tensor::DimOp>(next) &&
        (countReads(next, whole->storage) != 0 ||
         (!getScatterInput(op) && mayRaise(next)) ||
         (next->getNumRegions() != 0 && !isa<FusionOp>(next))))
      return std::nullopt;
  std::optional<Strided> layout = getPart(insert, *whole).layout;
  for (Operation *alias : llvm::reverse(aliases))
    layout = layout ? getOperandAlias(alias, *layout, sizes) : layout;
  if (!layout || !scalars.canEvaluate(layout->offset) ||
      !scalars.canEvaluate(layout->strides))
    return std::nullopt;
  return Buffer{whole->storage, *layout};
}

int64_t Outliner::countReads(Operation *op, const Storage *storage) {
  return llvm::count_if(op->getOperands(), [&](Value operand) {
    return isa<RankedTensorType>(operand.getType()) &&
           placement.getStorage(operand) == storage;
  });
}

LogicalResult Outliner::lowerScatter(Operation *op, Value input) {
  Value result = op->getResult(0);
  std::optional<Buffer> part = findPutBack(op);
  bool changesView = part && placement.liesAt(input, *part);
  Buffer destination = changesView ? *placement.lookup(input)
                                   : placement.getPlaceOrTemporary(result);
  // It changes memory that others had only if that is its input and nothing
  // else.
  if ((changesView || destination.storage->overwritten) &&
      (!placement.liesAt(input, destination) ||
       countReads(op, destination.storage) != 1 || !readsScatterInputOnce(op)))
    destination = placement.createTemporary(result);
  auto bound = build(result, destination);
  if (failed(bound) || failed(copyInto(input, destination)))
    return failure();
  launch(*bound, destination);
  placement.bind(result, destination);
  return success();
}

/// Lowers a tensor.insert_slice, which costs only its slice where the rest is
/// in place already.
LogicalResult Outliner::lowerInsert(tensor::InsertSliceOp insert) {
  Value slice = insert.getSource(), input = insert.getDest();
  if (insert.getSourceType().getRank() != insert.getType().getRank() ||
      llvm::any_of(insert.getStaticStrides(), [](int64_t step) {
        return ShapedType::isStatic(step) && step < 1;
      }))
    return insert.emitOpError(
        "can be compiled only with positive strides, and with no axis dropped");
  Buffer whole = placement.getPlaceOrTemporary(insert);
  if (whole.storage->overwritten && !placement.liesAt(input, whole))
    whole = placement.createTemporary(insert);
  Buffer part = getPart(insert, whole);
  bool isInPlace =
      placement.liesAt(slice, part) && placement.liesAt(input, whole);
  if (!isInPlace && placement.getStorage(slice) == whole.storage) {
    Buffer copy = placement.createTemporary(slice);
    if (failed(copyInto(slice, copy)))
      return failure();
    placement.bind(slice, copy);
  }
  if (failed(copyInto(input, whole)) || failed(copyInto(slice, part)))
    return failure();
  placement.bind(insert, whole);
  return success();
}

/// Lowers a cat or a complex op, copying the pieces that are not in place yet.
LogicalResult Outliner::lowerJoin(Operation *op) {
  Value result = op->getResult(0);
  Buffer whole = placement.getPlaceOrTemporary(result);
  for (auto [operand, piece] :
       llvm::zip(op->getOperands(), getPieces(op, whole.layout, sizes)))
    if (failed(copyInto(operand, {whole.storage, piece})))
      return failure();
  placement.bind(result, whole);
  return success();
}

/// Lowers a sort that the runtime takes: of integers, along the last axis.
LogicalResult Outliner::lowerSort(ArgsortOp sort) {
  Value keys = sort.getKeys().front();
  SmallVector<Poly> from = sizes.getSizes(keys), to = sizes.getSizes(sort);
  Type type = getElementTypeOrSelf(keys);
  if (!sort.getComparator().empty() || sort.getDescending() ||
      sort.getDim() + 1 != from.size() ||
      !(type.isSignlessInteger(32) || type.isSignlessInteger(64)) ||
      nvkernel::targetsCuda(sort->getParentOfType<ModuleOp>()))
    return sort.emitOpError(
        "must be expanded first: run --nvprims-expand-sorts");
  auto getRows = [&](Value tensor, const Buffer *candidate) {
    Buffer rows = placement.createBuffer(Storage::Kind::Temporary, tensor,
                                         getRowMajorOrder(std::ssize(from)));
    return candidate && rows.layout.matches({0, candidate->layout.strides},
                                            sizes.getSizes(tensor))
               ? *candidate
               : rows;
  };
  std::optional<Buffer> place = placement.getPlace(sort);
  Buffer input = getRows(keys, placement.lookup(keys));
  Buffer output = getRows(sort, place ? &*place : nullptr);
  if (failed(copyInto(keys, input)))
    return failure();
  SmallVector<Value> operands = {placement.getAddress(input),
                                 placement.getAddress(output)};
  for (const Poly &size :
       {getProduct(ArrayRef(from).drop_back()), from.back(), to.back()})
    operands.push_back(scalars.evaluate(size));
  nvkernel::SortRowsOp::create(b, operands[0], operands[1], operands[2],
                               operands[3], operands[4], getByteWidth(type));
  placement.bind(sort, output);
  return success();
}

LogicalResult Outliner::copyInto(Value tensor, const Buffer &destination) {
  if (placement.liesAt(tensor, destination))
    return success();
  auto bound = build(tensor, destination);
  if (succeeded(bound))
    launch(*bound, destination);
  return bound;
}

FailureOr<Buffer> Outliner::getBuffer(Value tensor) {
  if (const Buffer *found = placement.lookup(tensor))
    return *found;
  Buffer copy = placement.createTemporary(tensor);
  if (failed(copyInto(tensor, copy)))
    return failure();
  return copy;
}
