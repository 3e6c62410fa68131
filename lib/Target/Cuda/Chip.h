//===- Chip.h - The GPUs that kernels can be compiled for -----------------===//

#ifndef NVPRIMS_LIB_TARGET_CUDA_CHIP_H
#define NVPRIMS_LIB_TARGET_CUDA_CHIP_H

#include "llvm/ADT/StringRef.h"
#include "llvm/Support/Error.h"

#include <string>

namespace mlir::nvprims {

/// A compute capability, such as 90 for sm_90.
class Chip {
public:
  /// LLVM aborts on a chip that it does not know, so every name passes here.
  static llvm::Expected<Chip> parse(llvm::StringRef name);

  std::string getName() const { return "sm_" + std::to_string(number); }
  bool hasBFloat16() const { return number >= 80; }

  /// The newest chip that LLVM knows and whose PTX runs on this one.
  Chip getPtxChip() const;

  bool operator==(const Chip &) const = default;

private:
  explicit Chip(unsigned number) : number(number) {}

  unsigned number;
};

} // namespace mlir::nvprims

#endif // NVPRIMS_LIB_TARGET_CUDA_CHIP_H
