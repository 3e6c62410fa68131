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
/// On an image's own channels, we are up to half again as fast as oneDNN. On 16
/// or more, it is faster by up to a tenth.
constexpr int64_t kMaxImageChannels = 4;

static SmallVector<int64_t> getChannelsLast(int64_t rank) {
  SmallVector<int64_t> order = getOtherAxes(1, rank);
  order.push_back(1);
  return order;
}

static Value pad(PrimBuilder &b, ConvOp op, Value x) {
  SmallVector<int64_t> padding(op.getPadding());
  padding.push_back(0);
  return padLastAxes(b, x, getElementAttr(getElementTypeOrSelf(x), 0), padding,
                     padding);
}

/// Returns `[batch, positions..., channel, taps...]`.
static Value takeWindows(PrimBuilder &b, ConvOp op, Value padded) {
  return b.create<WindowOp>(padded, getAxes(1, getRank(padded) - 1),
                            op.getWeight().getType().getShape().drop_front(2),
                            op.getStride(), op.getDilation());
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

/// A wider one is a matmul on the windows of a padded copy. With channels
/// innermost, each row of a window is one run of it.
static Value convolveWindows(PrimBuilder &b, ConvOp op, Value x, Cpu cpu) {
  RankedTensorType type = op.getWeight().getType();
  int64_t rank = type.getRank(), filters = type.getDimSize(0);
  x = takeWindows(b, op, b.create<MaterializeOp>(pad(b, op, x)));
  SmallVector<int64_t> order = getOtherAxes(rank - 1, getRank(x));
  order.push_back(rank - 1);
  Sizes sizes(ArrayRef(b.sizes(x)).take_front(rank));
  sizes.back() = b.index(type.getNumElements() / filters);
  Value weights = b.view(b.transpose(op.getWeight(), getChannelsLast(rank)),
                         {b.index(filters), sizes.back()});
  return applyWeights(b, b.view(b.transpose(x, order), sizes), weights, 0, cpu);
}

/// A depthwise one is a short dot for each element, which is written out.
static Value convolveChannels(PrimBuilder &b, ConvOp op, Value x) {
  RankedTensorType type = op.getWeight().getType();
  int64_t rank = type.getRank(), channels = type.getDimSize(0);
  int64_t taps = type.getNumElements() / channels;
  x = takeWindows(b, op, pad(b, op, x));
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
  int64_t channels = type.getDimSize(1);
  if (groups == type.getDimSize(0) && channels == 1 && groups >= kMinColumns &&
      taps > 0 && taps < kMinDepth)
    return ConvForm::Depthwise;
  if (groups != 1 || !isWorthPacking(constants, op.getWeight(), 0))
    return ConvForm::InLibrary;
  if (taps == 1 &&
      llvm::all_of(op.getPadding(), [](int64_t size) { return size == 0; }))
    return ConvForm::Pointwise;
  // Steps of bf16 are taken in pairs, which no run may cut.
  bool isDense = op.getDilation().back() == 1;
  int64_t run = channels * (isDense ? type.getShape().back() : 1);
  return channels <= kMaxImageChannels &&
                 (!type.getElementType().isBF16() || run % 2 == 0)
             ? ConvForm::Windows
             : ConvForm::InLibrary;
}

Value nvprims::buildConv(PrimBuilder &b, ConvOp op, ConvForm form, Cpu cpu) {
  bool isDepthwise = form == ConvForm::Depthwise;
  RankedTensorType type = op.getWeight().getType();
  int64_t rank = type.getRank();
  SmallVector<int64_t> last = getChannelsLast(rank);
  Value x = b.transpose(op.getInput(), last);
  Value sums = isDepthwise                   ? convolveChannels(b, op, x)
               : form == ConvForm::Pointwise ? convolvePixels(b, op, x, cpu)
                                             : convolveWindows(b, op, x, cpu);
  Value result = buildEpilogue(
      b, sums, op.getBias(),
      op.getResidual() ? b.transpose(op.getResidual(), last) : Value(),
      op.getActivation(), type.getElementType());
  // This keeps the channels innermost, whatever the order of the input.
  if (isDepthwise)
    result = b.create<MaterializeOp>(result);
  return b.transpose(result, invertPermutationVector(last));
}
