//===- Nibbles.cpp - Weights of four bits ---------------------------------===//

#include "Nibbles.h"

#include "mlir/Dialect/Utils/StructuredOpsUtils.h"

using namespace mlir;
using namespace mlir::nvprims;
using Sizes = PrimBuilder::Sizes;

/// What makes a nibble unsigned.
constexpr double kBias = 8;
/// The bits that share a shift. Each of their nibbles has a scale of its own.
constexpr int64_t kPartBits = 16;

bool nvprims::fitsInNibbles(Value value) {
  while (isa_and_nonnull<ViewOp, TransposeOp>(value.getDefiningOp()))
    value = value.getDefiningOp()->getOperand(0);
  auto isNibble = [](Value bound) {
    auto full = bound.getDefiningOp<FullOp>();
    return full && llvm::isInt<4>(cast<IntegerAttr>(full.getValue()).getInt());
  };
  auto upper = value.getDefiningOp<MinimumOp>();
  auto lower = upper ? upper.getLhs().getDefiningOp<MaximumOp>() : nullptr;
  return lower && getElementTypeOrSelf(value).isSignlessInteger(8) &&
         isNibble(lower.getRhs()) && isNibble(upper.getRhs());
}

/// Returns the lowest bit of each nibble of a word. At full size, the shifts
/// would join the kernels of all weights into one.
static Value getPlaces(PrimBuilder &b) {
  return b.mul(
      b.convert(b.iota(0, b.index(kNibblesInWord)), b.builder.getI32Type()), 4);
}

/// Returns, for each nibble, the stored word that holds the low bits of `bits`.
static Value storeWords(PrimBuilder &b, Value bits, Value places) {
  Value placed = b.binary<ShiftLeftOp>(b.binary<BitwiseAndOp>(bits, 15),
                                       b.broadcastLike(places, 2, bits));
  return b.broadcastLike(
      b.create<MaterializeOp>(b.create<SumOp>(placed, int64_t{2})), {0, 1, 3},
      bits);
}

/// Returns the signed numbers of `width` bits that start at `places`.
static Value takeSigned(PrimBuilder &b, Value words, Value places,
                        int64_t width) {
  auto rest = static_cast<double>(32 - width);
  Value shifts = b.sub(b.fullLike(places, rest), places);
  Value raised =
      b.binary<ShiftLeftOp>(words, b.broadcastLike(shifts, 2, words));
  return b.convert(b.binary<ShiftRightOp>(raised, rest), b.builder.getI8Type());
}

Value nvprims::storeNibbles(PrimBuilder &b, Value nibbles) {
  Value places = getPlaces(b);
  Value words =
      storeWords(b, b.convert(nibbles, b.builder.getI32Type()), places);
  return takeSigned(b, words, places, 4);
}

std::optional<ScaledNibbles> ScaledNibbles::match(Value value) {
  ScaledNibbles found;
  if (auto sum = value.getDefiningOp<AddOp>()) {
    value = sum.getLhs();
    found.offset = sum.getRhs();
  }
  auto product = value.getDefiningOp<MulOp>();
  if (!product || !product->hasAttr(kApproximateAttrName))
    return std::nullopt;
  value = product.getLhs();
  found.scale = product.getRhs();
  if (auto difference = value.getDefiningOp<SubOp>()) {
    value = difference.getLhs();
    found.zero = difference.getRhs();
  }
  auto numbers = value.getDefiningOp<ConvertElementTypeOp>();
  if (!numbers || !fitsInNibbles(numbers.getInput()))
    return std::nullopt;
  found.nibbles = numbers.getInput();
  return found;
}

/// A nibble n is stored as n + 8. A mask leaves u = (n + 8) * 2^p of it, and
/// the weight is u * (scale * 2^-p) + ((-8 - zero) * scale + offset). So it
/// takes a mask, a conversion and a multiply-add, as many weights share the
/// rest.
Value ScaledNibbles::store(PrimBuilder &b) const {
  Type f32 = b.builder.getF32Type();
  Value places = getPlaces(b);
  Value words = storeWords(
      b, b.add(b.convert(nibbles, b.builder.getI32Type()), kBias), places);
  auto spread = [&](Value eight) {
    return b.broadcast(eight, 2, b.sizes(words));
  };
  Value low = b.binary<BitwiseAndOp>(places, kPartBits - 1);
  Value powers = b.binary<ShiftLeftOp>(b.fullLike(low, 1), low);
  Value bits = b.binary<BitwiseAndOp>(
      b.binary<ShiftRightOp>(words, spread(b.sub(places, low))),
      spread(b.mul(powers, 15)));
  Value units = spread(b.create<ReciprocalOp>(b.convert(powers, f32)));

  Sizes sizes = b.sizes(scale);
  Value factor = b.widen(scale), least = b.fullLike(factor, -kBias);
  least = b.mul(zero ? b.sub(least, zero) : least, factor);
  Value product = b.approximate(b.mul(b.view(b.convert(bits, f32), sizes),
                                      b.mul(factor, b.view(units, sizes))));
  return b.approximate(b.add(offset ? b.add(least, offset) : least, product));
}

/// Returns (-8 - zero) mod 32 as i32, from bytes that are arranged like `zero`.
/// Gives null unless `zero` has four bits.
static Value complement(PrimBuilder &b, Value zero) {
  Operation *op = zero.getDefiningOp();
  Type i32 = b.builder.getI32Type();
  if (isa_and_nonnull<BroadcastInDimOp, ViewOp, TransposeOp>(op)) {
    Value input = complement(b, op->getOperand(0));
    return input ? clone(b.builder, op, getTensorType(zero).clone(i32), input)
                       ->getResult(0)
                 : nullptr;
  }
  if (!isa_and_nonnull<ConvertElementTypeOp>(op) ||
      !fitsInNibbles(op->getOperand(0)))
    return {};
  Value bytes = op->getOperand(0);
  return b.convert(
      b.binary<BitwiseAndOp>(b.sub(b.fullLike(bytes, -kBias), bytes), 31), i32);
}

LogicalResult ScaledNibbles::prepareForPairs(PrimBuilder &b) {
  if (offset)
    return failure();
  zero = zero
             ? complement(b, zero)
             : b.fullLike(b.convert(scale, b.builder.getI32Type()), 32 - kBias);
  return success(zero != nullptr);
}

/// The zero is taken from four nibbles at once, each in a byte of its own. The
/// two numbers of a pair then lie at the same place in each half of a word,
/// where one instruction looks both up as bf16.
Value ScaledNibbles::storeInPairs(PrimBuilder &b) const {
  constexpr int64_t kEachByte = 0x01010101;
  Type i32 = b.builder.getI32Type();
  Value plain = getPlaces(b);
  auto getBit = [&](double bit) { return b.binary<BitwiseAndOp>(plain, bit); };
  Value bytes = b.add(b.mul(getBit(4), 4), getBit(8));
  Value halves = b.binary<ShiftRightOp>(getBit(16), 2);
  Value words = storeWords(b, b.add(b.convert(nibbles, i32), kBias),
                           b.add(bytes, halves));
  Value four = b.binary<BitwiseAndOp>(
      b.binary<ShiftRightOp>(words, b.broadcastLike(halves, 2, words)),
      15 * kEachByte);

  Value sums = b.add(four, b.view(b.mul(zero, kEachByte), b.sizes(four)));
  Value numbers = takeSigned(b, sums, bytes, 5);
  return b.approximate(b.mul(
      b.convert(b.view(numbers, b.sizes(scale)), getElementTypeOrSelf(scale)),
      scale));
}
