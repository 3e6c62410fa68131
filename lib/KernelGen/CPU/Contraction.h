//===- Contraction.h - Kernels that are matrix products -------------------===//

#ifndef NVPRIMS_LIB_KERNELGEN_CPU_CONTRACTION_H
#define NVPRIMS_LIB_KERNELGEN_CPU_CONTRACTION_H

#include "KernelGen/Kernel.h"

namespace mlir::nvprims {

/// Fewer columns would leave most lanes of a contraction idle.
inline constexpr double kLeastContractionColumns = 8;

/// A sum of products, of which only the factor `column` changes along the
/// lanes.
struct Product {
  nvkernel::ReductionOp sum;
  Value row, column;
  /// The steps that are taken at once: two of bf16, or four of bytes. Then
  /// `row` and `column` are the values before they are widened.
  int64_t terms = 1;
  /// Whether the lanes of `column` do not lie one after another in memory.
  bool isCrossed = false;
  /// A factor that is taken out of `column`, and multiplies sums instead. Of
  /// the reduced axes, only the outermost may change it.
  Value scale = {};

  bool isInWords() const { return terms > 1; }
  Type getSumType() const { return sum->getResult(0).getType(); }
};

/// A kernel whose reductions are all such products, and which stores only what
/// follows from them.
struct Contraction {
  static std::optional<Contraction> find(const Kernel &kernel);
  bool isCrossed() const;
  bool hasScales() const;

  SmallVector<Product, 2> products;
  unsigned laneAxis;
  /// An axis along which no `column` changes: the longest, or the one along
  /// which the results lie if it `storesAcross` the lanes.
  std::optional<unsigned> rowAxis;
  bool storesAcross = false;
};

/// Whether launches of `kernel` may join others. Threads wait for each other
/// after a launch, which shows only in a contraction of a few short tasks.
bool isShortProduct(const Kernel &kernel);

/// Returns the loads that `value` is computed from.
SmallVector<nvkernel::LoadOp> getLoads(const Kernel &kernel, Value value);

/// Returns the load that `value` is, if it has no guard and each lane's
/// steps lie in one word. The words of a `column` must follow each other.
nvkernel::LoadOp getLoadOfWords(const Kernel &kernel, Value value,
                                unsigned laneAxis);

/// An inner axis that only picks bits of a word, as of its nibbles, is written
/// out. Its steps then share the load, and have constant shifts. Returns
/// the number of those steps, or 0.
int64_t countWrittenOut(const Kernel &kernel, const Product &product);

} // namespace mlir::nvprims

#endif // NVPRIMS_LIB_KERNELGEN_CPU_CONTRACTION_H
