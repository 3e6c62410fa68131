//===- Chip.cpp - The GPUs that kernels can be compiled for ---------------===//

#include "Chip.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/Twine.h"

using namespace mlir::nvprims;

static constexpr unsigned kKnownChips[] = {75, 80,  86,  87,  88,  89,
                                           90, 100, 103, 110, 120, 121};

llvm::Expected<Chip> Chip::parse(llvm::StringRef name) {
  llvm::StringRef digits = name;
  unsigned number = 0;
  if (digits.consume_front("sm_") && !digits.getAsInteger(10, number) &&
      number >= kKnownChips[0] && number < 1000)
    return Chip(number);
  return llvm::createStringError("unsupported chip '" + name +
                                 "': expected sm_75 or a later one");
}

Chip Chip::getPtxChip() const {
  return Chip(llvm::upper_bound(kKnownChips, number)[-1]);
}
