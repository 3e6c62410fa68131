//===- BodyEmitterIdioms.cpp - Ops that are cheaper together --------------===//

#include "KernelGen/BodyEmitter.h"

#include "Conversion/Elementwise/Lanes.h"
#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using namespace mlir::nvprims;
using namespace mlir::nvkernel;

/// sum + x * y, where both ops are approximate, as in a dot that is written
/// out.
ApplyOp BodyEmitter::matchMultiplyAdd(ApplyOp apply) {
  if (!apply.applies<AddOp>() || !apply.getApproximate() ||
      !apply.getType().isF32())
    return {};
  ApplyOp product = matchApply<MulOp>(apply.getInputs()[1]);
  return product && product.getApproximate() ? product : nullptr;
}

Value BodyEmitter::emitMultiplyAdd(ApplyOp apply) {
  ApplyOp product = matchMultiplyAdd(apply);
  if (!product)
    return {};
  auto get = [&](Value source) {
    return Lanes(b, hasLanes(kernel.getAxesOf(apply)) ? emitLanes(source)
                                                      : emit(source));
  };
  Lanes sum = get(apply.getInputs()[0]), x = get(product.getInputs()[0]);
  return x.fma(get(product.getInputs()[1]), sum);
}

/// x / (e^y + 1), where both costly ops are approximate.
Value BodyEmitter::emitLogistic(ApplyOp apply) {
  if (!apply.getApproximate() || !apply.applies<DivOp, ReciprocalOp>() ||
      !apply.getType().isF32())
    return {};
  ApplyOp sum = matchApply<AddOp>(apply.getInputs().back());
  if (!sum)
    return {};
  ApplyOp power = matchApply<ExpOp>(sum.getInputs()[0]);
  auto one = sum.getInputs()[1].getDefiningOp<LiteralOp>();
  if (!power || !power.getApproximate() || !one ||
      one.getValue() != b.getF32FloatAttr(1))
    return {};
  Value x = emit(apply.applies<DivOp>() ? apply.getInputs()[0] : one);
  Value y = emit(power.getInputs()[0]);
  if (!hasLanes(kernel.getAxesOf(apply)))
    return emitShortLogistic(b, x, y);
  x = spread(x);
  return emitShortLogistic(b, x, spread(y));
}

/// index == n, as for a one-hot row. The lane that it holds for is found once,
/// and each lane compares 32 bits with a constant.
Value BodyEmitter::emitPositionTest(ApplyOp apply) {
  if (!apply.applies<EqOp, NeOp>())
    return {};
  Value lhs = apply.getInputs()[0], rhs = apply.getInputs()[1];
  if (hasLanes(kernel.getAxesOf(rhs)))
    std::swap(lhs, rhs);
  auto position = lhs.getDefiningOp<IndexOp>();
  if (!position || !lhs.getType().isInteger(64) ||
      !laneIndexType.isInteger(32) || hasLanes(kernel.getAxesOf(rhs)) ||
      getLaneStride(kernel.getIndex(position)) != 1)
    return {};
  // No position is the least number, which stands for those that do not fit.
  Lanes n(b, emit(rhs));
  Integers words(b, b.getI32Type());
  Lanes narrow = n.to(words.getType());
  narrow = nvprims::select(narrow.to(n.getType()).eq(n), narrow, INT32_MIN);
  Value lane = words.sub(Value(narrow), emitIndex(kernel.getIndex(position)));
  Lanes steps(b, createSteps(b.getI32Type(), state.lanes));
  Lanes wanted = steps.wrap(spread(lane));
  return apply.applies<EqOp>() ? steps.eq(wanted) : steps.ne(wanted);
}

/// Returns the constant of where(inside, load if inside, constant), if that is
/// the load's only use and all lanes agree on `inside`.
TypedAttr BodyEmitter::getPadding(LoadOp load) const {
  Value inside = load.getGuard();
  if (!inside || !load->hasOneUse() ||
      load->user_begin()->getNumResults() != 1 || load.getType().isInteger(1) ||
      hasLanes(kernel.getAxesOf(inside)))
    return {};
  ApplyOp where = matchApply<WhereOp>(load->user_begin()->getResult(0));
  if (!where || where.getInputs()[0] != inside)
    return {};
  auto fill = where.getInputs()[2].getDefiningOp<LiteralOp>();
  return fill ? fill.getValue() : nullptr;
}

Value BodyEmitter::emitPaddingBits(LoadOp load) {
  TypedAttr bits = getPadding(load);
  if (!bits)
    return {};
  Type stored = getMemoryType(load.getType());
  if (auto integer = dyn_cast<IntegerAttr>(bits))
    bits = b.getIntegerAttr(stored, integer.getValue());
  else if (stored.isInteger())
    bits = b.getIntegerAttr(stored,
                            cast<FloatAttr>(bits).getValue().bitcastToAPInt());
  return arith::ConstantOp::create(b, bits);
}

/// The branch around such a load has chosen already.
Value BodyEmitter::emitPaddedLoad(ApplyOp apply) {
  auto load = apply.applies<WhereOp>()
                  ? apply.getInputs()[1].getDefiningOp<LoadOp>()
                  : nullptr;
  return load && getPadding(load) ? emit(load) : Value();
}
