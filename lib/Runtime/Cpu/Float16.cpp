//===- Float16.cpp - Conversions of 16-bit floats -------------------------===//

#include "Float16.h"

#include "nvprims-c/Runtime.h"

#include <algorithm>
#include <bit>
#include <cmath>

using namespace mlir::nvprims;
using namespace mlir::nvprims::runtime;

template <int FractionBits>
static uint16_t narrow(double value) {
  constexpr int kBias = (1 << (14 - FractionBits)) - 1;
  constexpr uint64_t kInfinity = (2 * kBias + 1) << FractionBits;
  auto bits = std::bit_cast<uint64_t>(value);
  uint64_t sign = bits >> 63 << 15;
  if (std::isnan(value))
    return sign | kInfinity | 1 << (FractionBits - 1);

  int exponent = static_cast<int>(bits >> 52 & 0x7ff) - 1023 + kBias;
  int shift = 52 - FractionBits + std::max(1 - exponent, 0);
  if (shift > 53)
    return sign;
  uint64_t significand = (bits << 12 >> 12) | uint64_t(1) << 52;
  significand += (uint64_t(1) << (shift - 1)) - 1 + (significand >> shift & 1);
  // The leading bit, or a carry out of the fraction, adds to the exponent.
  uint64_t magnitude = (uint64_t(std::max(exponent - 1, 0)) << FractionBits) +
                       (significand >> shift);
  return sign | std::min(magnitude, kInfinity);
}

uint16_t runtime::roundToFloat16(double value) { return narrow<10>(value); }

uint16_t runtime::roundToBFloat16(double value) { return narrow<7>(value); }

float runtime::widenFloat16(uint16_t bits) {
  uint32_t magnitude = (bits & 0x7fffU) << 13;
  float value = (bits & 0x7c00) == 0x7c00
                    ? std::bit_cast<float>(magnitude | 0x7f800000)
                    : std::bit_cast<float>(magnitude) * 0x1p112F;
  return bits >> 15 ? -value : value;
}

float runtime::widenBFloat16(uint16_t bits) {
  return std::bit_cast<float>(uint32_t(bits) << 16);
}

// LLVM calls these where the CPU has no instruction, and the system's libgcc
// may lack them. Both 16-bit types travel in the same register.
extern "C" {
NVPRIMS_API _Float16 __truncsfbf2(float value) {
  return std::bit_cast<_Float16>(roundToBFloat16(value));
}
NVPRIMS_API _Float16 __truncdfbf2(double value) {
  return std::bit_cast<_Float16>(roundToBFloat16(value));
}
NVPRIMS_API _Float16 __truncsfhf2(float value) {
  return std::bit_cast<_Float16>(roundToFloat16(value));
}
NVPRIMS_API _Float16 __truncdfhf2(double value) {
  return std::bit_cast<_Float16>(roundToFloat16(value));
}
NVPRIMS_API float __extendhfsf2(_Float16 value) {
  return widenFloat16(std::bit_cast<uint16_t>(value));
}
}
