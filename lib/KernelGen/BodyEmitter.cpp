//===- BodyEmitter.cpp - Emits a kernel's nodes at one point of its loops -===//

#include "KernelGen/BodyEmitter.h"

#include "Conversion/Elementwise/Elementwise.h"
#include "Dialect/NVPrims/IR/Builders.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "nvprims/Dialect/NVPrims/IR/NVPrims.h"
#include "llvm/ADT/BitVector.h"

using namespace mlir;
using namespace mlir::nvprims;
using Kind = Node::Kind;

static bool isVector(Value value) { return isa<VectorType>(value.getType()); }

/// Returns the vector 0, 1, 2... of the integer `element`.
static Value createSteps(ImplicitLocOpBuilder &b, Type element, int64_t lanes) {
  SmallVector<APInt> steps;
  for (int64_t lane : llvm::seq(lanes))
    steps.emplace_back(element.getIntOrFloatBitWidth(), lane);
  return arith::ConstantOp::create(
      b, DenseElementsAttr::get(VectorType::get(lanes, element), steps));
}

/// Whether `node` gives one of its operands, up to the sign.
static bool needsNoRounding(const Node *node) {
  return node->applies<AbsOp, MaximumOp, MinimumOp, NegOp, WhereOp>();
}

static llvm::BitVector findShortNans(const Kernel &kernel) {
  llvm::BitVector found(kernel.nodes.size());
  for (const auto &node : kernel.nodes) {
    bool passesOn =
        node->kind == Kind::Reduce || needsNoRounding(node.get()) ||
        node->applies<AddOp, SubOp, MulOp, DivOp, ReciprocalOp, SqrtOp, RsqrtOp,
                      ExpOp, ErfOp, TanhOp, ConvertElementTypeOp>();
    auto constant = dyn_cast_or_null<FloatAttr>(node->constant);
    found[node->id] =
        node->type.isInteger() || node->kind == Kind::Random ||
        (constant && !constant.getValue().isNaN()) ||
        (node->kind == Kind::Load && node->type.isBF16()) ||
        (passesOn && llvm::all_of(node->operands, [&](const Node *operand) {
           return found.test(operand->id);
         }));
  }
  return found;
}

NanBits BodyEmitter::getNanBits(const Node *node) const {
  return keepsNanPayloads() && hasShortNans.test(node->id) ? NanBits::HighHalf
                                                           : NanBits::Any;
}

BodyEmitter::BodyEmitter(ImplicitLocOpBuilder &b, const Kernel &kernel,
                         ValueRange buffers, ValueRange symbols, Type indexType)
    : b(b), kernel(kernel), buffers(buffers), symbols(symbols),
      integers(b, indexType),
      laneIndexType(kernel.hasSmallIndices() ? b.getI32Type() : indexType),
      hasShortNans(findShortNans(kernel)) {
  state.positions.resize(kernel.axes.size());
  state.values.resize(kernel.nodes.size());
  state.unrounded.resize(kernel.nodes.size());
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
                            Value mask) {
  bindAxis(axis, first);
  state.laneAxis = lanes == 1 ? 0 : AxisSet{1} << axis;
  state.lanes = lanes;
  state.mask = lanes == 1 ? Value() : mask;
}

