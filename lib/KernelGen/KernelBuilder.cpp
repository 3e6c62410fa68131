//===- KernelBuilder.cpp - From tensor ops to a Kernel --------------------===//

#include "KernelGen/KernelBuilder.h"

#include "Analysis/ReductionShape.h"
#include "KernelGen/AxisOrder.h"
#include "KernelGen/NodeBuilder.h"
#include "nvprims/Dialect/NVPrims/IR/NVPrims.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace mlir::nvprims;

/// Bounds the splitting of axes, well within the bits of an AxisSet.
constexpr size_t kMaxAxes = 24;
constexpr size_t kMaxOpsInName = 4;

Value nvprims::lookThroughFusion(Value value) {
  if (auto fusion = value.getDefiningOp<FusionOp>())
    return fusion.getBody()->getTerminator()->getOperand(
        cast<OpResult>(value).getResultNumber());
  auto argument = dyn_cast<BlockArgument>(value);
  if (argument && isa<FusionOp>(argument.getOwner()->getParentOp()))
    return argument.getOwner()->getParentOp()->getOperand(
        argument.getArgNumber());
  return value;
}

Poly nvprims::assume(PolyContext &context, const Poly &poly,
                     const AssumedSizes &sizes) {
  if (sizes.empty())
    return poly;
  return context.substitute(poly, [&](const Atom *atom) -> std::optional<Poly> {
    const auto *found = sizes.find(atom);
    return found == sizes.end() ? std::nullopt : std::optional(found->second);
  });
}

namespace {

class KernelBuilder {
public:
  KernelBuilder(BoundKernel &bound, ArrayRef<KernelOutput> outputs,
                StrideLookup getStrides, SizeAnalysis &analysis,
                const AssumedSizes &assumed)
      : bound(bound), kernel(bound.kernel), outputs(outputs),
        getStrides(getStrides), analysis(analysis),
        sizes(bound, analysis, assumed) {}

  LogicalResult build();

private:
  struct Extent {
    Poly size;
    bool reduced;
  };

  SmallVector<Operation *> getOps();
  LogicalResult chooseExtents();
  LogicalResult buildStores();
  FailureOr<Store> buildStore(NodeBuilder &nodes, unsigned number);
  bool splitExtents();

  BoundKernel &bound;
  Kernel &kernel;
  ArrayRef<KernelOutput> outputs;
  StrideLookup getStrides;
  SizeAnalysis &analysis;
  KernelSizes sizes;
  /// The axes in the row-major order of the tensors.
  SmallVector<Extent> extents;
  std::optional<ReductionShape> rowShape;
};

} // namespace

/// Returns the ops that the kernel is made from, but for shape ops outside.
SmallVector<Operation *> KernelBuilder::getOps() {
  Value first = outputs[0].value;
  if (getStrides(first))
    return {};
  auto fusion = first.getDefiningOp<FusionOp>();
  if (!fusion)
    return {first.getDefiningOp()};
  return llvm::to_vector(
      llvm::make_pointer_range(fusion.getBody()->without_terminator()));
}

LogicalResult KernelBuilder::chooseExtents() {
  Value domain = outputs[0].value;
  SmallVector<int64_t> reduced;
  llvm::SmallSetVector<StringRef, 4> names;
  for (Operation *op : getOps()) {
    if (!op->hasTrait<Rearranges>() && !isa<FullOp>(op) &&
        names.size() < kMaxOpsInName)
      names.insert(op->getName().stripDialect());
    if (isa<CumsumOp, ScatterOp>(op)) {
      kernel.serial = true;
      domain = op->getOperands().back();
      reduced = {op->getAttrOfType<IntegerAttr>("dim").getInt()};
    }
    std::optional<ReductionShape> shape = getReductionShape(op, analysis);
    if (!shape || shape == rowShape || (rowShape && shape->crosses(*rowShape)))
      continue;
    if (rowShape && !rowShape->crosses(*shape))
      return op->emitOpError("reduces other axes than the rest of its fusion");
    rowShape = shape;
    domain = op->getOperand(0);
    reduced = getReducedAxes(op).value_or(reduced);
  }
  kernel.name = names.empty() ? "copy" : llvm::join(names, "_");

  for (auto [axis, size] : llvm::enumerate(sizes.getSizes(domain)))
    if (size != 1)
      extents.push_back({size, llvm::is_contained(reduced, axis)});
  // A scan or scatter of one element still has its loop.
  if (kernel.serial && llvm::none_of(extents, std::mem_fn(&Extent::reduced)))
    extents.push_back({1, /*reduced=*/true});
  return success();
}

