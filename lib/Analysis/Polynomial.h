//===- Polynomial.h - Symbolic sizes and indices --------------------------===//
//
// With dynamic sizes, strides are products of symbols and reshapes divide by
// them. AffineExpr can spell these but cannot simplify them, so sizes and
// indices are integer polynomials in a normal form: equal forms are equal
// values. A remainder is written `a - b * (a / b)`, so that an index that is
// split over some axes and joined again cancels by itself.
//
//===----------------------------------------------------------------------===//

#ifndef NVPRIMS_LIB_ANALYSIS_POLYNOMIAL_H
#define NVPRIMS_LIB_ANALYSIS_POLYNOMIAL_H

#include "mlir/IR/AffineExpr.h"
#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/ADT/SmallVector.h"

#include <compare>
#include <concepts>
#include <deque>
#include <map>
#include <optional>

namespace mlir::nvprims {

struct Atom;

/// A coefficient times atoms, which are ordered by age.
struct Term {
  int64_t coefficient;
  SmallVector<const Atom *, 2> atoms;
};

class Poly {
public:
  Poly(int64_t value = 0);
  /// A template, so that the literal 0 is never taken for a null atom.
  template <std::same_as<Atom> T>
  explicit Poly(const T *atom) : Poly(Term{1, {atom}}) {}
  explicit Poly(Term term);

  ArrayRef<Term> getTerms() const { return terms; }
  std::optional<int64_t> getConstant() const;
  /// Returns the atom that this equals, if there is one.
  const Atom *getAtom() const;
  bool isMonomial() const { return terms.size() <= 1; }

  friend Poly operator+(const Poly &lhs, const Poly &rhs);
  friend Poly operator*(const Poly &lhs, const Poly &rhs);
  friend Poly operator-(const Poly &lhs, const Poly &rhs) {
    return lhs + rhs * -1;
  }
  friend std::strong_ordering operator<=>(const Poly &lhs, const Poly &rhs);
  friend bool operator==(const Poly &lhs, const Poly &rhs) {
    return (lhs <=> rhs) == 0;
  }

  /// Divides by a monomial, if that divides every term.
  std::optional<Poly> divideExactly(const Poly &divisor) const;
  /// Returns `c` where this is `c * atom + rest`, unless `c` or `rest` would
  /// still depend on `atom`.
  std::optional<Poly> getCoefficient(const Atom *atom) const;
  /// Whether it involves an index that was read from a tensor.
  bool dependsOnData() const;
  /// Visits every atom, those inside other atoms first.
  void walk(function_ref<void(const Atom *)> visit) const;

  /// The least and the greatest value as polynomials in sizes, where known.
  std::optional<std::pair<Poly, Poly>> getRange() const;
  bool isNonNegative() const;
  /// Whether this is known to lie in [0, limit).
  bool isBelow(const Poly &limit) const;
  /// A typical value, for heuristics.
  double estimate() const;

private:
  SmallVector<Term, 2> terms;
};

struct Atom {
  enum class Kind {
    /// A size or stride that is known only at run time.
    Size,
    /// Any other integer that is known only at run time.
    Integer,
    /// A name for the size `lhs`, which makes it a monomial.
    Name,
    /// A loop variable in [0, lhs).
    Axis,
    /// A checked index in [0, lhs) that was computed from tensor elements.
    Data,
    /// floor(lhs / rhs), for a positive monomial `rhs`.
    Quotient,
  };
  Kind kind;
  /// Tells atoms of one kind apart. Its meaning is up to their creator.
  unsigned number;
  Poly lhs, rhs;
  /// Counts atoms in the order of their creation.
  unsigned age;
  /// Whether an Axis or Data atom is involved.
  bool varies;
};

/// Owns atoms, and keeps one of each.
class PolyContext {
public:
  const Atom *getAtom(Atom::Kind kind, unsigned number, const Poly &lhs = 0,
                      const Poly &rhs = 0);

  /// Returns `size` as a monomial that is never negative.
  Poly getName(const Poly &size);
  Poly floorDiv(const Poly &numerator, const Poly &denominator);
  Poly ceilDiv(const Poly &numerator, const Poly &denominator) {
    return floorDiv(numerator + denominator - 1, denominator);
  }

  Poly evaluate(AffineExpr expr, ArrayRef<Poly> dims, ArrayRef<Poly> symbols);

  /// Rebuilds `poly` in this context. `replace` is asked about each atom, and
  /// about the parts of the names and quotients that it leaves alone.
  Poly substitute(const Poly &poly,
                  function_ref<std::optional<Poly>(const Atom *)> replace);

  /// Returns the index into `sizes` whose row-major position is `linear`.
  SmallVector<Poly> delinearize(const Poly &linear, ArrayRef<Poly> sizes);

private:
  std::deque<Atom> atoms;
  std::map<std::tuple<Atom::Kind, unsigned, Poly, Poly>, const Atom *> known;
};

Poly getProduct(ArrayRef<Poly> factors);
/// Returns the row-major position of `index` in `sizes`.
Poly linearize(ArrayRef<Poly> index, ArrayRef<Poly> sizes);

} // namespace mlir::nvprims

#endif // NVPRIMS_LIB_ANALYSIS_POLYNOMIAL_H
