//===- Scalars.h - Sizes and scalars in a host program --------------------===//

#ifndef NVPRIMS_LIB_KERNELGEN_OUTLINE_SCALARS_H
#define NVPRIMS_LIB_KERNELGEN_OUTLINE_SCALARS_H

#include "Analysis/SizeAnalysis.h"
#include "KernelGen/Integers.h"
#include "mlir/IR/IRMapping.h"

namespace mlir::nvprims {

/// Knows the host's value for each leaf and scalar of a function, and checks
/// what the analysis of its sizes has assumed.
class Scalars {
public:
  Scalars(ImplicitLocOpBuilder &b, SizeAnalysis &sizes)
      : b(b), integers(b, b.getI64Type()), sizes(sizes) {}

  bool canEvaluate(const Poly &poly) const;
  bool canEvaluate(ArrayRef<Poly> list) const {
    return llvm::all_of(list,
                        [&](const Poly &poly) { return canEvaluate(poly); });
  }
  Value evaluate(const Poly &poly);
  /// Evaluates the entries of `list` that `stated` leaves dynamic.
  SmallVector<Value> evaluate(ArrayRef<Poly> list, ArrayRef<int64_t> stated);
  SmallVector<Value> getDynamicSizes(Value tensor);
  /// Returns the host's value for a scalar. That of an index is an i64.
  Value get(Value scalar);

  void bind(Value scalar, Value host);
  /// Takes the dynamic sizes of `tensor` from the front of `values`.
  void bindSizes(Value tensor, ValueRange &values);
  /// Returns a new leaf that stands for `host`.
  Poly addLeaf(Value host);
  /// Lowers an op on scalars.
  LogicalResult lower(Operation *op);

  /// The checks of the current block that wait for a leaf.
  SmallVector<SizeAnalysis::Constraint> checks;
  void addChecks(Block &block);
  /// Emits those that new leaves have made ready.
  void emitReadyChecks();

private:
  ImplicitLocOpBuilder &b;
  Integers integers;
  SizeAnalysis &sizes;
  DenseMap<const Atom *, Value> leaves;
  IRMapping mapping;
  bool mayBeReady = false;
};

} // namespace mlir::nvprims

#endif // NVPRIMS_LIB_KERNELGEN_OUTLINE_SCALARS_H
