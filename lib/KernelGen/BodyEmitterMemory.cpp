//===- BodyEmitterMemory.cpp - The loads and stores of a kernel -----------===//

#include "KernelGen/BodyEmitter.h"

#include "Conversion/Elementwise/Elementwise.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "nvprims/Dialect/NVPrims/IR/NVPrims.h"

using namespace mlir;
using namespace mlir::nvkernel;
using namespace mlir::nvprims;

/// Up to this stride, masked loads and a shuffle beat a gather.
constexpr int64_t kMaxShuffledStride = 4;

Type BodyEmitter::getMemoryType(Type element) {
  if (element.isInteger() || isNarrowFloat(element))
    return IntegerType::get(element.getContext(), 8 * getByteWidth(element));
  return element;
}

static Type withElement(Value like, Type element) {
  auto vector = dyn_cast<VectorType>(like.getType());
  return vector ? vector.clone(element) : element;
}

static Value createZero(ImplicitLocOpBuilder &b, Type type) {
  return arith::ConstantOp::create(b, b.getZeroAttr(type));
}

static Value shuffle(ImplicitLocOpBuilder &b, Value lhs, Value rhs,
                     int64_t lanes, function_ref<int64_t(int64_t)> source) {
  return vector::ShuffleOp::create(
      b, lhs, rhs, llvm::map_to_vector(llvm::seq(lanes), source));
}

Value BodyEmitter::fromBits(Value bits, Type element) {
  if (isNarrowFloat(element))
    return widen(bits, element);
  if (element.isInteger(1))
    return arith::CmpIOp::create(b, arith::CmpIPredicate::ne, bits,
                                 createZero(b, bits.getType()));
  return bits;
}

Value BodyEmitter::widen(Value bits, Type element) {
  return emitWiden(b, bits, element);
}

Value BodyEmitter::narrow(Value f32, Type element, NanBits nans) {
  return emitNarrow(b, f32, element, nans);
}

Value BodyEmitter::round(Value f32, Type element, NanBits nans) {
  return emitRound(b, f32, element, nans);
}

Value BodyEmitter::toBits(Value value, Type element, NanBits nans) {
  if (isNarrowFloat(element))
    return narrow(value, element, nans);
  if (element.isInteger(1))
    return arith::ExtUIOp::create(b, withElement(value, b.getI8Type()), value);
  return value;
}

Value BodyEmitter::getAddress(Value base, Type element, Value index) {
  return LLVM::GEPOp::create(b, withElement(index, base.getType()),
                             getMemoryType(element), base, ValueRange(index));
}

unsigned BodyEmitter::getAlignment(unsigned buffer, const Poly &, int64_t) {
  return getByteWidth(kernel.buffers[buffer].elementType);
}

Value BodyEmitter::loadScratch(Value base, Value index, Type element,
                               int64_t lanes) {
  element = getRegisterType(element);
  Value bits = LLVM::LoadOp::create(
      b, getLaneType(getMemoryType(element), lanes),
      getAddress(base, element, index), getByteWidth(element));
  return fromBits(bits, element);
}

void BodyEmitter::storeScratch(Value base, Value index, Value value) {
  Type element = getElementTypeOrSelf(value);
  LLVM::StoreOp::create(b, toBits(value, element),
                        getAddress(base, element, index),
                        getByteWidth(element));
}

/// Returns the bits of an element, or of one for each lane.
Value BodyEmitter::emitLoad(unsigned buffer, const Poly &index, Value guard,
                            Value otherwise) {
  Type element = kernel.buffers[buffer].elementType;
  Value condition = guard ? emit(guard) : Value();
  if (condition && isa<VectorType>(condition.getType()))
    return loadLanes(buffer, index, getActiveLanes(guard, /*lanes=*/true));

  auto load = [&]() -> Value {
    if (hasLanes(kernel.getAxesOf(index)))
      return loadLanes(buffer, index, state.mask);
    return LLVM::LoadOp::create(
        b, getMemoryType(element),
        getAddress(buffers[buffer], element, emitIndex(index)),
        getByteWidth(element));
  };
  if (!condition)
    return load();

  // The indices that it reads from tensors are needed outside the branch too.
  index.walk([&](const Atom *atom) { getAtomValue(atom); });
  Type type = getLaneType(getMemoryType(element),
                          hasLanes(kernel.getAxesOf(index)) ? state.lanes : 1);
  auto branch = scf::IfOp::create(b, type, condition, /*withElseRegion=*/true);
  OpBuilder::InsertionGuard restore(b);
  b.setInsertionPointToStart(branch.thenBlock());
  scf::YieldOp::create(b, load());
  b.setInsertionPointToStart(branch.elseBlock());
  if (otherwise && isa<VectorType>(type))
    otherwise = spread(otherwise);
  scf::YieldOp::create(b, otherwise ? otherwise : createZero(b, type));
  return branch.getResult(0);
}

