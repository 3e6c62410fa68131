//===- BodyEmitter.cpp - Emits a kernel's ops at one point of its loops ---===//

#include "KernelGen/BodyEmitter.h"

#include "Conversion/Elementwise/Elementwise.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "nvprims/Dialect/NVPrims/IR/NVPrims.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace mlir::nvprims;
using namespace mlir::nvkernel;

static bool isVector(Value value) { return isa<VectorType>(value.getType()); }

/// Returns the vector 0, 1, 2... of the integer `element`.
Value BodyEmitter::createSteps(Type element, int64_t lanes) {
  SmallVector<APInt> steps;
  for (int64_t lane : llvm::seq(lanes))
    steps.emplace_back(element.getIntOrFloatBitWidth(), lane);
  return arith::ConstantOp::create(
      b, DenseElementsAttr::get(VectorType::get(lanes, element), steps));
}

bool nvprims::hasEightBits(Value value) {
  auto getByteType = [](Value wide) -> Type {
    ApplyOp conversion = matchApply<ConvertElementTypeOp>(wide);
    Type type = conversion ? conversion.getInputs()[0].getType() : Type();
    return type && type.isInteger(8) ? type : Type();
  };
  if (ApplyOp difference = matchApply<SubOp>(value)) {
    Type type = getByteType(difference.getInputs()[0]);
    return type && type == getByteType(difference.getInputs()[1]);
  }
  return !!getByteType(value);
}

/// Whether `value` is one of its operands up to the sign, or fits even bf16.
static bool needsNoRounding(Value value) {
  return hasEightBits(value) ||
         matchApply<AbsOp, MaximumOp, MinimumOp, NegOp, WhereOp>(value);
}

static llvm::BitVector findShortNans(const Kernel &kernel) {
  auto passesOn = [](Value value) {
    return needsNoRounding(value) ||
           matchApply<AddOp, SubOp, MulOp, DivOp, ReciprocalOp, SqrtOp, RsqrtOp,
                      ExpOp, ErfOp, TanhOp, ConvertElementTypeOp>(value);
  };
  auto makesNone = [](Value value) {
    auto constant = value.getDefiningOp<LiteralOp>();
    return !isa<FloatType>(value.getType()) ||
           (constant &&
            !cast<FloatAttr>(constant.getValue()).getValue().isNaN());
  };
  llvm::BitVector found(kernel.getValues().size());
  for (auto [id, value] : llvm::enumerate(kernel.getValues())) {
    Operation *op = value.getDefiningOp();
    bool follows = passesOn(value);
    if (isa<ReductionOp>(op))
      follows = llvm::all_of(op->getRegion(0).front().without_terminator(),
                             [&](Operation &inner) {
                               return passesOn(inner.getResult(0)) ||
                                      makesNone(inner.getResult(0));
                             });
    // A maximum's NaN may take on the bits of any other element.
    if (auto reduce = dyn_cast<ReductionOp>(op)) {
      ApplyOp sole = getSoleCombiner(reduce);
      ApplyOp wide = matchApply<ConvertElementTypeOp>(reduce.getInputs()[0]);
      if (sole && sole.applies<MaximumOp>())
        follows = wide && wide.getInputs()[0].getType().isBF16();
    }
    found[id] =
        makesNone(value) || isa<RandomOp>(op) ||
        (isa<LoadOp>(op) && value.getType().isBF16()) ||
        (follows && llvm::all_of(kernel.getInputs(value), [&](Value input) {
           return found.test(kernel.getId(input));
         }));
  }
  return found;
}

NanBits BodyEmitter::getNanBits(Value source) const {
  return keepsNanPayloads() && hasShortNans.test(kernel.getId(source))
             ? NanBits::HighHalf
             : NanBits::Any;
}

BodyEmitter::BodyEmitter(ImplicitLocOpBuilder &b, const Kernel &kernel,
                         ValueRange buffers, ValueRange symbols, Type indexType)
    : b(b), kernel(kernel), buffers(buffers), symbols(symbols),
      integers(b, indexType),
      laneIndexType(kernel.hasSmallIndices() ? b.getI32Type() : indexType),
      hasShortNans(findShortNans(kernel)) {
  state.positions.resize(kernel.axes.size());
  state.values.resize(kernel.getValues().size());
  state.unrounded.resize(kernel.getValues().size());
}

Type BodyEmitter::getLaneType(Type element, int64_t lanes) {
  return lanes == 1 ? element : VectorType::get(lanes, element);
}

//===----------------------------------------------------------------------===//
// Positions
//===----------------------------------------------------------------------===//

void BodyEmitter::bindAxis(unsigned axis, Value position) {
  state.positions[axis] = integers.get(position);
  state.bound |= AxisSet{1} << axis;
}

