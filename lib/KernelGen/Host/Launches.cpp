//===- Launches.cpp - The kernels that a host function runs ---------------===//

#include "KernelGen/Host/HostFunction.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "nvprims/Dialect/NVPrims/IR/NVPrims.h"

using namespace mlir;
using namespace mlir::nvprims;

Value nvprims::countUnlessEmpty(Value count, const Kernel &kernel,
                                const Integers &integers, ValueRange symbols) {
  if (!llvm::all_of(kernel.stores, std::mem_fn(&Store::perElement)))
    return count;
  Poly row = kernel.getExtent(kernel.getAxes(/*reduced=*/true));
  return integers.mul(count, integers.min(integers.evaluate(row, symbols), 1));
}

Value HostFunction::getScatterInput(Operation *op) {
  if (op->getNumResults() != 1)
    return {};
  auto scatter = lookThroughFusion(op->getResult(0)).getDefiningOp<ScatterOp>();
  return scatter ? lookThroughFusion(scatter.getInput()) : Value();
}

bool HostFunction::readsScatterInputOnce(Operation *op) {
  Operation *scatter = lookThroughFusion(op->getResult(0)).getDefiningOp();
  return scatter->getOperand(0).hasOneUse();
}

FailureOr<std::unique_ptr<BoundKernel>>
HostFunction::build(ValueRange tensors, ArrayRef<Buffer> destinations,
                    const AssumedSizes &assumed) {
  SmallVector<KernelOutput> outputs;
  for (auto [tensor, destination] : llvm::zip_equal(tensors, destinations))
    outputs.push_back({tensor, destination.layout.strides});
  auto getStrides = [&](Value tensor) -> const SmallVector<Poly> * {
    auto found = buffers.find(tensor);
    return found == buffers.end() ? nullptr : &found->second.layout.strides;
  };
  return buildKernel(outputs, getStrides, sizes, assumed);
}

LogicalResult HostFunction::launch(const BoundKernel &general,
                                   ValueRange tensors,
                                   ArrayRef<Buffer> destinations) {
  SmallVector<Value> outputs = llvm::map_to_vector(
      destinations, [&](const Buffer &buffer) { return getAddress(buffer); });
  const Kernel &kernel = general.kernel;
  if (kernel.getExtent(kernel.getAxes(/*reduced=*/false)) == 0)
    return success();
  // Whatever is allocated on first use must be so outside the branch below.
  for (Value input : general.inputs)
    getAddress(buffers.at(input));
  auto run = [&](const BoundKernel &bound) {
    SmallVector<Value> addresses = outputs;
    for (Value input : bound.inputs)
      addresses.push_back(getAddress(buffers.at(input)));
    SmallVector<Value> symbols = llvm::map_to_vector(
        bound.symbols, [&](const Poly &symbol) { return evaluate(symbol); });
    interface.setChecks(
        b, getContext(),
        llvm::map_to_vector(bound.kernel.getChecks(), [](const Node *node) {
          return describeOp(node->checks->getLoc(),
                            node->checks->getName().getStringRef());
        }));
    target.launch(bound.kernel, addresses, symbols, *this);
    for (Storage &storage : std::exchange(scratch, {}))
      release(storage);
  };
  AssumedSizes assumed = likelySizes.choose(general);
  if (assumed.empty()) {
    run(general);
    return success();
  }

  auto twin = build(tensors, destinations, assumed);
  if (failed(twin))
    return failure();
  Value holds = Integers(b, b.getI1Type()).get(1);
  for (auto [leaf, size] : assumed)
    holds = b.createOrFold<arith::AndIOp>(
        holds, integers.equal(evaluate(Poly(leaf)), size));
  auto branch = scf::IfOp::create(b, holds, /*withElseRegion=*/true);
  OpBuilder::InsertionGuard restore(b);
  b.setInsertionPointToStart(branch.thenBlock());
  run(**twin);
  b.setInsertionPointToStart(branch.elseBlock());
  run(general);
  return success();
}

/// Whether each element of `output` is read, if at all, only where it is
/// written.
bool HostFunction::readsBeforeWriting(const BoundKernel &bound,
                                      ArrayRef<Buffer> destinations,
                                      unsigned output) {
  const Kernel &kernel = bound.kernel;
  const Buffer &destination = destinations[output];
  return llvm::all_of(kernel.nodes, [&](const auto &node) {
    if (node->kind != Node::Kind::Load)
      return true;
    const Buffer &source =
        buffers.at(bound.inputs[node->buffer - destinations.size()]);
    return source.storage != destination.storage ||
           (kernel.getAxisSet(/*reduced=*/true) == 0 &&
            source.layout.offset == destination.layout.offset &&
            node->index == kernel.stores[output].index);
  });
}

