//===- AssignLayouts.cpp - Chooses the order of each tensor's axes --------===//

#include "Analysis/ReductionShape.h"
#include "Dialect/NVPrims/IR/PrimBuilder.h"
#include "Dialect/NVPrims/IR/Tags.h"
#include "Dialect/NVTensor/IR/LibraryOps.h"
#include "KernelGen/Outline/KernelBuilder.h"
#include "KernelGen/Outline/Layouts.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "nvprims/KernelGen/Passes.h"

namespace mlir::nvprims {
#define GEN_PASS_DEF_ASSIGNLAYOUTSPASS
#define GEN_PASS_DEF_ASSIGNSAVEDLAYOUTSPASS
#include "nvprims/KernelGen/Passes.h.inc"
} // namespace mlir::nvprims

using namespace mlir;
using namespace mlir::nvprims;

/// How many shape ops may lie between a tensor and a user that decides for it.
constexpr unsigned kMaxLookahead = 8;

/// A smaller tensor is gathered from the cache faster than it is copied.
constexpr int64_t kLeastRealigned = 1 << 16;

constexpr StringLiteral kLayoutsAttrName =
    nvkernel::NVKernelDialect::kLayoutsAttrName;

namespace {

/// A channels-last layout spreads from the convs through all that lies between
/// them, with no transpose in the IR.
class LayoutChooser {
public:
  explicit LayoutChooser(func::FuncOp function);

  /// Returns the order in which a call reads `tensor`, if one does.
  std::optional<AxisOrder> getWantedOrder(Value tensor, unsigned depth = 0);
  /// Returns the order in which `tensor` lies, or would be computed.
  AxisOrder getNaturalOrder(Value tensor);
  /// Whether `tensor` is consecutive along another axis than the innermost of
  /// `order`, and not constant along that one.
  bool liesAcross(Value tensor, AxisOrder order);
  /// States the orders in the IR.
  void apply() const;

private:
  /// How a tensor would best be stored. A zero stride says nothing of its axis.
  struct Hint {
    Strided layout;
    bool fromConv = false;
  };

  void visit(Operation *op);
  AxisOrder choose(OpResult result);
  Hint getHint(Value tensor);
  Hint inferHint(OpResult result);

  SizeAnalysis sizes;
  DenseMap<Value, Hint> hints;
  SmallVector<std::pair<Operation *, ArrayAttr>> chosen;
};

} // namespace

AxisOrder nvprims::getStatedOrder(Attribute layout, int64_t rank) {
  AxisOrder order = getRowMajorOrder(rank);
  auto map = dyn_cast_or_null<AffineMapAttr>(layout);
  if (map && map.getValue().getNumDims() == rank)
    for (int64_t &axis : order)
      axis = map.getValue().getDimPosition(axis);
  return order;
}

static AxisOrder getConvOrder(Operation *conv) {
  AxisOrder order =
      getRowMajorOrder(getTensorType(conv->getResult(0)).getRank());
  if (conv->hasAttr("channels_last"))
    std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  return order;
}

AxisOrder nvprims::getOrder(Value tensor) {
  int64_t rank = getTensorType(tensor).getRank();
  if (auto argument = dyn_cast<BlockArgument>(tensor)) {
    auto function = dyn_cast<func::FuncOp>(argument.getOwner()->getParentOp());
    return getStatedOrder(
        function ? function.getArgAttr(argument.getArgNumber(),
                                       NVPrimsDialect::kLayoutAttrName)
                 : nullptr,
        rank);
  }
  Operation *op = tensor.getDefiningOp();
  if (nvtensor::isConv(op))
    return getConvOrder(op);
  auto call = dyn_cast<nvtensor::ExternOp>(op);
  auto layouts = call ? call.getResultLayoutsAttr()
                      : op->getAttrOfType<ArrayAttr>(kLayoutsAttrName);
  unsigned number = cast<OpResult>(tensor).getResultNumber();
  return getStatedOrder(
      layouts && number < layouts.size() ? layouts[number] : nullptr, rank);
}

