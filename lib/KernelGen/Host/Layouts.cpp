//===- Layouts.cpp - Chooses the order of each intermediate's axes --------===//

#include "KernelGen/Host/Layouts.h"

#include "Analysis/ReductionShape.h"
#include "Dialect/NVPrims/IR/Builders.h"
#include "Dialect/NVTensor/IR/LibraryOps.h"
#include "KernelGen/KernelBuilder.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "nvprims/Dialect/NVTensor/IR/NVTensor.h"

using namespace mlir;
using namespace mlir::nvprims;

/// How many shape ops may lie between a tensor and a user that decides for it.
constexpr unsigned kMaxLookahead = 8;

AxisOrder nvprims::getStatedOrder(Attribute layout, int64_t rank) {
  AxisOrder order = getRowMajorOrder(rank);
  if (auto map = dyn_cast_or_null<AffineMapAttr>(layout))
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

Layouts::Layouts(FunctionOpInterface function, SizeAnalysis &sizes)
    : sizes(sizes) {
  for (BlockArgument argument : function.getArguments()) {
    auto type = dyn_cast<RankedTensorType>(argument.getType());
    if (!type)
      continue;
    Attribute layout = function.getArgAttr(argument.getArgNumber(),
                                           NVPrimsDialect::kLayoutAttrName);
    setOrder(argument, getStatedOrder(layout, type.getRank()), false);
    // Dynamic strides are taken to be the larger ones, in row-major order.
    if (auto strided = dyn_cast_or_null<StridedLayoutAttr>(layout))
      for (auto [guess, stride] :
           llvm::zip(hints[argument].layout.strides, strided.getStrides()))
        guess = ShapedType::isStatic(stride) ? Poly(stride) : guess * (1 << 20);
  }
  function.getFunctionBody().walk([&](Operation *op) { visit(op); });
}

AxisOrder Layouts::getOrder(Value tensor) const {
  auto found = orders.find(tensor);
  return found == orders.end()
             ? getRowMajorOrder(getTensorType(tensor).getRank())
             : found->second;
}

void Layouts::setOrder(Value tensor, const AxisOrder &order, bool fromConv) {
  orders[tensor] = order;
  hints[tensor] = {Strided::getDense(sizes.getSizes(tensor), order), fromConv};
}

Layouts::Hint Layouts::getHint(Value tensor) {
  for (Value value : {tensor, lookThroughFusion(tensor)})
    if (auto found = hints.find(value); found != hints.end())
      return found->second;
  return {Strided::getDense(sizes.getSizes(tensor), getOrder(tensor))};
}

Layouts::Hint Layouts::inferHint(OpResult result) {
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

std::optional<AxisOrder> Layouts::getWantedOrder(Value tensor, unsigned depth) {
  int64_t rank = getTensorType(tensor).getRank();
  for (Operation *user : tensor.getUsers()) {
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

void Layouts::visit(Operation *op) {
  for (OpResult result : op->getResults()) {
    auto type = dyn_cast<RankedTensorType>(result.getType());
    if (!type)
      continue;
    int64_t rank = type.getRank();
    if (nvtensor::isConv(op)) {
      setOrder(result, getConvOrder(op), /*fromConv=*/true);
    } else if (auto call = dyn_cast<nvtensor::ExternOp>(op)) {
      ArrayAttr layouts = call.getResultLayoutsAttr();
      Attribute layout = layouts ? layouts[result.getResultNumber()] : nullptr;
      setOrder(result, getStatedOrder(layout, rank), /*fromConv=*/false);
    } else if (isa<nvtensor::MatmulOp>(op)) {
      // Libraries write rows, with any distance between them.
      std::optional<AxisOrder> wanted = getWantedOrder(result);
      if (rank > 2 && wanted && wanted->back() == rank - 1)
        setOrder(result, *wanted, /*fromConv=*/false);
    } else if (isAliasOp(op) || isa<FusionOp>(op->getParentOp())) {
      hints[result] = inferHint(result);
    } else if (isa<NVPrimsDialect>(op->getDialect()) &&
               !isa<ConstantOp, CallOnceOp>(op)) {
      Hint hint = inferHint(result);
      setOrder(result,
               getWantedOrder(result).value_or(
                   getOrderOf(hint.layout, sizes.getSizes(result))),
               hint.fromConv);
    }
  }
}
