//===- ChooseForm.cpp - A layer, or the host's kernel for it --------------===//

#include "mlir/Transforms/WalkPatternRewriteDriver.h"
#include "nvprims/Dialect/NVTensor/IR/NVTensor.h"
#include "nvprims/Dialect/NVTensor/Transforms/Passes.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::nvtensor {
#define GEN_PASS_DEF_CHOOSEFORMPASS
#include "nvprims/Dialect/NVTensor/Transforms/Passes.h.inc"
} // namespace mlir::nvtensor

using namespace mlir;
using namespace mlir::nvtensor;

/// With so few queries, as in decoding, no instruction on tiles helps.
constexpr int64_t kMaxFewQueries = 4;

static bool isFasterThanHost(Value own, bool bf16Tiles) {
  Operation *op = own.getDefiningOp();
  // The gradients of heads that share a key are summed.
  while (isa_and_present<nvprims::ConvertElementTypeOp, nvprims::SumOp,
                         nvprims::ViewOp>(op))
    op = op->getOperand(0).getDefiningOp();
  return !op ||
         TypeSwitch<Operation *, bool>(op)
             .Case<AttentionOp, AttentionBackwardOp>([&](auto attention) {
               RankedTensorType query = attention.getQuery().getType();
               int64_t rows = query.getShape().end()[-2];
               if (query.getElementType().isBF16() && bf16Tiles)
                 return rows >= 0 && rows <= kMaxFewQueries;
               // No generated matmul takes f64.
               return !query.getElementType().isF64();
             })
             .Default(true);
}

namespace {
/// either(own, offered) -> the faster of the two
struct Choose : OpRewritePattern<EitherOp> {
  Choose(MLIRContext *context, bool bf16Tiles)
      : OpRewritePattern(context), bf16Tiles(bf16Tiles) {}

  LogicalResult matchAndRewrite(EitherOp op,
                                PatternRewriter &rewriter) const override {
    rewriter.replaceOp(op, isFasterThanHost(op.getOwn(), bf16Tiles)
                               ? op.getOwn()
                               : op.getOffered());
    return success();
  }

  bool bf16Tiles;
};

struct ChooseForm : nvtensor::impl::ChooseFormPassBase<ChooseForm> {
  using Base::Base;

  void runOnOperation() override {
    RewritePatternSet patterns(&getContext());
    patterns.add<Choose>(&getContext(), bf16Tiles);
    walkAndApplyPatterns(getOperation(), std::move(patterns));
  }
};
} // namespace

void nvtensor::populateChooseFormPatterns(RewritePatternSet &patterns) {
  patterns.add<Choose>(patterns.getContext(), /*bf16Tiles=*/false);
}
