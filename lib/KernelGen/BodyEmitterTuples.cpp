//===- BodyEmitterTuples.cpp - The combiners of reductions and scans ------===//

#include "KernelGen/BodyEmitter.h"

#include "Conversion/Elementwise/Lanes.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace mlir::nvkernel;
using namespace mlir::nvprims;
using Values = BodyEmitter::Values;

static int64_t countLanes(Value value) {
  auto vector = dyn_cast<VectorType>(value.getType());
  return vector ? vector.getNumElements() : 1;
}

void BodyEmitter::bind(Combined ops, ValueRange tuple) {
  for (auto [result, value] : llvm::zip(getResults(ops), tuple))
    bind(result, value);
}

Values BodyEmitter::getIdentity(Combined ops, int64_t lanes) {
  Values tuple;
  for (CombiningOpInterface op : ops)
    for (auto value : op.getIdentity().getAsRange<TypedAttr>())
      tuple.push_back(emitConstant(value, lanes));
  return tuple;
}

Values BodyEmitter::emitTerms(Combined ops) {
  Values tuple;
  for (CombiningOpInterface op : ops)
    for (Value input : op.getInputs())
      tuple.push_back(emitLanes(input));
  return tuple;
}

Values BodyEmitter::emitCombiner(Block &body, ValueRange lhs, ValueRange rhs) {
  IRMapping values;
  values.map(body.getArguments().take_front(lhs.size()), lhs);
  values.map(body.getArguments().drop_front(lhs.size()), rhs);
  auto lookUp = [&](ValueRange sources) {
    return llvm::map_to_vector(
        sources, [&](Value source) { return values.lookup(source); });
  };
  for (Operation &inner : body.without_terminator()) {
    auto apply = dyn_cast<ApplyOp>(inner);
    if (ApplyOp product = apply ? matchMultiplyAdd(apply) : nullptr) {
      Values factors = lookUp(product.getInputs());
      values.map(apply.getResult(),
                 math::FmaOp::create(b, factors[0], factors[1],
                                     values.lookup(apply.getInputs()[0])));
      continue;
    }
    values.map(inner.getResult(0),
               apply ? emitApply(apply, lookUp(apply.getInputs()))
                     : emitConstant(cast<LiteralOp>(inner).getValue(),
                                    countLanes(lhs[0])));
  }
  return lookUp(body.back().getOperands());
}

Values BodyEmitter::combine(Combined ops, ValueRange lhs, ValueRange rhs) {
  Values tuple;
  for (CombiningOpInterface op : ops) {
    size_t first = tuple.size(), size = op->getNumResults();
    if (ApplyOp sole = getSoleCombiner(op); sole && sole.applies<MaximumOp>())
      if (Value greater = emitGreater(lhs[first], rhs[first])) {
        tuple.push_back(greater);
        continue;
      }
    tuple.append(emitCombiner(op.getCombiner().front(), lhs.slice(first, size),
                              rhs.slice(first, size)));
  }
  return tuple;
}

Values BodyEmitter::select(Value condition, ValueRange onTrue,
                           ValueRange onFalse) {
  Values tuple(onTrue);
  if (condition)
    for (auto [value, other] : llvm::zip(tuple, onFalse))
      value = arith::SelectOp::create(b, condition, value, other);
  return tuple;
}

Values BodyEmitter::combineTerms(CombiningOpInterface op, ValueRange tuple) {
  ApplyOp sole = getSoleCombiner(op);
  auto product = op.getInputs().front().getDefiningOp<ApplyOp>();
  if (!sole || !sole.applies<AddOp>() || !product ||
      !product.applies<MulOp>() || !product.getApproximate() ||
      !isa<FloatType>(product.getType()))
    return combine(op, tuple, emitTerms(op));
  Value lhs = emitLanes(product.getInputs()[0]);
  return {
      math::FmaOp::create(b, lhs, emitLanes(product.getInputs()[1]), tuple[0])};
}

/// Whether a member of the tuple only adds up a constant.
static bool isCount(CombiningOpInterface op, size_t number) {
  Block &body = op.getCombiner().front();
  ApplyOp sum = matchApply<AddOp>(body.back().getOperand(number));
  return op.getInputs()[number].getDefiningOp<LiteralOp>() && sum &&
         sum.getInputs()[0] == body.getArgument(number) &&
         sum.getInputs()[1] == body.getArgument(op->getNumResults() + number);
}

/// Whether a combiner only chooses between its tuples, as a maximum does.
static bool onlyChooses(CombiningOpInterface op) {
  return llvm::all_of(op.getCombiner().getOps<ApplyOp>(), [](ApplyOp apply) {
    return apply.getType().isInteger(1) ||
           apply.applies<WhereOp, MaximumOp, MinimumOp>();
  });
}

