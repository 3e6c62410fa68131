//===- OrderAxes.cpp - Fits a kernel's axes to its accesses ---------------===//

#include "KernelGen/Transforms/OrderAxes.h"

#include "KernelGen/Kernel.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "nvprims/KernelGen/Passes.h"

#include <bit>
#include <cmath>

namespace mlir::nvprims {
#define GEN_PASS_DEF_ORDERAXESPASS
#include "nvprims/KernelGen/Passes.h.inc"
} // namespace mlir::nvprims

using namespace mlir;
using namespace mlir::nvkernel;
using namespace mlir::nvprims;

/// Bounds the splitting of axes, well within the bits of an AxisSet.
constexpr size_t kMaxAxes = 24;
constexpr unsigned kMaxRounds = 4;

namespace {
/// An axis that adds `step` times its position to that of the old axis `from`.
struct NewAxis {
  Poly extent;
  unsigned from;
  Poly step = 1;
};
} // namespace

/// An old axis that no new one comes from stands at zero.
static void replaceAxes(Kernel &kernel, ArrayRef<NewAxis> replacements) {
  SmallVector<AxisOp> old(kernel.getOps<AxisOp>());
  auto users = llvm::to_vector(kernel.getOps<IndexedOpInterface>());
  OpBuilder b(old[0]);
  SmallVector<Poly> positions(old.size());
  SmallVector<Value> created;
  kernel.indices.forgetAxes();
  for (const auto &[extent, from, step] : replacements) {
    auto [map, operands] = kernel.indices.write(extent);
    created.push_back(AxisOp::create(b, old[from].getLoc(), map, operands,
                                     old[from].getKind()));
    positions[from] =
        positions[from] + step * kernel.indices.addAxis(created.back(), extent);
  }
  for (IndexedOpInterface user : llvm::drop_begin(users, old.size()))
    kernel.indices.substitute(user, [&](const Atom *atom) {
      return atom->kind == Atom::Kind::Axis
                 ? std::optional(positions[atom->number])
                 : std::nullopt;
    });
  for (auto combining : kernel.getOps<CombiningOpInterface>()) {
    SmallVector<Value> axes;
    for (auto [axis, replacement] : llvm::zip(created, replacements))
      if (llvm::is_contained(combining.getAxes(),
                             old[replacement.from].getResult()))
        axes.push_back(axis);
    combining.getAxesMutable().assign(axes);
  }
  for (AxisOp axis : old)
    axis.erase();
}

static SmallVector<const Poly *> getIndices(const Kernel &kernel) {
  SmallVector<const Poly *> indices;
  for (Operation *op : kernel.getOps<IndexedOpInterface>())
    indices.push_back(&kernel.getIndex(op));
  return indices;
}

/// A reshape leaves `(c * axis + ...) / d` in an index. Where `d / c` divides
/// the axis, splitting the axis there removes the division.
static bool splitAxes(Kernel &kernel) {
  std::map<unsigned, Poly> splits;
  auto visit = [&](const Atom *quotient) {
    if (quotient->kind != Atom::Kind::Quotient)
      return;
    for (auto [number, axis] : llvm::enumerate(kernel.axes)) {
      Poly step = quotient->lhs.getCoefficient(axis.atom).value_or(0);
      std::optional<Poly> inner =
          quotient->rhs.divideExactly(step.estimate() < 0 ? step * -1 : step);
      if (inner && *inner != 1 && *inner != axis.getExtent() &&
          axis.getExtent() != 0 && axis.getExtent().divideExactly(*inner))
        splits.try_emplace(number, *inner);
    }
  };
  for (const Poly *index : getIndices(kernel))
    index->walk(visit);
  if (splits.empty() || kernel.axes.size() + splits.size() > kMaxAxes)
    return false;
  SmallVector<NewAxis> axes;
  for (unsigned number : llvm::seq<unsigned>(kernel.axes.size())) {
    Poly extent = kernel.axes[number].getExtent();
    if (auto split = splits.find(number); split != splits.end()) {
      axes.push_back({extent.divideExactly(split->second).value_or(1), number,
                      split->second});
      extent = split->second;
    }
    axes.push_back({extent, number});
  }
  replaceAxes(kernel, axes);
  return true;
}

