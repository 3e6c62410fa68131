//===- Scalars.cpp - Sizes and scalars in a host program ------------------===//

#include "KernelGen/Outline/Scalars.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "nvprims/Dialect/NVKernel/IR/NVKernel.h"

#include <set>

using namespace mlir;
using namespace mlir::nvprims;

constexpr int64_t kWholeValue = SizeRule::Symbol::kWholeValue;

Value Scalars::evaluate(const Poly &poly) {
  return integers.evaluate(
      poly, [&](const Atom *atom) { return leaves.lookup(atom); });
}

bool Scalars::canEvaluate(const Poly &poly) const {
  bool known = true;
  poly.walk([&](const Atom *atom) {
    known &= atom->kind == Atom::Kind::Name ||
             atom->kind == Atom::Kind::Quotient || leaves.contains(atom);
  });
  return known;
}

SmallVector<Value> Scalars::evaluate(ArrayRef<Poly> list,
                                     ArrayRef<int64_t> stated) {
  SmallVector<Value> values;
  for (auto [entry, number] : llvm::zip(list, stated))
    if (ShapedType::isDynamic(number))
      values.push_back(evaluate(entry));
  return values;
}

SmallVector<Value> Scalars::getDynamicSizes(Value tensor) {
  return evaluate(sizes.getSizes(tensor), getTensorType(tensor).getShape());
}

Value Scalars::get(Value scalar) {
  return scalar.getType().isIndex() ? evaluate(sizes.getIndex(scalar))
                                    : mapping.lookup(scalar);
}

void Scalars::bind(Value scalar, Value host) {
  mayBeReady |= scalar.getType().isIndex();
  if (scalar.getType().isIndex())
    leaves[sizes.getLeaf(scalar, kWholeValue)] = host;
  else if (scalar.getType().isInteger())
    mapping.map(scalar, Integers(b, scalar.getType()).get(host));
  else if (host.getType() == scalar.getType())
    mapping.map(scalar, host);
  else // A slot holds the bits of a float.
    mapping.map(scalar,
                arith::BitcastOp::create(
                    b, scalar.getType(),
                    Integers(b, b.getIntegerType(
                                    scalar.getType().getIntOrFloatBitWidth()))
                        .get(host)));
}

void Scalars::bindSizes(Value tensor, ValueRange &values) {
  for (int64_t axis : llvm::seq(getTensorType(tensor).getRank())) {
    if (const Atom *leaf = sizes.getLeaf(tensor, axis)) {
      leaves[leaf] = values.front();
      values = values.drop_front();
      mayBeReady = true;
    }
  }
}

Poly Scalars::addLeaf(Value host) {
  const Atom *leaf = sizes.createLeaf(Atom::Kind::Size);
  leaves[leaf] = host;
  return Poly(leaf);
}

void Scalars::addChecks(Block &block) {
  auto addReplacements = [&](ValueRange values) {
    for (Value value : values) {
      auto tensor = dyn_cast<RankedTensorType>(value.getType());
      for (int64_t axis : llvm::seq(kWholeValue, tensor ? tensor.getRank() : 0))
        if (auto check = sizes.getReplacement(sizes.getLeaf(value, axis)))
          checks.push_back(*check);
    }
  };
  std::set<std::tuple<SizeRule::Constraint::Kind, Poly, Poly>> seen;
  auto addConstraints = [&](Operation *op) {
    for (const SizeAnalysis::Constraint &check : sizes.getConstraints(op))
      if (seen.emplace(check.kind, check.lhs, check.rhs).second)
        checks.push_back(check);
  };
  mayBeReady = true;
  addReplacements(block.getArguments());
  for (Operation &op : block) {
    addReplacements(op.getResults());
    addConstraints(&op);
    if (isa<FusionOp, scf::InParallelOp>(op))
      for (Operation &inner : op.getRegion(0).front())
        addConstraints(&inner);
  }
}

/// Sizes are checked as soon as they are known, and not at the op that needs
/// it, because earlier kernels and buffers are planned on the same assumptions.
void Scalars::emitReadyChecks() {
  if (!std::exchange(mayBeReady, false))
    return;
  llvm::erase_if(checks, [&](const SizeAnalysis::Constraint &check) {
    if (!canEvaluate(check.lhs) || !canEvaluate(check.rhs))
      return false;
    Value lhs = evaluate(check.lhs), rhs = evaluate(check.rhs);
    auto predicate = check.kind == SizeRule::Constraint::Kind::Equal
                         ? arith::CmpIPredicate::eq
                         : arith::CmpIPredicate::sle;
    ImplicitLocOpBuilder here(check.op->getLoc(), b);
    nvkernel::CheckOp::create(
        here, arith::CmpIOp::create(here, predicate, lhs, rhs),
        ("'" + check.op->getName().getStringRef() + "' op " + check.message)
            .str(),
        {lhs, rhs});
    return true;
  });
}

LogicalResult Scalars::lower(Operation *op) {
  Value result = op->getResult(0);
  bool isIndex = result.getType().isIndex();
  if (isIndex && !sizes.getLeaf(result, kWholeValue))
    return success();
  if (!isa<arith::ArithDialect>(op->getDialect()) ||
      !llvm::all_of(llvm::concat<Type>(llvm::to_vector(op->getOperandTypes()),
                                       llvm::to_vector(op->getResultTypes())),
                    [](Type type) { return type.isIntOrIndexOrFloat(); }))
    return op->emitOpError("cannot be compiled by nvprims in this form");

  SmallVector<Value> operands = llvm::map_to_vector(
      op->getOperands(), [&](Value operand) { return get(operand); });
  // The host must not trap, not even on the zeros that follow a failure.
  if (isa<arith::DivSIOp, arith::DivUIOp, arith::RemSIOp, arith::RemUIOp,
          arith::FloorDivSIOp, arith::CeilDivSIOp, arith::CeilDivUIOp>(op)) {
    Integers same(b, operands[1].getType());
    unsigned width = same.getType().getIntOrFloatBitWidth();
    Value overflows =
        arith::AndIOp::create(b, same.equal(operands[0], llvm::minIntN(width)),
                              same.equal(operands[1], -1));
    Value traps =
        arith::OrIOp::create(b, same.equal(operands[1], 0), overflows);
    nvkernel::CheckOp::create(b, Integers(b, b.getI1Type()).equal(traps, 0),
                              "integer division by zero, or overflow", {});
    operands[1] = arith::SelectOp::create(b, traps, same.get(1), operands[1]);
  }
  IRMapping inputs;
  for (auto [from, to] : llvm::zip(op->getOperands(), operands))
    inputs.map(from, from.getType().isIndex()
                         ? arith::IndexCastOp::create(b, from.getType(), to)
                         : to);
  for (auto [from, to] :
       llvm::zip(op->getResults(), b.clone(*op, inputs)->getResults()))
    bind(from, isIndex ? arith::IndexCastOp::create(b, b.getI64Type(), to)
                       : Value(to));
  return success();
}
