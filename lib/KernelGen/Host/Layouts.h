//===- Layouts.h - Chooses the order of each intermediate's axes ----------===//

#ifndef NVPRIMS_LIB_KERNELGEN_HOST_LAYOUTS_H
#define NVPRIMS_LIB_KERNELGEN_HOST_LAYOUTS_H

#include "KernelGen/Host/Strides.h"
#include "mlir/Interfaces/FunctionInterfaces.h"

namespace mlir::nvprims {

/// A tensor is stored as the library op that reads it wants, and otherwise as
/// the tensors that it is computed from are. So a channels-last layout spreads
/// from the convs through all that lies between them.
class Layouts {
public:
  Layouts(FunctionOpInterface function, SizeAnalysis &sizes);

  /// Returns the order for a tensor that gets memory of its own.
  AxisOrder getOrder(Value tensor) const;

private:
  /// How a tensor would best be stored. A zero stride says nothing of its axis.
  struct Hint {
    Strided layout;
    bool fromConv = false;
  };

  void visit(Operation *op);
  Hint getHint(Value tensor);
  Hint inferHint(OpResult result);
  std::optional<AxisOrder> getWantedOrder(Value tensor, unsigned depth = 0);
  void setOrder(Value tensor, const AxisOrder &order, bool fromConv);

  SizeAnalysis &sizes;
  DenseMap<Value, Hint> hints;
  DenseMap<Value, AxisOrder> orders;
};

/// Returns the order that a permutation map states, or else the row-major one.
AxisOrder getStatedOrder(Attribute layout, int64_t rank);

} // namespace mlir::nvprims

#endif // NVPRIMS_LIB_KERNELGEN_HOST_LAYOUTS_H
