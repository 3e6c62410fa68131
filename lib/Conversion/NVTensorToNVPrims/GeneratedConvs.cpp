//===- GeneratedConvs.cpp - Convolutions that a CPU kernel computes -------===//

#include "GeneratedConvs.h"

#include "Decompositions.h"
#include "Dialect/NVTensor/IR/LibraryOps.h"
#include "Dots.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;
using namespace mlir::nvprims;
using nvtensor::ConvOp;
using Cpu = GenerateMatmulsPassOptions;
using Sizes = PrimBuilder::Sizes;

/// Copying the pixels that a stride leaves costs as much as a few filters.
constexpr int64_t kMinFiltersToCopy = 128;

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

ConvForm nvprims::getConvForm(Constants &constants, ConvOp op) {
  RankedTensorType type = op.getWeight().getType();
  if (!op.getChannelsLast() || op.getTransposed() ||
      !nvtensor::isLibraryType(type.getElementType()) ||
      !constants.contains(op.getWeight()) || constants.contains(op.getInput()))
    return ConvForm::InLibrary;
  int64_t taps = computeProduct(type.getShape().drop_front(2));
  auto groups = static_cast<int64_t>(op.getGroups());
  bool isDepthwise = groups == type.getDimSize(0) && type.getDimSize(1) == 1 &&
                     groups >= kMinColumns && taps > 0 && taps < kMinDepth;
  bool isPointwise =
      groups == 1 && taps == 1 &&
      isWorthPacking(constants, op.getWeight(), 0) &&
      llvm::all_of(op.getPadding(), [](int64_t size) { return size == 0; });
  return isDepthwise   ? ConvForm::Depthwise
         : isPointwise ? ConvForm::Pointwise
                       : ConvForm::InLibrary;
}

Value nvprims::buildConv(PrimBuilder &b, ConvOp op, ConvForm form, Cpu cpu) {
  bool isDepthwise = form == ConvForm::Depthwise;
  RankedTensorType type = op.getWeight().getType();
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
  return b.transpose(result, invertPermutationVector(last));
}
