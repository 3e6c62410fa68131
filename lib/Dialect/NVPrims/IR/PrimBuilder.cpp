//===- PrimBuilder.cpp - Formulas written as primitives -------------------===//

#include "Dialect/NVPrims/IR/PrimBuilder.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::nvprims;

Value PrimBuilder::where(Value condition, Value onTrue, Value onFalse) {
  Type type = onFalse.getType();
  condition = cast(condition, getBoolType(type));
  return create<WhereOp>(condition, cast(onTrue, type), onFalse);
}

OpFoldResult PrimBuilder::scale(OpFoldResult size, int64_t factor,
                                int64_t divisor) {
  if (factor == divisor)
    return size;
  AffineExpr scaled = builder.getAffineSymbolExpr(0) * factor;
  return affine::makeComposedFoldedAffineApply(
      builder, loc, scaled.floorDiv(divisor), {size});
}

Value PrimBuilder::fillWithSize(Value like, OpFoldResult size) {
  if (std::optional<int64_t> known = getConstantIntValue(size))
    return createFull(builder, loc, builder.getI64IntegerAttr(*known),
                      sizes(like));
  return broadcast(create<FromIndexOp>(llvm::cast<Value>(size)), {},
                   sizes(like));
}

Value PrimBuilder::cast(Value input, Type type) {
  auto tensor = llvm::cast<RankedTensorType>(type);
  input = convert(input, tensor.getElementType());
  if (input.getType() == type)
    return input;
  SmallVector<Value> dynamic;
  for (int64_t axis : llvm::seq(tensor.getRank()))
    if (tensor.isDynamicDim(axis))
      dynamic.push_back(builder.createOrFold<tensor::DimOp>(loc, input, axis));
  return create<ViewOp>(type, input, dynamic);
}

Value PrimBuilder::transposeMatrix(Value input) {
  SmallVector<int64_t> permutation = getAxes(0, getRank(input));
  std::swap(permutation.back(), permutation.end()[-2]);
  return transpose(input, permutation);
}

void nvprims::replaceWithCast(RewriterBase &rewriter, Operation *op,
                              ArrayRef<Value> values) {
  PrimBuilder b(rewriter, op->getLoc());
  for (auto [result, value] : llvm::zip(op->getResults(), values))
    if (!result.use_empty())
      rewriter.replaceAllUsesWith(result, b.cast(value, result.getType()));
  rewriter.eraseOp(op);
}
