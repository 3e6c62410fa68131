//===- Polynomial.cpp - Symbolic sizes and indices ------------------------===//

#include "Analysis/Polynomial.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/Sequence.h"
#include "llvm/Support/MathExtras.h"

#include <algorithm>
#include <cmath>
#include <numeric>

using namespace mlir;
using namespace mlir::nvprims;

/// What heuristics take a dynamic size to be: large enough that loops over it
/// are worth vectorising and threading.
constexpr double kTypicalSize = 256;

static bool isOlder(const Atom *lhs, const Atom *rhs) {
  return lhs->age < rhs->age;
}

static std::strong_ordering compareAtoms(const Term &lhs, const Term &rhs) {
  return std::lexicographical_compare_three_way(
      lhs.atoms.begin(), lhs.atoms.end(), rhs.atoms.begin(), rhs.atoms.end(),
      [](const Atom *a, const Atom *b) { return a->age <=> b->age; });
}

// Coefficients wrap around, as the code that computes them does.
static int64_t add(int64_t lhs, int64_t rhs) {
  return static_cast<int64_t>(static_cast<uint64_t>(lhs) + rhs);
}
static int64_t multiply(int64_t lhs, int64_t rhs) {
  return static_cast<int64_t>(static_cast<uint64_t>(lhs) * rhs);
}

Poly::Poly(int64_t value) : Poly(Term{value, {}}) {}

Poly::Poly(Term term) {
  if (term.coefficient != 0)
    terms.push_back(std::move(term));
}

std::optional<int64_t> Poly::getConstant() const {
  if (terms.empty())
    return 0;
  if (terms.size() == 1 && terms[0].atoms.empty())
    return terms[0].coefficient;
  return std::nullopt;
}

const Atom *Poly::getAtom() const {
  bool isAtom = terms.size() == 1 && terms[0].coefficient == 1 &&
                terms[0].atoms.size() == 1;
  return isAtom ? terms[0].atoms[0] : nullptr;
}

namespace mlir::nvprims {

Poly operator+(const Poly &lhs, const Poly &rhs) {
  Poly sum;
  const Term *a = lhs.terms.begin(), *b = rhs.terms.begin();
  while (a != lhs.terms.end() && b != rhs.terms.end()) {
    std::strong_ordering order = compareAtoms(*a, *b);
    if (order != 0) {
      sum.terms.push_back(order < 0 ? *a++ : *b++);
      continue;
    }
    if (int64_t coefficient = add(a->coefficient, b->coefficient))
      sum.terms.push_back({coefficient, a->atoms});
    ++a, ++b;
  }
  sum.terms.append(a, lhs.terms.end());
  sum.terms.append(b, rhs.terms.end());
  return sum;
}

Poly operator*(const Poly &lhs, const Poly &rhs) {
  Poly product;
  for (const Term &a : lhs.terms) {
    for (const Term &b : rhs.terms) {
      Term term{multiply(a.coefficient, b.coefficient), {}};
      std::ranges::merge(a.atoms, b.atoms, std::back_inserter(term.atoms),
                         isOlder);
      product = product + Poly(std::move(term));
    }
  }
  return product;
}

std::strong_ordering operator<=>(const Poly &lhs, const Poly &rhs) {
  return std::lexicographical_compare_three_way(
      lhs.terms.begin(), lhs.terms.end(), rhs.terms.begin(), rhs.terms.end(),
      [](const Term &a, const Term &b) {
        return a.coefficient != b.coefficient ? a.coefficient <=> b.coefficient
                                              : compareAtoms(a, b);
      });
}

} // namespace mlir::nvprims

std::optional<Poly> Poly::divideExactly(const Poly &divisor) const {
  if (divisor.terms.size() != 1)
    return std::nullopt;
  const Term &by = divisor.terms[0];
  Poly quotient;
  for (const Term &term : terms) {
    if (term.coefficient % by.coefficient != 0 ||
        !std::ranges::includes(term.atoms, by.atoms, isOlder))
      return std::nullopt;
    Term rest{term.coefficient / by.coefficient, {}};
    std::ranges::set_difference(term.atoms, by.atoms,
                                std::back_inserter(rest.atoms), isOlder);
    quotient = quotient + Poly(std::move(rest));
  }
  return quotient;
}

std::optional<Poly> Poly::getCoefficient(const Atom *atom) const {
  Poly coefficient;
  bool nested = false;
  for (const Term &term : terms) {
    std::optional<Poly> rest = Poly(term).divideExactly(Poly(atom));
    rest.value_or(Poly(term)).walk([&](const Atom *other) {
      nested |= other == atom;
    });
    coefficient = coefficient + rest.value_or(0);
  }
  return nested ? std::nullopt : std::optional(coefficient);
}