Value BodyEmitter::loadLanes(unsigned buffer, const Poly &index, Value mask) {
  Type element = kernel.buffers[buffer].elementType;
  int64_t lanes = state.lanes;
  unsigned width = getByteWidth(element);
  auto type = VectorType::get(lanes, getMemoryType(element));
  int64_t stride = getLaneStride(index).value_or(0).getConstant().value_or(0);
  auto loadRun = [&](const Poly &first, int64_t count, Value active,
                     unsigned alignment) -> Value {
    auto runType = VectorType::get(count, type.getElementType());
    Value address = getAddress(buffers[buffer], element, emitIndex(first));
    if (!active)
      return LLVM::LoadOp::create(b, runType, address, alignment);
    return LLVM::MaskedLoadOp::create(b, runType, address, active,
                                      createZero(b, runType), alignment);
  };

  if (stride == 1)
    return loadRun(index, lanes, mask, getAlignment(buffer, index, lanes));
  if (stride == -1) {
    auto reverse = [&](Value value) {
      return shuffle(b, value, value, lanes,
                     [&](int64_t lane) { return lanes - 1 - lane; });
    };
    return reverse(loadRun(index - (lanes - 1), lanes,
                           mask ? reverse(mask) : Value(), width));
  }

  if (stride > 1 && stride <= kMaxShuffledStride)
    return loadStrided(buffer, index, stride, mask);
  Value active =
      mask ? mask : Integers(b, getLaneType(b.getI1Type(), lanes)).get(1);
  Value addresses =
      getAddress(buffers[buffer], element, emitLaneIndices(index));
  return LLVM::masked_gather::create(b, type, addresses, active,
                                     ValueRange(createZero(b, type)), width);
}

Value BodyEmitter::loadStrided(unsigned buffer, const Poly &index,
                               int64_t stride, Value mask) {
  const KernelBuffer &source = kernel.buffers[buffer];
  int64_t lanes = state.lanes, count = lanes * stride;
  unsigned width = getByteWidth(source.elementType);
  Type element = getMemoryType(source.elementType);
  auto type = VectorType::get(lanes, element),
       run = VectorType::get(count, element);
  Value first = emitIndex(index);
  Value address = getAddress(buffers[buffer], source.elementType, first);
  auto pick = [&](Value all) {
    return shuffle(b, all, all, lanes, [&](int64_t i) { return i * stride; });
  };
  // Only the wanted elements are active, so none past the last is touched.
  auto loadMasked = [&] {
    auto maskType = VectorType::get(lanes, b.getI1Type());
    Value active = shuffle(
        b, mask ? mask : Integers(b, maskType).get(1), createZero(b, maskType),
        count, [&](int64_t i) { return i % stride == 0 ? i / stride : lanes; });
    return pick(LLVM::MaskedLoadOp::create(b, run, address, active,
                                           createZero(b, run), width));
  };
  if (!prefersWholeLoads())
    return loadMasked();

  // Spreading a mask takes long, and only the ends of a buffer need it.
  Value starts =
      integers.max(integers.evaluate(source.span - (count - 1), symbols), 0);
  auto branch = scf::IfOp::create(b, type, integers.below(first, starts),
                                  /*withElseRegion=*/true);
  OpBuilder::InsertionGuard restore(b);
  b.setInsertionPointToStart(branch.thenBlock());
  Value whole = pick(LLVM::LoadOp::create(b, run, address, width));
  scf::YieldOp::create(b, select(mask, whole, createZero(b, type)));
  b.setInsertionPointToStart(branch.elseBlock());
  scf::YieldOp::create(b, loadMasked());
  return branch.getResult(0);
}

void BodyEmitter::storeBits(StoreOp store, Value bits) {
  unsigned buffer = getBufferNumber(store);
  const Poly &index = kernel.getIndex(store);
  Type element = kernel.buffers[buffer].elementType;
  Value base = buffers[buffer];
  unsigned width = getByteWidth(element);
  bits = spread(bits);
  if (storeStaged(store, bits))
    return;
  Value active = getActiveLanes(store.getGuard(), /*lanes=*/true);
  if (state.lanes != 1 && getLaneStride(index) != 1) {
    Value addresses = getAddress(base, element, emitLaneIndices(index));
    Integers masks(b, getLaneType(b.getI1Type(), state.lanes));
    LLVM::masked_scatter::create(b, bits, addresses,
                                 active ? spread(active) : masks.get(1), width);
    return;
  }

  Value address = getAddress(base, element, emitIndex(index));
  unsigned alignment =
      state.lanes == 1 ? width : getAlignment(buffer, index, state.lanes);
  if (active && isa<VectorType>(active.getType())) {
    LLVM::MaskedStoreOp::create(b, bits, address, active, alignment);
    return;
  }
  OpBuilder::InsertionGuard restore(b);
  if (active)
    b.setInsertionPointToStart(scf::IfOp::create(b, active).thenBlock());
  storeLanes(buffer, bits, address, alignment);
}

void BodyEmitter::storeLanes(unsigned, Value bits, Value address,
                             unsigned alignment) {
  LLVM::StoreOp::create(b, bits, address, alignment);
}

void BodyEmitter::emitStores(const Stores &stores) {
  Values pending;
  for (StoreOp store : stores) {
    Value source = store.getValue();
    Type type = source.getType();
    Value value = emit(source), raw = state.unrounded[kernel.getId(source)];
    if (store.getAccumulate()) {
      Value old = emitLoad(getBufferNumber(store), kernel.getIndex(store),
                           store.getGuard());
      old = spread(fromBits(old, type));
      value = spread(value);
      if (!store.getCombiner().empty())
        value = emitCombiner(store.getCombiner().front(), old, value)[0];
      else
        value = emitElementwise(
            b, OperationName(AddOp::getOperationName(), b.getContext()), type,
            type, {old, value}, nullptr);
      pending.push_back(toBits(value, type));
    } else if (raw && source.getDefiningOp<LoadOp>()) {
      pending.push_back(raw);
    } else {
      // Narrowing rounds by itself.
      pending.push_back(toBits(raw ? raw : value, type, getNanBits(source)));
    }
  }
  for (auto [store, bits] : llvm::zip(stores, pending))
    storeBits(store, bits);
}
