//===- GenerateByteMatmuls.cpp - Exact products of bytes as dots ----------===//

#include "Decompositions.h"
#include "Dots.h"
#include "PackWeights.h"
#include "SizeChecks.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"

namespace mlir::nvprims {
#define GEN_PASS_DEF_GENERATEBYTEMATMULSPASS
#include "nvprims/Conversion/NVTensorToNVPrims/Passes.h.inc"
} // namespace mlir::nvprims

using namespace mlir;
using namespace mlir::nvprims;
using nvtensor::MatmulOp;

/// Returns the bytes that `value` is or widens, or null.
static Value getBytes(Value value) {
  if (auto convert = value.getDefiningOp<ConvertElementTypeOp>();
      convert && getElementTypeOrSelf(value).isSignlessInteger(32))
    value = convert.getInput();
  return getElementTypeOrSelf(value).isInteger(8) ? value : Value();
}

/// x * w -> (x + 128) * w - 128 * sum(w), as a dot takes one unsigned operand.
static void generate(RewriterBase &rewriter, Constants &constants, MatmulOp op,
                     unsigned vectorBits) {
  Type i32 = rewriter.getI32Type();
  Value x = getBytes(op.getLhs()), weights = getBytes(op.getRhs());
  RankedTensorType type = op.getRhs().getType();
  if (op.getType().getElementType() != i32 || !x || !weights ||
      !getElementTypeOrSelf(weights).isSignlessInteger() ||
      type.getRank() != 2 || !type.hasStaticShape() ||
      op.getActivation() != nvtensor::Activation::None)
    return;
  int64_t depth = type.getDimSize(op.getTransposeRhs() ? 1 : 0);
  if (depth < kMinDepth || type.getNumElements() < depth * kMinColumns)
    return;
  insertSizeChecks(op);
  rewriter.setInsertionPoint(op);
  PrimBuilder b(rewriter, op.getLoc());
  // Zeros fill the last word.
  auto padSteps = [&](Value matrices) {
    return padLastAxes(b, matrices,
                       getElementAttr(getElementTypeOrSelf(matrices), 0), 0,
                       -depth & (kBytesInWord - 1));
  };
  weights =
      b.transposeMatrix(padSteps(orient(b, weights, !op.getTransposeRhs())));
  x = orient(b, x, op.getTransposeLhs());
  bool isSigned = getElementTypeOrSelf(x).isSignlessInteger();
  if (isSigned)
    x = b.convert(b.binary<BitwiseXorOp>(x, -128.0),
                  rewriter.getIntegerType(8, /*isSigned=*/false));
  x = padSteps(x);
  Value sums = constants.contains(weights)
                   ? applyWeights(b, x, weights, /*axis=*/1, {vectorBits})
                   : buildLayer(b, x, weights);
  if (isSigned) {
    Value totals = b.create<SumOp>(b.convert(weights, i32), int64_t{0});
    sums = b.sub(
        sums, b.broadcastLike(b.mul(totals, 128.0), getRank(sums) - 1, sums));
  }
  Value result =
      buildEpilogue(b, sums, op.getBias(),
                    orient(b, op.getResidual(), op.getTransposeResult()),
                    nvtensor::Activation::None, i32);
  replaceWithCast(rewriter, op, orient(b, result, op.getTransposeResult()));
}

namespace {
struct GenerateByteMatmuls
    : nvprims::impl::GenerateByteMatmulsPassBase<GenerateByteMatmuls> {
  using Base::Base;

  void runOnOperation() override {
    Constants constants;
    IRRewriter rewriter(&getContext(), &constants);
    getOperation()->walk(
        [&](MatmulOp op) { generate(rewriter, constants, op, vectorBits); });
  }
};
} // namespace