bool Poly::dependsOnData() const {
  bool found = false;
  walk([&](const Atom *atom) { found |= atom->kind == Atom::Kind::Data; });
  return found;
}

void Poly::walk(function_ref<void(const Atom *)> visit) const {
  for (const Term &term : terms) {
    for (const Atom *atom : term.atoms) {
      atom->lhs.walk(visit);
      atom->rhs.walk(visit);
      visit(atom);
    }
  }
}

/// Returns the greatest value of `atom`, if it is known never to be negative.
static std::optional<Poly> getGreatest(const Atom *atom) {
  if (atom->kind == Atom::Kind::Integer)
    return std::nullopt;
  if (atom->kind == Atom::Kind::Axis || atom->kind == Atom::Kind::Data)
    return atom->lhs - 1;
  if (atom->kind != Atom::Kind::Quotient)
    return Poly(atom);
  if (!atom->lhs.isNonNegative())
    return std::nullopt;
  if (!atom->varies)
    return Poly(atom);
  Poly greatest = atom->lhs.getRange().value_or(std::pair(0, 0)).second;
  std::optional<int64_t> top = greatest.getConstant();
  std::optional<int64_t> bottom = atom->rhs.getConstant();
  if (top && bottom)
    return Poly(*top / *bottom);
  if (std::optional<Poly> count = (greatest + 1).divideExactly(atom->rhs))
    return *count - 1;
  return greatest;
}

std::optional<std::pair<Poly, Poly>> Poly::getRange() const {
  Poly least, greatest;
  for (const Term &term : terms) {
    Poly extreme = term.coefficient;
    bool varies = false;
    for (const Atom *atom : term.atoms) {
      std::optional<Poly> bound = getGreatest(atom);
      if (!bound)
        return std::nullopt;
      extreme = extreme * *bound;
      varies |= atom->varies;
    }
    if (!varies || term.coefficient < 0)
      least = least + extreme;
    if (!varies || term.coefficient > 0)
      greatest = greatest + extreme;
  }
  return std::pair(least, greatest);
}

static bool hasNoNegativeTerm(const Poly &poly) {
  return llvm::all_of(poly.getTerms(),
                      [](const Term &term) { return term.coefficient > 0; });
}

bool Poly::isNonNegative() const {
  auto range = getRange();
  return range && hasNoNegativeTerm(range->first);
}

bool Poly::isBelow(const Poly &limit) const {
  auto range = getRange();
  return range && hasNoNegativeTerm(range->first) &&
         (limit - 1 - range->second).isNonNegative();
}

double Poly::estimate() const {
  double sum = 0;
  for (const Term &term : terms)
    sum += static_cast<double>(term.coefficient) *
           std::pow(kTypicalSize, term.atoms.size());
  return sum;
}

const Atom *PolyContext::getAtom(Atom::Kind kind, unsigned number,
                                 const Poly &lhs, const Poly &rhs) {
  const Atom *&atom = known[{kind, number, lhs, rhs}];
  if (!atom) {
    bool varies = kind == Atom::Kind::Axis || kind == Atom::Kind::Data;
    lhs.walk([&](const Atom *part) { varies |= part->varies; });
    auto age = static_cast<unsigned>(atoms.size());
    atom = &atoms.emplace_back(Atom{kind, number, lhs, rhs, age, varies});
  }
  return atom;
}

/// Returns the greatest monomial that divides `term` and `monomial`.
static Poly getCommonFactor(const Term &term, const Term &monomial) {
  Term common{std::gcd(term.coefficient, monomial.coefficient), {}};
  std::ranges::set_intersection(term.atoms, monomial.atoms,
                                std::back_inserter(common.atoms), isOlder);
  return Poly(common);
}

Poly PolyContext::getName(const Poly &size) {
  if (size.isMonomial() && size.isNonNegative())
    return size;
  // `h * (a + b)` must be the same size whether it was named whole or in parts.
  Poly factor = Poly(size.getTerms()[0]);
  for (const Term &term : size.getTerms())
    factor = getCommonFactor(term, factor.getTerms()[0]);
  if (Poly rest = size.divideExactly(factor).value_or(-1);
      factor != 1 && factor.isNonNegative() && rest.isNonNegative())
    return factor * getName(rest);
  return Poly(getAtom(Atom::Kind::Name, 0, size));
}

