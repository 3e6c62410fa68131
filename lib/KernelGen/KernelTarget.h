//===- KernelTarget.h - Emits kernels and their launches for one device ---===//

#ifndef NVPRIMS_LIB_KERNELGEN_KERNELTARGET_H
#define NVPRIMS_LIB_KERNELGEN_KERNELTARGET_H

#include "KernelGen/Integers.h"
#include "KernelGen/Schedule.h"

namespace mlir::nvprims {

/// The launch of a kernel, which is being replaced.
struct LaunchSite {
  LaunchSite(nvkernel::LaunchOp launch, const Kernel &kernel);
  /// Frees the scratch memory, and erases the launch.
  ~LaunchSite();

  /// Passes the code more memory, which serves this launch alone.
  void addScratch(Value bytes);
  /// Returns `count`, or 0 where the rows are empty and nothing else is stored.
  /// There may be far too many of them to visit.
  Value countUnlessEmpty(Value count) const;

  nvkernel::LaunchOp launch;
  const Kernel &kernel;
  ImplicitLocOpBuilder b;
  Integers integers;
  /// The buffers, the symbols and the scratch memory.
  SmallVector<Value> arguments;
};

class KernelTarget {
public:
  virtual ~KernelTarget() = default;

  /// Emits a scheduled kernel, and replaces its launches by runs of that code.
  /// A dynamic extent may turn out to be zero, and so may a static one of a
  /// row.
  virtual LogicalResult emit(const Kernel &kernel,
                             ArrayRef<nvkernel::LaunchOp> launches) = 0;
  /// Replaces launches that join one another, or returns false to leave them to
  /// emit(). There is a kernel for each.
  virtual bool emitJoined(ArrayRef<const Kernel *> kernels,
                          ArrayRef<nvkernel::LaunchOp> launches) {
    return false;
  }

protected:
  explicit KernelTarget(ModuleOp module);

  /// Refuses a kernel whose own schedule says less than `schedule`.
  static LogicalResult checkIsWhole(const Kernel &kernel,
                                    const Schedule &schedule);
  /// Returns a name that no other function has.
  std::string createName(const Kernel &kernel);
  /// Returns the types that a function receives `arguments` as.
  static SmallVector<Type> getParameterTypes(ValueRange arguments);

  ModuleOp module;

private:
  unsigned numFunctions = 0;
};

std::unique_ptr<KernelTarget> createCpuTarget(ModuleOp module);
std::unique_ptr<KernelTarget> createGpuTarget(ModuleOp module);

} // namespace mlir::nvprims

#endif // NVPRIMS_LIB_KERNELGEN_KERNELTARGET_H
