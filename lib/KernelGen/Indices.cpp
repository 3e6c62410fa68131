//===- Indices.cpp - A kernel's index maps as polynomials -----------------===//

#include "KernelGen/Indices.h"

#include "llvm/ADT/BitVector.h"

using namespace mlir;
using namespace mlir::nvprims;

Poly KernelIndices::add(SmallVector<Value> &list, Value value, Atom::Kind kind,
                        const Poly &limit) {
  list.push_back(value);
  return Poly(atoms[value] = context.getAtom(kind, list.size() - 1, limit));
}

Poly KernelIndices::addSymbol(Value symbol, bool mayBeNegative) {
  return add(symbols, symbol,
             mayBeNegative ? Atom::Kind::Integer : Atom::Kind::Size, 0);
}

Poly KernelIndices::addAxis(Value axis, const Poly &extent) {
  return add(axes, axis, Atom::Kind::Axis, extent);
}

Poly KernelIndices::addChecked(Value position, const Poly &limit) {
  return add(checked, position, Atom::Kind::Data, limit);
}

Value KernelIndices::getValue(const Atom *atom) const {
  if (atom->kind == Atom::Kind::Axis)
    return axes[atom->number];
  return (atom->kind == Atom::Kind::Data ? checked : symbols)[atom->number];
}

SmallVector<Poly> KernelIndices::read(AffineMap map, ValueRange operands) {
  SmallVector<Poly> inputs = llvm::map_to_vector(
      operands, [&](Value operand) { return getAtom(operand); });
  return llvm::map_to_vector(map.getResults(), [&](AffineExpr expr) {
    return context.evaluate(expr, ArrayRef(inputs).take_front(map.getNumDims()),
                            ArrayRef(inputs).drop_front(map.getNumDims()));
  });
}

AffineExpr KernelIndices::spell(const Poly &poly,
                                function_ref<AffineExpr(Value)> name) const {
  auto spellAtom = [&](const Atom *atom) {
    if (atom->kind != Atom::Kind::Name && atom->kind != Atom::Kind::Quotient)
      return name(getValue(atom));
    AffineExpr lhs = spell(atom->lhs, name);
    return atom->kind == Atom::Kind::Name
               ? lhs
               : lhs.floorDiv(spell(atom->rhs, name));
  };
  AffineExpr sum = getAffineConstantExpr(0, kernel->getContext());
  for (const Term &term : poly.getTerms()) {
    AffineExpr product = getAffineConstantExpr(1, kernel->getContext());
    for (const Atom *atom : term.atoms)
      product = product * spellAtom(atom);
    sum = sum + product * term.coefficient;
  }
  return sum;
}

KernelIndices::Map KernelIndices::write(ArrayRef<Poly> polys) const {
  MLIRContext *mlirContext = kernel->getContext();
  SmallVector<Value> dims, parameters;
  auto name = [&](Value value) {
    bool isSymbol = isa<BlockArgument>(value);
    SmallVector<Value> &list = isSymbol ? parameters : dims;
    unsigned position = llvm::find(list, value) - list.begin();
    if (position == list.size())
      list.push_back(value);
    return isSymbol ? getAffineSymbolExpr(position, mlirContext)
                    : getAffineDimExpr(position, mlirContext);
  };
  auto exprs = llvm::map_to_vector(
      polys, [&](const Poly &poly) { return spell(poly, name); });
  auto map = AffineMap::get(dims.size(), parameters.size(), exprs, mlirContext);
  dims.append(parameters);
  return {map, dims};
}

void KernelIndices::substitute(
    nvkernel::IndexedOpInterface op,
    function_ref<std::optional<Poly>(const Atom *)> replace) {
  SmallVector<Poly> polys = read(op.getMap(), op.getMapOperands());
  for (Poly &poly : polys)
    poly = context.substitute(poly, replace);
  auto [map, operands] = write(polys);
  op.setMap(map);
  op.getMapOperandsMutable().assign(operands);
}

void KernelIndices::writeSignature(ArrayRef<Poly> spans, ArrayRef<Poly> bounds,
                                   const llvm::BitVector &removed) {
  if (removed.any())
    kernel.getBody()->eraseArguments(removed);
  auto getMap = [&](ArrayRef<Poly> polys) -> AffineMapAttr {
    auto name = [&](Value symbol) {
      return getAffineSymbolExpr(cast<BlockArgument>(symbol).getArgNumber() -
                                     spans.size(),
                                 kernel.getContext());
    };
    if (polys.empty())
      return nullptr;
    return AffineMapAttr::get(AffineMap::get(
        0, kernel.getSymbols().size(),
        llvm::map_to_vector(polys, [&](auto &p) { return spell(p, name); }),
        kernel.getContext()));
  };

  SmallVector<Poly> dynamic;
  int64_t longest = 0;
  for (auto [buffer, span] : llvm::zip(kernel.getBuffers(), spans)) {
    std::optional<int64_t> length = span.getConstant();
    if (!length)
      dynamic.push_back(span);
    longest = std::max(longest, length.value_or(0));
    buffer.setType(MemRefType::get(length ? std::max<int64_t>(*length, 0)
                                          : ShapedType::kDynamic,
                                   getElementTypeOrSelf(buffer)));
  }
  // Of the bounds, only those that say more than the spans do are kept.
  SmallVector<Poly> needed;
  int64_t greatest = 0;
  for (const Poly &bound : bounds) {
    greatest = std::max(greatest, bound.getConstant().value_or(0));
    if (!bound.getConstant() && !llvm::is_contained(dynamic, bound) &&
        !llvm::is_contained(needed, bound))
      needed.push_back(bound);
  }
  if (greatest > longest)
    needed.push_back(greatest);
  kernel.setSpansAttr(getMap(dynamic));
  kernel.setBoundsAttr(getMap(needed));

  SmallVector<int64_t> signedSymbols;
  for (auto [number, symbol] : llvm::enumerate(kernel.getSymbols()))
    if (atoms.at(symbol)->kind == Atom::Kind::Integer)
      signedSymbols.push_back(static_cast<int64_t>(number));
  kernel.setSignedSymbols(signedSymbols);
}
