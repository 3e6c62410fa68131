//===- FuseTranspose.cpp - Shape ops around matrix products ---------------===//

#include "ApplyPatterns.h"
#include "Dialect/NVPrims/IR/SizeOrigin.h"
#include "Dialect/NVTensor/IR/LibraryOps.h"
#include "LibraryCall.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "nvprims/Dialect/NVTensor/Transforms/Passes.h"

namespace mlir::nvtensor {
#define GEN_PASS_DEF_FUSETRANSPOSEPASS
#include "nvprims/Dialect/NVTensor/Transforms/Passes.h.inc"
} // namespace mlir::nvtensor

using namespace mlir;
using namespace mlir::nvprims;
using namespace mlir::nvtensor;

static bool swapsLastTwo(TransposeOp op) {
  SmallVector<int64_t> permutation(op.getPermutation());
  if (permutation.size() < 2)
    return false;
  std::swap(permutation.back(), permutation.end()[-2]);
  return isIdentityPermutation(permutation);
}

/// Takes a transpose off `operand` and into `flag`.
static bool absorbTranspose(Value &operand, bool &flag) {
  auto transpose = operand.getDefiningOp<TransposeOp>();
  if (!transpose || !swapsLastTwo(transpose) || hidesSizes(transpose))
    return false;
  operand = transpose.getInput();
  flag = !flag;
  return true;
}

/// Takes a broadcast of one matrix over the batch off `operand`.
static bool absorbBroadcast(Value &operand, Value other) {
  auto broadcast = operand.getDefiningOp<BroadcastInDimOp>();
  int64_t rank = getRank(operand);
  if (!broadcast || rank == 2 || getRank(other) != rank ||
      !llvm::equal(broadcast.getDims(), getAxes(rank - 2, rank)) ||
      broadcast.getInput().getType().getShape() !=
          broadcast.getType().getShape().take_back(2))
    return false;
  operand = broadcast.getInput();
  return true;
}

/// matmul(transpose(a), broadcast(b)) -> matmul(a, b) transpose_lhs
template <typename OpTy>
static LogicalResult fuseOperands(OpTy op, PatternRewriter &rewriter) {
  std::optional<LibraryCall> call = LibraryCall::get(op);
  if (!call)
    return rewriter.notifyMatchFailure(op, "takes a vector");
  bool changed = absorbTranspose(call->input, call->transposeInput);
  changed |= absorbTranspose(call->weight, call->transposeWeight);
  changed |= absorbBroadcast(call->weight, call->input);
  changed |= absorbBroadcast(call->input, call->weight);
  if (!changed)
    return rewriter.notifyMatchFailure(op, "has no operand that a flag spares");
  call->replace(rewriter, op);
  return success();
}

/// transpose(matmul(a, b)) -> matmul(a, b) transpose_result
static LogicalResult fuseResult(TransposeOp op, PatternRewriter &rewriter) {
  std::optional<LibraryCall> call = LibraryCall::getFeeding(op.getInput(), op);
  if (!call || call->isConv())
    return rewriter.notifyMatchFailure(op, "is not the sole user of a product");
  if (!swapsLastTwo(op))
    return rewriter.notifyMatchFailure(op, "moves a batch axis");
  if (call->residual)
    return rewriter.notifyMatchFailure(op, "would also move the residual");
  call->transposeResult = !call->transposeResult;
  call->replace(rewriter, op);
  return success();
}

/// Whether the last `count` axes of a view are those of its operand, and hold
/// elements, so that the axes before them have equal products.
static bool keepsLastAxes(ViewOp op, int64_t count) {
  Value input = op.getInput();
  return llvm::all_of(llvm::seq<int64_t>(1, count + 1), [&](int64_t back) {
    return op.getType().getShape().end()[-back] != 0 &&
           haveSameSize(input, getRank(input) - back, op, getRank(op) - back);
  });
}

/// view(matmul(view(a), b)) -> matmul(a, b). PyTorch flattens the rows of a
/// linear layer and the batch of a product, which hides their transposes.
static LogicalResult unflatten(ViewOp op, PatternRewriter &rewriter) {
  std::optional<LibraryCall> call = LibraryCall::getFeeding(op.getInput(), op);
  if (!call || call->isConv())
    return rewriter.notifyMatchFailure(op, "is not the sole user of a product");
  int64_t rank = getRank(op.getInput());
  if (getRank(op) <= rank || call->residual)
    return rewriter.notifyMatchFailure(op, "restores no batch");
  bool splitsRows = rank == 2;
  if (splitsRows && (call->transposeInput || call->transposeResult))
    return rewriter.notifyMatchFailure(op, "splits a transposed axis");
  int64_t kept = splitsRows ? 1 : 2;
  if (!keepsLastAxes(op, kept))
    return rewriter.notifyMatchFailure(op, "changes the matrices' axes");

  SmallVector<Value *, 2> batched;
  if (getRank(call->input) == rank)
    batched.push_back(&call->input);
  if (!splitsRows && getRank(call->weight) == rank)
    batched.push_back(&call->weight);
  if (!llvm::all_of(batched, [](Value *operand) {
        return isa_and_present<ViewOp, BroadcastInDimOp>(
            operand->getDefiningOp());
      }))
    return rewriter.notifyMatchFailure(op, "has no view before the product");

  PrimBuilder b(rewriter, op.getLoc());
  for (Value *operand : batched) {
    PrimBuilder::Sizes sizes =
        getMixedValues(op.getType().getShape(), op.getSizes(), rewriter);
    PrimBuilder::Sizes own = b.sizes(*operand);
    llvm::copy(ArrayRef(own).take_back(kept), sizes.end() - kept);
    *operand = b.view(*operand, sizes);
  }
  call->preferLinear = splitsRows;
  call->replace(rewriter, op);
  return success();
}

void nvtensor::populateFuseTransposePatterns(RewritePatternSet &patterns) {
  patterns.add(fuseBias);
  patterns.add(fuseOperands<LinearOp>);
  patterns.add(fuseOperands<MatmulOp>);
  patterns.add(fuseResult);
  patterns.add(unflatten);
  TransposeOp::getCanonicalizationPatterns(patterns, patterns.getContext());
  ViewOp::getCanonicalizationPatterns(patterns, patterns.getContext());
  populateResolveSizePatterns(patterns);
}

namespace {
struct FuseTranspose : nvtensor::impl::FuseTransposePassBase<FuseTranspose> {
  void runOnOperation() override {
    applyPatterns(getOperation(), populateFuseTransposePatterns);
  }
};
} // namespace
