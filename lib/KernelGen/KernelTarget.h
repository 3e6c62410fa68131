//===- KernelTarget.h - What host code needs from a device ----------------===//

#ifndef NVPRIMS_LIB_KERNELGEN_KERNELTARGET_H
#define NVPRIMS_LIB_KERNELGEN_KERNELTARGET_H

#include "KernelGen/Integers.h"
#include "KernelGen/Kernel.h"
#include "KernelGen/ModuleInterface.h"

namespace mlir::nvprims {

/// The place in a host function where a kernel is to run.
class LaunchSite {
public:
  virtual ~LaunchSite() = default;

  virtual ImplicitLocOpBuilder &getBuilder() = 0;
  /// The NvprimsContext of the call.
  virtual Value getContext() = 0;
  /// Returns the address of slots that hold `values`, pointers and i64s, until
  /// the next call of this.
  virtual Value storeSlots(ValueRange values) = 0;
  /// Returns device memory for this kernel's launches alone. `bytes` is an i64.
  virtual Value allocateScratch(Value bytes) = 0;
};

class KernelTarget {
public:
  virtual ~KernelTarget() = default;

  /// Generates code for `kernel`, unless an equal one has it already, and runs
  /// it at `site`. `buffers` are pointers and `symbols` are i64s. A dynamic
  /// extent may turn out to be zero, and so may a static reduction extent.
  virtual void launch(const Kernel &kernel, ValueRange buffers,
                      ValueRange symbols, LaunchSite &site) = 0;
};

/// Returns `count`, or 0 where the rows of `kernel` are empty and it stores
/// nothing else. There may be far too many of them to visit.
Value countUnlessEmpty(Value count, const Kernel &kernel,
                       const Integers &integers, ValueRange symbols);

/// Replaces each function of the module by a host function that plans its
/// buffers, calls libraries and launches kernels through `target`. The result
/// uses the arith, scf and LLVM dialects. The caller finishes `interface`.
LogicalResult lowerToHostFunctions(ModuleInterface &interface,
                                   KernelTarget &target);

} // namespace mlir::nvprims

#endif // NVPRIMS_LIB_KERNELGEN_KERNELTARGET_H
