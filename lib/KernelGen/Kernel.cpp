//===- Kernel.cpp - A fused group as scalar operations over a loop nest ---===//

#include "KernelGen/Kernel.h"

#include "Analysis/Cost.h"
#include "llvm/ADT/BitVector.h"

using namespace mlir;
using namespace mlir::nvprims;

int64_t Node::getCost() const {
  switch (kind) {
  case Kind::Constant:
    return 0;
  case Kind::Elementwise:
    return getInstructionCost(*op);
  case Kind::Random:
    return getInstructionCost(
        OperationName("nvprims.philox_rand_like", type.getContext()));
  default:
    return 1;
  }
}

SmallVector<unsigned> Kernel::getAxes(bool reduced) const {
  SmallVector<unsigned> positions;
  for (const Axis &axis : axes)
    if (axis.reduced == reduced)
      positions.push_back(axis.atom->number);
  return positions;
}

AxisSet Kernel::getAxisSet(bool reduced) const {
  AxisSet set = 0;
  for (unsigned axis : getAxes(reduced))
    set |= AxisSet{1} << axis;
  return set;
}

Poly Kernel::getExtent(ArrayRef<unsigned> someAxes) const {
  return getProduct(llvm::map_to_vector(
      someAxes, [&](unsigned axis) { return axes[axis].getExtent(); }));
}

AxisSet Kernel::getAxesOf(const Poly &index) const {
  AxisSet set = 0;
  index.walk([&](const Atom *atom) {
    if (atom->kind == Atom::Kind::Axis)
      set |= AxisSet{1} << atom->number;
    else if (atom->kind == Atom::Kind::Data)
      set |= nodes[atom->number]->axes;
  });
  return set;
}

std::optional<Poly> Kernel::getStride(const Poly &index, unsigned axis) const {
  const Atom *atom = axes[axis].atom;
  std::optional<Poly> stride = index.getCoefficient(atom);
  if (!stride || getAxesOf(*stride) != 0 ||
      (getAxesOf(index - *stride * Poly(atom)) >> axis & 1) != 0)
    return std::nullopt;
  return stride;
}

unsigned Kernel::getNumStages() const {
  unsigned stages = 0;
  for (const auto &node : nodes)
    stages = std::max(stages, node->stage);
  return stages;
}

SmallVector<const Node *> Kernel::getReductions(unsigned stage) const {
  SmallVector<const Node *> reductions;
  for (const auto &node : nodes)
    if (node->kind == Node::Kind::Reduce && node->stage == stage + 1)
      reductions.push_back(node.get());
  return reductions;
}

SmallVector<const Store *> Kernel::getStores(unsigned stage) const {
  SmallVector<const Store *> due;
  for (const Store &store : stores)
    if (store.perElement && store.stage == stage)
      due.push_back(&store);
  return due;
}

SmallVector<const Node *> Kernel::getRoots(unsigned stage) const {
  SmallVector<const Node *> roots;
  for (const Node *reduction : getReductions(stage))
    roots.push_back(reduction->operands[0]);
  for (const Store *store : getStores(stage))
    llvm::append_range(roots, store->inputs);
  return roots;
}

/// Whether computing `node` again is about as quick as reading a kept copy: it
/// is at most one cheap step away from values that need no work.
static bool isTrivial(const Node *node,
                      function_ref<bool(const Node *)> isAtHand) {
  if (node->getCost() > 1 || node->kind == Node::Kind::Checked)
    return false;
  auto perElement = llvm::make_filter_range(
      node->inputs, [&](const Node *in) { return !isAtHand(in); });
  return perElement.empty() || (llvm::hasSingleElement(perElement) &&
                                (*perElement.begin())->inputs.empty());
}

SmallVector<std::pair<const Node *, unsigned>>
Kernel::getCarriedNodes(bool loads) const {
  AxisSet reduced = getAxisSet(/*reduced=*/true);
  auto isPerRow = [&](const Node *node) { return !(node->axes & reduced); };
  SmallVector<std::pair<const Node *, unsigned>> carried;
  SmallVector<std::optional<unsigned>> firstPass(nodes.size());
  llvm::BitVector isCarried(nodes.size());
  for (unsigned stage : llvm::seq_inclusive(0U, getNumStages())) {
    llvm::BitVector seen(nodes.size());
    SmallVector<const Node *> worklist = getRoots(stage);
    while (!worklist.empty()) {
      const Node *node = worklist.pop_back_val();
      if (isPerRow(node) || seen[node->id] || isCarried[node->id])
        continue;
      seen.set(node->id);
      unsigned first = firstPass[node->id].value_or(stage);
      firstPass[node->id] = first;
      bool worthKeeping = !isTrivial(node, isPerRow) ||
                          (loads && node->kind == Node::Kind::Load);
      if (first < stage && worthKeeping && node->kind != Node::Kind::Checked) {
        carried.emplace_back(node, first);
        isCarried.set(node->id);
      } else {
        llvm::append_range(worklist, node->inputs);
      }
    }
  }
  return carried;
}

