//===- SizeAnalysis.cpp - Symbolic sizes of a function's tensors ----------===//

#include "Analysis/SizeAnalysis.h"

#include "Dialect/NVPrims/IR/FunctionAttributes.h"
#include "Dialect/NVTensor/IR/LibraryOps.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "nvprims/Dialect/NVPrims/IR/NVPrims.h"

#include <cmath>

using namespace mlir;
using namespace mlir::nvprims;

using ConstraintKind = SizeRule::Constraint::Kind;
constexpr int64_t kWholeValue = SizeRule::Symbol::kWholeValue;

/// An index expression with more terms than this becomes a leaf, so that
/// repeated products cannot grow without bound.
constexpr size_t kMaxTerms = 64;

static bool isDynamic(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  return type.isIndex() || (tensor && !tensor.hasStaticShape());
}

bool nvprims::keepsItsSizes(BlockArgument carried) {
  auto loop = dyn_cast<scf::ForOp>(carried.getOwner()->getParentOp());
  auto type = dyn_cast<RankedTensorType>(carried.getType());
  if (!loop || !type)
    return false;
  Value next = loop.getTiedLoopYieldedValue(carried)->get();
  while (auto insert = next.getDefiningOp<tensor::InsertSliceOp>())
    next = insert.getDest();
  return type.hasStaticShape() || next == carried;
}

SizeAnalysis::SizeAnalysis(Operation *function) {
  visit(function);
  // A later op may make an earlier equality solvable, as n = 3 does n * m = 9.
  // Passes reorder ops, and must not lose what was known before them.
  for (size_t solved = 0; solved != replacements.size();) {
    solved = replacements.size();
    function->walk([&](Operation *op) {
      for (const Constraint &open : getConstraints(op))
        if (open.kind == ConstraintKind::Equal)
          tryUnify(open);
    });
  }
  if (auto stated = dyn_cast<FunctionOpInterface>(function);
      stated && !stated.isExternal())
    readLikelySizes(stated);
}

const Atom *SizeAnalysis::createLeaf(Atom::Kind kind) {
  leafBlocks.push_back(nullptr);
  return context.getAtom(kind, leafBlocks.size() - 1);
}

void SizeAnalysis::addLeaves(Value value) {
  auto add = [&](Atom::Kind kind, int64_t axis) {
    const Atom *leaf = leaves[{value, axis}] = createLeaf(kind);
    leafBlocks.back() = value.getParentBlock();
    return Poly(leaf);
  };
  if (value.getType().isIndex()) {
    known[value] = {add(Atom::Kind::Integer, kWholeValue)};
  } else if (isDynamic(value.getType())) {
    SmallVector<Poly> sizes;
    for (auto [axis, size] : llvm::enumerate(getTensorType(value).getShape()))
      sizes.push_back(ShapedType::isStatic(size)
                          ? Poly(size)
                          : add(Atom::Kind::Size, static_cast<int64_t>(axis)));
    known[value] = sizes;
  }
}

