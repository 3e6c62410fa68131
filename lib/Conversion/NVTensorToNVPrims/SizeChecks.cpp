//===- SizeChecks.cpp - An op's size rule as assertions -------------------===//

#include "SizeChecks.h"

#include "Dialect/NVPrims/IR/SizeRule.h"
#include "mlir/Dialect/Affine/Utils.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "nvprims/Dialect/NVPrims/IR/NVPrims.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::nvprims;

void nvprims::insertSizeChecks(Operation *op, bool keepPlaceholders) {
  if (!isa<SizeRuleOpInterface>(op))
    return;
  SizeRule rule = SizeRule::get(op);
  if (rule.getConstraints().empty())
    return;
  ImplicitLocOpBuilder b(op->getLoc(), op);
  SmallVector<Value> symbols;
  for (auto [value, axis] : rule.getSymbols())
    symbols.push_back(axis == SizeRule::Symbol::kWholeValue
                          ? value
                          : tensor::DimOp::create(b, value, axis));
  for (const SizeRule::Constraint &constraint : rule.getConstraints()) {
    Value lhs =
        affine::expandAffineExpr(b, b.getLoc(), constraint.lhs, {}, symbols);
    Value rhs =
        affine::expandAffineExpr(b, b.getLoc(), constraint.rhs, {}, symbols);
    auto predicate = constraint.kind == SizeRule::Constraint::Kind::Equal
                         ? arith::CmpIPredicate::eq
                         : arith::CmpIPredicate::sle;
    std::string message =
        ("'" + op->getName().getStringRef() + "' op " + constraint.message)
            .str();
    if (!keepPlaceholders)
      message = llvm::formatv(/*Validate=*/false, message.c_str(), "m", "n");
    cf::AssertOp::create(b, arith::CmpIOp::create(b, predicate, lhs, rhs),
                         message);
  }
}
