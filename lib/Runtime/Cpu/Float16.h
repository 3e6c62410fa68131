//===- Float16.h - Conversions of 16-bit floats ---------------------------===//

#ifndef NVPRIMS_LIB_RUNTIME_CPU_FLOAT16_H
#define NVPRIMS_LIB_RUNTIME_CPU_FLOAT16_H

#include <cstdint>

namespace mlir::nvprims::runtime {

/// These round once, to nearest even, and return the bits.
uint16_t roundToFloat16(double value);
uint16_t roundToBFloat16(double value);

float widenFloat16(uint16_t bits);
float widenBFloat16(uint16_t bits);

} // namespace mlir::nvprims::runtime

#endif // NVPRIMS_LIB_RUNTIME_CPU_FLOAT16_H
