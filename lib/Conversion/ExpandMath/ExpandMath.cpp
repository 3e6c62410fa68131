//===- ExpandMath.cpp - Math functions as inline code ---------------------===//

#include "Approximations.h"
#include "Conversion/Elementwise/Elementwise.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/Matchers.h"
#include "nvprims/Conversion/ExpandMath/Passes.h"

namespace mlir::nvprims {
#define GEN_PASS_DEF_EXPANDMATHPASS
#include "nvprims/Conversion/ExpandMath/Passes.h.inc"
} // namespace mlir::nvprims

using namespace mlir;
using namespace mlir::nvprims;

namespace {
struct Function {
  /// The name in the math dialect.
  StringRef name;
  Lanes (*unary)(Lanes) = nullptr;
  Lanes (*binary)(Lanes, Lanes) = nullptr;
  bool inlineInF64 = false;
  /// It holds only up to `approx::kMaxAngle`.
  bool periodic = false;
};
} // namespace

static constexpr Function kFunctions[] = {
    {"acos", approx::acos},
    {"asin", approx::asin},
    {"atan", approx::atan},
    {.name = "atan2", .binary = approx::atan2},
    {"atanh", approx::atanh},
    {.name = "cos", .unary = approx::cos, .periodic = true},
    {"cosh", approx::cosh},
    {"erf", approx::erf},
    {"erfc", approx::erfc},
    {.name = "exp", .unary = approx::exp, .inlineInF64 = true},
    {"exp2", approx::shortExp2},
    {"expm1", approx::expm1},
    {.name = "log", .unary = approx::log, .inlineInF64 = true},
    {"log10", approx::log10},
    {"log1p", approx::log1p},
    {"log2", approx::log2},
    {.name = "powf", .binary = approx::pow},
    {.name = "sin", .unary = approx::sin, .periodic = true},
    {"sinh", approx::sinh},
    {.name = "tan", .unary = approx::tan, .periodic = true},
    {"tanh", approx::tanh},
};

/// Returns the declaration of the function that libm has for `op`, or null if
/// its name is taken.
static LLVM::LLVMFuncOp declareLibm(Operation *op) {
  Type element = getElementTypeOrSelf(op->getResult(0));
  std::string name = isa<arith::RemFOp>(op) ? "fmod"
                     : isa<math::PowFOp>(op)
                         ? "pow"
                         : op->getName().stripDialect().str();
  if (element.isF32())
    name += 'f';
  auto type = LLVM::LLVMFunctionType::get(
      element, SmallVector<Type>(op->getNumOperands(), element));
  Operation *module = SymbolTable::getNearestSymbolTable(op);
  if (Operation *known = SymbolTable::lookupSymbolIn(module, name)) {
    auto function = dyn_cast<LLVM::LLVMFuncOp>(known);
    if (function && function.getFunctionType() == type)
      return function;
    op->emitOpError("needs libm's '") << name << "', but that name is taken";
    return nullptr;
  }
  auto top = OpBuilder::atBlockBegin(&module->getRegion(0).front());
  return LLVM::LLVMFuncOp::create(top, module->getLoc(), name, type);
}

/// A loop keeps the code small, since the calls take the time anyway.
static Value callForEachLane(ImplicitLocOpBuilder &b, LLVM::LLVMFuncOp callee,
                             ValueRange operands) {
  auto type = dyn_cast<VectorType>(operands[0].getType());
  if (!type)
    return LLVM::CallOp::create(b, callee, operands).getResult();
  Lanes zero(b, arith::ConstantIndexOp::create(b, 0));
  Value count = zero.like(type.getNumElements()), one = zero.like(1);
  auto loop = scf::ForOp::create(b, zero, count, one, operands[0]);
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(loop.getBody());
  OpFoldResult lane = loop.getInductionVar();
  SmallVector<Value> scalars;
  for (Value operand : operands)
    scalars.push_back(vector::ExtractOp::create(b, operand, lane));
  Value result = LLVM::CallOp::create(b, callee, scalars).getResult();
  Value next =
      vector::InsertOp::create(b, result, loop.getRegionIterArg(0), lane);
  scf::YieldOp::create(b, next);
  return loop.getResult(0);
}

