//===- Kernel.cpp - What follows from the ops of a kernel -----------------===//

#include "KernelGen/Kernel.h"

#include "Analysis/Cost.h"
#include "llvm/ADT/BitVector.h"

using namespace mlir;
using namespace mlir::nvkernel;
using namespace mlir::nvprims;

Kernel::Kernel(KernelOp op) : op(op), indices(op) {
  ValueRange symbols = op.getSymbols();
  numSymbols = symbols.size();
  for (auto [number, symbol] : llvm::enumerate(symbols))
    indices.addSymbol(symbol,
                      llvm::is_contained(op.getSignedSymbols(), number));
  auto read = [&](std::optional<AffineMap> map) {
    return map ? indices.read(*map, symbols) : SmallVector<Poly>();
  };
  bounds = read(op.getBounds());
  SmallVector<Poly> spans = read(op.getSpans());
  const Poly *span = spans.begin();
  for (Value buffer : op.getBuffers()) {
    auto type = cast<MemRefType>(buffer.getType());
    buffers.push_back({type.getElementType(),
                       type.hasStaticShape() ? type.getDimSize(0) : *span++});
  }
  for (Operation &inner : *op.getBody())
    visit(&inner);
}

void Kernel::visit(Operation *inner) {
  Facts found;
  if (auto indexed = dyn_cast<IndexedOpInterface>(inner))
    found.polys = indices.read(indexed.getMap(), indexed.getMapOperands());
  if (auto axis = dyn_cast<AxisOp>(inner)) {
    found.axes = AxisSet{1} << axes.size();
    axes.push_back({indices.addAxis(axis, found.polys[0]).getAtom(),
                    axis.getKind() != AxisKind::Parallel});
    serial |= axis.getKind() == AxisKind::Serial;
    facts[inner] = std::move(found);
    return;
  }

  if (auto check = dyn_cast<CheckedIndexOp>(inner))
    indices.addChecked(check.getPosition(), found.polys[0]);
  if (auto apply = dyn_cast<ApplyOp>(inner);
      apply ? apply.getChecked() : isa<CheckedIndexOp>(inner))
    checks.push_back(inner);
  for (const Poly &poly : found.polys)
    found.axes |= getAxesOf(poly);
  for (Value input : inner->getOperands()) {
    if (isa<BlockArgument>(input) || input.getDefiningOp<AxisOp>())
      continue;
    const Facts &before = get(input);
    found.inputs.push_back(input);
    found.axes |= before.axes;
    found.stage = std::max(found.stage, before.stage);
    found.needsAllRows |= before.needsAllRows;
  }
  AxisSet parallel = getAxisSet(/*reduced=*/false);
  if (auto combining = dyn_cast<CombiningOpInterface>(inner)) {
    AxisSet combined = getCombinedAxes(combining);
    found.axes = parallel | getAxisSet(/*reduced=*/true);
    if (isa<ReductionOp>(inner)) {
      found.axes &= ~combined;
      found.needsAllRows |= combined == parallel;
      found.stage += combined == parallel ? 0 : 1;
    }
  }
  numStages = std::max(numStages, found.stage);
  found.firstId = values.size();
  llvm::append_range(values, inner->getResults());
  facts[inner] = std::move(found);
}

AxisSet Kernel::getCombinedAxes(CombiningOpInterface combining) const {
  AxisSet set = 0;
  for (Value axis : combining.getAxes())
    set |= getAxesOf(axis);
  return set;
}

StringRef Kernel::findObstacle() const {
  AxisSet parallel = getAxisSet(/*reduced=*/false);
  AxisSet reduced = getAxisSet(/*reduced=*/true);
  for (auto combining : getOps<CombiningOpInterface>()) {
    AxisSet combined = getCombinedAxes(combining);
    if (reduced == 0 || isa<PrefixOp>(combining) != serial ||
        (combined != reduced && (serial || combined != parallel)))
      return "a scan must be over all serial axes, and a reduction over all "
             "reduced axes or all parallel ones";
    for (Value input : combining.getInputs())
      if (get(input).needsAllRows)
        return "what is reduced over the parallel axes can only be stored";
  }
  for (StoreOp store : getOps<StoreOp>()) {
    const Facts &known = get(store);
    if (store.getAccumulate() && (!serial || store.getPer() != Per::Element))
      return "only a store for each step of a serial axis may accumulate";
    if (known.needsAllRows != (store.getPer() == Per::Column) ||
        (known.needsAllRows && (known.axes & parallel) != 0))
      return "just what is reduced over the parallel axes is stored per column";
    if (store.getPer() == Per::Row &&
        (reduced == 0 || (known.axes & reduced) != 0))
      return "a store per row needs reduced axes, and may depend on none";
  }
  return "";
}

//===----------------------------------------------------------------------===//
// Axes
//===----------------------------------------------------------------------===//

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
      set |= getAxesOf(indices.getValue(atom));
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

bool Kernel::hasSmallIndices() const {
  auto isSmall = [](const Poly &size) {
    return size.getConstant().value_or(INT64_MAX) < INT32_MAX;
  };
  return numSymbols == 0 && llvm::all_of(bounds, isSmall) &&
         isSmall(getNumRows()) && isSmall(getRowLength()) &&
         llvm::all_of(buffers,
                      [&](const auto &buffer) { return isSmall(buffer.span); });
}

//===----------------------------------------------------------------------===//
// Passes over a row
//===----------------------------------------------------------------------===//

unsigned nvprims::getBufferNumber(Operation *access) {
  auto load = dyn_cast<LoadOp>(access);
  Value buffer = load ? load.getBuffer() : cast<StoreOp>(access).getBuffer();
  return cast<BlockArgument>(buffer).getArgNumber();
}

