//===- PackWeights.cpp - Weights in panels --------------------------------===//

#include "PackWeights.h"

#include "Decompositions.h"
#include "Dialect/NVPrims/IR/FunctionAttributes.h"
#include "Dialect/NVPrims/IR/SizeRule.h"
#include "Dialect/NVTensor/IR/LibraryOps.h"
#include "Dots.h"
#include "Nibbles.h"
#include "mlir/Dialect/Utils/StructuredOpsUtils.h"

using namespace mlir;
using namespace mlir::nvprims;
using Sizes = PrimBuilder::Sizes;

/// Four registers of AVX-512. Two load more for each product.
constexpr int64_t kMaxPanel = 64, kPanelUnit = 16;
/// A tile on AVX2 has 16 columns. Where it read only a part of each row of a
/// wider panel, up to four rows took twice as long. Bytes fill half a line,
/// and nibbles need four sums under way.
constexpr int64_t kNarrowPanel = 16, kNarrowPanelOfBytes = 32;
/// With fewer panels, an odd one leaves one of two threads noticeably idle.
constexpr int64_t kManyPanels = 16;
/// Bounds the formula that expands quantised weights.
constexpr unsigned kMaxDepth = 10;

bool Constants::contains(Value value) {
  // A chain of ops may be far deeper than the stack.
  SmallVector<Value> pending = {value};
  while (!pending.empty()) {
    Value next = pending.back();
    Operation *op = next.getDefiningOp();
    auto type = dyn_cast<RankedTensorType>(next.getType());
    bool may = type && type.hasStaticShape() &&
               (op ? isa<SizeRuleOpInterface>(op) && isMemoryEffectFree(op)
                   : isConstantArgument(cast<BlockArgument>(next)));
    size_t before = pending.size();
    if (may && op && !known.contains(next)) {
      for (Value operand : op->getOperands()) {
        auto found = known.find(operand);
        if (found == known.end())
          pending.push_back(operand);
        else
          may &= found->second;
      }
    }
    if (may && pending.size() > before)
      continue;
    known.try_emplace(next, may);
    pending.truncate(before - 1);
  }
  return known.at(value);
}

/// Returns the first of the tensors of as many bytes that `value` is computed
/// from, or null.
static Value findExpandedBytes(Value value, unsigned depth = 0) {
  Operation *op = value.getDefiningOp();
  if (!op || depth == kMaxDepth ||
      !(op->hasTrait<Pointwise>() || isa<ViewOp, TransposeOp>(op)))
    return {};
  Type from = getElementTypeOrSelf(op->getOperand(0));
  if (isa<ConvertElementTypeOp>(op) && from.isInteger(8) &&
      getByteWidth(getElementTypeOrSelf(value)) > 1)
    return op->getOperand(0);
  for (Value operand : op->getOperands())
    if (Value bytes = findExpandedBytes(operand, depth + 1))
      return bytes;
  return {};
}

static int64_t chooseWidePanelWidth(Value weights, int64_t columns) {
  constexpr int64_t kNarrower = kMaxPanel - kPanelUnit;
  if (columns <= kMaxPanel)
    return columns;
  // With three registers a tile has eight rows. In f32, that took 4 to 14% off
  // 8 to 16 rows and left others as they were. One row of bf16 lost 2%.
  if (getElementTypeOrSelf(weights).isF32() && !findExpandedBytes(weights) &&
      columns % (2 * kNarrower) == 0)
    return kNarrower;
  for (bool isEven : {true, false})
    for (int64_t width : {kMaxPanel, kNarrower})
      if (columns %
              (isEven && columns < kManyPanels * width ? 2 * width : width) ==
          0)
        return width;
  if (columns % (2 * kPanelUnit) == 0)
    return 2 * kPanelUnit;
  // The last panel is padded. Among a few, narrower ones may waste less.
  return columns < 4 * kMaxPanel && llvm::alignTo(columns, kNarrower) <
                                        llvm::alignTo(columns, kMaxPanel)
             ? kNarrower
             : kMaxPanel;
}