/// Sorts the axes that `layout` tells of by stride, and leaves the others.
static AxisOrder getOrderOf(const Strided &layout, ArrayRef<Poly> sizes) {
  AxisOrder order = getRowMajorOrder(std::ssize(sizes));
  AxisOrder places = llvm::filter_to_vector(order, [&](int64_t axis) {
    return sizes[axis] != 1 && layout.strides[axis] != 0;
  });
  AxisOrder sorted = places;
  llvm::sort(sorted, [&](int64_t lhs, int64_t rhs) {
    return std::pair(-layout.strides[lhs].estimate(), lhs) <
           std::pair(-layout.strides[rhs].estimate(), rhs);
  });
  for (auto [place, axis] : llvm::zip(places, sorted))
    order[place] = axis;
  return order;
}

LayoutChooser::LayoutChooser(func::FuncOp function) : sizes(function) {
  for (BlockArgument argument : function.getArguments()) {
    Attribute layout = function.getArgAttr(argument.getArgNumber(),
                                           NVPrimsDialect::kLayoutAttrName);
    // Dynamic strides are taken to be the larger ones, in row-major order.
    if (auto strided = dyn_cast_or_null<StridedLayoutAttr>(layout)) {
      Hint hint = getHint(argument);
      for (auto [guess, stride] :
           llvm::zip(hint.layout.strides, strided.getStrides()))
        guess = ShapedType::isStatic(stride) ? Poly(stride) : guess * (1 << 20);
      hints[argument] = hint;
    }
  }
  function.getFunctionBody().walk([&](Operation *op) { visit(op); });
}

LayoutChooser::Hint LayoutChooser::getHint(Value tensor) {
  for (Value value : {tensor, lookThroughFusion(tensor)})
    if (auto found = hints.find(value); found != hints.end())
      return found->second;
  tensor = lookThroughFusion(tensor);
  return {Strided::getDense(sizes.getSizes(tensor), getOrder(tensor)),
          tensor.getDefiningOp() && nvtensor::isConv(tensor.getDefiningOp())};
}

LayoutChooser::Hint LayoutChooser::inferHint(OpResult result) {
  Operation *op = result.getOwner();
  SmallVector<Poly> shape = sizes.getSizes(result);
  if (isa<FusionOp>(op))
    return getHint(result);
  if (isAliasOp(op) && !isa<ReverseOp>(op)) {
    Hint hint = getHint(op->getOperand(0));
    hint.layout = getResultAlias(op, hint.layout, sizes)
                      .value_or(Strided::getDense(shape, getOrder(result)));
    return hint;
  }
  if (std::optional<SmallVector<int64_t>> reduced = getReducedAxes(op)) {
    Hint hint = getHint(op->getOperand(0));
    for (int64_t axis : llvm::reverse(*reduced))
      hint.layout.strides.erase(hint.layout.strides.begin() + axis);
    // Each matrix of a product is in one piece, however its rows lay before.
    if (isa<DotOp>(op) && !shape.empty() && hint.layout.strides.back() == 0)
      hint.layout =
          Strided::getDense(shape, getRowMajorOrder(std::ssize(shape)));
    return hint;
  }

  // Follow the operand that tells of the most axes.
  Hint best{{0, SmallVector<Poly>(shape.size())}};
  auto getWeight = [&](const Hint &hint) {
    int64_t axes = 0;
    for (auto [size, stride] : llvm::zip(shape, hint.layout.strides))
      axes += size != 1 && stride != 0 ? 1 : 0;
    return std::pair(axes, hint.fromConv);
  };
  for (Value operand : op->getOperands()) {
    auto type = dyn_cast<RankedTensorType>(operand.getType());
    if (!type || type.getRank() != std::ssize(shape))
      continue;
    if (Hint hint = getHint(operand); getWeight(hint) > getWeight(best))
      best = hint;
  }
  return best;
}

