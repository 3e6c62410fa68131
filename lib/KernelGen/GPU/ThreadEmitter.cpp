//===- ThreadEmitter.cpp - Emits the code of one GPU thread ---------------===//

#include "KernelGen/GPU/ThreadEmitter.h"

#include "Conversion/Elementwise/Elementwise.h"
#include "Conversion/Elementwise/Lanes.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "nvprims/Dialect/NVPrims/IR/NVPrims.h"

using namespace mlir;
using namespace mlir::nvkernel;
using namespace mlir::nvprims;

VectorSpace::VectorSpace(SmallVector<unsigned> axes,
                         const GpuSchedule &schedule)
    : VectorSpace(std::move(axes), schedule.lanes) {
  if (schedule.peeled)
    rowStart = schedule.rowStart;
}

VectorSpace VectorSpace::getLastAxis() const {
  VectorSpace last = *this;
  last.axes = {axes.back()};
  return last;
}

Value VectorSpace::count(const Kernel &kernel, const Integers &integers,
                         ValueRange symbols) const {
  if (axes.empty())
    return integers.get(1);
  Value outer =
      integers.evaluate(kernel.getExtent(ArrayRef(axes).drop_back()), symbols);
  Value inner =
      integers.evaluate(kernel.axes[axes.back()].getExtent(), symbols);
  if (rowStart)
    inner = integers.max(integers.sub(inner, 2 * (lanes - 1)), 0);
  return integers.mul(outer, integers.ceilDiv(inner, lanes));
}

Value VectorSpace::countEdges(const Kernel &kernel, const Integers &integers,
                              ValueRange symbols) const {
  return integers.sub(integers.evaluate(kernel.getExtent(axes), symbols),
                      integers.mul(count(kernel, integers, symbols), lanes));
}

ThreadEmitter::ThreadEmitter(ImplicitLocOpBuilder &b, const Kernel &kernel,
                             ThreadParameters parameters,
                             LaunchGuarantees guarantees,
                             int64_t threadsPerBlock)
    : BodyEmitter(b, kernel, parameters.buffers, parameters.symbols,
                  b.getIntegerType(guarantees.smallIndices ? 32 : 64)),
      parameters(parameters), guarantees(guarantees),
      threadsPerBlock(threadsPerBlock) {}

//===----------------------------------------------------------------------===//
// Positions
//===----------------------------------------------------------------------===//

template <typename Op>
static Value readRegister(ImplicitLocOpBuilder &b, Type type) {
  return arith::IndexCastUIOp::create(b, type,
                                      Op::create(b, gpu::Dimension::x));
}

Value ThreadEmitter::getThreadId() {
  return readRegister<gpu::ThreadIdOp>(b, getIntegers().getType());
}

Value ThreadEmitter::getBlockId() {
  return parameters.block
             ? getIntegers().get(parameters.block)
             : readRegister<gpu::BlockIdOp>(b, getIntegers().getType());
}

Value ThreadEmitter::getNumBlocks() {
  return readRegister<gpu::GridDimOp>(b, getIntegers().getType());
}

Value ThreadEmitter::count(const VectorSpace &space) {
  return space.count(kernel, getIntegers(), parameters.symbols);
}

Value ThreadEmitter::countEdges(const VectorSpace &space) {
  return space.countEdges(kernel, getIntegers(), parameters.symbols);
}

Value ThreadEmitter::getExtent(unsigned axis) {
  return getIntegers().evaluate(kernel.axes[axis].getExtent(),
                                parameters.symbols);
}

bool ThreadEmitter::leavesRest(Value count, int64_t step) {
  std::optional<int64_t> known = getConstantIntValue(count);
  return step != 1 && (!known || *known % step != 0);
}

void ThreadEmitter::goTo(const Point &point) {
  setState(point.state);
  live = point.live;
  mask = point.mask;
  laneAxis = point.laneAxis;
  slot = point.slot;
}

Value ThreadEmitter::both(Value lhs, Value rhs) {
  if (!lhs || !rhs)
    return lhs ? lhs : rhs;
  return arith::AndIOp::create(b, lhs, rhs);
}

Value ThreadEmitter::clamp(Value position, Value end, bool overruns) {
  if (!overruns)
    return position;
  const Integers &integers = getIntegers();
  live = both(live, integers.less(position, end));
  return integers.min(position, integers.sub(end, 1));
}