/// Returns whether two tuples of vectors have the same bits.
static Value areSame(ImplicitLocOpBuilder &b, ValueRange lhs, ValueRange rhs) {
  auto getBits = [&](Value value) {
    Lanes lanes(b, value);
    return lanes.isFloat() ? lanes.asInteger() : lanes;
  };
  Value all;
  for (auto [left, right] : llvm::zip(lhs, rhs)) {
    Value same = getBits(left).eq(getBits(right));
    all = all ? arith::AndIOp::create(b, all, same) : same;
  }
  return vector::ReductionOp::create(b, vector::CombiningKind::AND, all);
}

/// Most vectors of a long row leave its maximum as it is, and need no scan.
Values BodyEmitter::scanLanes(CombiningOpInterface op, ValueRange before) {
  Values terms =
      select(state.mask, emitTerms(op), getIdentity(op, state.lanes));
  Values both(before);
  both.append(before.begin(), before.end());
  if (onlyChooses(op)) {
    auto branch =
        scf::IfOp::create(b, ValueRange(both).getTypes(),
                          areSame(b, combine(op, before, terms), before),
                          /*withElseRegion=*/true);
    OpBuilder::InsertionGuard restore(b);
    b.setInsertionPointToStart(branch.thenBlock());
    scf::YieldOp::create(b, both);
    b.setInsertionPointToStart(branch.elseBlock());
    scf::YieldOp::create(b, scanTerms(op, before, terms));
    both = branch.getResults();
  } else {
    both = scanTerms(op, before, terms);
  }
  bind(op, ArrayRef(both).take_front(before.size()));
  return Values(ArrayRef(both).drop_front(before.size()));
}

Values BodyEmitter::scanTerms(CombiningOpInterface op, ValueRange before,
                              Values prefixes) {
  auto shuffle = [&](ValueRange tuple, ValueRange others, auto getSource) {
    auto sources = llvm::map_to_vector(llvm::seq(state.lanes), getSource);
    Values shuffled;
    for (auto [member, other] : llvm::zip(tuple, others))
      shuffled.push_back(vector::ShuffleOp::create(b, member, other, sources));
    return shuffled;
  };
  Values identity = getIdentity(op, state.lanes);
  // In each block of lanes, the upper half takes the total of the lower.
  for (int64_t half = 1; half < state.lanes; half *= 2) {
    Values lower = shuffle(prefixes, identity, [&](int64_t lane) {
      return (lane & half) != 0 ? lane / half * half - 1 : state.lanes + lane;
    });
    prefixes = combine(op, lower, prefixes);
  }
  Values results = combine(op, before, prefixes);
  // This is that tuple's last lane, but the next step need not wait for it.
  auto getLast = [&](int64_t) { return state.lanes - 1; };
  results.append(combine(op, before, shuffle(prefixes, prefixes, getLast)));
  return results;
}

Values BodyEmitter::accumulate(Combined ops, ValueRange tuple) {
  // Idle lanes of a parallel axis are never stored.
  Value mask =
      hasLanes(kernel.getAxisSet(/*reduced=*/true)) ? state.mask : Value();
  Values results;
  for (CombiningOpInterface op : ops) {
    Values before(tuple.slice(results.size(), op->getNumResults()));
    if (isa<PrefixOp>(op) && state.lanes > 1 &&
        hasLanes(kernel.getAxisSet(/*reduced=*/true))) {
      results.append(scanLanes(op, before));
      continue;
    }
    // What is computed from a count is then computed for one register only.
    for (auto [number, member] : llvm::enumerate(before))
      if (countLanes(member) > 1 && isCount(op, number) &&
          !hasLanes(kernel.getAxisSet(/*reduced=*/true)))
        member = spread(vector::ExtractOp::create(b, member, 0));
    Values after = select(mask, combineTerms(op, before), before);
    // A scan's value is at hand at once, even for the next scan.
    if (isa<PrefixOp>(op))
      bind(op, after);
    results.append(after);
  }
  return results;
}

Values BodyEmitter::combineLanes(Combined ops, Values tuple) {
  if (tuple.empty() || !isa<VectorType>(tuple[0].getType()))
    return tuple;
  for (int64_t half = countLanes(tuple[0]) / 2; half > 0; half /= 2) {
    auto take = [&](int64_t first) {
      return llvm::map_to_vector(tuple, [&](Value value) -> Value {
        if (half == 1)
          return vector::ExtractOp::create(b, value, first);
        return vector::ShuffleOp::create(
            b, value, value, llvm::to_vector(llvm::seq(first, first + half)));
      });
    };
    Values lower = take(0);
    tuple = combine(ops, lower, take(half));
  }
  return tuple;
}
