//===- ElementBuilder.h - One element of a tensor as kernel ops -----------===//

#ifndef NVPRIMS_LIB_KERNELGEN_OUTLINE_ELEMENTBUILDER_H
#define NVPRIMS_LIB_KERNELGEN_OUTLINE_ELEMENTBUILDER_H

#include "KernelGen/Kernel.h"
#include "KernelGen/Outline/KernelBuilder.h"
#include "KernelGen/ScalarBuilder.h"

namespace mlir::nvprims {

/// Follows an element of a tensor back through its ops to the elements in
/// memory. Shape ops only change the index.
class ElementBuilder : public ScalarBuilder {
public:
  using Index = SmallVector<Poly>;

  ElementBuilder(BoundKernel &bound, SizeAnalysis &sizes,
                 StrideLookup getStrides);

  /// Returns the sizes of `tensor` in the kernel's symbols.
  SmallVector<Poly> getSizes(Value tensor);
  /// Axes come first, in the row-major order of the tensors that are reduced.
  void addAxis(nvkernel::AxisKind kind, const Poly &extent);
  SmallVector<Value> getAxes(bool reduced) const;
  Poly getExtent(bool reduced) const;
  /// Adds an argument for a tensor in memory.
  Value addBuffer(Value tensor, ArrayRef<Poly> strides);

  /// Returns `tensor[index]`. It is read only where `guard` holds.
  Value get(Value tensor, const Index &index, Value guard = {});
  /// Returns the index into `tensor` of the current point of the parallel axes,
  /// of the others, or of both. It has as many elements as they do.
  Index getIndex(Value tensor, bool parallel, bool reduced);
  KernelIndices::Map getOffset(const Index &index, ArrayRef<Poly> strides);

  /// Returns `element`, an index of `op`, checked against `limit`, and the
  /// guard under which it may be used.
  std::pair<Poly, Value> check(Operation *op, Value element, const Poly &limit,
                               Value guard);
  /// Returns whether that check would pass.
  Value isBelow(Value element, const Poly &limit);
  /// Returns `guard`, made false wherever one of the checks so far fails.
  Value unlessFaulted(Value guard);

  /// Builds the combiner of `op` with `s`, on two tuples.
  static Tuple applyCombiner(ScalarBuilder &s, Operation *op, ValueRange lhs,
                             ValueRange rhs);
  /// Reduces or scans the inputs of `op` along the row, in the types that they
  /// are computed in. Gives the tuple, and then whether there was an element.
  ValueRange combineRow(Operation *op);

  /// Completes the kernel, or reports the first op that cannot be part of it.
  LogicalResult finish();

private:
  static Type getStoredType(Value tensor);
  /// Brings one of the function's sizes into the kernel.
  Poly import(const Poly &poly);
  Poly import(OpFoldResult index) { return import(sizes.getIndex(index)); }
  Poly getPosition(const Index &index, ArrayRef<Poly> strides);

  Value build(OpResult result, const Index &index, Value guard);
  Value buildLoad(Value tensor, ArrayRef<Poly> strides, const Index &index,
                  Value guard);
  Value buildPointwise(Operation *op, const Index &index, Value guard);
  Index getOperandIndex(Operation *op, Index index);
  Value buildPad(PadOp pad, Index index, Value guard);
  Value buildCat(CatOp cat, Index index, Value guard);
  Value buildReduction(OpResult result, const Index &index, Value guard);
  Value buildReduce(OpResult result, bool unrolled, ArrayRef<Index> points,
                    Value guard);

  Value getNumber(const Poly &value, Type type);
  /// Returns null for a condition that always holds.
  Value getInRange(const Poly &index, const Poly &limit);
  Value conjoin(Value lhs, Value rhs);
  /// Returns whether `checker` is new, and if so blames its faults on `op`.
  bool addCheck(Operation *checker, Operation *op);
  Value reject(OpResult result, StringRef why);

  BoundKernel &bound;
  SizeAnalysis &sizes;
  StrideLookup getStrides;
  KernelIndices indices;
  SmallVector<Axis> axes;
  bool serial = false;
  SmallVector<Poly> spans, bounds;
  SmallVector<Operation *> checks;
  Operation *rejected = nullptr;
  StringRef reason;

  std::map<std::tuple<void *, void *, std::vector<Poly>>, Value> elements;
  DenseMap<Value, Value> buffers;
};

} // namespace mlir::nvprims

#endif // NVPRIMS_LIB_KERNELGEN_OUTLINE_ELEMENTBUILDER_H