/// Takes from libm only the lanes that need it, so no lane's result depends on
/// its neighbours.
static Value patchLanes(Lanes huge, Lanes usual, Operation *op) {
  LLVM::LLVMFuncOp callee = declareLibm(op);
  if (!callee)
    return {};
  ImplicitLocOpBuilder &b = usual.getBuilder();
  Lanes x = usual.wrap(op->getOperand(0));
  Value any = huge;
  if (isa<VectorType>(x.getType()))
    any = vector::ReductionOp::create(b, vector::CombiningKind::OR, huge);
  auto branch = scf::IfOp::create(b, x.getType(), any, /*withElseRegion=*/true);
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(branch.thenBlock());
  Lanes exact = x.wrap(callForEachLane(b, callee, op->getOperands()));
  scf::YieldOp::create(b, Value(select(huge, exact, usual)));
  b.setInsertionPointToStart(branch.elseBlock());
  scf::YieldOp::create(b, Value(usual));
  return branch.getResult(0);
}

static bool isSupported(Type type) {
  if (auto vector = dyn_cast<VectorType>(type))
    if (vector.getRank() == 1 && !vector.isScalable())
      type = vector.getElementType();
  return type.isF32() || type.isF64();
}

static bool isSquare(Operation *op) {
  APFloat exponent(0.0);
  return isa<math::PowFOp>(op) &&
         matchPattern(op->getOperand(1), m_ConstantFloat(&exponent)) &&
         exponent.isExactlyValue(2);
}

static Value expand(Operation *op, const Function &function) {
  ImplicitLocOpBuilder b(op->getLoc(), op);
  Lanes x(b, op->getOperand(0));
  if (isSquare(op))
    return x * x;
  if (x.getWidth() == 64 && !function.inlineInF64) {
    LLVM::LLVMFuncOp callee = declareLibm(op);
    return callee ? callForEachLane(b, callee, op->getOperands()) : Value();
  }
  if (function.binary)
    return function.binary(x, x.wrap(op->getOperand(1)));
  Lanes result = function.unary(x);
  if (!function.periodic)
    return result;
  return patchLanes(x.abs() > approx::kMaxAngle, result, op);
}

/// While the quotient is a small integer, a fused multiply-add gives the exact
/// remainder. Rounding can make the quotient too large by one, but never too
/// small.
static Value expandRemainder(Operation *op) {
  ImplicitLocOpBuilder b(op->getLoc(), op);
  Lanes x(b, op->getOperand(0)), divisor = x.wrap(op->getOperand(1)).abs();
  Lanes quotient = (x.abs() / divisor).apply<math::TruncOp>();
  Lanes rest = (-quotient).fma(divisor, x.abs());
  rest = select(rest < 0, rest + divisor, rest).apply<math::CopySignOp>(x);
  double limit = x.getWidth() == 64 ? 0x1p52 : 0x1p23;
  return patchLanes(~((quotient < limit) & (divisor < double(INFINITY))), rest,
                    op);
}

namespace {
struct ExpandMath : nvprims::impl::ExpandMathPassBase<ExpandMath> {
  void runOnOperation() override {
    getOperation().walk([&](Operation *op) {
      // A CPU's estimates of a reciprocal differ from one model to the next.
      if (auto division = dyn_cast<arith::DivFOp>(op);
          division && isShortForm(op))
        division.setFastmath(arith::FastMathFlags::none);
      bool isRemainder = isa<arith::RemFOp>(op);
      if (!isRemainder && !isa_and_nonnull<math::MathDialect>(op->getDialect()))
        return;
      const Function *function = llvm::find_if(kFunctions, [&](const auto &f) {
        return f.name == op->getName().stripDialect();
      });
      if ((!isRemainder && function == std::end(kFunctions)) ||
          (isa<math::Exp2Op>(op) && !isShortForm(op)) ||
          !isSupported(op->getResult(0).getType()))
        return;
      Value result = isRemainder ? expandRemainder(op) : expand(op, *function);
      if (!result)
        return signalPassFailure();
      op->getResult(0).replaceAllUsesWith(result);
      op->erase();
    });
  }
};
} // namespace