void SizeAnalysis::visit(Operation *op) {
  auto copy = [&](Value from, Value to) {
    if (isDynamic(to.getType()))
      known[to] = to.getType().isIndex() ? SmallVector<Poly>{getIndex(from)}
                                         : getSizes(from);
  };
  if (auto fusion = dyn_cast<FusionOp>(op)) {
    Block *body = fusion.getBody();
    for (auto [from, to] : llvm::zip(op->getOperands(), body->getArguments()))
      copy(from, to);
    for (Operation &inner : body->without_terminator())
      visit(&inner);
    for (auto [from, to] :
         llvm::zip(body->getTerminator()->getOperands(), op->getResults()))
      copy(from, to);
    return;
  }

  SmallVector<int64_t> sources = nvtensor::getOverwrittenOperands(op);
  if (auto loop = dyn_cast<scf::ForOp>(op)) {
    for (auto [init, carried, source] : llvm::zip(
             loop.getInitArgsMutable(), loop.getRegionIterArgs(), sources)) {
      if (!keepsItsSizes(carried))
        continue;
      copy(init.get(), carried);
      source = init.getOperandNumber();
    }
  }
  if (auto loop = dyn_cast<scf::ForallOp>(op)) {
    for (auto [init, shared, source] : llvm::zip(
             loop.getOutputsMutable(), loop.getRegionOutArgs(), sources)) {
      copy(init.get(), shared);
      source = init.getOperandNumber();
    }
  }
  for (Region &region : op->getRegions()) {
    for (Block &block : region) {
      // Tensors come first, so that an index that names one of their sizes is
      // replaced by it, which is known not to be negative.
      for (bool indices : {false, true})
        for (BlockArgument argument : block.getArguments())
          if (argument.getType().isIndex() == indices &&
              !known.contains(argument))
            addLeaves(argument);
      for (Operation &inner : block)
        visit(&inner);
    }
  }

  if (auto check = dyn_cast<cf::AssertOp>(op)) {
    auto compare = check.getArg().getDefiningOp<arith::CmpIOp>();
    if (compare && compare.getPredicate() == arith::CmpIPredicate::eq &&
        compare.getLhs().getType().isIndex())
      tryUnify({ConstraintKind::Equal, getIndex(compare.getLhs()),
                getIndex(compare.getRhs()), op, check.getMsg()});
  } else if (isa<func::ReturnOp>(op)) {
    visitReturn(op);
  } else if (isa<SizeRuleOpInterface>(op)) {
    if (llvm::any_of(op->getOperandTypes(), isDynamic) ||
        llvm::any_of(op->getResultTypes(), isDynamic))
      visitSizeRule(op);
  } else if (std::optional<Poly> index = evaluateIndexOp(op);
             index && index->getTerms().size() <= kMaxTerms) {
    known[op->getResult(0)] = {*index};
  } else {
    for (auto [result, operand] : llvm::zip(op->getResults(), sources)) {
      if (operand >= 0)
        copy(op->getOperand(operand), result);
      else
        addLeaves(result);
    }
    auto insert = dyn_cast<OffsetSizeAndStrideOpInterface>(op);
    if (isa<tensor::InsertSliceOp, tensor::ParallelInsertSliceOp>(op))
      for (auto [offset, step, size, whole] : llvm::zip(
               insert.getMixedOffsets(), insert.getMixedStrides(),
               getSizes(op->getOperand(0)), getSizes(op->getOperand(1)))) {
        Poly first = getIndex(offset);
        constraints[op].push_back({ConstraintKind::AtMost, 0, first, op,
                                   "has the negative offset {1}"});
        constraints[op].push_back(
            {ConstraintKind::AtMost, 1, getIndex(step), op,
             "has the stride {1}, which is not positive"});
        constraints[op].push_back(
            {ConstraintKind::AtMost, first + (size - 1) * getIndex(step) + 1,
             whole, op, "needs {0} elements along an axis of size {1}"});
      }
  }
}

/// A result has the sizes of the argument that it overwrites.
void SizeAnalysis::visitReturn(Operation *op) {
  auto function = cast<func::FuncOp>(op->getParentOp());
  for (auto [number, result] : llvm::enumerate(op->getOperands()))
    if (auto argument = function.getResultAttrOfType<IntegerAttr>(
            number, NVPrimsDialect::kOverwritesAttrName))
      for (auto [size, wanted] :
           llvm::zip(getSizes(result),
                     getSizes(function.getArgument(argument.getInt()))))
        tryUnify({ConstraintKind::Equal, size, wanted, op,
                  "overwrites an axis of size {1} with one of size {0}"});
}