LogicalResult HostFunction::lowerKernel(Operation *op) {
  if (Value input = getScatterInput(op))
    return lowerScatter(op, input);
  if (op->getNumResults() == 0)
    return success();
  ValueRange results = op->getResults();
  SmallVector<Buffer> destinations;
  for (Value result : results)
    destinations.push_back(
        getPlace(result, op).value_or(createTemporary(result)));
  auto bound = build(results, destinations);
  if (failed(bound))
    return failure();

  bool moved = false;
  for (auto [number, destination] : llvm::enumerate(destinations)) {
    // A kernel that faults must leave the arguments as they were.
    if (destination.storage->overwritten &&
        (!(*bound)->kernel.getChecks().empty() ||
         !readsBeforeWriting(**bound, destinations, number))) {
      destination = createTemporary(results[number]);
      moved = true;
    }
  }
  if (moved && failed(bound = build(results, destinations)))
    return failure();
  if (failed(launch(**bound, results, destinations)))
    return failure();
  for (auto [result, destination] : llvm::zip(results, destinations))
    bind(result, destination);
  return success();
}

LogicalResult HostFunction::lowerScatter(Operation *op, Value input) {
  Value result = op->getResult(0);
  Buffer destination = getPlace(result, op).value_or(createTemporary(result));
  // It overwrites an argument only if that is its input and nothing else.
  if (destination.storage->overwritten) {
    auto reads = llvm::count_if(op->getOperands(), [&](Value operand) {
      return isa<RankedTensorType>(operand.getType()) &&
             getStorage(operand) == destination.storage;
    });

    if (!liesAt(input, destination) || reads != 1 || !readsScatterInputOnce(op))
      destination = createTemporary(result);
  }
  auto bound = build(result, destination);
  if (failed(bound) || failed(copyInto(input, destination)) ||
      failed(launch(**bound, result, destination)))
    return failure();
  bind(result, destination);
  return success();
}

/// Lowers a tensor.insert_slice, which costs only its slice where the rest is
/// in place already.
LogicalResult HostFunction::lowerInsert(Operation *op) {
  auto insert = cast<tensor::InsertSliceOp>(op);
  Value slice = insert.getSource(), input = insert.getDest();
  if (insert.getSourceType().getRank() != insert.getType().getRank() ||
      llvm::any_of(insert.getStaticStrides(),
                   [](int64_t step) { return step < 1; }))
    return op->emitOpError("can be compiled only with positive constant "
                           "strides, and with no axis dropped");
  Buffer whole = getPlace(insert, op).value_or(createTemporary(insert));
  if (whole.storage->overwritten && !liesAt(input, whole))
    whole = createTemporary(insert);
  if (getStorage(slice) == whole.storage) {
    Buffer copy = createTemporary(slice);
    if (failed(copyInto(slice, copy)))
      return failure();
    bind(slice, copy);
  }
  Buffer part = whole;
  int64_t width = getByteWidth(insert.getType().getElementType());
  for (auto [stride, offset, step] :
       llvm::zip(part.layout.strides, insert.getMixedOffsets(),
                 insert.getStaticStrides())) {
    part.layout.offset =
        part.layout.offset + stride * sizes.getIndex(offset) * width;
    stride = stride * step;
  }
  if (failed(copyInto(input, whole)) || failed(copyInto(slice, part)))
    return failure();
  bind(insert, whole);
  return success();
}

/// Lowers a cat or a complex op, copying the pieces that are not in place yet.
LogicalResult HostFunction::lowerJoin(Operation *op) {
  Value result = op->getResult(0);
  Buffer whole = getPlace(result, op).value_or(createTemporary(result));
  for (auto [operand, piece] :
       llvm::zip(op->getOperands(), getPieces(op, whole.layout, sizes)))
    if (failed(copyInto(operand, {whole.storage, piece})))
      return failure();
  bind(result, whole);
  return success();
}

LogicalResult HostFunction::copyInto(Value tensor, const Buffer &destination) {
  if (liesAt(tensor, destination))
    return success();
  auto bound = build(tensor, destination);
  return failed(bound) ? failure() : launch(**bound, tensor, destination);
}
