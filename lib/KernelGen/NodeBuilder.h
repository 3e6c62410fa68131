//===- NodeBuilder.h - One element of a tensor as kernel nodes ------------===//

#ifndef NVPRIMS_LIB_KERNELGEN_NODEBUILDER_H
#define NVPRIMS_LIB_KERNELGEN_NODEBUILDER_H

#include "KernelGen/KernelBuilder.h"

namespace mlir::nvprims {

/// Brings a function's sizes into a kernel, as its symbols.
class KernelSizes {
public:
  KernelSizes(BoundKernel &bound, SizeAnalysis &analysis,
              const AssumedSizes &assumed)
      : bound(bound), analysis(analysis), assumed(assumed) {}

  Poly import(const Poly &poly);
  SmallVector<Poly> import(ArrayRef<Poly> polys);
  SmallVector<Poly> getSizes(Value tensor) {
    return import(ArrayRef<Poly>(analysis.getSizes(tensor)));
  }
  Poly getIndex(OpFoldResult index) { return import(analysis.getIndex(index)); }

private:
  BoundKernel &bound;
  SizeAnalysis &analysis;
  const AssumedSizes &assumed;
};

/// Follows an element of a tensor back through its ops to the elements in
/// memory. Shape ops only change the index, and equal nodes are made once.
class NodeBuilder {
public:
  using Index = SmallVector<Poly>;

  /// The kernel's axes are set, and follow the row-major order of the tensors
  /// that its reductions read.
  NodeBuilder(BoundKernel &bound, KernelSizes &sizes, StrideLookup getStrides)
      : bound(bound), kernel(bound.kernel), sizes(sizes),
        getStrides(getStrides) {}

  /// Returns the node for `tensor[index]`. It is read only where `guard` holds.
  const Node *get(Value tensor, const Index &index,
                  const Node *guard = nullptr);

  /// Returns the index into `tensor` of the current point of the parallel axes,
  /// of the reduction axes, or of both. It has as many elements as they do.
  Index getIndex(Value tensor, bool parallel, bool reduced);

  /// Returns `node`, an index of `op`, checked against `limit`, and the guard
  /// under which it may be used.
  std::pair<Poly, const Node *> check(Operation *op, const Node *node,
                                      const Poly &limit, const Node *guard);
  /// Returns `guard`, made false wherever one of the checks so far fails.
  const Node *unlessFaulted(const Node *guard);
  const Node *convert(const Node *node, Type type);
  const Node *create(Node node);

  /// Adds a parameter for a tensor in memory, and returns its number.
  unsigned addBuffer(Value tensor, ArrayRef<Poly> strides);
  Poly getOffset(const Index &index, ArrayRef<Poly> strides);

  /// The first op that cannot be part of this kernel, and why.
  Operation *rejected = nullptr;
  StringRef reason;

private:
  const Node *build(OpResult result, const Index &index, const Node *guard);
  const Node *buildLoad(Value tensor, ArrayRef<Poly> strides,
                        const Index &index, const Node *guard);
  Index getOperandIndex(Operation *op, Index index);
  const Node *buildPad(Operation *op, Index index, const Node *guard);
  const Node *buildCat(Operation *op, Index index, const Node *guard);
  const Node *buildReduction(OpResult result, const Index &index,
                             const Node *guard);

  template <typename OpTy>
  const Node *apply(ArrayRef<const Node *> operands, Type type = {});
  const Node *getConstant(Type type, double value);
  /// Returns null for a condition that always holds.
  const Node *getInRange(const Poly &index, const Poly &limit);
  const Node *conjoin(const Node *lhs, const Node *rhs);
  const Node *reject(OpResult result, StringRef why);

  BoundKernel &bound;
  Kernel &kernel;
  KernelSizes &sizes;
  StrideLookup getStrides;
  MLIRContext *context = nullptr;

  using Pointers = std::vector<const void *>;
  std::map<std::pair<Pointers, std::vector<Poly>>, const Node *> elements,
      nodes;
  DenseMap<Value, unsigned> buffers;
};

} // namespace mlir::nvprims

#endif // NVPRIMS_LIB_KERNELGEN_NODEBUILDER_H