void ThreadEmitter::bindVector(unsigned axis, Value position, int64_t lanes) {
  if (lanes == 1)
    return bindAxis(axis, position);
  Value first = getIntegers().mul(position, lanes), extent = getExtent(axis);
  bool partial = !guarantees.aligned && leavesRest(extent, lanes);
  mask = partial ? createMask(first, extent, lanes) : Value();
  laneAxis = axis;
  bindLanes(axis, first, lanes, mask);
}

/// Returns what is left of `position` for the last axis, which has `inner`.
Value ThreadEmitter::bindOuterAxes(const VectorSpace &space, Value position,
                                   Value inner) {
  if (space.axes.size() == 1)
    return position;
  const Integers &integers = getIntegers();
  Value outer = integers.div(position, inner);
  bindAxes(ArrayRef(space.axes).drop_back(), outer);
  return integers.sub(position, integers.mul(outer, inner));
}

Value ThreadEmitter::getHead(const VectorSpace &space) {
  return b.createOrFold<arith::AndIOp>(
      emitIndex(space.rowStart.value_or(0) * -1),
      getIntegers().get(space.lanes - 1));
}

void ThreadEmitter::bindVector(const VectorSpace &space, Value position) {
  if (space.axes.empty())
    return;
  position = bindOuterAxes(space, position, count(space.getLastAxis()));
  if (!space.rowStart)
    return bindVector(space.axes.back(), position, space.lanes);
  const Integers &integers = getIntegers();
  laneAxis = space.axes.back();
  bindLanes(*laneAxis,
            integers.add(integers.mul(position, space.lanes), getHead(space)),
            space.lanes, /*mask=*/{}, *space.rowStart);
}

void ThreadEmitter::bindEdge(const VectorSpace &space, Value position) {
  const Integers &integers = getIntegers();
  VectorSpace last = space.getLastAxis();
  position = bindOuterAxes(space, position, countEdges(last));
  Value after = integers.add(position, integers.mul(count(last), space.lanes));
  bindAxis(space.axes.back(),
           select(integers.less(position, getHead(space)), position, after)[0]);
}

//===----------------------------------------------------------------------===//
// Work
//===----------------------------------------------------------------------===//

void ThreadEmitter::emitLoads(ArrayRef<Value> roots, ArrayRef<Value> except) {
  // A load whose address or guard is computed may depend on one of `except`.
  for (Value load : getStreams(kernel, roots))
    if (!llvm::is_contained(except, load) &&
        (except.empty() || kernel.getInputs(load).empty()))
      emit(load);
}

void ThreadEmitter::emitIfLive(Value condition, function_ref<void()> body) {
  condition = both(live, condition);
  if (!condition)
    return body();
  Scope scope(*this);
  OpBuilder::InsertionGuard restore(b);
  b.setInsertionPointToStart(scf::IfOp::create(b, condition).thenBlock());
  body();
}

void ThreadEmitter::emitLiveStores(const Stores &stores, Value condition) {
  if (!stores.empty())
    emitIfLive(condition, [&] { emitStores(stores); });
}

void ThreadEmitter::emitAtomicAdds(const Stores &stores) {
  emitIfLive({}, [&] {
    for (StoreOp store : stores) {
      Type type = store.getValue().getType();
      Value address = getAddress(parameters.buffers[getBufferNumber(store)],
                                 type, emitIndex(kernel.getIndex(store)));
      Value value = emitLanes(store.getValue());
      unsigned alignment = getByteWidth(type) * getState().lanes;
      emitIfLive(store.getGuard() ? emit(store.getGuard()) : Value(), [&] {
        LLVM::AtomicRMWOp::create(b,
                                  isa<FloatType>(type) ? LLVM::AtomicBinOp::fadd
                                                       : LLVM::AtomicBinOp::add,
                                  address, value,
                                  LLVM::AtomicOrdering::monotonic, "device",
                                  alignment);
      });
    }
  });
}

BodyEmitter::Values ThreadEmitter::selectLive(ValueRange tuple,
                                              ValueRange otherwise) {
  return select(live, select(mask, tuple, otherwise), otherwise);
}

