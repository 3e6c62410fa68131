//===- WidenLibraryCalls.cpp - 16-bit library calls in f32 ----------------===//
//
// Where the CPU cannot multiply a type, oneDNN works in f32 anyway. Its own
// conversions then go element by element, and took six times as long as the
// products. Generated ones use vectors, and join the neighbouring kernels.
//
//===----------------------------------------------------------------------===//

#include "Decompositions.h"
#include "Dialect/NVTensor/IR/LibraryOps.h"
#include "mlir/Dialect/Utils/StructuredOpsUtils.h"
#include "nvprims/Conversion/NVTensorToNVPrims/Passes.h"

namespace mlir::nvprims {
#define GEN_PASS_DEF_WIDENLIBRARYCALLSPASS
#include "nvprims/Conversion/NVTensorToNVPrims/Passes.h.inc"
} // namespace mlir::nvprims

using namespace mlir;
using namespace mlir::nvprims;

/// call(x, w) -> convert(call(convert(x), convert(w)))
static void widen(RewriterBase &rewriter, Operation *call) {
  rewriter.setInsertionPoint(call);
  PrimBuilder b(rewriter, call->getLoc());
  auto operands = llvm::map_to_vector(call->getOperands(), [&](Value operand) {
    return isa<RankedTensorType>(operand.getType()) ? b.widen(operand)
                                                    : operand;
  });
  Type type = getTensorType(call->getResult(0)).clone(rewriter.getF32Type());
  replaceWithCast(rewriter, call,
                  clone(rewriter, call, type, operands)->getResult(0));
}

namespace {
struct WidenLibraryCalls
    : nvprims::impl::WidenLibraryCallsPassBase<WidenLibraryCalls> {
  using Base::Base;

  void runOnOperation() override {
    IRRewriter rewriter(&getContext());
    getOperation()->walk([&](Operation *op) {
      if (!isa<nvtensor::MatmulOp>(op) && !nvtensor::isConv(op))
        return;
      Type element = getElementTypeOrSelf(op->getOperand(0));
      if (element.isF16() || (element.isBF16() && !bf16Pairs))
        widen(rewriter, op);
    });
  }
};
} // namespace
