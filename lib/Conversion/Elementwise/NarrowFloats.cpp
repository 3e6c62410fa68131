//===- NarrowFloats.cpp - Conversions between f32 and 16-bit floats -------===//
//
// bf16 goes through integer ops: x86's own conversion flushes denormals, and
// without it LLVM calls a library function for each lane.
//
//===----------------------------------------------------------------------===//

#include "Conversion/Elementwise/Elementwise.h"
#include "Lanes.h"
#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using namespace mlir::nvprims;

static Lanes roundHighHalf(Lanes x, NanBits nans) {
  constexpr int64_t kQuietNan = 0x7fc00000;
  Lanes bits = x.asInteger();
  Lanes odd = (bits >> 16) & 1;
  Lanes rounded = bits + 0x7fff + odd;
  return nans == NanBits::HighHalf ? rounded
                                   : select(x.isNan(), kQuietNan, rounded);
}

Value nvprims::emitRoundHighHalf(ImplicitLocOpBuilder &b, Value f32,
                                 NanBits nans) {
  return roundHighHalf({b, f32}, nans);
}

Value nvprims::emitWiden(ImplicitLocOpBuilder &b, Value bits, Type element) {
  Lanes x(b, bits);
  if (element.isBF16())
    return (x.toUnsigned(b.getI32Type()) << 16).asFloat();
  return x.wrap(arith::BitcastOp::create(b, x.getTypeWith(element), bits))
      .to(b.getF32Type());
}

Value nvprims::emitNarrow(ImplicitLocOpBuilder &b, Value f32, Type element,
                          NanBits nans) {
  Lanes x(b, f32);
  if (element.isBF16())
    return (roundHighHalf(x, nans) >> 16).to(b.getI16Type());
  return x.to(element).asInteger();
}

Value nvprims::emitRound(ImplicitLocOpBuilder &b, Value f32, Type element,
                         NanBits nans) {
  Lanes x(b, f32);
  if (element.isBF16())
    return (roundHighHalf(x, nans) & 0xffff0000).asFloat();
  return x.to(element).to(b.getF32Type());
}
