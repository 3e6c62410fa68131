//===- Arena.cpp - Places intermediates within one allocation -------------===//

#include "KernelGen/Host/Arena.h"

#include "ABI/ABI.h"
#include "llvm/Support/MathExtras.h"

#include <algorithm>

int64_t mlir::nvprims::Arena::allocate(int64_t bytes) {
  bytes = static_cast<int64_t>(
      llvm::alignTo(std::max<int64_t>(bytes, 1), abi::kAlignment));
  int64_t offset = 0;
  for (auto [start, end] : live) {
    if (start - offset >= bytes)
      break;
    offset = end;
  }
  live[offset] = offset + bytes;
  size = std::max(size, offset + bytes);
  return offset;
}
