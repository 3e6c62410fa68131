//===- SplitActivations.cpp - The activations of library calls as kernels -===//
//
// oneDNN's activations turn NaN into a bound, and are no faster than a kernel
// of ours that follows the call.
//
//===----------------------------------------------------------------------===//

#include "Decompositions.h"
#include "SizeChecks.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "nvprims/Conversion/NVTensorToNVPrims/Passes.h"

namespace mlir::nvprims {
#define GEN_PASS_DEF_SPLITACTIVATIONSPASS
#include "nvprims/Conversion/NVTensorToNVPrims/Passes.h.inc"
} // namespace mlir::nvprims

using namespace mlir;
using namespace mlir::nvprims;
using nvtensor::Activation;

/// call(x, w, bias, residual) activation
///   -> activation(call(x, w, bias) + residual)
template <typename OpTy>
static void split(OpTy call) {
  if (call.getActivation() == Activation::None)
    return;
  insertSizeChecks(call);
  IRRewriter rewriter(call);
  PrimBuilder b(rewriter, call.getLoc());
  auto bare = cast<OpTy>(rewriter.clone(*call));
  bare.getResidualMutable().clear();
  bare.setActivation(Activation::None);
  replaceWithCast(rewriter, call,
                  buildEpilogue(b, b.widen(bare), /*bias=*/{},
                                call.getResidual(), call.getActivation(),
                                call.getType().getElementType()));
}

namespace {
struct SplitActivations
    : nvprims::impl::SplitActivationsPassBase<SplitActivations> {
  void runOnOperation() override {
    getOperation()->walk(split<nvtensor::ConvOp>);
    getOperation()->walk(split<nvtensor::MatmulOp>);
  }
};
} // namespace
