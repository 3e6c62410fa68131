//===- GenerateMatmuls.cpp - Library calls as dots ------------------------===//

#include "Decompositions.h"
#include "Dialect/NVTensor/IR/LibraryOps.h"
#include "Dots.h"
#include "PackWeights.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "nvprims/Conversion/NVTensorToNVPrims/Passes.h"

namespace mlir::nvprims {
#define GEN_PASS_DEF_GENERATEMATMULSPASS
#include "nvprims/Conversion/NVTensorToNVPrims/Passes.h.inc"
} // namespace mlir::nvprims

using namespace mlir;
using namespace mlir::nvprims;
using nvtensor::ConvOp;
using nvtensor::MatmulOp;
using Cpu = GenerateMatmulsPassOptions;
using Sizes = PrimBuilder::Sizes;

/// Bounds the search through the formula of a matrix.
constexpr unsigned kMaxFormulaDepth = 10;
/// A copy of a matrix that stays in the L2 cache costs as much as a few rows.
constexpr int64_t kMinRowsToCopy = 16, kMaxCopiedElements = 1 << 17;
/// Copying the pixels that a stride leaves costs as much as a few filters.
constexpr int64_t kMinFiltersToCopy = 128;

static bool isWorthPacking(Constants &constants, Value weights, int64_t axis) {
  RankedTensorType type = getTensorType(weights);
  return nvtensor::isLibraryType(type.getElementType()) &&
         constants.contains(weights) && type.getDimSize(axis) >= kMinColumns &&
         type.getNumElements() >= type.getDimSize(axis) * kMinDepth;
}

/// Returns `x[rows..., k]` times `weights`, whose columns lie along `axis`.
static Value applyWeights(PrimBuilder &b, Value x, Value weights, int64_t axis,
                          Cpu cpu) {
  Value packed = packWeights(b, weights, axis, cpu);
  RankedTensorType type = getTensorType(packed);
  Sizes sizes = b.sizes(x);
  sizes.back() = b.index(type.getDimSize(0) * type.getDimSize(2));
  Value sums =
      b.view(buildDot(b, x, packed, /*batch=*/0, cpu.bf16Pairs), sizes);
  OpFoldResult columns = b.sizes(weights)[axis];
  if (std::exchange(sizes.back(), columns) == columns)
    return sums;
  return b.create<SliceOp>(sums, Sizes(sizes.size(), b.index(0)), sizes,
                           SmallVector<int64_t>(sizes.size(), 1));
}

/// Whether `op` is a batch of products, such as attention's, in which enough
/// rows use each right operand to pay for its copy.
static bool isWorthCopying(MatmulOp op) {
  RankedTensorType left = op.getLhs().getType(), right = op.getRhs().getType();
  if (right.getRank() == 2 || left.getRank() != right.getRank() ||
      !nvtensor::isLibraryType(left.getElementType()))
    return false;
  auto getSize = [](RankedTensorType type, bool isLast) {
    return type.getShape().end()[isLast ? -1 : -2];
  };
  // A dynamic size is negative here.
  int64_t rows = getSize(left, op.getTransposeLhs());
  int64_t depth = getSize(right, op.getTransposeRhs());
  int64_t columns = getSize(right, !op.getTransposeRhs());
  return rows >= kMinRowsToCopy && depth >= kMinDepth &&
         columns >= kMinColumns && depth <= kMaxCopiedElements / columns &&
         !(op.getTransposeLhs() && left.getElementType().isBF16());
}

/// Whether the rows or the columns of `matrix` will be consecutive in all that
/// it is computed from. A kernel gathers any other far slower than a copy does.
static bool liesInRuns(Value matrix, unsigned depth = 0) {
  auto argument = dyn_cast<BlockArgument>(matrix);
  if (auto function =
          argument ? dyn_cast<func::FuncOp>(argument.getOwner()->getParentOp())
                   : nullptr) {
    Attribute layout = function.getArgAttr(argument.getArgNumber(),
                                           NVPrimsDialect::kLayoutAttrName);
    if (auto strided = dyn_cast_or_null<StridedLayoutAttr>(layout))
      return llvm::is_contained(strided.getStrides().take_back(2), 1);
    return !layout || getRank(matrix) <= 2;
  }
  Operation *op = matrix.getDefiningOp();
  if (!op || isa<BroadcastInDimOp, FullOp>(op) || depth == kMaxFormulaDepth)
    return op || getRank(matrix) <= 2;
  auto slice = dyn_cast<SliceOp>(op);
  if (op->hasTrait<Pointwise>() || isa<ViewOp, SqueezeOp>(op) ||
      (isa<TransposeOp>(op) && getRank(matrix) == 2) ||
      (slice && slice.getSteps().back() == 1))
    return llvm::all_of(op->getOperands(), [&](Value operand) {
      return !isa<RankedTensorType>(operand.getType()) ||
             liesInRuns(operand, depth + 1);
    });
  return !op->hasTrait<Rearranges>() && getRank(matrix) <= 2;
}

/// Whether `op` applies one matrix to rows. A transposed left operand rather
/// makes it a sum over a batch, as is the gradient of a layer's weights.
static bool isLayer(MatmulOp op, Cpu cpu) {
  RankedTensorType right = op.getRhs().getType();
  Type element = right.getElementType();
  return right.getRank() == 2 && right.hasStaticShape() &&
         right.getNumElements() > 0 && nvtensor::isLibraryType(element) &&
         !op.getTransposeLhs() && !(element.isBF16() && cpu.bf16Tiles) &&
         liesInRuns(op.getRhs());
}