void BodyEmitter::bindAxes(ArrayRef<unsigned> axes, Value linear) {
  for (unsigned axis : llvm::reverse(axes)) {
    if (axis == axes.front())
      return bindAxis(axis, linear);
    Value extent = integers.evaluate(kernel.axes[axis].getExtent(), symbols);
    Value outer = integers.div(linear, extent);
    bindAxis(axis, integers.sub(linear, integers.mul(outer, extent)));
    linear = outer;
  }
}

void BodyEmitter::bindLanes(unsigned axis, Value first, int64_t lanes,
                            Value mask, const Poly &offset) {
  bindAxis(axis, first);
  state.laneOffset = offset;
  state.laneAxis = lanes == 1 ? 0 : AxisSet{1} << axis;
  state.lanes = lanes;
  state.mask = lanes == 1 ? Value() : mask;
}

Value BodyEmitter::createMask(Value first, Value end, int64_t lanes) {
  auto type = VectorType::get(lanes, b.getI32Type());
  Value count = integers.max(integers.min(integers.sub(end, first), lanes), 0);
  count = Integers(b, b.getI32Type()).get(count);
  return Integers(b, type).less(
      createSteps(b.getI32Type(), lanes),
      b.createOrFold<vector::BroadcastOp>(type, count));
}

Value BodyEmitter::spread(Value value) {
  if (state.lanes == 1 || isVector(value))
    return value;
  return b.createOrFold<vector::BroadcastOp>(
      VectorType::get(state.lanes, value.getType()), value);
}

std::optional<Poly> BodyEmitter::getLaneStride(const Poly &index) const {
  if (!hasLanes(kernel.getAxesOf(index)))
    return Poly(0);
  return kernel.getStride(index, llvm::countr_zero(state.laneAxis));
}

Value BodyEmitter::getAtomValue(const Atom *atom) {
  switch (atom->kind) {
  case Atom::Kind::Axis:
    return state.positions[atom->number];
  case Atom::Kind::Data:
    return emit(kernel.indices.getValue(atom));
  case Atom::Kind::Size:
  case Atom::Kind::Integer:
    return symbols[atom->number];
  default:
    return {};
  }
}

Value BodyEmitter::emitIndex(const Poly &index) {
  return integers.evaluate(
      index, [&](const Atom *atom) { return getAtomValue(atom); });
}

Value BodyEmitter::emitLaneIndices(const Poly &index) {
  Integers scalars(b, laneIndexType);
  Integers vectors(b, getLaneType(laneIndexType, state.lanes));
  Value steps = createSteps(laneIndexType, state.lanes);
  auto spreadIndex = [&](const Poly &part) {
    return spread(scalars.get(emitIndex(part)));
  };
  if (std::optional<Poly> stride = getLaneStride(index))
    return vectors.add(spreadIndex(index),
                       vectors.mul(steps, spreadIndex(*stride)));
  return vectors.evaluate(index, [&](const Atom *atom) {
    if (!hasLanes(kernel.getAxesOf(Poly(atom))))
      return spreadIndex(Poly(atom));
    if (atom->kind == Atom::Kind::Axis)
      return vectors.add(spreadIndex(Poly(atom)), steps);
    return getAtomValue(atom);
  });
}

/// Returns where an operation under `guard` takes place, or null for
/// everywhere. With `lanes` that is a vector, if it differs between lanes.
Value BodyEmitter::getActiveLanes(Value guard, bool lanes) {
  Value mask = lanes ? state.mask : Value();
  if (!guard)
    return mask;
  if (!mask)
    return emit(guard);
  return arith::AndIOp::create(b, mask, emitLanes(guard));
}

void BodyEmitter::emitFaultIf(Value condition, Operation *check, Value guard,
                              abi::Fault fault) {
  bool lanes =
      isVector(condition) || (guard && hasLanes(kernel.getAxesOf(guard)));
  if (lanes)
    condition = spread(condition);
  if (Value active = getActiveLanes(guard, lanes))
    condition =
        arith::AndIOp::create(b, condition, lanes ? spread(active) : active);
  if (lanes)
    condition =
        vector::ReductionOp::create(b, vector::CombiningKind::OR, condition);
  auto branch = scf::IfOp::create(b, condition);
  OpBuilder::InsertionGuard restore(b);
  b.setInsertionPointToStart(branch.thenBlock());
  ArrayRef<Operation *> checks = kernel.getChecks();
  int64_t number = llvm::find(checks, check) - checks.begin() + 1;
  emitFault(number << abi::kFaultBits | fault);
}

//===----------------------------------------------------------------------===//
// Values
//===----------------------------------------------------------------------===//

void BodyEmitter::bind(Value source, Value emitted) {
  state.values[kernel.getId(source)] = emitted;
}

