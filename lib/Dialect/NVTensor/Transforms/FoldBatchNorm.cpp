//===- FoldBatchNorm.cpp - Batch norm into the weights before it ----------===//

#include "ApplyPatterns.h"
#include "Dialect/NVPrims/IR/FunctionAttributes.h"
#include "Dialect/NVPrims/IR/SizeOrigin.h"
#include "LibraryCall.h"
#include "nvprims/Dialect/NVTensor/Transforms/Passes.h"

namespace mlir::nvtensor {
#define GEN_PASS_DEF_FOLDBATCHNORMPASS
#include "nvprims/Dialect/NVTensor/Transforms/Passes.h.inc"
} // namespace mlir::nvtensor

using namespace mlir;
using namespace mlir::nvprims;
using namespace mlir::nvtensor;

/// Whether all that are present of `values` depend on constants alone.
static bool areConstant(ArrayRef<Value> values) {
  // A weight is a few ops from its constants. The limit keeps the search from
  // walking the whole network.
  constexpr size_t kMaxValues = 256;
  SetVector<Value> seen(values.begin(), values.end());
  seen.remove(Value());
  for (size_t next = 0; next < seen.size(); ++next) {
    if (next == kMaxValues)
      return false;
    if (auto argument = dyn_cast<BlockArgument>(seen[next])) {
      if (!isConstantArgument(argument))
        return false;
      continue;
    }
    Operation *op = seen[next].getDefiningOp();
    if (!isa<SizeRuleOpInterface, CallOnceOp>(op) || !isMemoryEffectFree(op))
      return false;
    seen.insert_range(op->getOperands());
  }
  return true;
}

/// Whether scaling the weight touches fewer elements than normalising the
/// result, even where each dynamic size of the result is 1.
static bool isCheaperEachCall(RankedTensorType weight,
                              RankedTensorType result) {
  int64_t elements = 1;
  for (int64_t size : result.getShape())
    elements *= ShapedType::isDynamic(size) ? 1 : size;
  return weight.hasStaticShape() && weight.getNumElements() < elements;
}

/// Multiplies the part of the weight that gives each channel by its `scale`.
static Value scaleWeight(PrimBuilder &b, const LibraryCall &call, Value scale) {
  Value weight = b.widen(call.weight);
  auto conv = dyn_cast<ConvOp>(call.op);
  if (!conv || !conv.getTransposed()) {
    int64_t axis = conv ? 0 : getRank(weight) - (call.transposeWeight ? 2 : 1);
    return b.mul(weight, b.broadcastLike(scale, axis, weight));
  }
  // The weight is [group * in, out, ...], and the channels are [group * out].
  auto groups = static_cast<int64_t>(conv.getGroups());
  PrimBuilder::Sizes sizes = b.sizes(weight), grouped = sizes;
  grouped[0] = b.scale(sizes[0], 1, groups);
  grouped.insert(grouped.begin(), b.index(groups));
  scale = b.view(scale, {grouped[0], grouped[2]});
  return b.mul(weight, b.view(b.broadcast(scale, {0, 2}, grouped), sizes));
}

/// batch_norm(conv(x, w, b)) -> conv(x, w * s, (b - mean) * s + beta),
/// where s = gamma / sqrt(var + eps). Likewise for matmul and linear.
static LogicalResult foldBatchNorm(NativeBatchNormOp norm,
                                   PatternRewriter &rewriter) {
  if (norm.getTraining())
    return rewriter.notifyMatchFailure(norm, "uses the batch's statistics");
  std::optional<LibraryCall> call =
      LibraryCall::getFeeding(norm.getInput(), norm);
  if (!call)
    return rewriter.notifyMatchFailure(
        norm, "is not the sole user of a conv or a product");
  if (!call->isAffine())
    return rewriter.notifyMatchFailure(norm, "follows an epilogue");
  if (call->getChannelAxis() != 1)
    return rewriter.notifyMatchFailure(norm, "normalises another axis");
  RankedTensorType weightType = getTensorType(call->weight);
  if (!areConstant({call->weight, norm.getWeight(), norm.getRunningVar()}) &&
      !isCheaperEachCall(weightType, norm.getInput().getType()))
    return rewriter.notifyMatchFailure(norm, "costs less than the fold");

  PrimBuilder b(rewriter, norm.getLoc());
  Type element = weightType.getElementType(), wide = getComputeType(element);
  Value mean = b.convert(norm.getRunningMean(), wide);
  Value invstd = b.create<RsqrtOp>(b.add(b.convert(norm.getRunningVar(), wide),
                                         norm.getEps().convertToDouble()));
  Value scale = norm.getWeight() ? b.mul(invstd, norm.getWeight()) : invstd;
  Value bias =
      call->bias ? b.sub(b.widen(call->bias), mean) : b.create<NegOp>(mean);
  bias = b.mul(bias, scale);
  if (norm.getBias())
    bias = b.add(bias, norm.getBias());
  call->bias = b.convert(bias, element);
  call->weight = b.convert(scaleWeight(b, *call, scale), element);

  for (auto [result, value] :
       {std::pair(norm.getMean(), mean), std::pair(norm.getInvstd(), invstd)})
    if (!result.use_empty())
      rewriter.replaceAllUsesWith(result, b.cast(value, result.getType()));
  call->replace(rewriter, norm);
  return success();
}

/// Gives a product the bias that stands between it and a norm.
static LogicalResult fuseBiasBeforeNorm(AddOp add, PatternRewriter &rewriter) {
  if (!add->hasOneUse() || !isa<NativeBatchNormOp>(*add->user_begin()))
    return rewriter.notifyMatchFailure(add, "feeds no batch norm");
  return fuseBias(add, rewriter);
}

void nvtensor::populateFoldBatchNormPatterns(RewritePatternSet &patterns) {
  patterns.add(foldBatchNorm);
  patterns.add(fuseBiasBeforeNorm);
  populateResolveSizePatterns(patterns);
}

namespace {
struct FoldBatchNorm : nvtensor::impl::FoldBatchNormPassBase<FoldBatchNorm> {
  void runOnOperation() override {
    applyPatterns(getOperation(), populateFoldBatchNormPatterns);
  }
};
} // namespace
