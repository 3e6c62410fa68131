//===- HiddenKeys.cpp - The keys that written-out attention need not see --===//

#include "HiddenKeys.h"

#include "nvprims/Dialect/NVPrims/IR/NVPrims.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::nvprims;

namespace {
/// What a value holds for the hidden keys of one row. The last two are `Equal`
/// as well, and may be NaN instead.
enum class Hidden { Unknown, Equal, MinusInfinity, Zero };
} // namespace

static std::optional<APFloat> getFill(Value value) {
  auto full = value.getDefiningOp<FullOp>();
  auto number = full ? dyn_cast<FloatAttr>(full.getValue()) : nullptr;
  return number ? std::optional(number.getValue()) : std::nullopt;
}

static bool isMinusInfinity(Value value) {
  std::optional<APFloat> fill = getFill(value);
  return fill && fill->isNegInfinity();
}

/// None of the `operands` is `Unknown`.
static Hidden applyPointwise(Operation *op, ArrayRef<Hidden> operands) {
  auto keep = [&](bool holds) { return holds ? operands[0] : Hidden::Equal; };
  bool isLowest = operands[0] == Hidden::MinusInfinity;
  return TypeSwitch<Operation *, Hidden>(op)
      .Case([&](ConvertElementTypeOp convert) {
        Type type = getElementTypeOrSelf(convert.getType());
        return keep(isa<FloatType>(type) && type.getIntOrFloatBitWidth() >= 16);
      })
      .Case<AddOp, SubOp>([&](auto) { return keep(isLowest); })
      .Case<MulOp, DivOp>([&](auto) {
        std::optional<APFloat> factor = getFill(op->getOperand(1));
        return keep(!isLowest || (factor && !factor->isNegative()));
      })
      .Case([&](ExpOp) { return isLowest ? Hidden::Zero : Hidden::Equal; })
      .Case([&](WhereOp) {
        return operands[1] == operands[2] ? operands[1] : Hidden::Equal;
      })
      .Default(Hidden::Equal);
}

std::optional<KeyMask> nvprims::findKeyMask(ArrayRef<Operation *> ops,
                                            Value weights,
                                            function_ref<bool(Value)> isWide) {
  auto masks = [&](Operation *op) {
    return isa<WhereOp>(op) && isWide(op->getResult(0)) &&
           !llvm::is_contained(ops, op->getOperand(0).getDefiningOp()) &&
           llvm::any_of(op->getOperands().drop_front(), isMinusInfinity);
  };
  auto found = llvm::find_if(llvm::reverse(ops), masks);
  if (found == ops.rend())
    return std::nullopt;
  Operation *mask = *found;

  DenseMap<Value, Hidden> known;
  auto get = [&](Value value) {
    std::optional<APFloat> fill = getFill(value);
    if (fill && (fill->isZero() || fill->isNegInfinity()))
      return fill->isZero() ? Hidden::Zero : Hidden::MinusInfinity;
    return value.getDefiningOp<FullOp>() ? Hidden::Equal : known.lookup(value);
  };
  for (Operation *op : ops) {
    auto operands = llvm::map_to_vector(op->getOperands(), get);
    Value result = op->getResult(0);
    if (op == mask)
      known[result] = Hidden::MinusInfinity;
    else if (isa<SumOp>(op)
                 ? operands[0] != Hidden::Zero
                 : isa<AmaxOp, AminOp>(op) && operands[0] == Hidden::Unknown)
      return std::nullopt;
    else if (!isWide(result) || !isWide(op->getOperand(0)))
      known[result] = Hidden::Equal;
    else if (!op->hasTrait<Pointwise>())
      known[result] = operands[0];
    else if (!llvm::is_contained(operands, Hidden::Unknown))
      known[result] = applyPointwise(op, operands);
  }
  if (get(weights) != Hidden::Zero)
    return std::nullopt;
  return KeyMask{mask->getOperand(0), isMinusInfinity(mask->getOperand(1))};
}