void BodyEmitter::hoist(ArrayRef<Value> roots) {
  auto isKnown = [&](Value value) {
    return !!state.values[kernel.getId(value)];
  };
  for (Value value : kernel.getNeeded(roots, isKnown))
    if (!value.getDefiningOp<CombiningOpInterface>() &&
        (kernel.getAxesOf(value) & ~state.bound) == 0 &&
        llvm::all_of(kernel.getInputs(value), isKnown))
      emit(value);
}

Value BodyEmitter::emitLanes(Value source) { return spread(emit(source)); }

Value BodyEmitter::emit(Value source) {
  unsigned id = kernel.getId(source);
  if (auto check = source.getDefiningOp<CheckedIndexOp>();
      check && !state.values[id])
    emitChecked(check);
  if (Value known = state.values[id])
    return known;
  Type type = source.getType();
  Value value = state.unrounded[id] = emitUnrounded(source);
  if (source.getDefiningOp<LoadOp>())
    value = fromBits(value, type);
  else if (source.getDefiningOp<ApplyOp>() && isNarrowFloat(type) &&
           !needsNoRounding(source))
    value = round(value, type, getNanBits(source));
  return state.values[id] = value;
}

Value BodyEmitter::emitUnrounded(Value source) {
  return TypeSwitch<Operation *, Value>(source.getDefiningOp())
      .Case([&](LiteralOp op) { return emitConstant(op.getValue(), 1); })
      .Case([&](IndexOp op) { return emitNumber(op); })
      .Case([&](InRangeOp op) { return emitInRange(op); })
      .Case([&](LoadOp op) {
        if (Value staged = loadStaged(op))
          return staged;
        return emitLoad(getBufferNumber(op), kernel.getIndex(op), op.getGuard(),
                        emitPaddingBits(op));
      })
      .Case([&](ApplyOp op) { return emitPointwise(op); })
      .Case([&](RandomOp op) { return emitRandom(op); })
      .DefaultUnreachable("the schedule binds reductions and scans");
}

Value BodyEmitter::emitConstant(TypedAttr value, int64_t lanes) {
  Type type = getRegisterType(value.getType());
  if (auto number = dyn_cast<IntegerAttr>(value))
    value = IntegerAttr::get(type, number.getValue());
  else if (type != value.getType())
    value = FloatAttr::get(type, cast<FloatAttr>(value).getValueAsDouble());
  if (lanes != 1)
    value = SplatElementsAttr::get(VectorType::get(lanes, type), value);
  return arith::ConstantOp::create(b, value);
}

Value BodyEmitter::emitNumber(IndexOp number) {
  const Poly &index = kernel.getIndex(number);
  // A size may be too wide for the type of the indices.
  if (number.getMap().getNumDims() == 0)
    return Integers(b, number.getType()).evaluate(index, symbols);
  if (!hasLanes(kernel.getAxesOf(index)))
    return Integers(b, number.getType()).get(emitIndex(index));
  return Integers(b, getLaneType(number.getType(), state.lanes))
      .get(emitLaneIndices(index));
}

Value BodyEmitter::emitInRange(InRangeOp test) {
  const Poly &index = kernel.getIndex(test), &limit = kernel.getLimit(test);
  // A bound that is a multiple of the lanes never falls between them.
  std::optional<Poly> stride = getLaneStride(index);
  if (stride == 0 || (stride == 1 && startsAtMultiple(index, state.lanes) &&
                      limit.divideExactly(state.lanes)))
    return integers.below(emitIndex(index), emitIndex(limit));
  // A test along a static axis needs few bits, however large the tensor is.
  auto isSmall = [](const Poly &poly) {
    return std::abs(poly.getConstant().value_or(INT32_MAX)) < INT32_MAX / 2;
  };
  auto range = index.getRange();
  llvm::SaveAndRestore restore(laneIndexType);
  if (stride && range && isSmall(range->first) && isSmall(range->second) &&
      isSmall(limit))
    laneIndexType = b.getI32Type();
  return Integers(b, getLaneType(laneIndexType, state.lanes))
      .below(emitLaneIndices(index), emitLaneIndices(limit));
}

bool BodyEmitter::startsAtMultiple(const Poly &index, int64_t factor) const {
  Poly lane(kernel.axes[llvm::countr_zero(state.laneAxis)].atom);
  return state.lanes % factor == 0 &&
         (index - lane - state.laneOffset).divideExactly(factor);
}

Value BodyEmitter::emitPointwise(ApplyOp apply) {
  for (auto idiom :
       {&BodyEmitter::emitMultiplyAdd, &BodyEmitter::emitLogistic,
        &BodyEmitter::emitPositionTest, &BodyEmitter::emitPaddedLoad})
    if (Value result = (this->*idiom)(apply))
      return result;
  auto operands = llvm::map_to_vector(
      apply.getInputs(), [&](Value operand) { return emit(operand); });
  if (llvm::any_of(operands, isVector))
    for (Value &operand : operands)
      operand = spread(operand);
  return emitApply(apply, operands);
}