SmallVector<Value> nvprims::getResults(ArrayRef<CombiningOpInterface> ops) {
  SmallVector<Value> results;
  for (Operation *op : ops)
    llvm::append_range(results, op->getResults());
  return results;
}

Combinings Kernel::getReductions(unsigned stage) const {
  Combinings found;
  for (ReductionOp reduce : getOps<ReductionOp>())
    if (!get(reduce).needsAllRows && get(reduce).stage == stage + 1)
      found.push_back(reduce);
  return found;
}

Combinings Kernel::getColumnReductions(std::optional<unsigned> stage) const {
  Combinings found;
  for (ReductionOp reduce : getOps<ReductionOp>())
    if (get(reduce).needsAllRows && (!stage || get(reduce).stage == stage))
      found.push_back(reduce);
  return found;
}

Combinings Kernel::getScans() const {
  return llvm::to_vector_of<CombiningOpInterface>(getOps<PrefixOp>());
}

Stores Kernel::getStores(Per per) const {
  return llvm::filter_to_vector(
      getOps<StoreOp>(), [&](StoreOp store) { return store.getPer() == per; });
}

Stores Kernel::getStores(unsigned stage) const {
  return llvm::filter_to_vector(getStores(Per::Element), [&](StoreOp store) {
    return get(store).stage == stage;
  });
}

SmallVector<Value> Kernel::getInputs(const Stores &stores) const {
  SmallVector<Value> inputs;
  for (StoreOp store : stores)
    llvm::append_range(inputs, get(store).inputs);
  return inputs;
}

SmallVector<Value> Kernel::getRoots(unsigned stage) const {
  SmallVector<Value> roots;
  for (const Combinings &ops :
       {getReductions(stage), getColumnReductions(stage)})
    for (Operation *reduce : ops)
      llvm::append_range(roots, get(reduce).inputs);
  llvm::append_range(roots, getInputs(getStores(stage)));
  return roots;
}

SmallVector<Value> Kernel::getNeeded(ArrayRef<Value> roots,
                                     function_ref<bool(Value)> isLeaf) const {
  llvm::BitVector needed(values.size());
  for (Value root : roots)
    needed.set(getId(root));
  for (int id = needed.find_last(); id >= 0; id = needed.find_prev(id))
    if (!isLeaf(values[id]))
      for (Value input : getInputs(values[id]))
        needed.set(getId(input));
  return llvm::map_to_vector(needed.set_bits(),
                             [&](unsigned id) { return values[id]; });
}

int64_t nvprims::countInstructions(Operation *op) {
  if (auto apply = dyn_cast<ApplyOp>(op))
    return getInstructionCost(apply.getPrimitive()) /
           (apply.getApproximate() ? 2 : 1);
  if (isa<RandomOp>(op))
    return getInstructionCost(
        OperationName(PhiloxRandLikeOp::getOperationName(), op->getContext()));
  if (!isa<CombiningOpInterface>(op))
    return isa<LiteralOp, CombinedOp, AxisOp>(op) ? 0 : 1;
  int64_t cost = 0;
  for (Operation &inner : op->getRegion(0).front())
    cost += countInstructions(&inner);
  return cost;
}

int64_t Kernel::getCost() const {
  int64_t cost = 0;
  AxisSet innermost = AxisSet{1} << (axes.size() - 1);
  for (Operation &inner : op->getRegion(0).front())
    if (isa<ReductionOp>(inner) ||
        (!get(&inner).needsAllRows &&
         (isa<StoreOp>(inner) || (get(&inner).axes & innermost) != 0)))
      cost += countInstructions(&inner);
  return cost;
}

SmallVector<std::pair<Value, unsigned>>
Kernel::getCarriedValues(bool loads) const {
  AxisSet reduced = getAxisSet(/*reduced=*/true);
  auto varies = [&](Value value) { return (getAxesOf(value) & reduced) != 0; };
  // What is one cheap step from values that need no work is computed again.
  auto isWorthKeeping = [&](Value value) {
    Operation *source = value.getDefiningOp();
    auto inputs = llvm::filter_to_vector(getInputs(value), varies);
    return !isa<CheckedIndexOp>(source) &&
           (countInstructions(source) > 1 || inputs.size() > 1 ||
            (inputs.size() == 1 && !getInputs(inputs[0]).empty()) ||
            (loads && isa<LoadOp>(source)));
  };
  SmallVector<std::pair<Value, unsigned>> carried;
  SmallVector<std::optional<unsigned>> firstPass(values.size());
  llvm::BitVector isCarried(values.size());
  for (unsigned stage : llvm::seq_inclusive(0U, numStages)) {
    llvm::BitVector seen(values.size());
    SmallVector<Value> worklist = getRoots(stage);
    while (!worklist.empty()) {
      Value value = worklist.pop_back_val();
      unsigned id = getId(value);
      if (!varies(value) || seen[id] || isCarried[id])
        continue;
      seen.set(id);
      unsigned first = firstPass[id].value_or(stage);
      firstPass[id] = first;
      if (first < stage && isWorthKeeping(value)) {
        carried.emplace_back(value, first);
        isCarried.set(id);
      } else {
        llvm::append_range(worklist, getInputs(value));
      }
    }
  }
  return carried;
}

bool nvprims::canShareGrid(const Kernel &kernel) {
  ScheduleAttr schedule = KernelOp(kernel.op).getScheduleAttr();
  return schedule && schedule.getKind() == ScheduleKind::Pointwise &&
         kernel.getChecks().empty();
}
