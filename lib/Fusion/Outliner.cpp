//===- Outliner.cpp - Moves planned groups into nvprims.fusion regions ----===//

#include "Fusion/FusionPlan.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/Transforms/RegionUtils.h"
#include "nvprims/Dialect/NVPrims/IR/NVPrims.h"

using namespace mlir;
using namespace mlir::nvprims;

namespace {

/// Builds the new order of a block at its end, just before the terminator. What
/// is never moved there is dead.
class Outliner {
public:
  Outliner(Block &block, const FusionPlan &plan)
      : block(block), plan(plan), builder(block.getTerminator()) {}

  void run();

private:
  void keepOperands(Operation *op);
  void keep(Value value);
  bool escapes(Value value, const DenseSet<Operation *> &members);
  Value import(Value value, bool mayCopy);
  void copy(Operation *op);
  void outline(ArrayRef<Operation *> ops);

  Block &block;
  const FusionPlan &plan;
  OpBuilder builder;
  DenseSet<Operation *> kept;

  // The fusion that is being built.
  Block *body = nullptr;
  IRMapping mapping;
  DenseMap<Value, Value> arguments;
  SmallVector<Value> operands;
};

} // namespace

/// Moves the shape ops that make `value` to the new order.
void Outliner::keep(Value value) {
  Operation *op = value.getDefiningOp();
  if (!plan.copied.contains(op) || !kept.insert(op).second)
    return;
  keepOperands(op);
  op->moveBefore(block.getTerminator());
}

void Outliner::keepOperands(Operation *op) {
  for (Value operand : op->getOperands())
    keep(operand);
  visitUsedValuesDefinedAbove(op->getRegions(),
                              [&](OpOperand *use) { keep(use->get()); });
}

bool Outliner::escapes(Value value, const DenseSet<Operation *> &members) {
  return llvm::any_of(value.getUsers(), [&](Operation *user) {
    if (plan.copied.contains(user) &&
        (user->hasTrait<Rearranges>() || isa<ConvertElementTypeOp>(user)))
      return escapes(user->getResult(0), members);
    return !members.contains(user);
  });
}

/// Returns what stands for `value` inside the fusion.
Value Outliner::import(Value value, bool mayCopy) {
  if (mayCopy && !mapping.contains(value) &&
      plan.copied.contains(value.getDefiningOp()))
    copy(value.getDefiningOp());
  if (mayCopy && mapping.contains(value))
    return mapping.lookup(value);
  Value &argument = arguments[value];
  if (!argument) {
    argument = body->addArgument(value.getType(), value.getLoc());
    operands.push_back(value);
  }
  return argument;
}

void Outliner::copy(Operation *op) {
  SmallVector<Value> inputs;
  for (OpOperand &operand : op->getOpOperands())
    inputs.push_back(import(
        operand.get(), !isa<ScatterOp>(op) || operand.getOperandNumber() != 0));
  Operation *clone = op->clone(mapping);
  body->push_back(clone);
  clone->setOperands(inputs);
}

void Outliner::outline(ArrayRef<Operation *> ops) {
  DenseSet<Operation *> members(ops.begin(), ops.end());
  SmallVector<Value> results;
  for (Operation *op : ops)
    for (Value result : op->getResults())
      if (escapes(result, members))
        results.push_back(result);
  if (results.empty())
    return;

  body = new Block;
  mapping.clear();
  arguments.clear();
  operands.clear();
  for (Operation *op : ops)
    copy(op);
  // The first place is the one that an error names.
  SmallVector<Location> places = {results.back().getLoc()};
  for (Operation &op : *body)
    places.push_back(op.getLoc());
  Location loc = builder.getFusedLoc(places);
  OpBuilder inside(loc.getContext());
  inside.setInsertionPointToEnd(body);
  YieldOp::create(inside, loc, llvm::map_to_vector(results, [&](Value result) {
                    return mapping.lookup(result);
                  }));

  for (Value operand : operands)
    keep(operand);
  auto fusion = FusionOp::create(builder, loc, ValueRange(results), operands);
  fusion.getRegion().push_back(body);
  for (auto [from, to] : llvm::zip(results, fusion.getResults()))
    from.replaceAllUsesWith(to);
}

void Outliner::run() {
  auto original =
      llvm::to_vector(llvm::make_pointer_range(block.without_terminator()));
  for (const FusionPlan::Step &step : plan.steps) {
    if (step.isKernel) {
      outline(step.ops);
      continue;
    }
    keepOperands(step.ops[0]);
    step.ops[0]->moveBefore(block.getTerminator());
    kept.insert(step.ops[0]);
  }
  keepOperands(block.getTerminator());

  llvm::erase_if(original, [&](Operation *op) { return kept.contains(op); });
  for (Operation *op : original)
    op->dropAllReferences();
  for (Operation *op : original)
    op->erase();
}

void nvprims::applyFusionPlan(Block &block, const FusionPlan &plan) {
  Outliner(block, plan).run();
}