std::optional<AxisOrder> LayoutChooser::getWantedOrder(Value tensor,
                                                       unsigned depth) {
  int64_t rank = getTensorType(tensor).getRank();
  for (OpOperand &use : tensor.getUses()) {
    Operation *user = use.getOwner();
    if (Attribute layout = nvtensor::getOperandLayout(use))
      return getStatedOrder(layout, rank);
    if (nvtensor::isConv(user) && rank > 1)
      return getConvOrder(user);
    if (isa<nvtensor::MatmulOp>(user) && (rank > 2 || depth > 0))
      return getRowMajorOrder(rank);
    if (!isAliasOp(user) || depth == kMaxLookahead)
      continue;
    Value alias = user->getResult(0);
    std::optional<AxisOrder> wanted = getWantedOrder(alias, depth + 1);
    if (!wanted)
      continue;
    Strided dense = Strided::getDense(sizes.getSizes(alias), *wanted);
    if (std::optional<Strided> layout = getOperandAlias(user, dense, sizes))
      return getOrderOf(*layout, sizes.getSizes(tensor));
  }
  return std::nullopt;
}

AxisOrder LayoutChooser::choose(OpResult result) {
  Operation *op = result.getOwner();
  AxisOrder order = getOrder(result);
  bool isOpen = !op->hasAttr(kLayoutsAttrName) &&
                !lookThroughFusion(result).getDefiningOp<MaterializeOp>();
  bool fromConv = false;
  std::optional<AxisOrder> wanted = getWantedOrder(result);
  if (isa<nvtensor::MatmulOp>(op)) {
    // Libraries write rows, with any distance between them.
    if (isOpen && order.size() > 2 && wanted && wanted->back() == order.back())
      order = *wanted;
  } else {
    Hint hint = inferHint(result);
    fromConv = hint.fromConv;
    if (isOpen)
      order = wanted.value_or(getOrderOf(hint.layout, sizes.getSizes(result)));
  }
  hints[result] = {Strided::getDense(sizes.getSizes(result), order), fromConv};
  return order;
}

void LayoutChooser::visit(Operation *op) {
  if (isAliasOp(op) || isa<FusionOp>(op->getParentOp())) {
    for (OpResult result : op->getResults())
      if (isa<RankedTensorType>(result.getType()))
        hints[result] = inferHint(result);
    return;
  }
  // Before the decomposition, a layer passes on the layout of its input.
  if (op->hasTrait<Pointwise>()
          ? !nvkernel::mayHaveLayouts(op)
          : isa<nvtensor::MaxPoolOp, nvtensor::AvgPoolOp>(op))
    llvm::for_each(op->getResults(), [&](OpResult result) { choose(result); });
  if (!nvkernel::mayHaveLayouts(op))
    return;
  auto maps = llvm::map_to_vector(op->getResults(), [&](OpResult result) {
    AxisOrder order = choose(result);
    return order.empty()
               ? AffineMap::get(op->getContext())
               : AffineMap::getPermutationMap(order, op->getContext());
  });
  if (!llvm::all_of(maps, std::mem_fn(&AffineMap::isIdentity)))
    chosen.emplace_back(op, Builder(op).getAffineMapArrayAttr(maps));
}

AxisOrder LayoutChooser::getNaturalOrder(Value tensor) {
  return getOrderOf(getHint(tensor).layout, sizes.getSizes(tensor));
}

bool LayoutChooser::liesAcross(Value tensor, AxisOrder order) {
  SmallVector<Poly> shape = sizes.getSizes(tensor);
  SmallVector<Poly> strides = getHint(tensor).layout.strides;
  llvm::erase_if(order, [&](int64_t axis) { return shape[axis] == 1; });
  return !order.empty() && !llvm::is_contained(strides, 0) &&
         strides[order.back()] != 1 &&
         llvm::any_of(order, [&](int64_t axis) { return strides[axis] == 1; });
}

void LayoutChooser::apply() const {
  for (auto [op, layouts] : chosen)
    op->setAttr(kLayoutsAttrName, layouts);
}