Value BodyEmitter::emitApply(ApplyOp apply, ValueRange operands) {
  if (apply.getApproximate())
    if (Value result = emitShortForm(b, apply.getPrimitive(), operands))
      return result;
  return emitElementwise(b, apply.getPrimitive(),
                         apply.getInputs().back().getType(), apply.getType(),
                         operands, [&](Value isZero) {
                           if (apply.getChecked())
                             emitFaultIf(isZero, apply, apply.getGuard(),
                                         abi::Fault::DivisionByZero);
                         });
}

void BodyEmitter::emitChecked(CheckedIndexOp check) {
  int64_t lanes =
      hasLanes(kernel.getAxesOf(check.getPosition())) ? state.lanes : 1;
  auto fit = [&](Value value) { return lanes == 1 ? value : spread(value); };
  Integers wide(b, getLaneType(b.getI64Type(), lanes));
  Value index = wide.get(fit(emit(check.getInput())));
  Value limit = wide.get(fit(emitIndex(kernel.getLimit(check))));
  Value isBad =
      arith::CmpIOp::create(b, arith::CmpIPredicate::uge, index, limit);
  emitFaultIf(isBad, check, check.getGuard(), abi::Fault::IndexOutOfRange);
  bind(check.getPosition(),
       arith::SelectOp::create(b, isBad, wide.get(0), index));
  bind(check.getValid(), wide.below(index, limit));
}

/// Returns, as one vector, the words of `blocks` blocks from `first` on.
Value BodyEmitter::emitWords(Value seed, int64_t offset, Value first,
                             int64_t blocks) {
  if (blocks == 1)
    return vector::FromElementsOp::create(b, VectorType::get(4, b.getI32Type()),
                                          emitPhilox(b, seed, offset, first));
  Value block = arith::AddIOp::create(
      b, createSteps(b.getI64Type(), blocks),
      vector::BroadcastOp::create(b, VectorType::get(blocks, b.getI64Type()),
                                  first));
  auto [w0, w1, w2, w3] = emitPhilox(b, seed, offset, block);
  Value even = vector::InterleaveOp::create(b, w0, w2);
  Value odd = vector::InterleaveOp::create(b, w1, w3);
  return vector::InterleaveOp::create(b, even, odd);
}

Value BodyEmitter::emitRandom(RandomOp random) {
  Value seed = emit(random.getSeed());
  const Poly &index = kernel.getIndex(random);
  int64_t offset = random.getOffsetAttr().getInt();
  Type type = random.getType();
  Integers scalars(b, b.getI64Type());
  std::optional<Poly> stride = getLaneStride(index);
  bool isDouble = type.isF64();

  // Consecutive lanes use all four words of each block.
  if (stride == 1 && !isDouble && state.lanes >= 4) {
    // Lanes before a padded or joined piece have negative positions.
    Value first = scalars.get(emitIndex(index));
    Value block = arith::ShRSIOp::create(b, first, scalars.get(2));
    Value words = emitWords(seed, offset, block, state.lanes / 4);
    if (startsAtMultiple(index, 4))
      return emitUniform(b, type, words);
    // They start within a block, and so end in one more.
    Value last =
        emitWords(seed, offset, scalars.add(block, state.lanes / 4), 1);
    auto skip = [&](int64_t count) -> Value {
      return vector::ShuffleOp::create(
          b, words, last,
          llvm::to_vector(llvm::seq(count, count + state.lanes)));
    };
    Value chosen = words;
    for (int64_t count : {1, 2, 3})
      chosen = arith::SelectOp::create(
          b, scalars.equal(scalars.rem(first, 4), count), skip(count), chosen);
    return emitUniform(b, type, chosen);
  }

  Integers wide(b, getLaneType(b.getI64Type(), stride == 0 ? 1 : state.lanes));
  Value word = wide.mul(stride == 0 ? emitIndex(index) : emitLaneIndices(index),
                        isDouble ? 2 : 1);
  auto words = emitPhilox(b, seed, offset, wide.div(word, 4));
  auto choose = [&](int64_t bit, Value ifClear, Value ifSet) -> Value {
    Value isClear = wide.equal(
        arith::AndIOp::create(b, word, wide.get(bit)).getResult(), 0);
    return arith::SelectOp::create(b, isClear, ifClear, ifSet);
  };
  Value even = choose(2, words[0], words[2]);
  Value odd = choose(2, words[1], words[3]);
  return isDouble ? emitUniform(b, type, even, odd)
                  : emitUniform(b, type, choose(1, even, odd));
}
