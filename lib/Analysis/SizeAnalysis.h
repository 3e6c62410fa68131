//===- SizeAnalysis.h - Symbolic sizes of a function's tensors ------------===//

#ifndef NVPRIMS_LIB_ANALYSIS_SIZEANALYSIS_H
#define NVPRIMS_LIB_ANALYSIS_SIZEANALYSIS_H

#include "Analysis/Polynomial.h"
#include "Dialect/NVPrims/IR/SizeRule.h"
#include "mlir/Interfaces/FunctionInterfaces.h"

namespace mlir::nvprims {

/// Expresses every size and index value in a function through *leaves*: the
/// integers that only the running program knows, such as an argument's dynamic
/// size. Where an op, or a `cf.assert`, needs a leaf to equal something older,
/// that replaces the leaf everywhere, and the equality must be checked where
/// the leaf is defined.
class SizeAnalysis {
public:
  struct Constraint {
    SizeRule::Constraint::Kind kind;
    Poly lhs, rhs;
    /// The op that needs it, and why.
    Operation *op;
    StringRef message;
  };

  explicit SizeAnalysis(Operation *function);

  /// Returns one monomial for each axis.
  SmallVector<Poly> getSizes(Value tensor);
  Poly getNumElements(Value tensor) { return getProduct(getSizes(tensor)); }
  Poly getIndex(OpFoldResult index);
  /// Whether `op` changes the shape of a tensor, and not the order or the
  /// number of its elements.
  bool isReshape(Operation *op);

  /// What these come to at the function's `nvprims.likely_sizes`, where any
  /// other leaf is `otherwise`. A scalar is one element.
  static constexpr double kTypicalSize = 64;
  double getLikelyValue(const Poly &poly,
                        double otherwise = kTypicalSize) const;
  double getLikelyElements(Value value, double otherwise = kTypicalSize);
  double getLikelyBytes(Value value, double otherwise = kTypicalSize);

  /// Returns the leaf that `value` defines for `axis`, or null. The axis of an
  /// index value is SizeRule::Symbol::kWholeValue.
  const Atom *getLeaf(Value value, int64_t axis) const {
    return leaves.lookup({value, axis});
  }
  /// Returns a new leaf that the analysis knows nothing about.
  const Atom *createLeaf(Atom::Kind kind);

  /// Returns what must hold for `leaf` to be replaced, if it is.
  std::optional<Constraint> getReplacement(const Atom *leaf);
  /// Returns the constraints of `op` that are neither proven nor replacements.
  SmallVector<Constraint> getConstraints(Operation *op);

  PolyContext &getContext() { return context; }

private:
  void visit(Operation *op);
  void readLikelySizes(FunctionOpInterface function);
  void visitReturn(Operation *op);
  void visitSizeRule(Operation *op);
  std::optional<Poly> evaluateIndexOp(Operation *op);
  void addLeaves(Value value);
  bool tryReplace(const Poly &leaf, const Poly &other, Constraint reason);
  bool tryUnify(const Constraint &equality);
  Poly resolve(const Poly &poly);

  PolyContext context;
  /// The sizes of each dynamic tensor, or the one value of each index.
  DenseMap<Value, SmallVector<Poly>> known;
  DenseMap<std::pair<Value, int64_t>, const Atom *> leaves;
  /// The block that defines each leaf, by the leaf's number.
  SmallVector<Block *> leafBlocks;
  DenseMap<const Atom *, std::pair<Poly, Constraint>> replacements;
  DenseMap<Operation *, SmallVector<Constraint, 1>> constraints;
  DenseMap<const Atom *, int64_t> likely;
};

/// Whether `carried` is a tensor that an `scf.for` passes from each iteration
/// to the next with the same sizes.
bool keepsItsSizes(BlockArgument carried);

} // namespace mlir::nvprims

#endif // NVPRIMS_LIB_ANALYSIS_SIZEANALYSIS_H