static void generate(RewriterBase &rewriter, Constants &constants, MatmulOp op,
                     Cpu cpu) {
  int64_t axis = op.getTransposeRhs() ? 0 : 1, rank = getRank(op.getRhs());
  bool hasWeights = rank == 2 && isWorthPacking(constants, op.getRhs(), axis);
  if ((!hasWeights && !isLayer(op, cpu) && !isWorthCopying(op)) ||
      constants.contains(op.getLhs()))
    return;
  PrimBuilder b(rewriter, op.getLoc());
  Value lhs = orient(b, op.getLhs(), op.getTransposeLhs());
  Value rhs = orient(b, op.getRhs(), op.getTransposeRhs());
  Value sums = hasWeights  ? applyWeights(b, lhs, op.getRhs(), axis, cpu)
               : rank == 2 ? buildLayer(b, lhs, rhs, cpu.bf16Pairs)
                           : buildDot(b, lhs, b.create<MaterializeOp>(rhs),
                                      rank - 2, cpu.bf16Pairs);
  Value result =
      buildEpilogue(b, sums, op.getBias(),
                    orient(b, op.getResidual(), op.getTransposeResult()),
                    op.getActivation(), op.getType().getElementType());
  replaceWithCast(rewriter, op, orient(b, result, op.getTransposeResult()));
}

/// With channels innermost, a 1 x 1 convolution is a matmul on the pixels.
static Value convolvePixels(PrimBuilder &b, ConvOp op, Value x, Cpu cpu) {
  ArrayRef<int64_t> kernel = op.getWeight().getType().getShape();
  int64_t rank = std::ssize(kernel);
  if (llvm::any_of(op.getStride(), [](int64_t step) { return step != 1; })) {
    SmallVector<int64_t> ones(rank - 2, 1);
    x = b.create<WindowOp>(x, getAxes(1, rank - 1), ones, op.getStride(), ones);
    x = b.view(x, ArrayRef(b.sizes(x)).take_front(rank));
    // Only pixels that lie evenly apart make one block of rows.
    if (kernel[0] >= kMinFiltersToCopy)
      x = b.create<MaterializeOp>(x);
  }
  return applyWeights(
      b, x, b.view(op.getWeight(), {b.index(kernel[0]), b.index(kernel[1])}), 0,
      cpu);
}

/// A depthwise one is a short dot for each element, which is written out.
static Value convolveChannels(PrimBuilder &b, ConvOp op, Value x) {
  RankedTensorType type = op.getWeight().getType();
  int64_t rank = type.getRank(), channels = type.getDimSize(0);
  int64_t taps = type.getNumElements() / channels;
  SmallVector<int64_t> padding(op.getPadding());
  padding.push_back(0);
  x = padLastAxes(b, x, getElementAttr(type.getElementType(), 0), padding,
                  padding);
  x = b.create<WindowOp>(x, getAxes(1, rank - 1), type.getShape().drop_front(2),
                         op.getStride(), op.getDilation());
  Sizes sizes(ArrayRef(b.sizes(x)).take_front(rank));
  sizes.push_back(b.index(taps));
  Value weights = b.view(op.getWeight(), {b.index(channels), b.index(taps)});
  weights = b.create<MaterializeOp>(b.transposeMatrix(weights));
  weights = b.broadcast(b.transposeMatrix(weights), {rank - 1, rank}, sizes);
  return b.create<DotOp>(weights, b.cast(b.view(x, sizes), weights.getType()));
}

static void generate(RewriterBase &rewriter, Constants &constants, ConvOp op,
                     Cpu cpu) {
  RankedTensorType type = op.getWeight().getType();
  if (!op.getChannelsLast() || op.getTransposed() ||
      !nvtensor::isLibraryType(type.getElementType()) ||
      !constants.contains(op.getWeight()) || constants.contains(op.getInput()))
    return;
  int64_t taps = computeProduct(type.getShape().drop_front(2));
  auto groups = static_cast<int64_t>(op.getGroups());
  bool isDepthwise = groups == type.getDimSize(0) && type.getDimSize(1) == 1 &&
                     groups >= kMinColumns && taps > 0 && taps < kMinDepth;
  bool isPointwise =
      groups == 1 && taps == 1 &&
      isWorthPacking(constants, op.getWeight(), 0) &&
      llvm::all_of(op.getPadding(), [](int64_t size) { return size == 0; });
  if (!isDepthwise && !isPointwise)
    return;

  PrimBuilder b(rewriter, op.getLoc());
  int64_t rank = type.getRank();
  SmallVector<int64_t> last = getOtherAxes(1, rank);
  last.push_back(1);
  Value x = b.transpose(op.getInput(), last);
  Value sums =
      isDepthwise ? convolveChannels(b, op, x) : convolvePixels(b, op, x, cpu);
  Value result = buildEpilogue(
      b, sums, op.getBias(),
      op.getResidual() ? b.transpose(op.getResidual(), last) : Value(),
      op.getActivation(), type.getElementType());
  // This keeps the channels innermost, whatever the order of the input.
  if (isDepthwise)
    result = b.create<MaterializeOp>(result);
  replaceWithCast(rewriter, op,
                  b.transpose(result, invertPermutationVector(last)));
}

namespace {
struct GenerateMatmuls
    : nvprims::impl::GenerateMatmulsPassBase<GenerateMatmuls> {
  using Base::Base;

  void runOnOperation() override {
    Cpu cpu{vectorBits, bf16Pairs, bf16Tiles};
    Constants constants;
    IRRewriter rewriter(&getContext(), &constants);
    getOperation()->walk([&](Operation *op) {
      rewriter.setInsertionPoint(op);
      if (auto matmul = dyn_cast<MatmulOp>(op))
        generate(rewriter, constants, matmul, cpu);
      else if (auto conv = dyn_cast<ConvOp>(op))
        generate(rewriter, constants, conv, cpu);
    });
    eraseDeadOps(getOperation());
  }
};
} // namespace
