//===- Indices.h - A kernel's index maps as polynomials -------------------===//

#ifndef NVPRIMS_LIB_KERNELGEN_INDICES_H
#define NVPRIMS_LIB_KERNELGEN_INDICES_H

#include "Analysis/Polynomial.h"
#include "nvprims/Dialect/NVKernel/IR/NVKernel.h"

namespace mlir::nvprims {

/// The IR spells an index as a semi-affine map, which cannot be simplified or
/// bounded. This pairs a kernel's symbols, axes and checked indices with atoms,
/// numbered by kind in the order of their adding, and translates both ways.
class KernelIndices {
public:
  struct Map {
    AffineMap map;
    SmallVector<Value> operands;
  };

  explicit KernelIndices(nvkernel::KernelOp kernel) : kernel(kernel) {}

  Poly addSymbol(Value symbol, bool mayBeNegative);
  Poly addAxis(Value axis, const Poly &extent);
  Poly addChecked(Value position, const Poly &limit);
  /// Lets new axes take the numbers of the old ones.
  void forgetAxes() { axes.clear(); }

  Poly getAtom(Value value) const { return Poly(atoms.at(value)); }
  Value getValue(const Atom *atom) const;

  SmallVector<Poly> read(AffineMap map, ValueRange operands);
  Map write(ArrayRef<Poly> polys) const;
  /// Rebuilds the polynomials of `op` with some atoms replaced.
  void substitute(nvkernel::IndexedOpInterface op,
                  function_ref<std::optional<Poly>(const Atom *)> replace);
  /// Sets the lengths of the kernel's buffers, its bounds and the signs of its
  /// symbols. `removed` are arguments that go, and that none of these mention.
  void writeSignature(ArrayRef<Poly> spans, ArrayRef<Poly> bounds,
                      const llvm::BitVector &removed = {});

  PolyContext context;

private:
  Poly add(SmallVector<Value> &list, Value value, Atom::Kind kind,
           const Poly &limit);
  AffineExpr spell(const Poly &poly,
                   function_ref<AffineExpr(Value)> name) const;

  nvkernel::KernelOp kernel;
  SmallVector<Value> symbols, axes, checked;
  DenseMap<Value, const Atom *> atoms;
};

} // namespace mlir::nvprims

#endif // NVPRIMS_LIB_KERNELGEN_INDICES_H
