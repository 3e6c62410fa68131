//===- Accumulators.cpp - What a thread keeps during one pass over a row --===//

#include "KernelGen/GPU/Accumulators.h"

#include "Conversion/Elementwise/Lanes.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "nvprims/Dialect/NVPrims/IR/NVPrims.h"

#include <cfloat>

using namespace mlir;
using namespace mlir::nvprims;
using Values = Accumulators::Values;

//===----------------------------------------------------------------------===//
// Finding online groups
//===----------------------------------------------------------------------===//

/// Returns the group of which `sum` is a member, with no other member.
static std::optional<OnlineGroup> matchGroup(const Node *sum) {
  const Node *term = sum->operands[0];
  bool isExp = term->applies<ExpOp>();
  bool isSquare =
      term->applies<MulOp>() && term->operands[0] == term->operands[1];
  const Node *difference = isExp || isSquare ? term->operands[0] : term;
  if (sum->combiner != Combiner::Sum || !isa<FloatType>(sum->type) ||
      !difference->applies<SubOp>())
    return std::nullopt;

  OnlineGroup group{difference->operands[0], difference->operands[1]};
  (isSquare ? group.squares : group.linear) = sum;
  group.first = group.reference;
  // A masked softmax replaces a maximum of minus infinity.
  if (isExp && group.first->applies<WhereOp>())
    group.first = group.first->operands[2];
  else if (!isExp && group.first->applies<DivOp>())
    group.first = group.first->operands[0];
  else if (!isExp)
    return std::nullopt;
  if (group.first->kind != Node::Kind::Reduce ||
      group.first->combiner != (isExp ? Combiner::Max : Combiner::Sum) ||
      group.first->operands[0] != group.element ||
      group.reference->axes != group.first->axes)
    return std::nullopt;
  return group;
}

std::vector<OnlineGroup> OnlineGroup::find(const Kernel &kernel) {
  std::vector<OnlineGroup> groups;
  for (const Node *sum : kernel.getReductions(/*stage=*/1)) {
    std::optional<OnlineGroup> group = matchGroup(sum);
    if (!group || group->element->stage != 0)
      return {};
    auto same = llvm::find_if(groups, [&](const OnlineGroup &other) {
      return other.reference == group->reference &&
             other.element == group->element &&
             !(group->squares ? other.squares : other.linear);
    });
    if (same == groups.end())
      groups.push_back(*group);
    else
      (group->squares ? same->squares : same->linear) = sum;
  }
  return groups;
}

//===----------------------------------------------------------------------===//
// Accumulating
//===----------------------------------------------------------------------===//

Accumulators::Accumulators(const Kernel &kernel, unsigned stage, bool online) {
  if (!online || stage != 1)
    reductions = kernel.getReductions(stage);
  for (const Node *node : reductions)
    fields.push_back({node->combiner, node->type});
  if (online && stage == 0)
    for (const OnlineGroup &group : OnlineGroup::find(kernel))
      groups.push_back({group});

  auto addSum = [&](const Group &group) {
    fields.push_back({Combiner::Sum, group.first->type});
    return fields.size() - 1;
  };
  for (Group &group : groups) {
    group.firstField = llvm::find(reductions, group.first) - reductions.begin();
    if (!group.isSoftmax())
      group.countField = addSum(group);
  }
  numAbsolute = fields.size();
  for (Group &group : groups) {
    group.linearField = addSum(group);
    if (group.squares)
      group.squaresField = addSum(group);
  }
}

Values Accumulators::getIdentity(ThreadEmitter &e, int64_t lanes) const {
  return llvm::map_to_vector(fields, [&](Field field) {
    return e.getIdentity(field.combiner, field.type, lanes);
  });
}

Value Accumulators::getReference(ThreadEmitter &e, const Group &group,
                                 const Values &values) const {
  Lanes first(e.getBuilder(), values[group.firstField]);
  // A finite reference keeps the sum of no elements, or of only minus
  // infinities, at zero.
  if (group.isSoftmax())
    return first.atLeast(first.getWidth() == 32 ? -FLT_MAX : -DBL_MAX);
  return first / first.wrap(values[group.countField]).atLeast(1.0);
}

