//===- Strides.cpp - Where a tensor's elements lie in memory --------------===//

#include "KernelGen/Outline/Strides.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "nvprims/Dialect/NVPrims/IR/NVPrims.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::nvprims;

AxisOrder nvprims::getRowMajorOrder(int64_t rank) {
  return llvm::to_vector(llvm::seq(rank));
}

Strided Strided::getDense(ArrayRef<Poly> sizes, ArrayRef<int64_t> order) {
  Strided dense{0, SmallVector<Poly>(sizes.size())};
  Poly stride = 1;
  for (int64_t axis : llvm::reverse(order)) {
    dense.strides[axis] = stride;
    stride = stride * sizes[axis];
  }
  return dense;
}

bool Strided::matches(const Strided &other, ArrayRef<Poly> sizes) const {
  for (auto [size, lhs, rhs] : llvm::zip_equal(sizes, strides, other.strides))
    if (size != 1 && lhs != rhs)
      return false;
  return offset == other.offset;
}

bool nvprims::isAliasOp(Operation *op) {
  return op->hasTrait<Rearranges>() || isa<RealOp, ImagOp, CloneOp>(op);
}

static std::optional<Strided>
reshape(const Strided &from, ArrayRef<Poly> fromSizes, ArrayRef<Poly> toSizes) {
  // Runs of axes that walk memory as one, each as a size and a stride.
  SmallVector<std::pair<Poly, Poly>> runs;
  for (auto [size, stride] : llvm::zip(fromSizes, from.strides)) {
    if (size == 1)
      continue;
    if (!runs.empty() && runs.back().second == size * stride)
      runs.back() = {runs.back().first * size, stride};
    else
      runs.emplace_back(size, stride);
  }
  if (runs.empty() || getProduct(fromSizes) == 0)
    runs = {{1, 1}};

  Strided to{from.offset, SmallVector<Poly>(toSizes.size())};
  for (size_t axis : llvm::reverse(llvm::seq(toSizes.size()))) {
    if (runs.size() > 1 && runs.back().first == 1)
      runs.pop_back();
    auto &[left, stride] = runs.back();
    to.strides[axis] = stride;
    stride = stride * toSizes[axis];
    // The outermost run takes whatever remains.
    if (runs.size() == 1)
      continue;
    std::optional<Poly> rest = left.divideExactly(toSizes[axis]);
    if (!rest)
      return std::nullopt;
    left = *rest;
  }
  return to;
}

std::optional<Strided> nvprims::getResultAlias(Operation *op, Strided operand,
                                               SizeAnalysis &sizes) {
  SmallVector<Poly> from = sizes.getSizes(op->getOperand(0));
  SmallVector<Poly> to = sizes.getSizes(op->getResult(0));
  int64_t width = getByteWidth(getElementTypeOrSelf(op->getResult(0)));
  SmallVector<Poly> &strides = operand.strides;
  return TypeSwitch<Operation *, std::optional<Strided>>(op)
      .Case([&](BroadcastInDimOp broadcast) {
        Strided result{operand.offset, SmallVector<Poly>(to.size())};
        for (auto [axis, size, stride] :
             llvm::zip(broadcast.getDims(), from, strides))
          result.strides[axis] = size == to[axis] || size != 1 ? stride : 0;
        return result;
      })
      .Case([&](TransposeOp transpose) {
        applyPermutationToVector(strides, transpose.getPermutation());
        return operand;
      })
      .Case([&](SliceOp slice) {
        for (auto [stride, offset, step] :
             llvm::zip(strides, slice.getMixedOffsets(), slice.getSteps())) {
          operand.offset =
              operand.offset + sizes.getIndex(offset) * stride * width;
          stride = stride * step;
        }
        return operand;
      })
      .Case([&](WindowOp window) {
        for (auto [axis, step, dilation] : llvm::zip(
                 window.getDims(), window.getSteps(), window.getDilations())) {
          strides.push_back(strides[axis] * dilation);
          strides[axis] = strides[axis] * step;
        }
        return operand;
      })
      .Case<RealOp, ImagOp>([&](Operation *) {
        for (Poly &stride : strides)
          stride = stride * 2;
        operand.offset = operand.offset + (isa<ImagOp>(op) ? width : 0);
        return operand;
      })
      .Case<ViewOp, ViewOfOp, SqueezeOp, CloneOp>(
          [&](Operation *) { return reshape(operand, from, to); })
      .Default(std::nullopt);
}

std::optional<Strided> nvprims::getOperandAlias(Operation *op, Strided result,
                                                SizeAnalysis &sizes) {
  if (auto transpose = dyn_cast<TransposeOp>(op)) {
    applyPermutationToVector(
        result.strides, invertPermutationVector(transpose.getPermutation()));
    return result;
  }
  SmallVector<Poly> from = sizes.getSizes(op->getOperand(0));
  SmallVector<Poly> to = sizes.getSizes(op->getResult(0));
  if (!isa<ViewOp, ViewOfOp, SqueezeOp, CloneOp, BroadcastInDimOp>(op) ||
      getProduct(from) != getProduct(to))
    return std::nullopt;
  return reshape(result, to, from);
}

SmallVector<Strided> nvprims::getPieces(Operation *op, Strided result,
                                        SizeAnalysis &sizes) {
  int64_t width = getByteWidth(getElementTypeOrSelf(op->getOperand(0)));
  auto cat = dyn_cast<CatOp>(op);
  if (!cat)
    for (Poly &stride : result.strides)
      stride = stride * 2;
  SmallVector<Strided> pieces;
  for (Value operand : op->getOperands()) {
    pieces.push_back(result);
    Poly elements = !cat ? Poly(1)
                         : sizes.getSizes(operand)[cat.getDim()] *
                               result.strides[cat.getDim()];
    result.offset = result.offset + elements * width;
  }
  return pieces;
}
