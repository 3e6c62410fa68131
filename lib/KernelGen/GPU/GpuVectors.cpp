//===- GpuVectors.cpp - How wide the accesses of a GPU thread can be ------===//

#include "KernelGen/GPU/GpuSchedule.h"

#include "llvm/ADT/BitVector.h"

#include <numeric>

using namespace mlir;
using namespace mlir::nvkernel;
using namespace mlir::nvprims;
using Kind = ScheduleKind;

/// On a shorter row, the single elements at its ends would take too much time.
constexpr int64_t kMinPeeledExtent = 256;

SmallVector<LoadOp> nvprims::getStreams(const Kernel &kernel) {
  SmallVector<LoadOp> loads(kernel.getOps<LoadOp>());
  auto countAxes = [&](Value load) {
    return llvm::popcount(kernel.getAxesOf(load));
  };
  int most = 0;
  for (LoadOp load : loads)
    most = std::max(most, countAxes(load));
  llvm::erase_if(loads, [&](LoadOp load) { return countAxes(load) < most; });
  return loads;
}

SmallVector<LoadOp> nvprims::getStreams(const Kernel &kernel,
                                        ArrayRef<Value> roots) {
  SmallVector<Value> needed = kernel.getNeeded(
      roots, [](Value value) { return !!value.getDefiningOp<ReductionOp>(); });
  return llvm::filter_to_vector(getStreams(kernel), [&](Value load) {
    return llvm::is_contained(needed, load);
  });
}

int64_t nvprims::getFullLanes(const Kernel &kernel, unsigned axis) {
  // A small operand, such as a bias, stays in the cache and does not count.
  std::pair<int, int64_t> widest = {0, 0};
  auto visit = [&](auto access) {
    const Poly &index = kernel.getIndex(access);
    if (kernel.getStride(index, axis) == 1)
      widest = std::max(
          widest, {llvm::popcount(kernel.getAxesOf(index)),
                   getByteWidth(getElementTypeOrSelf(access.getBuffer()))});
  };
  llvm::for_each(kernel.getOps<LoadOp>(), visit);
  llvm::for_each(kernel.getOps<StoreOp>(), visit);
  int64_t lanes =
      widest.second ? std::min(kMaxAccessBytes / widest.second, kMaxLanes) : 1;
  // One call of Philox gives four words.
  return kernel.has<RandomOp>() ? std::max<int64_t>(lanes, 4) : lanes;
}

void GpuSchedule::chooseLanes(const Kernel &kernel, unsigned axis) {
  laneAxis = axis;
  int64_t extent = kernel.axes[axis].getExtent().getConstant().value_or(0);
  fill(lanes, std::gcd(getFullLanes(kernel, axis), peeled ? 0 : extent));
}

/// Peels rows whose start or length would otherwise make the vectors narrow.
void GpuSchedule::choosePeeling(const Kernel &kernel, unsigned axis,
                                bool isFree) {
  SmallVector<Operation *> accesses;
  for (LoadOp load : getStreams(kernel))
    accesses.push_back(load);
  for (StoreOp store : kernel.getStores(Per::Element))
    accesses.push_back(store);
  const Poly &extent = kernel.axes[axis].getExtent();
  // With a dynamic length, any other access would lose its vectors.
  if (!extent.getConstant())
    for (LoadOp load : kernel.getOps<LoadOp>())
      accesses.push_back(load);

  SmallVector<Poly> starts;
  bool isComputed = false;
  for (Operation *access : accesses) {
    const Poly &index = kernel.getIndex(access);
    if (kernel.getStride(index, axis) != 1)
      continue;
    starts.push_back(index - Poly(kernel.axes[axis].atom));
    isComputed |= index.dependsOnData();
  }
  if (starts.empty() || isComputed)
    return;
  int64_t full = getFullLanes(kernel, axis);
  bool agree = llvm::all_of(starts, [&](const Poly &start) {
    return (start - starts[0]).divideExactly(full).has_value();
  });
  bool isOdd = !starts[0].divideExactly(full) || !extent.divideExactly(full);
  size_t rank = kernel.getAxes(hasReducedLanes()).size();
  bool isLong =
      extent.getConstant() ? extent.estimate() >= kMinPeeledExtent : rank == 1;
  if (isFree)
    peeled =
        agree && isOdd && isLong && full > 1 &&
        (kind == Kind::Pointwise || (kind == Kind::RowReduction && rank == 1));
  if (peeled)
    rowStart = starts[0];
}

int64_t nvprims::getVectorAlignment(const Kernel &kernel, const Poly &index,
                                    unsigned laneAxis, int64_t lanes,
                                    SmallVectorImpl<Poly> *conditions) {
  if (kernel.getStride(index, laneAxis) != 1)
    return 1;
  Poly start = index - Poly(kernel.axes[laneAxis].atom);
  SmallVector<Poly> dynamicSteps;
  for (Term step : start.getTerms()) {
    llvm::erase_if(step.atoms, [](const Atom *atom) { return atom->varies; });
    if (step.atoms.empty())
      lanes = std::gcd(lanes, step.coefficient);
    else
      dynamicSteps.emplace_back(step);
  }
  if (conditions && lanes > 1)
    llvm::append_range(*conditions, dynamicSteps);
  return lanes;
}