bool Kernel::has(Node::Kind kind) const {
  return llvm::any_of(nodes, [&](auto &node) { return node->kind == kind; });
}

bool Kernel::has(Store::Mode mode) const {
  return llvm::any_of(stores, [&](auto &store) { return store.mode == mode; });
}

int64_t Kernel::getCost() const {
  auto cost = static_cast<int64_t>(stores.size());
  AxisSet innermost = AxisSet{1} << (axes.size() - 1);
  for (const auto &node : nodes)
    if ((node->axes & innermost) != 0 || node->kind == Node::Kind::Reduce)
      cost += node->getCost();
  return cost;
}

SmallVector<const Node *> Kernel::getChecks() const {
  SmallVector<const Node *> checks;
  for (const auto &node : nodes)
    if (node->checks)
      checks.push_back(node.get());
  return checks;
}

bool Kernel::hasSmallIndices() const {
  auto isSmall = [](const Poly &size) {
    return size.getConstant().value_or(INT64_MAX) < INT32_MAX;
  };
  return numSymbols == 0 && llvm::all_of(tensorSizes, isSmall) &&
         llvm::all_of(buffers,
                      [&](const auto &buffer) { return isSmall(buffer.span); });
}

/// Lists `operands`, `guard` and the nodes that `index` reads.
static SmallVector<const Node *, 3>
collectInputs(const Kernel &kernel, ArrayRef<const Node *> operands,
              const Node *guard, const Poly &index) {
  SmallVector<const Node *, 3> inputs(operands);
  if (guard)
    inputs.push_back(guard);
  index.walk([&](const Atom *atom) {
    if (atom->kind == Atom::Kind::Data)
      inputs.push_back(kernel.nodes[atom->number].get());
  });
  return inputs;
}

void Kernel::update(Node &node) const {
  node.inputs = collectInputs(*this, node.operands, node.guard, node.index);
  node.axes = getAxesOf(node.index);
  node.stage = 0;
  for (const Node *input : node.inputs) {
    node.axes |= input->axes;
    node.stage = std::max(node.stage, input->stage);
  }
  if (node.kind == Node::Kind::Reduce) {
    node.axes = getAxisSet(/*reduced=*/false);
    ++node.stage;
  } else if (node.kind == Node::Kind::Scan) {
    node.axes = getAxisSet(/*reduced=*/false) | getAxisSet(/*reduced=*/true);
  }
}

void Kernel::update(Store &store) const {
  store.inputs = collectInputs(*this, store.value, store.guard, store.index);
  store.stage = 0;
  for (const Node *input : store.inputs)
    store.stage = std::max(store.stage, input->stage);
}

void Kernel::print(llvm::raw_ostream &os) const {
  auto printId = [&](const Node *node) { os << " %" << node->id; };
  auto printGuard = [&](const Node *guard) {
    if (guard)
      os << " if %" << guard->id;
    os << '\n';
  };
  os << "symbols " << numSymbols << (serial ? " serial" : "")
     << (hasSmallIndices() ? " small\n" : "\n");
  for (const Axis &axis : axes)
    os << (axis.reduced ? "reduce " : "parallel ") << axis.getExtent() << '\n';
  for (const KernelBuffer &buffer : buffers)
    os << "buffer " << buffer.elementType << ' ' << buffer.span << '\n';
  for (const auto &node : nodes) {
    os << '%' << node->id << " = " << static_cast<int>(node->kind) << ' '
       << static_cast<int>(node->combiner) << ' ' << node->type << ' '
       << node->buffer << ' ' << node->offset << " [" << node->index << ", "
       << node->limit << ']';
    if (node->op)
      os << ' ' << *node->op;
    if (node->constant)
      os << ' ' << node->constant;
    llvm::for_each(node->operands, printId);
    printGuard(node->guard);
  }
  for (const Store &store : stores) {
    os << "store " << static_cast<int>(store.mode) << ' ' << store.perElement
       << ' ' << store.buffer << " [" << store.index << ']';
    printId(store.value);
    printGuard(store.guard);
  }
}
