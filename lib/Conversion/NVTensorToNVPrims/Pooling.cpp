//===- Pooling.cpp - Pooling as reductions over windows -------------------===//

#include "Decompositions.h"
#include "Dialect/NVPrims/IR/SizeRule.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

#include <limits>

using namespace mlir;
using namespace mlir::nvprims;

constexpr auto kNowhere = static_cast<double>(int64_t{1} << kMaxElementsLog2);
/// A larger window would not fit in one kernel when written out.
constexpr int64_t kMaxScannedWindow = 9;

Value nvprims::padLastAxes(PrimBuilder &b, Value input, TypedAttr value,
                           ArrayRef<int64_t> low, ArrayRef<int64_t> high,
                           ArrayRef<int64_t> interior) {
  auto isZero = [](ArrayRef<int64_t> list) {
    return llvm::all_of(list, [](int64_t amount) { return amount == 0; });
  };
  if (isZero(low) && isZero(high) && isZero(interior))
    return input;
  auto extend = [&](ArrayRef<int64_t> last) {
    SmallVector<int64_t> amounts(getRank(input) - last.size(), 0);
    llvm::append_range(amounts, last);
    return amounts;
  };
  MLIRContext *context = input.getContext();
  return b.create<PadOp>(input, createFull(b.builder, b.loc, value, {}),
                         getAsIndexOpFoldResult(context, extend(low)),
                         getAsIndexOpFoldResult(context, extend(high)),
                         extend(interior));
}

namespace {
/// The windows of a pooling op over the last axes of a tensor.
struct Windows {
  template <typename OpTy>
  Windows(OpTy op, ArrayRef<int64_t> dilation)
      : kernel(op.getKernel()), stride(op.getStride()), low(op.getPadding()),
        dilation(dilation) {
    ArrayRef<int64_t> sizes =
        getTensorType(op.getInput()).getShape().take_back(kernel.size());
    for (auto [i, size] : llvm::enumerate(sizes)) {
      int64_t span = (kernel[i] - 1) * dilation[i] + 1;
      int64_t amount = low[i];
      if (op.getCeilMode())
        amount = std::min(amount + stride[i] - 1, span - 1);
      // Padding that no window reaches is left out.
      if (ShapedType::isStatic(size))
        amount -= std::min(amount, (size + low[i] + amount - span) % stride[i]);
      high.push_back(amount);
    }
  }

  Value build(PrimBuilder &b, Value input, TypedAttr padding) const {
    int64_t rank = getRank(input);
    return b.create<WindowOp>(padLastAxes(b, input, padding, low, high),
                              getAxes(rank - std::ssize(kernel), rank), kernel,
                              stride, dilation);
  }

  /// Whether positions do, in the padding around axes of `sizes` too.
  bool fitsIn31Bits(ArrayRef<int64_t> sizes) const {
    double padded = 1;
    for (auto [i, size] : llvm::enumerate(sizes))
      padded *= static_cast<double>(size) + static_cast<double>(stride[i]) +
                2.0 * static_cast<double>(kernel[i]) *
                    static_cast<double>(dilation[i]);
    return padded < INT32_MAX;
  }

  ArrayRef<int64_t> kernel, stride, low;
  SmallVector<int64_t> high, dilation;
};
} // namespace

static TypedAttr getLowest(Type type) {
  if (isa<FloatType>(type))
    return getElementAttr(type, -std::numeric_limits<double>::infinity());
  if (type.isUnsignedInteger())
    return getElementAttr(type, 0);
  return IntegerAttr::get(
      type, APInt::getSignedMinValue(type.getIntOrFloatBitWidth()));
}

