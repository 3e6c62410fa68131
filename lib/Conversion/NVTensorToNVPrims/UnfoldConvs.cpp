//===- UnfoldConvs.cpp - Convolutions of few positions as matmuls ---------===//
//
// A library's convolution first copies the weights into its own layout. With
// few positions that costs more than the products do. A matmul takes the
// weights as they lie, and copies the input's windows instead.
//
//===----------------------------------------------------------------------===//

#include "Decompositions.h"
#include "PackWeights.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "nvprims/Conversion/NVTensorToNVPrims/Passes.h"

namespace mlir::nvprims {
#define GEN_PASS_DEF_UNFOLDCONVSPASS
#include "nvprims/Conversion/NVTensorToNVPrims/Passes.h.inc"
} // namespace mlir::nvprims

using namespace mlir;
using namespace mlir::nvprims;
using namespace mlir::nvtensor;
using Ints = SmallVector<int64_t>;

/// The windows must be this many times smaller than the weights. For 3 x 3
/// kernels on Zen 3, 64 positions and 512 filters are three times as fast
/// unfolded.
constexpr int64_t kMinFiltersPerPosition = 2;
/// The input's gradient has a term for each tap.
constexpr int64_t kMaxTaps = 27;

namespace {
/// Sees the operands of a conv as matrices: the output as [position, filter],
/// and the input and the weights as [position or filter, channel and tap].
class Unfolder : public PrimBuilder {
public:
  template <typename OpTy>
  Unfolder(OpBuilder &builder, OpTy op, Value input, Value weight, Value output)
      : PrimBuilder(builder, op.getLoc()), stride(op.getStride()),
        padding(op.getPadding()), dilation(op.getDilation()),
        inputType(getTensorType(input)), weightType(getTensorType(weight)),
        outputType(getTensorType(output)), rank(inputType.getRank()),
        isPlain(op.getGroups() == 1 && !op.getTransposed()),
        channelsLast(getOtherAxes(1, rank)) {
    channelsLast.push_back(1);
  }

  bool isWorthwhile() const {
    for (RankedTensorType type : {inputType, weightType, outputType})
      if (!type.hasStaticShape() || type.getNumElements() == 0)
        return false;
    // A narrower type would round each tap's share of the input's gradient.
    int64_t filters = weightType.getDimSize(0);
    return isPlain && inputType.getElementType().isF32() &&
           computeProduct(getKernel()) <= kMaxTaps &&
           outputType.getNumElements() / filters * kMinFiltersPerPosition <=
               filters;
  }

  Value unfoldInput(Value input) {
    input = padLastAxes(*this, input, getZero(), padding, padding);
    input = create<WindowOp>(input, getAxes(2, rank), getKernel(), stride,
                             dilation);
    Ints order = channelsLast;
    order.append(getAxes(rank, getRank(input)));
    return toMatrix(transpose(input, order), rank - 1);
  }
  Value unfoldWeight(Value weight) { return toMatrix(weight, 1); }
  Value unfoldOutput(Value output) {
    return toMatrix(transpose(output, channelsLast), rank - 1);
  }