/// Returns the indices of the loads and stores, those that should decide the
/// order first: accesses to the most axes, and among them the stores of a
/// pointwise kernel and the loads of a reduction.
static SmallVector<const Poly *> getAccesses(const Kernel &kernel) {
  SmallVector<const Poly *> accesses;
  for (LoadOp load : kernel.getOps<LoadOp>())
    accesses.push_back(&kernel.getIndex(load));
  Stores stores(kernel.getOps<StoreOp>());
  for (StoreOp store : llvm::reverse(stores))
    accesses.insert(kernel.getNumStages() == 0 ? accesses.begin()
                                               : accesses.end(),
                    &kernel.getIndex(store));
  std::multimap<int, const Poly *, std::greater<>> byAxes;
  for (const Poly *index : accesses)
    byAxes.emplace(std::popcount(kernel.getAxesOf(*index)), index);
  return llvm::to_vector(llvm::make_second_range(byAxes));
}

static SmallVector<unsigned> sortAxes(const Kernel &kernel) {
  SmallVector<const Poly *> accesses = getAccesses(kernel);
  bool isOrdered =
      kernel.serial || llvm::any_of(kernel.getOps<ReductionOp>(),
                                    [](ReductionOp op) { return op.getDot(); });
  // Whether `inner` is rightly inside `outer`, by the first access that tells.
  auto isInside = [&](unsigned inner, unsigned outer) -> std::optional<bool> {
    if (isOrdered && kernel.axes[inner].reduced && kernel.axes[outer].reduced)
      return true;
    for (const Poly *index : accesses) {
      double a = kernel.getStride(*index, inner).value_or(0).estimate();
      double b = kernel.getStride(*index, outer).value_or(0).estimate();
      if (a != 0 && b != 0 && std::abs(a) != std::abs(b))
        return std::abs(a) < std::abs(b);
    }
    return std::nullopt;
  };
  // An insertion sort, since the relation is neither total nor transitive.
  SmallVector<unsigned> order;
  for (unsigned axis : llvm::seq<unsigned>(kernel.axes.size())) {
    size_t position = order.size();
    for (size_t i = order.size(); i-- > 0;) {
      std::optional<bool> inside = isInside(axis, order[i]);
      if (inside == true)
        break;
      if (inside == false)
        position = i;
    }
    order.insert(order.begin() + position, axis);
  }
  return order;
}

/// Whether `index` uses the two axes only as `outer * extent(inner) + inner`.
static bool walksAsOne(const Poly &index, const Atom *outer,
                       const Atom *inner) {
  Poly outerTerms, innerTerms;
  for (const Term &term : index.getTerms()) {
    outerTerms = outerTerms + Poly(term).divideExactly(Poly(outer)).value_or(0);
    innerTerms = innerTerms + Poly(term).divideExactly(Poly(inner)).value_or(0);
    for (const Atom *atom : term.atoms)
      if (atom->kind == Atom::Kind::Quotient &&
          !walksAsOne(atom->lhs, outer, inner))
        return false;
  }
  return outerTerms == innerTerms * inner->lhs;
}

/// Each run of joined axes keeps its innermost. Returns whether any changed.
static bool sortAndJoinAxes(Kernel &kernel) {
  SmallVector<const Poly *> indices = getIndices(kernel);
  SmallVector<NewAxis> runs;
  for (unsigned position : sortAxes(kernel)) {
    const Axis &axis = kernel.axes[position];
    const Axis *outer = runs.empty() ? nullptr : &kernel.axes[runs.back().from];
    if (outer && outer->reduced == axis.reduced &&
        llvm::all_of(indices, [&](const Poly *index) {
          return walksAsOne(*index, outer->atom, axis.atom);
        }))
      runs.back() = {runs.back().extent * axis.getExtent(), position};
    else
      runs.push_back({axis.getExtent(), position});
  }
  if (llvm::equal(runs, kernel.axes, [](const NewAxis &run, const Axis &axis) {
        return run.from == axis.atom->number;
      }))
    return false;
  replaceAxes(kernel, runs);
  return true;
}

void nvprims::orderAxes(KernelOp op) {
  std::optional<Kernel> kernel(op);
  // Joining counts on each reduction taking all axes of one kind.
  if (!kernel->findObstacle().empty())
    return;
  // A joined axis may split where its parts could not. Left undone, that would
  // happen when a later pipeline starts here, under a schedule that is chosen.
  for (unsigned round = 0; round < kMaxRounds; ++round) {
    while (splitAxes(*kernel))
      kernel.emplace(op);
    if (!sortAndJoinAxes(*kernel))
      return;
    kernel.emplace(op);
  }
}

namespace {
struct OrderAxesPass : nvprims::impl::OrderAxesPassBase<OrderAxesPass> {
  void runOnOperation() override {
    for (KernelOp kernel : getOperation().getOps<KernelOp>())
      orderAxes(kernel);
  }
};
} // namespace