Value BodyEmitter::createMask(Value first, Value end, int64_t lanes) {
  auto type = VectorType::get(lanes, b.getI32Type());
  Value count = integers.max(integers.min(integers.sub(end, first), lanes), 0);
  count = Integers(b, b.getI32Type()).get(count);
  return Integers(b, type).less(
      createSteps(b, b.getI32Type(), lanes),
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
    return emit(kernel.nodes[atom->number].get());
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
  Value steps = createSteps(b, laneIndexType, state.lanes);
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
Value BodyEmitter::getActiveLanes(const Node *guard, bool lanes) {
  Value mask = lanes ? state.mask : Value();
  if (!guard)
    return mask;
  if (!mask)
    return emit(guard);
  return arith::AndIOp::create(b, mask, emitLanes(guard));
}

void BodyEmitter::emitFaultIf(Value condition, const Node *check,
                              abi::Fault fault) {
  if (!check->checks)
    return;
  const Node *guard = check->guard;
  bool lanes = isVector(condition) || (guard && hasLanes(guard->axes));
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
  int64_t number = llvm::count_if(kernel.getChecks(), [&](const Node *other) {
    return other->id <= check->id;
  });
  emitFault(number << abi::kFaultBits | fault);
}

//===----------------------------------------------------------------------===//
// Nodes
//===----------------------------------------------------------------------===//

void BodyEmitter::bind(const Node *node, Value value) {
  state.values[node->id] = value;
}

void BodyEmitter::hoist(ArrayRef<const Node *> roots) {
  llvm::BitVector needed(kernel.nodes.size());
  for (const Node *root : roots)
    needed.set(root->id);
  for (const auto &node : llvm::reverse(kernel.nodes))
    if (needed[node->id] && !state.values[node->id])
      for (const Node *input : node->inputs)
        needed.set(input->id);

  auto isKnown = [&](const Node *node) { return !!state.values[node->id]; };
  for (unsigned id : needed.set_bits()) {
    const Node *node = kernel.nodes[id].get();
    if (node->kind != Kind::Reduce && node->kind != Kind::Scan &&
        (node->axes & ~state.bound) == 0 && llvm::all_of(node->inputs, isKnown))
      emit(node);
  }
}

Value BodyEmitter::emitLanes(const Node *node) { return spread(emit(node)); }

Value BodyEmitter::emit(const Node *node) {
  if (Value known = state.values[node->id])
    return known;
  Value value = emitUnrounded(node);
  if (node->kind == Kind::Load)
    value = fromBits(value, node->type);
  else if (node->kind == Kind::Elementwise &&
           getComputeType(node->type) != node->type && !needsNoRounding(node))
    value = round(value, node->type, getNanBits(node));
  return state.values[node->id] = value;
}

static TypedAttr getRegisterAttr(TypedAttr attr) {
  Type type = getRegisterType(attr.getType());
  if (type == attr.getType())
    return attr;
  if (auto number = dyn_cast<FloatAttr>(attr))
    return FloatAttr::get(type, number.getValueAsDouble());
  return IntegerAttr::get(type, cast<IntegerAttr>(attr).getValue());
}

Value BodyEmitter::emitUnrounded(const Node *node) {
  if (Value known = state.unrounded[node->id])
    return known;
  bool lanes = hasLanes(kernel.getAxesOf(node->index));
  auto compute = [&]() -> Value {
    switch (node->kind) {
    case Kind::Constant:
      return arith::ConstantOp::create(b, getRegisterAttr(node->constant));
    case Kind::Index:
      // A size may be too wide for the type of the indices.
      if (node->axes == 0 && node->inputs.empty())
        return Integers(b, node->type).evaluate(node->index, symbols);
      return lanes ? Integers(b, getLaneType(node->type, state.lanes))
                         .get(emitLaneIndices(node->index))
                   : Integers(b, node->type).get(emitIndex(node->index));
    case Kind::InRange:
      return emitInRange(node);
    case Kind::Checked:
      return emitChecked(node);
    case Kind::Load:
      return emitLoad(node->buffer, node->index, node->guard);
    case Kind::Elementwise:
      return emitPointwise(node);
    case Kind::Random:
      return emitRandom(node);
    case Kind::Reduce:
    case Kind::Scan:
      break;
    }
    llvm_unreachable("the schedule binds reductions and scans");
  };
  Value value = compute();
  return state.unrounded[node->id] = value;
}

Value BodyEmitter::emitInRange(const Node *node) {
  // A bound that is a multiple of the lanes never falls between them.
  std::optional<Poly> stride = getLaneStride(node->index);
  if (stride == 0 ||
      (stride == 1 && startsAtMultiple(node->index, state.lanes) &&
       node->limit.divideExactly(state.lanes)))
    return integers.below(emitIndex(node->index), emitIndex(node->limit));
  return Integers(b, getLaneType(laneIndexType, state.lanes))
      .below(emitLaneIndices(node->index), emitLaneIndices(node->limit));
}

bool BodyEmitter::startsAtMultiple(const Poly &index, int64_t factor) const {
  Poly lane(kernel.axes[llvm::countr_zero(state.laneAxis)].atom);
  return state.lanes % factor == 0 && (index - lane).divideExactly(factor);
}

Value BodyEmitter::emitPointwise(const Node *node) {
  auto operands = llvm::map_to_vector(
      node->operands, [&](const Node *operand) { return emit(operand); });
  if (llvm::any_of(operands, isVector))
    for (Value &operand : operands)
      operand = spread(operand);
  return emitElementwise(b, *node->op, node->operands.back()->type, node->type,
                         operands, [&](Value isZero) {
                           emitFaultIf(isZero, node,
                                       abi::Fault::DivisionByZero);
                         });
}

Value BodyEmitter::emitChecked(const Node *node) {
  int64_t lanes = hasLanes(node->axes) ? state.lanes : 1;
  auto fit = [&](Value value) { return lanes == 1 ? value : spread(value); };
  Integers wide(b, getLaneType(b.getI64Type(), lanes));
  Value index = wide.get(fit(emit(node->operands[0])));
  Value isBad = arith::CmpIOp::create(b, arith::CmpIPredicate::uge, index,
                                      wide.get(fit(emitIndex(node->limit))));
  emitFaultIf(isBad, node, abi::Fault::IndexOutOfRange);
  return arith::SelectOp::create(b, isBad, wide.get(0), index);
}

/// Returns, as one vector, the words of `blocks` blocks from `first` on.
static Value emitWords(ImplicitLocOpBuilder &b, Value seed, int64_t offset,
                       Value first, int64_t blocks) {
  if (blocks == 1)
    return vector::FromElementsOp::create(b, VectorType::get(4, b.getI32Type()),
                                          emitPhilox(b, seed, offset, first));
  Value block = arith::AddIOp::create(
      b, createSteps(b, b.getI64Type(), blocks),
      vector::BroadcastOp::create(b, VectorType::get(blocks, b.getI64Type()),
                                  first));
  auto [w0, w1, w2, w3] = emitPhilox(b, seed, offset, block);
  Value even = vector::InterleaveOp::create(b, w0, w2);
  Value odd = vector::InterleaveOp::create(b, w1, w3);
  return vector::InterleaveOp::create(b, even, odd);
}

Value BodyEmitter::emitRandom(const Node *node) {
  Value seed = emit(node->operands[0]);
  Integers scalars(b, b.getI64Type());
  std::optional<Poly> stride = getLaneStride(node->index);
  bool isDouble = node->type.isF64();

  // Consecutive lanes use all four words of each block.
  if (stride == 1 && !isDouble && state.lanes >= 4) {
    // Lanes before a padded or joined piece have negative positions.
    Value first = scalars.get(emitIndex(node->index));
    Value block = arith::ShRSIOp::create(b, first, scalars.get(2));
    Value words = emitWords(b, seed, node->offset, block, state.lanes / 4);
    if (startsAtMultiple(node->index, 4))
      return emitUniform(b, node->type, words);
    // They start within a block, and so end in one more.
    Value last = emitWords(b, seed, node->offset,
                           scalars.add(block, state.lanes / 4), 1);
    auto skip = [&](int64_t count) -> Value {
      return vector::ShuffleOp::create(
          b, words, last,
          llvm::to_vector(llvm::seq(count, count + state.lanes)));
    };
    Value chosen = words;
    for (int64_t count : {1, 2, 3})
      chosen = arith::SelectOp::create(
          b, scalars.equal(scalars.rem(first, 4), count), skip(count), chosen);
    return emitUniform(b, node->type, chosen);
  }

  Integers wide(b, getLaneType(b.getI64Type(), stride == 0 ? 1 : state.lanes));
  Value word = wide.mul(stride == 0 ? emitIndex(node->index)
                                    : emitLaneIndices(node->index),
                        isDouble ? 2 : 1);
  auto words = emitPhilox(b, seed, node->offset, wide.div(word, 4));
  auto choose = [&](int64_t bit, Value ifClear, Value ifSet) -> Value {
    Value isClear = wide.equal(
        arith::AndIOp::create(b, word, wide.get(bit)).getResult(), 0);
    return arith::SelectOp::create(b, isClear, ifClear, ifSet);
  };
  Value even = choose(2, words[0], words[2]);
  Value odd = choose(2, words[1], words[3]);
  return isDouble ? emitUniform(b, node->type, even, odd)
                  : emitUniform(b, node->type, choose(1, even, odd));
}

//===----------------------------------------------------------------------===//
// Reductions
//===----------------------------------------------------------------------===//

Value BodyEmitter::getIdentity(Combiner combiner, Type element, int64_t lanes) {
  Type type = getRegisterType(element);
  bool isMax = combiner == Combiner::Max;
  TypedAttr value;
  if (combiner == Combiner::Sum || combiner == Combiner::Prod) {
    value = getElementAttr(type, combiner == Combiner::Prod ? 1 : 0);
  } else if (isa<FloatType>(type)) {
    value = getElementAttr(type, isMax ? -HUGE_VAL : HUGE_VAL);
  } else {
    unsigned width = type.getIntOrFloatBitWidth();
    bool isUnsigned = element.isUnsignedInteger() || width == 1;
    APInt least =
        isUnsigned ? APInt::getZero(width) : APInt::getSignedMinValue(width);
    value = IntegerAttr::get(type, isMax ? least : ~least);
  }
  if (lanes != 1)
    value = SplatElementsAttr::get(VectorType::get(lanes, type), value);
  return arith::ConstantOp::create(b, value);
}

Value BodyEmitter::combine(Combiner combiner, Type element, Value lhs,
                           Value rhs) {
  using Predicate = arith::CmpFPredicate;
  bool isMax = combiner == Combiner::Max;
  if (isa<FloatType>(element) && (isMax || combiner == Combiner::Min)) {
    // The first select is one instruction, and keeps a NaN in `lhs`. Unlike
    // nvprims.maximum, this need not order the two zeros.
    Value wins = arith::CmpFOp::create(
        b, isMax ? Predicate::OGT : Predicate::OLT, rhs, lhs);
    Value best = arith::SelectOp::create(b, wins, rhs, lhs);
    Value isNan = arith::CmpFOp::create(b, Predicate::UNO, rhs, rhs);
    return arith::SelectOp::create(b, isNan, rhs, best);
  }
  constexpr std::array names = {
      AddOp::getOperationName(), MulOp::getOperationName(),
      MaximumOp::getOperationName(), MinimumOp::getOperationName()};
  return emitElementwise(
      b, OperationName(names[static_cast<size_t>(combiner)], b.getContext()),
      element, element, {lhs, rhs}, /*onDivisionByZero=*/nullptr);
}

Value BodyEmitter::accumulate(const Node *node, Value accumulator) {
  Value combined = combine(node->combiner, node->type, accumulator,
                           emitLanes(node->operands[0]));
  // Idle lanes of a parallel axis are never stored.
  if (!state.mask || !hasLanes(kernel.getAxisSet(/*reduced=*/true)))
    return combined;
  return arith::SelectOp::create(b, state.mask, combined, accumulator);
}

Value BodyEmitter::combineLanes(Combiner combiner, Type element, Value value) {
  if (!isVector(value))
    return value;
  auto type = cast<VectorType>(value.getType());
  for (int64_t half = type.getNumElements() / 2; half > 0; half /= 2) {
    auto take = [&](int64_t first) -> Value {
      return vector::ShuffleOp::create(
          b, value, value, llvm::to_vector(llvm::seq(first, first + half)));
    };
    value = combine(combiner, element, take(0), take(half));
  }
  return vector::ExtractOp::create(b, value, 0);
}