/// Splits `poly` into `quotient * divisor + rest`, term by term.
static std::pair<Poly, Poly> split(const Poly &poly, const Poly &divisor) {
  Poly quotient, rest;
  for (const Term &term : poly.getTerms()) {
    std::optional<int64_t> by = divisor.getConstant();
    if (by && term.atoms.empty()) {
      quotient = quotient + llvm::divideFloorSigned(term.coefficient, *by);
      rest = rest + llvm::mod(term.coefficient, *by);
    } else if (std::optional<Poly> part = Poly(term).divideExactly(divisor)) {
      quotient = quotient + *part;
    } else {
      rest = rest + Poly(term);
    }
  }
  return {quotient, rest};
}

Poly PolyContext::floorDiv(const Poly &numerator, const Poly &denominator) {
  // Only the indices of an empty tensor, which are never used, divide by zero.
  if (denominator == 0)
    return 0;
  auto [quotient, rest] = split(numerator, denominator);
  if (rest == 0 || rest.isBelow(denominator))
    return quotient;

  // (f * a + b) / (f * d) = a / d, where 0 <= b < f.
  for (const Term &term : rest.getTerms()) {
    Poly factor = getCommonFactor(term, denominator.getTerms()[0]);
    if (factor == 1)
      continue;
    auto [whole, small] = split(rest, factor);
    std::optional<Poly> remaining = denominator.divideExactly(factor);
    if (remaining && (small == 0 || small.isBelow(factor)))
      return quotient + floorDiv(whole, *remaining);
  }
  // (a / b) / d = a / (b * d).
  const Atom *inner = rest.getAtom();
  if (inner && inner->kind == Atom::Kind::Quotient)
    return quotient + floorDiv(inner->lhs, inner->rhs * denominator);
  return quotient + Poly(getAtom(Atom::Kind::Quotient, 0, rest, denominator));
}

Poly PolyContext::evaluate(AffineExpr expr, ArrayRef<Poly> dims,
                           ArrayRef<Poly> symbols) {
  if (auto constant = dyn_cast<AffineConstantExpr>(expr))
    return constant.getValue();
  if (auto dim = dyn_cast<AffineDimExpr>(expr))
    return dims[dim.getPosition()];
  if (auto symbol = dyn_cast<AffineSymbolExpr>(expr))
    return symbols[symbol.getPosition()];
  auto binary = cast<AffineBinaryOpExpr>(expr);
  Poly lhs = evaluate(binary.getLHS(), dims, symbols);
  Poly rhs = evaluate(binary.getRHS(), dims, symbols);
  switch (expr.getKind()) {
  case AffineExprKind::Add:
    return lhs + rhs;
  case AffineExprKind::Mul:
    return lhs * rhs;
  case AffineExprKind::Mod:
    return lhs - rhs * floorDiv(lhs, getName(rhs));
  case AffineExprKind::CeilDiv:
    return ceilDiv(lhs, getName(rhs));
  default:
    return floorDiv(lhs, getName(rhs));
  }
}

Poly PolyContext::substitute(
    const Poly &poly, function_ref<std::optional<Poly>(const Atom *)> replace) {
  auto rebuild = [&](const Atom *atom) {
    if (std::optional<Poly> replacement = replace(atom))
      return *replacement;
    Poly lhs = substitute(atom->lhs, replace);
    if (atom->kind == Atom::Kind::Name)
      return getName(lhs);
    if (atom->kind == Atom::Kind::Quotient)
      return floorDiv(lhs, substitute(atom->rhs, replace));
    return Poly(getAtom(atom->kind, atom->number, lhs));
  };
  Poly sum;
  for (const Term &term : poly.getTerms()) {
    Poly product = term.coefficient;
    for (const Atom *atom : term.atoms)
      product = product * rebuild(atom);
    sum = sum + product;
  }
  return sum;
}

SmallVector<Poly> PolyContext::delinearize(const Poly &linear,
                                           ArrayRef<Poly> sizes) {
  SmallVector<Poly> index;
  // The position along the axes before the current one, taken together.
  Poly outer = 0;
  for (auto [axis, size] : llvm::enumerate(sizes)) {
    Poly position =
        size == 1 ? outer
                  : floorDiv(linear, getProduct(sizes.drop_front(axis + 1)));
    index.push_back(position - outer * size);
    outer = position;
  }
  return index;
}

Poly nvprims::getProduct(ArrayRef<Poly> factors) {
  return std::accumulate(factors.begin(), factors.end(), Poly(1),
                         std::multiplies());
}

Poly nvprims::linearize(ArrayRef<Poly> index, ArrayRef<Poly> sizes) {
  Poly linear;
  for (auto [position, size] : llvm::zip_equal(index, sizes))
    linear = linear * size + position;
  return linear;
}
