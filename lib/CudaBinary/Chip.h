//===- Chip.h - The GPUs that kernels can be compiled for -----------------===//

#ifndef NVPRIMS_LIB_CUDABINARY_CHIP_H
#define NVPRIMS_LIB_CUDABINARY_CHIP_H

#include "llvm/ADT/StringRef.h"
#include "llvm/Support/Error.h"

#include <string>

namespace mlir::nvprims {

/// A compute capability, such as 90 for sm_90.
class Chip {
public:
  static llvm::Expected<Chip> parse(llvm::StringRef name);

  std::string getName() const { return "sm_" + std::to_string(number); }
  unsigned getNumber() const { return number; }
  bool hasBFloat16() const { return number >= 80; }

  /// Whether the oldest PTX for this chip is 8.1 or later.
  bool impliesPtx81() const { return number == 88 || number >= 100; }

  /// The newest chip that LLVM knows and whose PTX runs on this one. LLVM
  /// aborts on any other.
  Chip getPtxChip() const;

  bool operator==(const Chip &) const = default;

private:
  explicit Chip(unsigned number) : number(number) {}

  unsigned number;
};

} // namespace mlir::nvprims

#endif // NVPRIMS_LIB_CUDABINARY_CHIP_H