static int64_t chooseNarrowPanelWidth(Value weights, int64_t columns) {
  int64_t width =
      findExpandedBytes(weights) ? kNarrowPanelOfBytes : kNarrowPanel;
  return columns <= kMaxPanel && columns % width != 0 ? columns : width;
}

namespace {
/// Rebuilds a tensor as [panel, its other axes..., column].
class Packer {
public:
  Packer(PrimBuilder &b, int64_t rows, int64_t columns, int64_t width,
         bool bf16Pairs)
      : b(b), rows(rows), columns(columns), width(width),
        panels(llvm::divideCeilSigned(columns, width)), bf16Pairs(bf16Pairs) {}

  Value pack(Value value, int64_t axis, unsigned depth = 0) {
    Operation *op = value.getDefiningOp();
    Sizes sizes = getPackedSizes(value, axis);
    if (auto full = dyn_cast_or_null<FullOp>(op))
      return createFull(b.builder, b.loc, full.getValue(), sizes);
    if (auto broadcast = dyn_cast_or_null<BroadcastInDimOp>(op);
        broadcast && depth > 0)
      return packBroadcast(broadcast, axis, depth);
    if (!findExpandedBytes(value, depth))
      return store(value, axis, /*inWords=*/depth == 0);

    if (op->hasTrait<Pointwise>()) {
      if (!std::exchange(isInFormula, true))
        if (Value weights = packScaledNibbles(value, axis, depth))
          return weights;
      auto operands = llvm::map_to_vector(op->getOperands(), [&](Value input) {
        return pack(input, axis, depth + 1);
      });
      Type type = getTensorType(operands[0]).clone(getElementTypeOrSelf(value));
      return clone(b.builder, op, type, operands)->getResult(0);
    }
    Value input = op->getOperand(0);
    if (auto transpose = dyn_cast<TransposeOp>(op);
        transpose && getRank(value) == 2)
      return pack(input, transpose.getPermutation()[axis], depth + 1);
    // A view may regroup the other axes.
    ArrayRef<int64_t> from = getTensorType(input).getShape();
    bool isFirst = axis == 0, isLast = axis == getRank(value) - 1;
    if (isa<ViewOp>(op) && !from.empty() &&
        ((isFirst && from.front() == columns) ||
         (isLast && from.back() == columns)))
      return b.view(
          pack(input,
               isFirst && from.front() == columns ? 0 : std::ssize(from) - 1,
               depth + 1),
          sizes);
    return store(value, axis, /*inWords=*/depth == 0);
  }

private:
  Sizes getPackedSizes(Value value, int64_t axis) {
    Sizes sizes = b.sizes(value);
    sizes.erase(sizes.begin() + axis);
    sizes.insert(sizes.begin(), b.index(panels));
    sizes.push_back(b.index(width));
    return sizes;
  }

  Value packBroadcast(BroadcastInDimOp op, int64_t axis, unsigned depth) {
    Value input = op.getInput();
    Sizes sizes = getPackedSizes(op, axis), kept;
    SmallVector<int64_t> dims;
    std::optional<int64_t> own;
    for (auto [number, dim] : llvm::enumerate(op.getDims())) {
      int64_t size = op.getInput().getType().getDimSize(number);
      if (dim == axis && size == columns)
        own = number;
      if (dim == axis)
        continue;
      dims.push_back(dim < axis ? dim + 1 : dim);
      kept.push_back(b.index(size));
    }
    if (!own)
      return b.broadcast(b.view(input, kept), dims, sizes);
    dims.insert(dims.begin(), 0);
    dims.push_back(std::ssize(sizes) - 1);
    return b.broadcast(pack(input, *own, depth + 1), dims, sizes);
  }