void Accumulators::rebase(ThreadEmitter &e, const Group &group, Values &values,
                          Value from, Value to) const {
  ImplicitLocOpBuilder &b = e.getBuilder();
  if (to.getType() != from.getType())
    to = vector::BroadcastOp::create(b, from.getType(), to);
  Lanes linear(b, values[group.linearField]);
  Lanes shift = linear.wrap(from) - linear.wrap(to);
  if (group.isSoftmax()) {
    values[group.linearField] = linear * shift.apply<math::ExpOp>();
    return;
  }
  Lanes moved = linear + linear.wrap(values[group.countField]) * shift;
  values[group.linearField] = moved;
  if (group.squares)
    values[group.squaresField] =
        linear.wrap(values[group.squaresField]) + shift * (linear + moved);
}

void Accumulators::updateInTurn(
    ThreadEmitter &e, Values &values, ArrayRef<Values *> moved,
    function_ref<Value(unsigned field)> update) const {
  for (unsigned field : llvm::seq(numAbsolute))
    values[field] = update(field);
  for (const Group &group : groups) {
    Value reference = getReference(e, group, values);
    for (Values *part : moved)
      rebase(e, group, *part, getReference(e, group, *part), reference);
  }
  for (unsigned field : llvm::seq<unsigned>(numAbsolute, fields.size()))
    values[field] = update(field);
}

void Accumulators::absorb(ThreadEmitter &e,
                          MutableArrayRef<ThreadEmitter::Point> points,
                          Values &values) const {
  Values old = values;
  auto getTerm = [&](unsigned field) -> Value {
    if (field < reductions.size())
      return e.emitLanes(reductions[field]->operands[0]);
    const Group &group = *llvm::find_if(groups, [&](const Group &group) {
      return llvm::is_contained(
          {group.countField, group.linearField, group.squaresField}, field);
    });
    Lanes element(e.getBuilder(), e.emitLanes(group.element));
    if (field == group.countField)
      return element.like(1.0);
    Lanes difference = element - element.wrap(getReference(e, group, values));
    if (group.isSoftmax())
      return difference.apply<math::ExpOp>();
    return field == group.linearField ? difference : difference * difference;
  };
  updateInTurn(e, values, &old, [&](unsigned field) {
    auto [combiner, type] = fields[field];
    // The points meet first, which keeps a long sum's rounding error down.
    Value total;
    for (ThreadEmitter::Point &point : points) {
      e.goTo(point);
      Value term = getTerm(field);
      auto vector = dyn_cast<VectorType>(term.getType());
      term = e.selectLive(
          term,
          e.getIdentity(combiner, type, vector ? vector.getNumElements() : 1));
      total = total ? e.combine(combiner, type, total, term) : term;
      point = e.getPoint();
    }
    return e.combine(combiner, type, old[field], total);
  });
}

void Accumulators::merge(ThreadEmitter &e, Values &values,
                         Values others) const {
  Values old = values;
  updateInTurn(e, values, {&old, &others}, [&](unsigned field) {
    return e.combine(fields[field].combiner, fields[field].type, old[field],
                     others[field]);
  });
}

void Accumulators::mergeAll(
    ThreadEmitter &e, Values &values,
    function_ref<Value(Field, Value)> combineAll) const {
  Values old = values;
  updateInTurn(e, values, &old, [&](unsigned field) {
    return combineAll(fields[field], old[field]);
  });
}

void Accumulators::finish(ThreadEmitter &e, Values values,
                          function_ref<void(const Node *, Value)> bind) const {
  for (auto [node, value] : llvm::zip(reductions, values))
    bind(node, value);
  for (const Group &group : groups) {
    rebase(e, group, values, getReference(e, group, values),
           e.emit(group.reference));
    if (group.linear)
      bind(group.linear, values[group.linearField]);
    if (group.squares)
      bind(group.squares, values[group.squaresField]);
  }
}
