//===- Winograd.cpp - The formulas of F(2x2, 3x3) -------------------------===//

#include "Winograd.h"

#include "Dots.h"

#include <numeric>

using namespace mlir;
using namespace mlir::nvprims;
using Sizes = PrimBuilder::Sizes;
using Axes = SmallVector<int64_t>;

constexpr int64_t kTaps = 9;

/// What each position along a side takes of a filter's three weights.
constexpr float kWithoutStride[][3] = {
    {1, 0, 0}, {0.5, 0.5, 0.5}, {0.5, -0.5, 0.5}, {0, 0, 1}};
constexpr float kWithStride[][3] = {
    {1, 0, 0}, {0, 1, 0}, {1, 0, 1}, {0, 1, 0}, {0, 0, 1}};

Winograd::Values Winograd::spread(ArrayRef<Value> d) {
  if (stride == 1)
    return {b.sub(d[0], d[2]), b.add(d[1], d[2]), b.sub(d[2], d[1]),
            b.sub(d[3], d[1])};
  return {b.sub(d[0], d[2]), d[1], d[2], d[3], b.sub(d[4], d[2])};
}

Winograd::Values Winograd::fold(ArrayRef<Value> m) {
  Value first = b.add(b.add(m[0], m[1]), m[2]);
  return {first, stride == 1 ? b.add(b.sub(m[1], m[2]), m[3])
                             : b.add(b.add(m[2], m[3]), m[4])};
}

/// Each round transforms the rows of a matrix, and transposes it.
Winograd::Values
Winograd::applyBothWays(ArrayRef<Value> square,
                        Values (Winograd::*transform)(ArrayRef<Value>)) {
  Values values(square);
  for (int round = 0; round < 2; ++round) {
    SmallVector<Values> rows;
    for (int64_t first = 0; first < std::ssize(values); first += getSide())
      rows.push_back(
          (this->*transform)(ArrayRef(values).slice(first, getSide())));
    values.clear();
    for (size_t column : llvm::seq(rows[0].size()))
      for (Values &row : rows)
        values.push_back(row[column]);
  }
  return values;
}

Winograd::Values Winograd::unstack(Value x, int64_t axis) {
  Sizes sizes = b.sizes(x), kept = sizes, offsets(sizes.size(), b.index(0));
  sizes[axis] = b.index(1);
  kept.erase(kept.begin() + axis);
  Values parts;
  for (int64_t number : llvm::seq(getTensorType(x).getDimSize(axis))) {
    offsets[axis] = b.index(number);
    parts.push_back(b.view(
        b.create<SliceOp>(x, offsets, sizes, Axes(sizes.size(), 1)), kept));
  }
  return parts;
}

Value Winograd::arrangeTaps(Value weight, unsigned vectorBits) {
  ArrayRef<int64_t> shape = getTensorType(weight).getShape();
  // A tile of the dot has up to four registers of AVX-512, or two of AVX2.
  int64_t panelWidth = (vectorBits == 512 ? 4 : 1) * kFilterGroup;
  while (shape[0] % panelWidth != 0)
    panelWidth -= kFilterGroup;
  weight = b.view(weight, {b.index(shape[0] / panelWidth), b.index(panelWidth),
                           b.index(shape[1]), b.index(kTaps)});
  return b.create<MaterializeOp>(b.transpose(weight, {3, 0, 2, 1}));
}

/// The transforms would turn an infinity into NaN. They also give each input
/// the rounding error of its filter's largest weight, so they do not suit
/// masked or pruned filters, whose small weights may hide huge inputs.
Value Winograd::isSafe(Value input, Value weight, Value taps) {
  auto sumAll = [&](Value x) -> Value {
    return b.create<SumOp>(x, getAxes(0, getRank(x)));
  };
  auto count = [&](Value holds) {
    return sumAll(b.convert(holds, b.builder.getF32Type()));
  };
  auto isBelow = [&](Value x, double bound) {
    return b.binary<LtOp>(sumAll(b.approximate(b.mul(x, x))), bound * bound);
  };
  auto both = [&](Value x, Value y) { return b.binary<BitwiseAndOp>(x, y); };

  // Random or trained filters have about one negligible weight in 200,000.
  constexpr double kNegligible = 0x1p-18, kChances = 4,
                   kChancePerWeight = 0x1p-14;
  Value sizes = b.create<AbsOp>(taps);
  Value limits = b.mul(b.create<AmaxOp>(sizes, int64_t{0}), kNegligible);
  auto weights = static_cast<double>(getTensorType(taps).getNumElements());
  Value areFew = b.binary<LeOp>(
      count(b.binary<LtOp>(sizes, b.broadcastLike(limits, {1, 2, 3}, sizes))),
      kChances + kChancePerWeight * weights);

  // It is no chance if a tap is weak in a whole group of filters.
  constexpr double kWeak = 0x1p-6;
  ArrayRef<int64_t> shape = getTensorType(weight).getShape();
  int64_t group = std::gcd(shape[0], 4 * kFilterGroup);
  Value groups = b.view(weight, {b.index(shape[0] / group), b.index(group),
                                 b.index(shape[1]), b.index(kTaps)});
  Value totals = b.create<SumOp>(b.create<AbsOp>(groups), int64_t{1});
  Value weak =
      count(b.binary<LtOp>(b.create<AminOp>(totals, int64_t{2}),
                           b.mul(b.create<AmaxOp>(totals, int64_t{2}), kWeak)));
  Value suits =
      both(both(areFew, b.binary<EqOp>(weak, 0.0)), isBelow(taps, 0x1p40));
  return both(suits, isBelow(input, 0x1p60));
}

Value Winograd::transformWeights(Value taps) {
  ArrayRef<float[3]> side(kWithoutStride);
  if (stride == 2)
    side = kWithStride;
  SmallVector<float> factors;
  for (const auto &down : side)
    for (const auto &across : side)
      for (int64_t tap : llvm::seq(kTaps))
        factors.push_back(down[tap / 3] * across[tap % 3]);
  int64_t positions = getSide() * getSide();
  Value table = b.create<ConstantOp>(DenseElementsAttr::get(
      RankedTensorType::get({positions, kTaps}, b.builder.getF32Type()),
      ArrayRef(factors)));
  Sizes sizes = b.sizes(taps);
  sizes[0] = b.index(positions);
  Value matrix =
      b.view(taps, {b.index(kTaps),
                    b.index(getTensorType(taps).getNumElements() / kTaps)});
  return b.create<MaterializeOp>(b.view(
      buildDot(b, table, matrix, /*batch=*/0, /*bf16Pairs=*/false), sizes));
}

Winograd::Values Winograd::convolve(Value windows, Value transformed) {
  Values inputs = applyBothWays(unstack(windows, 4), &Winograd::spread);
  // The positions of a tile lie together. In planes of their own they would
  // often compete for the same cache sets.
  Sizes sizes = b.sizes(inputs[0]);
  sizes.insert(sizes.end() - 1, b.index(1));
  for (Value &input : inputs)
    input = b.view(b.create<MaterializeOp>(input), sizes);
  Value rows = b.transpose(b.create<CatOp>(inputs, 3), {3, 0, 1, 2, 4});
  Value products =
      buildDot(b, rows, transformed, /*batch=*/1, /*bf16Pairs=*/false);
  ArrayRef<int64_t> shape = getTensorType(transformed).getShape();
  sizes = b.sizes(rows);
  sizes.back() = b.index(shape[1] * shape[3]);
  return applyBothWays(unstack(b.view(products, sizes), 0), &Winograd::fold);
}
