//===- Toolkit.h - Finds the CUDA toolkit and runs its assembler ----------===//

#ifndef NVPRIMS_LIB_CUDABINARY_TOOLKIT_H
#define NVPRIMS_LIB_CUDABINARY_TOOLKIT_H

#include "Chip.h"

#include <optional>
#include <string>
#include <vector>

namespace mlir::nvprims {

/// What `ptxas` says that a kernel uses.
struct KernelResources {
  std::string name;
  int64_t registers = 0;
  int64_t sharedBytes = 0;
  int64_t localBytes = 0;
  int64_t spilledBytes = 0;
};

struct Cubin {
  std::string bytes;
  std::vector<KernelResources> kernels;
};

/// The paths of the two files that are needed. A missing one is empty.
struct Toolkit {
  /// Looks only under `root` if it is given, and else in the usual places.
  static Toolkit find(llvm::StringRef root);

  /// Gives nothing if there is no `ptxas`, or it is older than the chip.
  llvm::Expected<std::optional<Cubin>> assemble(llvm::StringRef ptx,
                                                Chip chip) const;

  std::string ptxas;
  std::string libdevice;
};

} // namespace mlir::nvprims

#endif // NVPRIMS_LIB_CUDABINARY_TOOLKIT_H