/// The points meet first, which keeps a long sum's rounding error down.
BodyEmitter::Values ThreadEmitter::absorb(Combined ops,
                                          MutableArrayRef<Point> points,
                                          ValueRange tuple) {
  Values results;
  for (CombiningOpInterface op : ops) {
    Values identity = getIdentity(op, points[0].state.lanes);
    // A tuple leaves out idle points afterwards, so that what it counts of the
    // others is constant, and needs no division.
    bool masksTerms = identity.size() == 1;
    Values all, total = identity;
    for (Point &point : points) {
      goTo(point);
      Values more = all.empty() ? emitTerms(op) : combineTerms(op, all);
      Values before = all.empty() ? identity : all;
      all = select(masksTerms ? live : Value(), select(mask, more, before),
                   before);
      total = select(masksTerms ? Value() : live, all, total);
      point = getPoint();
    }
    if (!tuple.empty())
      total = combine(op, tuple.slice(results.size(), total.size()), total);
    results.append(total);
  }
  return results;
}

void ThreadEmitter::emitLoop(
    Value begin, Value end, Value step, SmallVector<Value> &values,
    function_ref<void(Value, SmallVector<Value> &)> body) {
  Point outside = getPoint();
  auto loop =
      scf::ForOp::create(b, begin, end, step, values,
                         [](OpBuilder &, Location, Value, ValueRange) {});
  OpBuilder::InsertionGuard restore(b);
  b.setInsertionPointToStart(loop.getBody());
  values.assign(loop.getRegionIterArgs().begin(),
                loop.getRegionIterArgs().end());
  ++loopDepth;
  body(loop.getInductionVar(), values);
  --loopDepth;
  scf::YieldOp::create(b, values);
  values = loop.getResults();
  goTo(outside);
}

/// The report crosses the bus, and atomics on one word take turns. So all but
/// the first few faulting threads only read the latch.
void ThreadEmitter::emitFault(int64_t fault) {
  Integers words(b, b.getI32Type());
  auto ifClear = [&](Value latch) {
    auto branch = scf::IfOp::create(b, words.equal(latch, 0));
    b.setInsertionPointToStart(branch.thenBlock());
  };
  emitIfLive({}, [&] {
    OpBuilder::InsertionGuard restore(b);
    ifClear(LLVM::LoadOp::create(b, words.getType(), parameters.faultLatch,
                                 /*alignment=*/4, /*isVolatile=*/true));
    ifClear(LLVM::AtomicRMWOp::create(
        b, LLVM::AtomicBinOp::xchg, parameters.faultLatch, words.get(1),
        LLVM::AtomicOrdering::monotonic, "device"));
    LLVM::StoreOp::create(b, words.add(words.get(parameters.faultBase), fault),
                          parameters.faultReport, /*alignment=*/4,
                          /*isVolatile=*/true);
  });
}

unsigned ThreadEmitter::getAlignment(unsigned buffer, const Poly &index,
                                     int64_t lanes) {
  int64_t width = getByteWidth(kernel.buffers[buffer].elementType);
  if (!guarantees.aligned)
    return width;
  return std::min(width * getVectorAlignment(kernel,
                                             index - getState().laneOffset,
                                             *laneAxis, lanes),
                  kMaxAccessBytes);
}

Value ThreadEmitter::emitGreater(Value lhs, Value rhs) {
  return getElementTypeOrSelf(lhs).isF32()
             ? arith::MaximumFOp::create(b, lhs, rhs)
             : Value();
}

/// A word holds two bf16s, of which a shift gives one and a mask the other.
Value ThreadEmitter::widen(Value bits, Type element) {
  auto vector = dyn_cast<VectorType>(bits.getType());
  if (!vector || !element.isBF16())
    return emitWiden(b, bits, element);
  Lanes words(
      b, LLVM::BitcastOp::create(
             b, VectorType::get(vector.getNumElements() / 2, b.getI32Type()),
             bits));
  Value even = (words << 16).asFloat();
  return vector::InterleaveOp::create(b, even, (words & 0xffff0000).asFloat());
}

/// One instruction converts two lanes, where integer ops take five for each.
Value ThreadEmitter::narrow(Value f32, Type element, NanBits nans) {
  return Lanes(b, f32).to(element).asInteger();
}

Value ThreadEmitter::round(Value f32, Type element, NanBits nans) {
  return widen(narrow(f32, element, nans), element);
}