/// Returns the windows of each element's row-major position in the pooled axes.
static Value buildPositions(PrimBuilder &b, const Windows &windows,
                            Value input) {
  int64_t count = std::ssize(windows.kernel);
  PrimBuilder::Sizes sizes = b.sizes(input);
  ArrayRef<OpFoldResult> pooled = ArrayRef(sizes).take_back(count);
  Value position = b.iota(0, pooled);
  for (int64_t axis : llvm::seq<int64_t>(1, count)) {
    position = b.mul(position, b.fillWithSize(position, pooled[axis]));
    position = b.add(position, b.iota(axis, pooled));
  }
  return windows.build(b, position,
                       getElementAttr(b.builder.getI64Type(), kNowhere));
}

/// Walks small windows once for the maximum and its position, as eager does.
/// Positions count from the window's corner, and so are constants.
static std::pair<Value, Value> scanWindows(PrimBuilder &b,
                                           const Windows &windows, Value input,
                                           Value elements) {
  int64_t rank = getRank(input), count = std::ssize(windows.kernel);
  SmallVector<int64_t> strides =
      computeStrides(getTensorType(input).getShape().take_back(count));
  PrimBuilder::Sizes tap = b.sizes(elements);
  PrimBuilder::Sizes sizes(ArrayRef(tap).take_front(rank));
  std::fill(tap.begin() + rank, tap.end(), b.index(1));

  // A window of nothing but the lowest value gives its first element.
  Type narrow = b.builder.getI32Type();
  Value corner = b.full(narrow, 0, sizes), chosen = corner;
  for (int64_t axis : llvm::seq(count)) {
    auto scale = [&](Value x, int64_t factor) {
      return b.mul(x, static_cast<double>(factor));
    };
    Value start =
        b.sub(scale(b.convert(b.iota(rank - count + axis, sizes), narrow),
                    windows.stride[axis]),
              static_cast<double>(windows.low[axis]));
    auto dilation = static_cast<double>(windows.dilation[axis]);
    Value outside = b.binary<MaximumOp>(b.create<NegOp>(start), 0.0);
    if (dilation != 1)
      outside = b.mul(b.div(b.add(outside, dilation - 1), dilation), dilation);
    corner = b.add(corner, scale(start, strides[axis]));
    chosen = b.add(chosen, scale(outside, strides[axis]));
  }

  Value max;
  for (int64_t number : llvm::seq(computeProduct(windows.kernel))) {
    SmallVector<int64_t> within =
        delinearize(number, computeStrides(windows.kernel));
    PrimBuilder::Sizes offsets(rank, b.index(0));
    int64_t distance = 0;
    for (auto [at, dilation, stride] :
         llvm::zip(within, windows.dilation, strides)) {
      offsets.push_back(b.index(at));
      distance += at * dilation * stride;
    }
    Value x = b.view(b.create<SliceOp>(elements, offsets, tap,
                                       SmallVector<int64_t>(tap.size(), 1)),
                     sizes);
    if (max) {
      Value wins = b.binary<GtOp>(x, max);
      if (isa<FloatType>(getElementTypeOrSelf(x)))
        wins = b.binary<BitwiseOrOp>(wins, b.binary<NeOp>(x, x));
      chosen = b.where(wins, static_cast<double>(distance), chosen);
      x = b.where(wins, x, max);
    }
    max = x;
  }
  return {max, b.add(corner, chosen)};
}

/// Returns the position of each window's last NaN, or else its first maximum.
static Value buildMaxIndices(PrimBuilder &b, const Windows &windows,
                             Value input, Value elements, Value max) {
  int64_t rank = getRank(input), count = std::ssize(windows.kernel);
  Value position = buildPositions(b, windows, input);
  position = b.broadcast(position, getAxes(rank - count, rank + count),
                         b.sizes(elements));

  // Complemented positions are negative and descend, so that one minimum ranks
  // the last NaN before the first maximum.
  Value below = b.binary<LtOp>(
      elements, b.broadcastLike(max, getAxes(0, rank), elements));
  Value key = b.where(below, kNowhere, position);
  Value isNaN = b.binary<NeOp>(elements, elements);
  key = b.where(isNaN, b.create<BitwiseNotOp>(position), key);
  Value best = b.create<AminOp>(key, getAxes(rank, rank + count));
  return b.binary<MaximumOp>(best, b.create<BitwiseNotOp>(best));
}

