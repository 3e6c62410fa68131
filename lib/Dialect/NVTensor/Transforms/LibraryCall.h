//===- LibraryCall.h - Conv, matmul and linear seen alike -----------------===//

#ifndef NVPRIMS_LIB_DIALECT_NVTENSOR_TRANSFORMS_LIBRARYCALL_H
#define NVPRIMS_LIB_DIALECT_NVTENSOR_TRANSFORMS_LIBRARYCALL_H

#include "Dialect/NVPrims/IR/PrimBuilder.h"
#include "nvprims/Dialect/NVTensor/IR/NVTensor.h"

namespace mlir::nvtensor {

/// An editable copy of a conv, matmul or linear op, which computes
/// `activation(input * weight + bias + residual)`.
struct LibraryCall {
  static std::optional<LibraryCall> get(Operation *op);
  /// Returns the call that gives `value`, if it can be rebuilt in the place of
  /// `user` without running twice or more often.
  static std::optional<LibraryCall> getFeeding(Value value, Operation *user);

  bool isConv() const { return isa<ConvOp>(op); }
  /// Whether nothing but a bias follows the product.
  bool isAffine() const { return !residual && activation == Activation::None; }
  /// The axis of the result along which the bias runs.
  int64_t getChannelAxis() const;

  /// Replaces `last`, which gives what the edited call does, and erases the
  /// call if that leaves it unused.
  void replace(PatternRewriter &rewriter, Operation *last) const;

  Operation *op = nullptr;
  Value input = {}, weight = {}, bias = {}, residual = {};
  Activation activation = Activation::None;
  bool transposeInput = false, transposeWeight = false, transposeResult = false;
  /// Builds a linear op rather than a matmul, where one can say the same.
  bool preferLinear = false;
};

/// Whether the type of `op` leaves out a size that its operands state. Looking
/// through such an op could turn a check at run time into an invalid op.
bool hidesSizes(Operation *op);

/// add(call(x, w), broadcast(b)) -> call(x, w, bias b)
LogicalResult fuseBias(nvprims::AddOp add, PatternRewriter &rewriter);

} // namespace mlir::nvtensor

#endif // NVPRIMS_LIB_DIALECT_NVTENSOR_TRANSFORMS_LIBRARYCALL_H