FailureOr<Store> KernelBuilder::buildStore(NodeBuilder &nodes,
                                           unsigned number) {
  const KernelOutput &output = outputs[number];
  Value value = output.value;
  Operation *op =
      getStrides(value) ? nullptr : lookThroughFusion(value).getDefiningOp();
  Type element = getElementTypeOrSelf(value);
  auto store = [&](Store::Mode mode, const NodeBuilder::Index &index,
                   const Node *node, bool perElement = true) {
    return Store{mode, number, nodes.getOffset(index, output.strides), node,
                 perElement};
  };

  if (auto scatter = dyn_cast_or_null<ScatterOp>(op)) {
    NodeBuilder::Index index = nodes.getIndex(scatter.getUpdates(), true, true);
    const Node *update = nodes.get(scatter.getUpdates(), index);
    auto [position, guard] =
        nodes.check(op, nodes.get(scatter.getIndex(), index),
                    sizes.getSizes(value)[scatter.getDim()], nullptr);
    index[scatter.getDim()] = position;
    Store result =
        store(scatter.getAccumulate() ? Store::Mode::Add : Store::Mode::Set,
              index, update);
    result.guard = nodes.unlessFaulted(guard);
    return result;
  }
  if (auto cumsum = dyn_cast_or_null<CumsumOp>(op)) {
    // As in eager, an f32 sum is carried in f64.
    Type wide = element.isF32() ? Float64Type::get(op->getContext())
                                : getComputeType(element);
    NodeBuilder::Index index = nodes.getIndex(value, true, true);
    const Node *term = nodes.convert(nodes.get(cumsum.getInput(), index), wide);
    const Node *sum = nodes.create({Node::Kind::Scan, wide, {term}});
    return store(Store::Mode::Set, index, nodes.convert(sum, element));
  }
  if (isa_and_nonnull<SumOp>(op) && !isUnrolledReduction(op) &&
      getReductionShape(op, analysis) != rowShape) {
    Value input = op->getOperand(0);
    const Node *term = nodes.get(input, nodes.getIndex(input, true, true));
    return store(Store::Mode::SumOverRows, nodes.getIndex(value, false, true),
                 nodes.convert(term, getComputeType(element)));
  }

  Poly count = getProduct(sizes.getSizes(value));
  Poly rows = kernel.getExtent(kernel.getAxes(/*reduced=*/false));
  bool perElement =
      count == rows * kernel.getExtent(kernel.getAxes(/*reduced=*/true));
  if (!perElement && (count != rows || kernel.serial))
    return emitError(
        value.getLoc(),
        "the results of a fusion need the same number of elements, "
        "or one for each row that it reduces");
  NodeBuilder::Index index = nodes.getIndex(value, true, perElement);
  return store(Store::Mode::Set, index, nodes.get(value, index), perElement);
}

LogicalResult KernelBuilder::buildStores() {
  kernel.axes.clear();
  kernel.buffers.clear();
  kernel.nodes.clear();
  kernel.stores.clear();
  bound.inputs.clear();
  for (auto [number, extent] : llvm::enumerate(extents))
    kernel.axes.push_back(
        {kernel.context.getAtom(Atom::Kind::Axis, number, extent.size),
         extent.reduced});

  NodeBuilder nodes(bound, sizes, getStrides);
  for (const KernelOutput &output : outputs)
    nodes.addBuffer(output.value, output.strides);
  for (unsigned number : llvm::seq<unsigned>(outputs.size())) {
    FailureOr<Store> store = buildStore(nodes, number);
    if (failed(store))
      return failure();
    kernel.update(kernel.stores.emplace_back(*store));
  }
  if (nodes.rejected)
    return nodes.rejected->emitOpError(nodes.reason);
  return success();
}

/// A reshape leaves `(c * axis + ...) / d` in an index. Where `d / c` divides
/// the axis, splitting the axis there removes the division.
bool KernelBuilder::splitExtents() {
  std::map<unsigned, Poly, std::greater<>> splits;
  auto visit = [&](const Atom *quotient) {
    if (quotient->kind != Atom::Kind::Quotient)
      return;
    for (auto [number, axis] : llvm::enumerate(kernel.axes)) {
      Poly step = quotient->lhs.getCoefficient(axis.atom).value_or(0);
      std::optional<Poly> inner =
          quotient->rhs.divideExactly(step.estimate() < 0 ? step * -1 : step);
      if (inner && *inner != 1 && *inner != axis.getExtent() &&
          axis.getExtent().divideExactly(*inner))
        splits.try_emplace(number, *inner);
    }
  };
  for (const auto &node : kernel.nodes)
    node->index.walk(visit);
  for (const Store &store : kernel.stores)
    store.index.walk(visit);
  if (splits.empty() || extents.size() + splits.size() > kMaxAxes)
    return false;
  for (const auto &[number, inner] : splits) {
    Extent whole = extents[number];
    extents[number].size = inner;
    extents.insert(
        extents.begin() + number,
        {whole.size.divideExactly(inner).value_or(1), whole.reduced});
  }
  return true;
}

LogicalResult KernelBuilder::build() {
  if (failed(chooseExtents()))
    return failure();
  if (extents.size() >= std::numeric_limits<AxisSet>::digits)
    return emitError(outputs[0].value.getLoc(),
                     "has too many axes of dynamic size for one kernel");
  do {
    if (failed(buildStores()))
      return failure();
  } while (splitExtents());
  orderAxes(kernel);
  return success();
}

FailureOr<std::unique_ptr<BoundKernel>>
nvprims::buildKernel(ArrayRef<KernelOutput> outputs, StrideLookup getStrides,
                     SizeAnalysis &sizes, const AssumedSizes &assumed) {
  auto bound = std::make_unique<BoundKernel>();
  if (failed(
          KernelBuilder(*bound, outputs, getStrides, sizes, assumed).build()))
    return failure();
  return bound;
}
