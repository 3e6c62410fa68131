//===- GenerateMatmuls.cpp - Library calls as dots ------------------------===//

#include "Decompositions.h"
#include "Dialect/NVTensor/IR/LibraryOps.h"
#include "Dots.h"
#include "GeneratedConvs.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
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

/// Bounds the search through the formula of a matrix.
constexpr unsigned kMaxFormulaDepth = 10;
/// A copy of a matrix that stays in the L2 cache costs as much as a few rows.
constexpr int64_t kMinRowsToCopy = 16, kMaxCopiedElements = 1 << 17;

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

static void generate(RewriterBase &rewriter, Constants &constants, ConvOp op,
                     Cpu cpu) {
  PrimBuilder b(rewriter, op.getLoc());
  if (ConvForm form = getConvForm(constants, op); form != ConvForm::InLibrary)
    replaceWithCast(rewriter, op, buildConv(b, op, form, cpu));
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
