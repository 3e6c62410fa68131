//===- ThreadEmitter.cpp - Emits the code of one GPU thread ---------------===//

#include "KernelGen/GPU/ThreadEmitter.h"

#include "Conversion/Elementwise/Elementwise.h"
#include "Conversion/Elementwise/Lanes.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "nvprims/Dialect/NVPrims/IR/NVPrims.h"
#include "llvm/ADT/BitVector.h"

using namespace mlir;
using namespace mlir::nvkernel;
using namespace mlir::nvprims;

constexpr unsigned kSharedAddressSpace = 3, kClusterAddressSpace = 7;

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
  return readRegister<gpu::BlockIdOp>(b, getIntegers().getType());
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
  ArrayRef<Value> values = kernel.getValues();
  llvm::BitVector needed(values.size());
  for (Value root : roots)
    needed.set(kernel.getId(root));
  for (int id = needed.find_last(); id >= 0; id = needed.find_prev(id))
    if (!values[id].getDefiningOp<ReduceOp>())
      for (Value input : kernel.getInputs(values[id]))
        needed.set(kernel.getId(input));
  // A load whose address or guard is computed may depend on one of `except`.
  for (Value load : getStreams(kernel))
    if (needed[kernel.getId(load)] && !llvm::is_contained(except, load) &&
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
    ValueRange before = tuple.slice(results.size(), op->getNumResults());
    auto vector = dyn_cast<VectorType>(before[0].getType());
    Values identity = getIdentity(op, vector ? vector.getNumElements() : 1);
    // A tuple leaves out idle points afterwards, so that what it counts of the
    // others is constant, and needs no division.
    bool masksTerms = before.size() == 1;
    Values all, total = identity;
    for (Point &point : points) {
      goTo(point);
      Values terms = select(mask, emitTerms(op), identity);
      terms = select(masksTerms ? live : Value(), terms, identity);
      all = all.empty() ? terms : combine(op, all, terms);
      total = select(masksTerms ? Value() : live, all, total);
      point = getPoint();
    }
    results.append(combine(op, before, total));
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

/// One instruction converts two lanes, where integer ops take five for each.
Value ThreadEmitter::narrow(Value f32, Type element, NanBits nans) {
  return Lanes(b, f32).to(element).asInteger();
}

Value ThreadEmitter::round(Value f32, Type element, NanBits nans) {
  return emitWiden(b, narrow(f32, element, nans), element);
}

//===----------------------------------------------------------------------===//
// Cooperation
//===----------------------------------------------------------------------===//

LLVM::GlobalOp ThreadEmitter::createShared(int64_t bytes) {
  Operation *parent = b.getBlock()->getParentOp();
  auto function = dyn_cast<gpu::GPUFuncOp>(parent);
  if (!function)
    function = parent->getParentOfType<gpu::GPUFuncOp>();
  OpBuilder outside(function);
  return LLVM::GlobalOp::create(
      outside, b.getLoc(), LLVM::LLVMArrayType::get(b.getI8Type(), bytes),
      /*isConstant=*/false, LLVM::Linkage::Internal,
      (function.getName() + "_shared" + Twine(numShared++)).str(), Attribute(),
      kMaxAccessBytes, kSharedAddressSpace);
}

Value ThreadEmitter::allocateShared(int64_t bytes) {
  return LLVM::AddressOfOp::create(b, createShared(bytes));
}

void ThreadEmitter::emitBarrier() { gpu::BarrierOp::create(b); }

/// Memory holds a byte for a bool.
static Type getStoredType(Type type) {
  if (!getElementTypeOrSelf(type).isInteger(1))
    return type;
  Type byte = IntegerType::get(type.getContext(), 8);
  auto vector = dyn_cast<VectorType>(type);
  return vector ? vector.clone(byte) : byte;
}

static int64_t getStoredBytes(Type type) {
  auto vector = dyn_cast<VectorType>(type);
  return (vector ? vector.getNumElements() : 1) *
         getByteWidth(getElementTypeOrSelf(type));
}

Value ThreadEmitter::loadVector(Value base, Value index, Type type) {
  Type stored = getStoredType(type);
  Value address =
      LLVM::GEPOp::create(b, base.getType(), stored, base, ValueRange(index));
  Value value = LLVM::LoadOp::create(
      b, stored, address, std::min(getStoredBytes(type), kMaxAccessBytes));
  return stored == type ? value : arith::TruncIOp::create(b, type, value);
}

void ThreadEmitter::storeVector(Value base, Value index, Value value) {
  Type stored = getStoredType(value.getType());
  if (stored != value.getType())
    value = arith::ExtUIOp::create(b, stored, value);
  Value address =
      LLVM::GEPOp::create(b, base.getType(), stored, base, ValueRange(index));
  LLVM::StoreOp::create(b, value, address,
                        std::min(getStoredBytes(stored), kMaxAccessBytes));
}

static Value shuffleWords(ImplicitLocOpBuilder &b, Value value,
                          function_ref<Value(Value)> shuffleWord) {
  Type type = value.getType(), word = b.getI32Type();
  if (auto vector = dyn_cast<VectorType>(type)) {
    SmallVector<Value> elements;
    for (int64_t lane : llvm::seq(vector.getNumElements()))
      elements.push_back(shuffleWords(
          b, vector::ExtractOp::create(b, value, lane), shuffleWord));
    return vector::FromElementsOp::create(b, vector, elements);
  }
  unsigned width = type.getIntOrFloatBitWidth();
  if (width == 32)
    return shuffleWord(value);
  if (width < 32)
    return arith::TruncIOp::create(
        b, type, shuffleWord(arith::ExtUIOp::create(b, word, value)));
  Value words =
      LLVM::BitcastOp::create(b, VectorType::get(width / 32, word), value);
  return LLVM::BitcastOp::create(b, type, shuffleWords(b, words, shuffleWord));
}

BodyEmitter::Values
ThreadEmitter::shuffle(ValueRange tuple, gpu::ShuffleMode mode, Value operand) {
  Integers words(b, b.getI32Type());
  return llvm::map_to_vector(tuple, [&](Value value) {
    return shuffleWords(b, value, [&](Value word) {
      return gpu::ShuffleOp::create(b, word, words.get(operand),
                                    words.get(kWarpSize), mode)
          .getShuffleResult();
    });
  });
}

/// Each warp holds one tuple for each team that it takes part in.
BodyEmitter::Values ThreadEmitter::combineWarps(Combined op, ValueRange tuple,
                                                int64_t warps, int64_t stride) {
  int64_t warpStride = std::max<int64_t>(stride / kWarpSize, 1);
  int64_t teams = std::min(stride, kWarpSize), bytes = 0;
  SmallVector<int64_t> offsets;
  for (Type type : tuple.getTypes()) {
    offsets.push_back(llvm::alignTo(bytes, kMaxAccessBytes));
    bytes = offsets.back() +
            threadsPerBlock / kWarpSize * teams * getStoredBytes(type);
  }
  if (exchange || loopDepth)
    emitBarrier();
  if (!exchange)
    exchange = createShared(bytes);
  if (cast<LLVM::LLVMArrayType>(exchange.getType()).getNumElements() <
      uint64_t(bytes))
    exchange.setGlobalType(LLVM::LLVMArrayType::get(b.getI8Type(), bytes));

  const Integers &integers = getIntegers();
  Value base = LLVM::AddressOfOp::create(b, exchange);
  Values arrays = llvm::map_to_vector(offsets, [&](int64_t offset) {
    return offset == 0 ? base
                       : getAddress(base, b.getI8Type(), integers.get(offset));
  });
  Value warp = integers.div(getThreadId(), kWarpSize);
  Value lane = integers.rem(getThreadId(), kWarpSize);
  auto getIndex = [&](Value someWarp) {
    return integers.add(integers.mul(someWarp, teams),
                        integers.rem(lane, teams));
  };
  {
    OpBuilder::InsertionGuard restore(b);
    if (teams < kWarpSize)
      b.setInsertionPointToStart(
          scf::IfOp::create(b, integers.less(lane, teams)).thenBlock());
    for (auto [array, value] : llvm::zip(arrays, tuple))
      storeVector(array, getIndex(warp), value);
  }
  emitBarrier();

  Value rank = integers.rem(integers.div(warp, warpStride), warps);
  Value firstWarp = integers.sub(warp, integers.mul(rank, warpStride));
  auto load = [&](Integers::Operand i) {
    Value index =
        getIndex(integers.add(firstWarp, integers.mul(i, warpStride)));
    Values part;
    for (auto [array, type] : llvm::zip(arrays, tuple.getTypes()))
      part.push_back(loadVector(array, index, type));
    return part;
  };
  Values result = load(0);
  // Written out, tuples would all be loaded at once, into too many registers.
  if (tuple.size() > 1) {
    emitLoop(
        integers.get(1), integers.get(warps), integers.get(1), result,
        [&](Value i, Values &total) { total = combine(op, total, load(i)); });
    return result;
  }
  for (int64_t i : llvm::seq<int64_t>(1, warps))
    result = combine(op, result, load(i));
  return result;
}

BodyEmitter::Values ThreadEmitter::combineTeam(Combined ops, ValueRange tuple,
                                               int64_t team, int64_t stride) {
  const Integers &integers = getIntegers();
  int64_t reach = std::min(stride * team, kWarpSize);
  int64_t warps = stride * team / std::max(stride, kWarpSize);
  Values results;
  for (CombiningOpInterface op : ops) {
    Values part(tuple.slice(results.size(), op->getNumResults()));
    for (int64_t distance = stride; distance < reach; distance *= 2)
      part =
          combine(op, part,
                  shuffle(part, gpu::ShuffleMode::XOR, integers.get(distance)));
    if (warps > 1) {
      part = combineWarps(op, part, warps, stride);
    } else if (stride < reach && !getSoleCombiner(op)) {
      // Rounding may depend on the order, so all take the first one's result.
      Value first = arith::AndIOp::create(
          b, getThreadId(), integers.get((kWarpSize - 1) & ~(reach - stride)));
      part = shuffle(part, gpu::ShuffleMode::IDX, first);
    }
    results.append(part);
  }
  return results;
}

void ThreadEmitter::announceBlock() {
  NVVM::ClusterArriveRelaxedOp::create(b, b.getUnitAttr());
}

/// Each block writes into all the others, so none needs a peer after the
/// barrier, and any may end.
BodyEmitter::Values
ThreadEmitter::combineCluster(Combined ops, ValueRange tuple, int64_t blocks) {
  if (tuple.empty())
    return {};
  const Integers &integers = getIntegers();
  Values arrays = llvm::map_to_vector(tuple.getTypes(), [&](Type type) {
    return allocateShared(blocks * getStoredBytes(type));
  });
  if (!std::exchange(knowsPeersStarted, true))
    NVVM::ClusterWaitOp::create(b, b.getUnitAttr());
  {
    OpBuilder::InsertionGuard restore(b);
    b.setInsertionPointToStart(
        scf::IfOp::create(b, integers.less(getThreadId(), blocks)).thenBlock());
    Value peer = Integers(b, b.getI32Type()).get(getThreadId());
    auto remote = b.getType<LLVM::LLVMPointerType>(kClusterAddressSpace);
    for (auto [array, value] : llvm::zip(arrays, tuple))
      storeVector(NVVM::MapaOp::create(b, remote, array, peer),
                  integers.rem(getBlockId(), blocks), value);
  }
  NVVM::ClusterArriveOp::create(b, b.getUnitAttr());
  NVVM::ClusterWaitOp::create(b, b.getUnitAttr());
  Values result;
  for (int64_t rank : llvm::seq(blocks)) {
    Values part;
    for (auto [array, type] : llvm::zip(arrays, tuple.getTypes()))
      part.push_back(loadVector(array, integers.get(rank), type));
    result = rank == 0 ? part : combine(ops, result, part);
  }
  return result;
}
