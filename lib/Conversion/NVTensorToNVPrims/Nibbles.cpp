//===- Nibbles.cpp - Weights of four bits ---------------------------------===//

#include "Nibbles.h"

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
static Value storeWords(PrimBuilder &b, Value bits) {
  Value placed = b.binary<ShiftLeftOp>(b.binary<BitwiseAndOp>(bits, 15),
                                       b.broadcastLike(getPlaces(b), 2, bits));
  return b.broadcastLike(
      b.create<MaterializeOp>(b.create<SumOp>(placed, int64_t{2})), {0, 1, 3},
      bits);
}

Value nvprims::storeNibbles(PrimBuilder &b, Value nibbles) {
  Value words = storeWords(b, b.convert(nibbles, b.builder.getI32Type()));
  Value places = getPlaces(b);
  Value raised = b.binary<ShiftLeftOp>(
      words, b.broadcastLike(b.sub(b.fullLike(places, 28), places), 2, words));
  return b.convert(b.binary<ShiftRightOp>(raised, 28),
                   getElementTypeOrSelf(nibbles));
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
  Value words =
      storeWords(b, b.add(b.convert(nibbles, b.builder.getI32Type()), kBias));
  auto spread = [&](Value eight) {
    return b.broadcast(eight, 2, b.sizes(words));
  };
  Value places = getPlaces(b);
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
