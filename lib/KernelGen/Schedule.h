//===- Schedule.h - What the schedules of all targets share ---------------===//

#ifndef NVPRIMS_LIB_KERNELGEN_SCHEDULE_H
#define NVPRIMS_LIB_KERNELGEN_SCHEDULE_H

#include "KernelGen/Kernel.h"

namespace mlir::nvprims {

/// On a module: forbids schedules whose bits may differ between runs.
inline constexpr StringLiteral kDeterministicAttrName = "nvprims.deterministic";

/// A ScheduleAttr that can be filled in. Each target derives from it what its
/// emitters need, by rules that choose nothing.
struct Schedule {
  Schedule() = default;
  /// `attr` may be null.
  explicit Schedule(ScheduleAttr attr);
  ScheduleAttr getAttr(MLIRContext *context) const;

  /// Whether the lanes lie along a row.
  bool hasReducedLanes() const {
    return scansLanes || kind == ScheduleKind::RowReduction ||
           kind == ScheduleKind::RowAndColumn;
  }
  /// Whether a kernel is one scan, whose stores may come in any order.
  static bool isSingleScan(const Kernel &kernel);
  /// Says why the kind and the flags do not suit `kernel` on any target, or
  /// returns an empty string.
  StringRef findMismatch(const Kernel &kernel) const;

  ScheduleKind kind = ScheduleKind::Pointwise;
  int64_t lanes = 0, team = 1;
  bool cached = false, split = false, online = false, peeled = false;
  bool staged = false;
  int64_t splits = 1, cluster = 1, unroll = 0, threadsPerBlock = 0;
  int64_t registerLanes = 0, tileRows = 0, tileColumns = 0;
  /// The axis that the lanes lie along.
  unsigned laneAxis = 0;
  /// Whether a CPU's scan takes several of its steps at once.
  bool scansLanes = false;

protected:
  /// Sets a number that is still open.
  static void fill(int64_t &number, int64_t value) {
    number = number == 0 ? value : number;
  }
  /// Returns the kind that suits a kernel best, transposition aside.
  static ScheduleKind chooseKind(const Kernel &kernel);
};

/// Reports that the kernel's own schedule cannot be honoured.
LogicalResult refuseSchedule(const Kernel &kernel, const Twine &reason);

} // namespace mlir::nvprims

#endif // NVPRIMS_LIB_KERNELGEN_SCHEDULE_H
