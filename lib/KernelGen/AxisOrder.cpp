//===- AxisOrder.cpp - Fits a kernel's axes to its memory accesses --------===//

#include "KernelGen/AxisOrder.h"

#include <bit>
#include <cmath>

using namespace mlir;
using namespace mlir::nvprims;

/// Returns the indices of the loads and stores, those that should decide the
/// order first: accesses to the most axes, and among them the stores of a
/// pointwise kernel and the loads of a reduction.
static SmallVector<const Poly *> getAccesses(const Kernel &kernel) {
  SmallVector<const Poly *> accesses;
  for (const auto &node : kernel.nodes)
    if (node->kind == Node::Kind::Load)
      accesses.push_back(&node->index);
  for (const Store &store : llvm::reverse(kernel.stores))
    accesses.insert(kernel.getNumStages() == 0 ? accesses.begin()
                                               : accesses.end(),
                    &store.index);
  std::multimap<int, const Poly *, std::greater<>> byAxes;
  for (const Poly *index : accesses)
    byAxes.emplace(std::popcount(kernel.getAxesOf(*index)), index);
  return llvm::to_vector(llvm::make_second_range(byAxes));
}

static SmallVector<unsigned> sortAxes(const Kernel &kernel) {
  SmallVector<const Poly *> accesses = getAccesses(kernel);
  // Whether `inner` is rightly inside `outer`, by the first access that tells.
  auto isInside = [&](unsigned inner, unsigned outer) -> std::optional<bool> {
    if (kernel.serial && kernel.axes[inner].reduced &&
        kernel.axes[outer].reduced)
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

static SmallVector<Poly *> getIndices(Kernel &kernel) {
  SmallVector<Poly *> indices;
  for (const auto &node : kernel.nodes)
    indices.push_back(&node->index);
  for (Store &store : kernel.stores)
    indices.push_back(&store.index);
  return indices;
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

void nvprims::orderAxes(Kernel &kernel) {
  SmallVector<Poly *> indices = getIndices(kernel);

  // Each run of joined axes keeps its innermost, and the others become 0.
  struct Run {
    Axis innermost;
    Poly extent;
  };
  SmallVector<Run> runs;
  for (unsigned position : sortAxes(kernel)) {
    const Axis &axis = kernel.axes[position];
    if (!runs.empty() && runs.back().innermost.reduced == axis.reduced &&
        llvm::all_of(indices, [&](const Poly *index) {
          return walksAsOne(*index, runs.back().innermost.atom, axis.atom);
        }))
      runs.back() = {axis, runs.back().extent * axis.getExtent()};
    else
      runs.push_back({axis, axis.getExtent()});
  }
  if (llvm::all_of(runs, [](const Run &run) { return run.innermost.reduced; }))
    runs.insert(runs.begin(), Run{Axis{nullptr, /*reduced=*/false}, 1});

  DenseMap<const Atom *, Poly> renamed;
  kernel.axes.clear();
  for (auto [position, run] : llvm::enumerate(runs)) {
    const Atom *atom =
        kernel.context.getAtom(Atom::Kind::Axis, position, run.extent);
    kernel.axes.push_back({atom, run.innermost.reduced});
    renamed[run.innermost.atom] = Poly(atom);
  }
  for (Poly *index : indices)
    *index = kernel.context.substitute(*index, [&](const Atom *atom) {
      return atom->kind == Atom::Kind::Axis
                 ? std::optional(renamed.lookup(atom))
                 : std::nullopt;
    });
  for (const auto &node : kernel.nodes)
    kernel.update(*node);
  for (Store &store : kernel.stores)
    kernel.update(store);
}

TransposedLoads nvprims::findTransposedLoads(const Kernel &kernel) {
  TransposedLoads best;
  unsigned innermost = kernel.axes.size() - 1;
  for (unsigned axis : llvm::seq(innermost)) {
    TransposedLoads found{axis, {}};
    for (const auto &node : kernel.nodes) {
      if (node->kind != Node::Kind::Load || !node->inputs.empty())
        continue;
      std::optional<Poly> across = kernel.getStride(node->index, innermost);
      if (kernel.getStride(node->index, axis) == 1 && across &&
          std::abs(across->estimate()) > 2)
        found.loads.push_back(node.get());
    }
    if (found.loads.size() > best.loads.size())
      best = found;
  }
  return best;
}