std::optional<Poly> SizeAnalysis::evaluateIndexOp(Operation *op) {
  if (op->getNumResults() != 1 || !op->getResultTypes()[0].isIndex())
    return std::nullopt;
  if (std::optional<int64_t> value = getConstantIntValue(op->getResult(0)))
    return Poly(*value);
  if (auto dim = dyn_cast<tensor::DimOp>(op)) {
    auto type = dyn_cast<RankedTensorType>(dim.getSource().getType());
    std::optional<int64_t> axis = dim.getConstantIndex();
    if (!type || !axis || *axis < 0 || *axis >= type.getRank())
      return std::nullopt;
    return getSizes(dim.getSource())[*axis];
  }
  if (!llvm::all_of(op->getOperandTypes(), llvm::IsaPred<IndexType>))
    return std::nullopt;

  auto operands = llvm::map_to_vector(
      op->getOperands(), [&](Value operand) { return getIndex(operand); });
  if (isa<arith::AddIOp>(op))
    return operands[0] + operands[1];
  if (isa<arith::SubIOp>(op))
    return operands[0] - operands[1];
  if (isa<arith::MulIOp>(op))
    return operands[0] * operands[1];
  if (isa<arith::FloorDivSIOp>(op) && operands[1].isMonomial() &&
      operands[1].isNonNegative())
    return context.floorDiv(operands[0], operands[1]);
  if (auto apply = dyn_cast<affine::AffineApplyOp>(op)) {
    unsigned dims = apply.getMap().getNumDims();
    return context.evaluate(apply.getMap().getResult(0),
                            ArrayRef(operands).take_front(dims),
                            ArrayRef(operands).drop_front(dims));
  }
  return std::nullopt;
}

void SizeAnalysis::visitSizeRule(Operation *op) {
  SizeRule rule = SizeRule::get(op);
  auto symbols = llvm::map_to_vector(rule.getSymbols(), [&](auto symbol) {
    return symbol.axis == kWholeValue ? getIndex(symbol.value)
                                      : getSizes(symbol.value)[symbol.axis];
  });
  for (const SizeRule::Constraint &stated : rule.getConstraints()) {
    Constraint constraint{
        stated.kind, resolve(context.evaluate(stated.lhs, {}, symbols)),
        resolve(context.evaluate(stated.rhs, {}, symbols)), op, stated.message};
    if (stated.kind != ConstraintKind::Equal || !tryUnify(constraint))
      constraints[op].push_back(constraint);
  }
  for (auto [result, value] : llvm::zip(rule.getResults(), op->getResults())) {
    SmallVector<Poly> sizes;
    for (auto [size, stated] :
         llvm::zip(result.sizes, getTensorType(value).getShape()))
      sizes.push_back(
          ShapedType::isStatic(stated)
              ? Poly(stated)
              : context.getName(context.evaluate(size, {}, symbols)));
    known[value] = sizes;
  }
}

static bool isLeaf(const Atom *atom) {
  return atom->kind == Atom::Kind::Size || atom->kind == Atom::Kind::Integer;
}

/// Solves `side == other` for the one leaf in `side`.
bool SizeAnalysis::tryReplace(const Poly &side, const Poly &other,
                              Constraint reason) {
  if (side.getTerms().size() != 1 || side.getTerms()[0].atoms.size() != 1)
    return false;
  const Term &term = side.getTerms()[0];
  const Atom *leaf = term.atoms[0];
  if (leaf->kind == Atom::Kind::Name && leaf->lhs.isMonomial())
    return tryReplace(leaf->lhs * term.coefficient, other, reason);

  // An op in a branch says nothing about the runs that do not take it.
  Operation *op = reason.op;
  if (isa<FusionOp>(op->getParentOp()))
    op = op->getParentOp();
  if (!isLeaf(leaf) || leafBlocks[leaf->number] != op->getBlock())
    return false;

  bool isOlder = true;
  other.walk([&](const Atom *atom) {
    isOlder &= !isLeaf(atom) || atom->number < leaf->number;
  });
  std::optional<Poly> value = other.divideExactly(term.coefficient);
  if (!isOlder || !value)
    return false;
  // A size stays a monomial.
  if (leaf->kind == Atom::Kind::Size)
    value = context.getName(*value);
  replacements.try_emplace(leaf, *value, reason);
  return true;
}

bool SizeAnalysis::tryUnify(const Constraint &equality) {
  return tryReplace(equality.lhs, equality.rhs, equality) ||
         tryReplace(equality.rhs, equality.lhs, equality);
}

Poly SizeAnalysis::resolve(const Poly &poly) {
  if (replacements.empty() || poly.getConstant())
    return poly;
  return context.substitute(poly, [&](const Atom *atom) -> std::optional<Poly> {
    auto found = replacements.find(atom);
    if (found == replacements.end())
      return std::nullopt;
    return resolve(found->second.first);
  });
}