/// Returns the large operands of a fusion that reach `reduction` element for
/// element.
static SmallVector<OpOperand *> getTerms(FusionOp fusion,
                                         Operation *reduction) {
  SmallVector<OpOperand *> terms;
  SetVector<Value> sources(llvm::from_range, reduction->getOperands());
  for (size_t i = 0; i < sources.size(); ++i) {
    auto type = dyn_cast<RankedTensorType>(sources[i].getType());
    if (!type ||
        (type.hasStaticShape() && type.getNumElements() < kLeastRealigned))
      continue;
    if (auto argument = dyn_cast<BlockArgument>(sources[i]))
      terms.push_back(&fusion->getOpOperand(argument.getArgNumber()));
    else if (Operation *op = sources[i].getDefiningOp();
             op->hasTrait<Pointwise>())
      sources.insert_range(op->getOperands());
  }
  // All reductions of one fusion then agree on the first.
  llvm::sort(terms);
  return terms;
}

/// Only a pointwise kernel transposes in tiles. A reduction would gather each
/// element of a term that lies across the others, in each of its passes.
static void realignTerms(func::FuncOp function, LayoutChooser &chooser) {
  llvm::MapVector<OpOperand *, AxisOrder> crossing;
  function.walk([&](Operation *op) {
    auto fusion = dyn_cast<FusionOp>(op->getParentOp());
    if (!fusion || !getReducedAxes(op))
      return;
    SmallVector<OpOperand *> terms = getTerms(fusion, op);
    if (terms.size() < 2)
      return;
    AxisOrder order = chooser.getNaturalOrder(terms[0]->get());
    for (OpOperand *term : llvm::drop_begin(terms))
      if (chooser.liesAcross(term->get(), order))
        crossing.insert({term, order});
  });
  for (auto &[term, order] : crossing) {
    OpBuilder builder(term->getOwner());
    PrimBuilder b(builder, term->getOwner()->getLoc());
    Value copy = b.create<MaterializeOp>(b.transpose(term->get(), order));
    term->set(b.transpose(copy, invertPermutationVector(order)));
  }
}

static void assignSavedLayouts(func::FuncOp forward, func::FuncOp backward) {
  auto savedFrom = forward->getAttrOfType<IntegerAttr>(kSavedFromAttrName);
  auto sources = backward->getAttrOfType<DenseI64ArrayAttr>(kSourcesAttrName);
  if (!savedFrom || !sources || forward.isExternal() || backward.isExternal())
    return;
  LayoutChooser early(forward), late(backward);
  StringRef name = NVPrimsDialect::kLayoutAttrName;
  ValueRange results = forward.front().back().getOperands();
  for (auto [source, argument] :
       llvm::zip(sources.asArrayRef(), backward.getArguments())) {
    int64_t number = source - forward.getNumArguments();
    if (number < 0 || number >= std::ssize(results) ||
        !isa<RankedTensorType>(argument.getType()) ||
        results[number].getType() != argument.getType())
      continue;
    if (number >= savedFrom.getInt()) {
      Value value = results[number];
      AxisOrder order = early.getNaturalOrder(value);
      Operation *producer = value.getDefiningOp();
      if (producer && producer->hasTrait<Pointwise>() &&
          !early.getWantedOrder(value))
        order = late.getWantedOrder(argument).value_or(order);
      if (!llvm::is_sorted(order))
        forward.setResultAttr(number, name,
                              AffineMapAttr::get(AffineMap::getPermutationMap(
                                  order, forward.getContext())));
    }
    if (Attribute layout = forward.getResultAttr(number, name))
      backward.setArgAttr(argument.getArgNumber(), name, layout);
  }
}

namespace {
struct AssignLayoutsPass
    : nvprims::impl::AssignLayoutsPassBase<AssignLayoutsPass> {
  void runOnOperation() override {
    for (auto function : getOperation().getOps<func::FuncOp>()) {
      LayoutChooser chooser(function);
      chooser.apply();
      realignTerms(function, chooser);
    }
  }
};

struct AssignSavedLayoutsPass
    : nvprims::impl::AssignSavedLayoutsPassBase<AssignSavedLayoutsPass> {
  void runOnOperation() override {
    SymbolTable functions(getOperation());
    for (auto forward : getOperation().getOps<func::FuncOp>())
      if (StringRef name = forward.getName(); name.consume_back("_forward"))
        if (auto backward =
                functions.lookup<func::FuncOp>((name + "_backward").str()))
          assignSavedLayouts(forward, backward);
  }
};
} // namespace