  /// Adds each tap's elements at the places that it reads.
  Value foldInput(Value matrix) {
    Ints shape = applyPermutation(outputType.getShape(), channelsLast);
    shape.back() = inputType.getDimSize(1);
    Ints all = shape, ones(rank, 1);
    all.push_back(computeProduct(getKernel()));
    Value taps = view(matrix, getSizes(all)), sum;
    Sizes offsets(rank + 1, index(0)), first(2, index(0));
    llvm::append_range(first, getSizes(padding));
    for (int64_t tap : llvm::seq(std::exchange(all.back(), 1))) {
      offsets.back() = index(tap);
      Value term =
          create<SliceOp>(taps, offsets, getSizes(all), Ints(rank + 1, 1));
      Ints low = delinearize(tap, computeStrides(getKernel())), high, interior;
      for (auto [i, before] : llvm::enumerate(low)) {
        before *= dilation[i];
        interior.push_back(stride[i] - 1);
        high.push_back(inputType.getDimSize(i + 2) + 2 * padding[i] - before -
                       (shape[i + 1] - 1) * stride[i] - 1);
      }
      term = padLastAxes(*this, toChannelsFirst(term, shape), getZero(), low,
                         high, interior);
      term = create<SliceOp>(term, first, getSizes(inputType.getShape()), ones);
      sum = sum ? add(sum, term) : term;
    }
    return sum;
  }
  Value foldWeight(Value matrix) {
    return view(matrix, getSizes(weightType.getShape()));
  }
  Value foldOutput(Value matrix) {
    return toChannelsFirst(
        matrix, applyPermutation(outputType.getShape(), channelsLast));
  }

private:
  ArrayRef<int64_t> getKernel() const {
    return weightType.getShape().drop_front(2);
  }
  TypedAttr getZero() { return getElementAttr(inputType.getElementType(), 0); }
  Sizes getSizes(ArrayRef<int64_t> shape) {
    return getAsIndexOpFoldResult(builder.getContext(), shape);
  }
  Value toMatrix(Value tensor, int64_t rowAxes) {
    ArrayRef<int64_t> shape = getTensorType(tensor).getShape();
    return view(tensor, getSizes({computeProduct(shape.take_front(rowAxes)),
                                  computeProduct(shape.drop_front(rowAxes))}));
  }
  Value toChannelsFirst(Value tensor, ArrayRef<int64_t> shape) {
    return transpose(view(tensor, getSizes(shape)),
                     invertPermutationVector(channelsLast));
  }

  ArrayRef<int64_t> stride, padding, dilation;
  RankedTensorType inputType, weightType, outputType;
  int64_t rank;
  bool isPlain;
  Ints channelsLast;
};
} // namespace

// Each of these gives null where the library is to keep the op. It packs
// constant weights only once.

static Value unfold(OpBuilder &builder, Constants &constants, ConvOp op) {
  Unfolder b(builder, op, op.getInput(), op.getWeight(), op);
  if (!b.isWorthwhile() || constants.contains(op.getWeight()))
    return {};
  Value windows = b.unfoldInput(op.getInput());
  Value weights = b.unfoldWeight(op.getWeight()), residual = op.getResidual();
  return b.foldOutput(b.create<MatmulOp>(
      windows, weights, op.getBias(),
      residual ? b.unfoldOutput(residual) : Value(), op.getActivation(),
      /*transpose_lhs=*/false, /*transpose_rhs=*/true));
}

static Value unfold(OpBuilder &builder, Constants &constants,
                    ConvBackwardInputOp op) {
  Unfolder b(builder, op, op, op.getWeight(), op.getGradient());
  if (!b.isWorthwhile() || constants.contains(op.getWeight()))
    return {};
  Value gradient = b.unfoldOutput(op.getGradient());
  return b.foldInput(buildMatmul(b, gradient, b.unfoldWeight(op.getWeight()),
                                 /*bias=*/{}, /*transposeRhs=*/false));
}

static Value unfold(OpBuilder &builder, Constants &, ConvBackwardWeightOp op) {
  Unfolder b(builder, op, op.getInput(), op, op.getGradient());
  if (!b.isWorthwhile())
    return {};
  Value gradient = b.transposeMatrix(b.unfoldOutput(op.getGradient()));
  return b.foldWeight(buildMatmul(b, gradient, b.unfoldInput(op.getInput()),
                                  /*bias=*/{}, /*transposeRhs=*/false));
}

namespace {
struct UnfoldConvs : nvprims::impl::UnfoldConvsPassBase<UnfoldConvs> {
  void runOnOperation() override {
    Constants constants;
    IRRewriter rewriter(&getContext(), &constants);
    getOperation()->walk([&](Operation *op) {
      rewriter.setInsertionPoint(op);
      if (Value value =
              TypeSwitch<Operation *, Value>(op)
                  .Case<ConvOp, ConvBackwardInputOp, ConvBackwardWeightOp>(
                      [&](auto op) { return unfold(rewriter, constants, op); })
                  .Default(Value()))
        rewriter.replaceOp(op, value);
    });
  }
};
} // namespace
