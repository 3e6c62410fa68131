//===- Dots.cpp - Matrix products that a CPU kernel computes --------------===//

#include "Dots.h"

using namespace mlir;
using namespace mlir::nvprims;
using Sizes = PrimBuilder::Sizes;

/// A kernel transposes up to so many steps of a matrix at once.
constexpr int64_t kSquareSteps = 32;

Value nvprims::buildDot(PrimBuilder &b, Value lhs, Value rhs, int64_t batch,
                        bool bf16Pairs) {
  // A kernel takes one element of `lhs` at a time, so it should not convert it.
  Type element = getElementTypeOrSelf(lhs);
  if (element.isF16() || (element.isBF16() && !bf16Pairs)) {
    lhs = b.widen(lhs);
    rhs = b.widen(rhs);
  }
  Sizes sizes = b.sizes(lhs), right = b.sizes(rhs);
  int64_t rows = std::ssize(sizes) - 1;
  sizes.insert(sizes.end() - 1, right.begin() + batch, right.end() - 2);
  int64_t depth = std::ssize(sizes) - 1;
  sizes.push_back(right.back());

  SmallVector<int64_t> left = getAxes(0, rows), own = getAxes(0, batch);
  left.push_back(depth);
  own.append(getAxes(rows, depth + 2));
  // With the sum innermost, the reshapes that follow cannot change its shape.
  SmallVector<int64_t> order = getAxes(0, depth);
  order.append({depth + 1, depth});
  lhs = b.transpose(b.broadcast(lhs, left, sizes), order);
  rhs = b.transpose(b.broadcast(rhs, own, sizes), order);
  Type type = getElementTypeOrSelf(element.isInteger() ? rhs : lhs);
  return b.create<DotOp>(lhs, b.cast(rhs, getTensorType(lhs).clone(type)));
}

/// Whether the rows of `x` are a view of runs that may lie apart, and that
/// would cut a sum into pieces too short for a square of the matrix.
static bool joinsShortRuns(Value x) {
  int64_t length = getTensorType(x).getShape().back();
  while (auto view = x.getDefiningOp<ViewOp>())
    x = view.getInput();
  ArrayRef<int64_t> shape = getTensorType(x).getShape();
  return !shape.empty() && shape.back() > 0 && shape.back() < length &&
         shape.back() % kSquareSteps != 0;
}

Value nvprims::buildLayer(PrimBuilder &b, Value x, Value matrix,
                          bool bf16Pairs) {
  auto isBelow = [&](int64_t axis, int64_t least) {
    int64_t size = getTensorType(matrix).getDimSize(axis);
    return ShapedType::isStatic(size) && size < least;
  };
  // A short sum is written out, and reads vectors from the matrix's rows.
  if (isBelow(0, kMinDepth))
    return buildDot(b, x, b.create<MaterializeOp>(matrix), /*batch=*/0,
                    bf16Pairs);
  if (joinsShortRuns(x))
    x = b.create<MaterializeOp>(x);
  if (!isBelow(1, kMinColumns))
    return buildDot(b, x, matrix, /*batch=*/0, bf16Pairs);
  // With a few columns, each result is a reduction of its own.
  Sizes sizes = b.sizes(x);
  int64_t rank = std::ssize(sizes);
  sizes.insert(sizes.end() - 1, b.sizes(matrix)[1]);
  Value columns = b.create<MaterializeOp>(b.transposeMatrix(matrix));
  x = b.broadcast(b.widen(x), getOtherAxes(rank - 1, rank + 1), sizes);
  Value terms = b.mul(x, b.broadcastLike(columns, {rank - 1, rank}, x));
  return b.create<SumOp>(b.approximate(terms), rank);
}
