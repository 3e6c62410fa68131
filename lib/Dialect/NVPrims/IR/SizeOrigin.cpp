//===- SizeOrigin.cpp - Where a size comes from ---------------------------===//

#include "Dialect/NVPrims/IR/SizeOrigin.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "nvprims/Dialect/NVPrims/IR/NVPrims.h"

using namespace mlir;
using namespace mlir::nvprims;
using Symbol = SizeRule::Symbol;

static std::optional<Symbol> stepBack(Symbol size) {
  Operation *op = size.value.getDefiningOp();
  if (size.axis == Symbol::kWholeValue) {
    auto dim = dyn_cast_if_present<tensor::DimOp>(op);
    if (!dim || !isa<RankedTensorType>(dim.getSource().getType()))
      return std::nullopt;
    int64_t axis = dim.getConstantIndex().value_or(-1);
    if (axis < 0 || axis >= getTensorType(dim.getSource()).getRank())
      return std::nullopt;
    return Symbol{dim.getSource(), axis};
  }
  if (!isa_and_present<SizeRuleOpInterface>(op))
    return std::nullopt;
  if (op->hasTrait<Pointwise>())
    return Symbol{op->getOperand(0), size.axis};
  SizeRule rule = SizeRule::get(op);
  unsigned result = cast<OpResult>(size.value).getResultNumber();
  if (auto symbol = dyn_cast<AffineSymbolExpr>(
          rule.getResults()[result].sizes[size.axis]))
    return rule.getSymbols()[symbol.getPosition()];
  return std::nullopt;
}

Symbol nvprims::getSizeOrigin(Symbol size) {
  while (std::optional<Symbol> earlier = stepBack(size))
    size = *earlier;
  return size;
}

bool nvprims::haveSameSize(Value lhs, int64_t lhsAxis, Value rhs,
                           int64_t rhsAxis) {
  int64_t size = getTensorType(lhs).getDimSize(lhsAxis);
  if (size != getTensorType(rhs).getDimSize(rhsAxis))
    return false;
  return ShapedType::isStatic(size) ||
         getSizeOrigin({lhs, lhsAxis}) == getSizeOrigin({rhs, rhsAxis});
}

bool nvprims::haveSameFactors(Value lhs, Value rhs, int64_t count) {
  RankedTensorType type = getTensorType(lhs), other = getTensorType(rhs);
  if (count > type.getRank() || count > other.getRank())
    return false;
  ArrayRef<int64_t> sizes = type.getShape().take_front(count);
  if (sizes != other.getShape().take_front(count))
    return false;
  // The product fixes a lone dynamic size, unless another factor is zero.
  if (llvm::count(sizes, ShapedType::kDynamic) == 1 &&
      !llvm::is_contained(type.getShape(), 0))
    return true;
  return llvm::all_of(llvm::seq(count), [&](int64_t axis) {
    return haveSameSize(lhs, axis, rhs, axis);
  });
}
