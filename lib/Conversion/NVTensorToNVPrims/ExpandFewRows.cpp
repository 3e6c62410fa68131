//===- ExpandFewRows.cpp - Matmuls of few rows as sums --------------------===//
//
// With few rows a matmul only streams its right operand, which a generated
// kernel does as fast as a library. The kernel can also compute that operand,
// as when it is quantised, and what follows the product.
//
//===----------------------------------------------------------------------===//

#include "Decompositions.h"
#include "Dialect/NVTensor/IR/LibraryOps.h"
#include "mlir/Dialect/Utils/StructuredOpsUtils.h"
#include "nvprims/Conversion/NVTensorToNVPrims/Passes.h"

namespace mlir::nvprims {
#define GEN_PASS_DEF_EXPANDFEWROWSPASS
#include "nvprims/Conversion/NVTensorToNVPrims/Passes.h.inc"
} // namespace mlir::nvprims

using namespace mlir;
using namespace mlir::nvprims;
using namespace mlir::nvtensor;
using Sizes = PrimBuilder::Sizes;

/// With more rows, the arithmetic takes longer than the loads.
constexpr int64_t kMaxFewRows = 4;

/// Returns row `row` of the matrices `[batch..., M, N]`, and keeps that axis.
static Value getRow(PrimBuilder &b, Value matrices, int64_t row) {
  Sizes sizes = b.sizes(matrices), offsets(sizes.size(), b.index(0));
  sizes.end()[-2] = b.index(1);
  offsets.end()[-2] = b.index(row);
  return b.create<SliceOp>(matrices, offsets, sizes,
                           SmallVector<int64_t>(sizes.size(), 1));
}

static Value joinRows(PrimBuilder &b, ArrayRef<Value> rows) {
  return rows.size() == 1 ? rows[0]
                          : b.create<CatOp>(rows, getRank(rows[0]) - 2);
}

/// f(view(cat(rows...)), y) -> view(cat(f(row, its row of y)...)), for as long
/// as pointwise ops follow. They then fuse with the sums.
static void splitUsers(RewriterBase &rewriter, Value whole) {
  for (auto cat = whole.getDefiningOp<CatOp>(); cat;) {
    Value value = cat;
    auto getSoleUser = [&]() -> Operation * {
      auto users = llvm::make_filter_range(value.getUsers(), [](Operation *op) {
        return !isOpTriviallyDead(op);
      });
      return !users.empty() && llvm::all_equal(users) ? *users.begin()
                                                      : nullptr;
    };
    Operation *user = getSoleUser();
    for (; isa_and_nonnull<ViewOp>(user); user = getSoleUser())
      value = user->getResult(0);
    if (!user || !user->hasTrait<Pointwise>() ||
        user->getBlock() != cat->getBlock() || !cat.getType().hasStaticShape())
      return;

    rewriter.setInsertionPoint(user);
    PrimBuilder b(rewriter, user->getLoc());
    Type element = getElementTypeOrSelf(user->getResult(0));
    SmallVector<Value> rows;
    for (auto [number, row] : llvm::enumerate(cat.getInputs())) {
      SmallVector<Value> operands;
      for (Value operand : user->getOperands())
        operands.push_back(operand == value
                               ? row
                               : getRow(b, b.view(operand, b.sizes(cat)),
                                        static_cast<int64_t>(number)));
      rows.push_back(
          clone(rewriter, user, getTensorType(row).clone(element), operands)
              ->getResult(0));
    }
    cat = joinRows(b, rows).getDefiningOp<CatOp>();
    replaceWithCast(rewriter, user, b.view(cat, b.sizes(user->getResult(0))));
  }
}

/// matmul(x, w) -> cat(sum(x[0] * w), sum(x[1] * w), ...)
static Value expand(RewriterBase &rewriter, MatmulOp op) {
  RankedTensorType left = op.getLhs().getType(), right = op.getRhs().getType();
  int64_t rank = right.getRank(), rows = 1;
  if (left.getRank() < rank)
    return {};
  // One right operand serves the whole batch, whose rows then count as one.
  for (int64_t axis : llvm::seq(rank == 2 ? 0 : rank - 2, left.getRank())) {
    if (axis != left.getRank() - (op.getTransposeLhs() ? 2 : 1))
      rows *= left.isDynamicDim(axis)
                  ? 0
                  : std::min(left.getDimSize(axis), kMaxFewRows + 1);
    rows = std::min(rows, kMaxFewRows + 1);
  }
  if (rows == 0 || rows > kMaxFewRows || !isLibraryType(left.getElementType()))
    return {};

  rewriter.setInsertionPoint(op);
  PrimBuilder b(rewriter, op.getLoc());
  Value lhs = op.getLhs(), rhs = op.getRhs();
  if (op.getTransposeLhs())
    lhs = b.transposeMatrix(lhs);
  Sizes leftSizes = b.sizes(lhs), resultSizes = leftSizes;
  if (rank == 2)
    lhs = b.view(lhs, {b.index(rows), leftSizes.back()});
  int64_t summed = rank - (op.getTransposeRhs() ? 1 : 2);
  SmallVector<int64_t> spanned = getAxes(0, rank - 2);
  spanned.push_back(summed);

  rhs = b.widen(rhs);
  SmallVector<Value> products;
  for (int64_t number : llvm::seq(rows)) {
    Value row = getRow(b, lhs, number);
    Sizes sizes = b.sizes(row);
    sizes.erase(sizes.end() - 2);
    Value terms = b.mul(rhs, b.broadcastLike(b.view(row, sizes), spanned, rhs));
    Value sum = b.create<SumOp>(b.approximate(terms), summed);
    sizes = b.sizes(sum);
    resultSizes.back() = sizes.back();
    sizes.insert(sizes.end() - 1, b.index(1));
    products.push_back(b.view(sum, sizes));
  }
  Value residual = op.getResidual();
  if (residual) {
    Sizes sizes = b.sizes(products[0]);
    sizes.end()[-2] = b.index(rows);
    residual =
        b.view(op.getTransposeResult() ? b.transposeMatrix(residual) : residual,
               sizes);
  }
  for (int64_t number : llvm::seq(rows)) {
    products[number] =
        buildEpilogue(b, products[number], op.getBias(),
                      residual ? getRow(b, residual, number) : Value(),
                      op.getActivation(), op.getType().getElementType());
  }
  Value whole = joinRows(b, products), result = b.view(whole, resultSizes);
  replaceWithCast(rewriter, op,
                  op.getTransposeResult() ? b.transposeMatrix(result) : result);
  return whole;
}

namespace {
struct ExpandFewRows : nvprims::impl::ExpandFewRowsPassBase<ExpandFewRows> {
  void runOnOperation() override {
    IRRewriter rewriter(&getContext());
    SmallVector<Value> wholes;
    getOperation()->walk([&](MatmulOp op) {
      if (Value whole = expand(rewriter, op))
        wholes.push_back(whole);
    });
    for (Value whole : wholes)
      splitUsers(rewriter, whole);
  }
};
} // namespace
