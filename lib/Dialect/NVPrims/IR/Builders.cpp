//===- Builders.cpp - Shorthands for building primitives ------------------===//

#include "Dialect/NVPrims/IR/Builders.h"

#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/IR/Iterators.h"
#include "nvprims/Dialect/NVPrims/IR/NVPrims.h"

using namespace mlir;
using namespace mlir::nvprims;

/// Splits `sizes` into a tensor type and the operands for its dynamic sizes.
static std::pair<RankedTensorType, SmallVector<Value>>
getTypeAndSizes(ArrayRef<OpFoldResult> sizes, Type elementType) {
  auto [shape, dynamic] = decomposeMixedValues(sizes);
  return {RankedTensorType::get(shape, elementType), dynamic};
}

SmallVector<OpFoldResult> nvprims::createSizes(OpBuilder &builder, Location loc,
                                               Value tensor) {
  SmallVector<OpFoldResult> sizes;
  for (auto [axis, size] : llvm::enumerate(getTensorType(tensor).getShape())) {
    if (ShapedType::isStatic(size))
      sizes.push_back(builder.getIndexAttr(size));
    else
      sizes.push_back(
          tensor::DimOp::create(builder, loc, tensor, axis).getResult());
  }
  return sizes;
}

TypedAttr nvprims::getElementAttr(Type type, double value) {
  if (auto complex = dyn_cast<ComplexType>(type))
    return complex::NumberAttr::get(complex, value, 0);
  if (isa<FloatType>(type))
    return FloatAttr::get(type, value);
  if (type.isInteger(1))
    return cast<TypedAttr>(BoolAttr::get(type.getContext(), value != 0));
  APInt bits(64, static_cast<int64_t>(value), /*isSigned=*/true);
  return IntegerAttr::get(type, bits.trunc(type.getIntOrFloatBitWidth()));
}

Value nvprims::createFull(OpBuilder &builder, Location loc, TypedAttr value,
                          ArrayRef<OpFoldResult> sizes) {
  auto [type, dynamic] = getTypeAndSizes(sizes, value.getType());
  return FullOp::create(builder, loc, type, value, dynamic);
}

Value nvprims::createFullLike(OpBuilder &builder, Location loc, Value like,
                              double value) {
  return createFull(builder, loc,
                    getElementAttr(getElementTypeOrSelf(like), value),
                    createSizes(builder, loc, like));
}

Value nvprims::createIota(OpBuilder &builder, Location loc, int64_t dim,
                          ArrayRef<OpFoldResult> sizes) {
  auto [type, dynamic] = getTypeAndSizes(sizes, builder.getI64Type());
  return IotaOp::create(builder, loc, type, dim, dynamic);
}

Value nvprims::createConvert(OpBuilder &builder, Location loc, Value input,
                             Type elementType) {
  if (getElementTypeOrSelf(input) == elementType)
    return input;
  return ConvertElementTypeOp::create(
      builder, loc, getTensorType(input).clone(elementType), input);
}

Value nvprims::createBroadcast(OpBuilder &builder, Location loc, Value input,
                               ArrayRef<int64_t> dims,
                               ArrayRef<OpFoldResult> sizes) {
  auto [type, dynamic] = getTypeAndSizes(sizes, getElementTypeOrSelf(input));
  if (type == input.getType())
    return input;
  return BroadcastInDimOp::create(builder, loc, type, input, dims, dynamic);
}

Value nvprims::createView(OpBuilder &builder, Location loc, Value input,
                          ArrayRef<OpFoldResult> sizes) {
  auto [type, dynamic] = getTypeAndSizes(sizes, getElementTypeOrSelf(input));
  if (type == input.getType() && dynamic.empty())
    return input;
  return ViewOp::create(builder, loc, type, input, dynamic);
}

Value nvprims::createTranspose(OpBuilder &builder, Location loc, Value input,
                               ArrayRef<int64_t> permutation) {
  if (isIdentityPermutation(permutation))
    return input;
  return TransposeOp::create(builder, loc, input, permutation);
}

SmallVector<int64_t> nvprims::getOtherAxes(ArrayRef<int64_t> axes,
                                           int64_t rank) {
  SmallVector<int64_t> others;
  for (int64_t axis : llvm::seq(rank))
    if (!llvm::is_contained(axes, axis))
      others.push_back(axis);
  return others;
}

void nvprims::eraseDeadOps(Operation *root) {
  root->walk<WalkOrder::PostOrder, ReverseIterator>([](Operation *op) {
    if (op->getNumResults() != 0 && isOpTriviallyDead(op))
      op->erase();
  });
}