void SizeAnalysis::readLikelySizes(FunctionOpInterface function) {
  for (BlockArgument argument : function.getArguments())
    if (auto stated = function.getArgAttrOfType<DenseI64ArrayAttr>(
            argument.getArgNumber(), kLikelySizesAttrName))
      for (auto [size, value] :
           llvm::zip(getSizes(argument), stated.asArrayRef()))
        if (const Atom *atom = size.getAtom())
          likely.try_emplace(atom, value);
}

double SizeAnalysis::getLikelyValue(const Poly &poly, double otherwise) const {
  double sum = 0;
  for (const Term &term : poly.getTerms()) {
    auto product = static_cast<double>(term.coefficient);
    for (const Atom *atom : term.atoms) {
      if (auto found = likely.find(atom); found != likely.end())
        product *= static_cast<double>(found->second);
      else if (atom->kind == Atom::Kind::Name)
        product *= getLikelyValue(atom->lhs, otherwise);
      else if (atom->kind == Atom::Kind::Quotient)
        product *=
            std::floor(getLikelyValue(atom->lhs, otherwise) /
                       std::max(getLikelyValue(atom->rhs, otherwise), 1.0));
      else
        product *= otherwise;
    }
    sum += product;
  }
  return sum;
}

double SizeAnalysis::getLikelyElements(Value value, double otherwise) {
  double elements = 1;
  if (isa<RankedTensorType>(value.getType()))
    for (const Poly &size : getSizes(value))
      elements *= std::max(getLikelyValue(size, otherwise), 0.0);
  return elements;
}

double SizeAnalysis::getLikelyBytes(Value value, double otherwise) {
  Type element = getElementTypeOrSelf(value);
  int64_t width = isa<IntegerType, FloatType, ComplexType>(element)
                      ? getByteWidth(element)
                      : sizeof(int64_t);
  return getLikelyElements(value, otherwise) * static_cast<double>(width);
}

SmallVector<Poly> SizeAnalysis::getSizes(Value tensor) {
  RankedTensorType type = getTensorType(tensor);
  if (type.hasStaticShape())
    return SmallVector<Poly>(type.getShape());
  return llvm::map_to_vector(known.at(tensor),
                             [&](const Poly &size) { return resolve(size); });
}

bool SizeAnalysis::isReshape(Operation *op) {
  if (auto transpose = dyn_cast_or_null<TransposeOp>(op))
    return llvm::is_sorted(
        llvm::filter_to_vector(transpose.getPermutation(), [&](int64_t axis) {
          return transpose.getInput().getType().getDimSize(axis) != 1;
        }));
  return isa_and_present<ViewOp, SqueezeOp, BroadcastInDimOp>(op) &&
         (!isa<BroadcastInDimOp>(op) || getNumElements(op->getOperand(0)) ==
                                            getNumElements(op->getResult(0)));
}

Poly SizeAnalysis::getIndex(OpFoldResult index) {
  if (std::optional<int64_t> value = getConstantIntValue(index))
    return *value;
  return resolve(known.at(cast<Value>(index)).front());
}

std::optional<SizeAnalysis::Constraint>
SizeAnalysis::getReplacement(const Atom *leaf) {
  auto found = replacements.find(leaf);
  if (found == replacements.end())
    return std::nullopt;
  return found->second.second;
}

SmallVector<SizeAnalysis::Constraint>
SizeAnalysis::getConstraints(Operation *op) {
  SmallVector<Constraint> open;
  for (Constraint constraint : constraints.lookup(op)) {
    constraint.lhs = resolve(constraint.lhs);
    constraint.rhs = resolve(constraint.rhs);
    Poly gap = constraint.rhs - constraint.lhs;
    // A name is taken not to be negative only because of these checks.
    bool named = false;
    gap.walk(
        [&](const Atom *atom) { named |= atom->kind == Atom::Kind::Name; });
    if (gap != 0 && (constraint.kind == ConstraintKind::Equal || named ||
                     !gap.isNonNegative()))
      open.push_back(constraint);
  }
  return open;
}
