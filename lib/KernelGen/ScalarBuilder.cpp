//===- ScalarBuilder.cpp - Builds the ops of a kernel ---------------------===//

#include "KernelGen/ScalarBuilder.h"

#include "Dialect/NVPrims/IR/Builders.h"

#include <cmath>

using namespace mlir;
using namespace mlir::nvkernel;
using namespace mlir::nvprims;

Operation *ScalarBuilder::keep(Operation *op) {
  using Same = OperationEquivalence;
  size_t hash = Same::computeHash(op, Same::directHashValue,
                                  Same::ignoreHashValue, Same::IgnoreLocations);
  SmallVector<Operation *, 1> &alike = byHash[hash >> 1];
  for (Operation *other : alike) {
    if (Same::isEquivalentTo(op, other, Same::IgnoreLocations)) {
      op->erase();
      return other;
    }
  }
  return alike.emplace_back(op);
}

Value ScalarBuilder::apply(StringRef primitive, ValueRange inputs, Type type,
                           bool checked, Value guard, bool approximate) {
  return create<ApplyOp>(type, primitive.split('.').second, inputs, guard,
                         checked, approximate);
}

Value ScalarBuilder::getConstant(TypedAttr value) {
  return create<LiteralOp>(value.getType(), value);
}

Value ScalarBuilder::getConstant(Type type, double value) {
  return getConstant(getElementAttr(type, value));
}

Value ScalarBuilder::convert(Value value, Type type) {
  return value.getType() == type
             ? value
             : apply(ConvertElementTypeOp::getOperationName(), value, type);
}

ValueRange ScalarBuilder::combine(bool scan, ValueRange inputs, ValueRange axes,
                                  ArrayRef<Attribute> identity,
                                  Combiner combiner) {
  ArrayAttr from = b.getArrayAttr(identity);
  Operation *op =
      scan ? PrefixOp::create(b, inputs.getTypes(), inputs, axes, from)
                 .getOperation()
           : ReductionOp::create(b, inputs.getTypes(), inputs, axes, from);
  Block &body = op->getRegion(0).emplaceBlock();
  for (size_t i : llvm::seq(2 * inputs.size()))
    body.addArgument(inputs[i % inputs.size()].getType(), b.getLoc());
  ScalarBuilder inside(b.getLoc(), &body);
  ValueRange both = body.getArguments();
  CombinedOp::create(inside.b, combiner(inside, both.take_front(inputs.size()),
                                        both.drop_front(inputs.size())));
  return keep(op)->getResults();
}

Value ScalarBuilder::combine(bool scan, StringRef primitive, Value input,
                             ValueRange axes) {
  return combine(scan, input, axes, getIdentity(primitive, input.getType()),
                 [&](ScalarBuilder &s, ValueRange lhs, ValueRange rhs) {
                   return Tuple{
                       s.apply(primitive, {lhs[0], rhs[0]}, input.getType())};
                 })[0];
}

TypedAttr ScalarBuilder::getIdentity(StringRef primitive, Type type) {
  bool isMax = primitive == MaximumOp::getOperationName();
  if (!isMax && primitive != MinimumOp::getOperationName())
    return getElementAttr(type, primitive == MulOp::getOperationName() ? 1 : 0);
  if (isa<FloatType>(type))
    return getElementAttr(type, isMax ? -HUGE_VAL : HUGE_VAL);
  unsigned width = type.getIntOrFloatBitWidth();
  APInt least = type.isUnsignedInteger() || width == 1
                    ? APInt::getZero(width)
                    : APInt::getSignedMinValue(width);
  return IntegerAttr::get(type, isMax ? least : ~least);
}

void nvprims::eraseDeadOps(KernelOp kernel) {
  for (Operation &op :
       llvm::make_early_inc_range(llvm::reverse(*kernel.getBody())))
    if (isOpTriviallyDead(&op))
      op.erase();
}