static LogicalResult decomposeMaxPool(nvtensor::MaxPoolOp op,
                                      PatternRewriter &rewriter) {
  PrimBuilder b(rewriter, op.getLoc());
  Value input = op.getInput();
  Windows windows(op, op.getDilation());
  Value elements =
      windows.build(b, input, getLowest(getElementTypeOrSelf(input)));
  ArrayRef<int64_t> pooled =
      getTensorType(input).getShape().take_back(windows.kernel.size());
  if (!op.getIndices().use_empty() && ShapedType::isStaticShape(pooled) &&
      windows.fitsIn31Bits(pooled) &&
      computeProduct(windows.kernel) <= kMaxScannedWindow) {
    auto [max, indices] = scanWindows(b, windows, input, elements);
    replaceWithCast(rewriter, op, {max, indices});
    return success();
  }
  Value max =
      b.create<AmaxOp>(elements, getAxes(getRank(input), getRank(elements)));
  Value indices;
  if (!op.getIndices().use_empty())
    indices = buildMaxIndices(b, windows, input, elements, max);
  replaceWithCast(rewriter, op, {max, indices});
  return success();
}

/// Returns the number of elements that each of `sums` counts.
static Value buildCounts(PrimBuilder &b, nvtensor::AvgPoolOp op,
                         const Windows &windows, Value sums) {
  if (IntegerAttr divisor = op.getDivisorAttr())
    return b.fullLike(sums, static_cast<double>(divisor.getInt()));
  int64_t rank = getRank(sums), count = std::ssize(windows.kernel);
  // How far past either end of an axis a window still counts.
  auto getMargin = [&](int64_t axis) {
    return op.getCountPadding() ? windows.low[axis] : 0;
  };
  if (llvm::all_of(llvm::seq(count), [&](int64_t axis) {
        return std::max(windows.low[axis], windows.high[axis]) <=
               getMargin(axis);
      }))
    return b.fullLike(sums,
                      static_cast<double>(computeProduct(windows.kernel)));

  PrimBuilder::Sizes inputs = b.sizes(op.getInput()), outputs = b.sizes(sums);
  Value counts;
  for (int64_t axis : llvm::seq(count)) {
    auto margin = static_cast<double>(getMargin(axis));
    Value begin = b.iota(axis, ArrayRef(outputs).take_back(count));
    begin = b.mul(begin, static_cast<double>(windows.stride[axis]));
    begin = b.sub(begin, static_cast<double>(windows.low[axis]));
    Value end = b.add(begin, static_cast<double>(windows.kernel[axis]));
    Value size = b.fillWithSize(end, inputs[rank - count + axis]);
    end = b.binary<MinimumOp>(end, b.add(size, margin));
    Value length = b.sub(end, b.binary<MaximumOp>(begin, -margin));
    counts = counts ? b.mul(counts, length) : length;
  }
  return b.broadcastLike(counts, getAxes(rank - count, rank), sums);
}

static LogicalResult decomposeAvgPool(nvtensor::AvgPoolOp op,
                                      PatternRewriter &rewriter) {
  PrimBuilder b(rewriter, op.getLoc());
  Value input = op.getInput();
  Windows windows(op, SmallVector<int64_t>(op.getKernel().size(), 1));
  Value elements = b.widen(
      windows.build(b, input, getElementAttr(getElementTypeOrSelf(input), 0)));
  Value sums =
      b.create<SumOp>(elements, getAxes(getRank(input), getRank(elements)));
  replaceWithCast(rewriter, op, b.div(sums, buildCounts(b, op, windows, sums)));
  return success();
}

void nvprims::populatePoolingPatterns(RewritePatternSet &patterns) {
  patterns.add(decomposeAvgPool);
  patterns.add(decomposeMaxPool);
}