  /// Weights of bf16 rather stay so where they can be taken in pairs.
  Value packScaledNibbles(Value value, int64_t axis, unsigned depth) {
    std::optional<ScaledNibbles> formula = ScaledNibbles::match(value);
    bool inPairs = bf16Pairs && getElementTypeOrSelf(value).isBF16();
    if (!formula || countRows(value) % kNibblesInWord != 0 ||
        (inPairs && failed(formula->prepareForPairs(b))))
      return {};
    formula->nibbles = groupNibbles(formula->nibbles, axis);
    for (Value *part : {&formula->zero, &formula->scale, &formula->offset})
      if (*part)
        *part = pack(*part, axis, depth + 1);
    return inPairs ? formula->storeInPairs(b) : formula->store(b);
  }

  int64_t countRows(Value value) const {
    return getTensorType(value).getNumElements() / columns;
  }

  /// Returns `value` as [row, `group` of rows, panel, column].
  Value groupRows(Value value, int64_t axis, int64_t group) {
    SmallVector<int64_t> order = getOtherAxes(axis, getRank(value));
    order.push_back(axis);
    Value padded = padLastAxes(b, b.transpose(value, order),
                               getElementAttr(getElementTypeOrSelf(value), 0),
                               0, panels * width - columns);
    return b.view(padded, {b.index(countRows(value) / group), b.index(group),
                           b.index(panels), b.index(width)});
  }

  Value groupNibbles(Value value, int64_t axis) {
    return b.transpose(groupRows(value, axis, kNibblesInWord), {2, 0, 1, 3});
  }

  /// Returns how many rows of the weights one instruction multiplies.
  int64_t countRowsInWord(Value weights) const {
    Type element = getElementTypeOrSelf(weights);
    int64_t count = element.isInteger(8)            ? kBytesInWord
                    : element.isBF16() && bf16Pairs ? 2
                                                    : 1;
    return countRows(weights) % count == 0 ? count : 1;
  }

  /// The rows of the weights themselves lie `inWords`.
  Value store(Value value, int64_t axis, bool inWords) {
    Sizes packed = getPackedSizes(value, axis);
    int64_t group = inWords ? countRowsInWord(value) : 1;
    if (group != kBytesInWord && fitsInNibbles(value) &&
        countRows(value) == rows && rows % kNibblesInWord == 0)
      return b.view(storeNibbles(b, groupNibbles(value, axis)), packed);
    value = b.create<MaterializeOp>(
        b.transpose(groupRows(value, axis, group), {2, 0, 3, 1}));
    return b.view(b.transpose(value, {0, 1, 3, 2}), packed);
  }

  PrimBuilder &b;
  int64_t rows, columns, width, panels;
  bool bf16Pairs;
  /// Whether a pointwise op has been passed, which needs its operands' types.
  bool isInFormula = false;
};
} // namespace

/// Returns `weights` as `[panel, row, column]`.
static Value packWeights(PrimBuilder &b, Value weights, int64_t axis,
                         GenerateMatmulsPassOptions cpu) {
  int64_t columns = getTensorType(weights).getDimSize(axis);
  int64_t width = cpu.vectorBits == 512
                      ? chooseWidePanelWidth(weights, columns)
                      : chooseNarrowPanelWidth(weights, columns);
  return Packer(b, getTensorType(weights).getNumElements() / columns, columns,
                width, cpu.bf16Pairs)
      .pack(weights, axis);
}

bool nvprims::isWorthPacking(Constants &constants, Value weights,
                             int64_t axis) {
  RankedTensorType type = getTensorType(weights);
  return nvtensor::isLibraryType(type.getElementType()) &&
         constants.contains(weights) && type.getDimSize(axis) >= kMinColumns &&
         type.getNumElements() >= type.getDimSize(axis) * kMinDepth;
}

Value nvprims::applyWeights(PrimBuilder &b, Value x, Value weights,
                            int64_t axis, GenerateMatmulsPassOptions cpu) {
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
