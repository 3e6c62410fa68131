//===- Logits.cpp - A wide matmul, and all that is as wide after it -------===//

#include "Training/Logits.h"

#include "Analysis/ReductionShape.h"
#include "Dialect/NVPrims/IR/PrimBuilder.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::nvprims;
using nvtensor::MatmulOp;

void nvprims::addDependents(Block &block, DenseSet<Value> &values) {
  auto reads = [&](Operation *op) {
    return WalkResult(
        failure(llvm::any_of(op->getOperands(), [&](Value operand) {
          return values.contains(operand);
        })));
  };
  for (Operation &op : block)
    if (!isa<tensor::DimOp>(op) && op.walk(reads).wasInterrupted())
      values.insert_range(op.getResults());
}

/// Whether `pad` puts the rows of `slice` back where they were.
static bool undoes(PadOp pad, SliceOp slice, SizeAnalysis &sizes) {
  return sizes.getSizes(pad) == sizes.getSizes(slice.getInput()) &&
         sizes.getSizes(pad.getInput()) == sizes.getSizes(slice) &&
         llvm::all_of(pad.getInterior(),
                      [](int64_t gap) { return gap == 0; }) &&
         llvm::equal(pad.getMixedLow(), slice.getMixedOffsets(),
                     [&](OpFoldResult lhs, OpFoldResult rhs) {
                       return sizes.getIndex(lhs) == sizes.getIndex(rhs);
                     });
}

/// Returns the rows that the result of `op` has, if it is wide too.
static std::optional<SliceOp> followRows(Operation *op, SliceOp rows,
                                         int64_t classes, SizeAnalysis &sizes) {
  auto type = op->getNumResults() == 1
                  ? dyn_cast<RankedTensorType>(op->getResultTypes()[0])
                  : nullptr;
  if (!type || type.getRank() < 2 || type.getShape().back() != classes)
    return std::nullopt;
  if (op->hasTrait<Pointwise>() || sizes.isReshape(op))
    return rows;
  if (auto slice = dyn_cast<SliceOp>(op);
      slice && !rows &&
      llvm::all_of(slice.getSteps(), [](int64_t step) { return step == 1; }))
    return slice;
  if (auto pad = dyn_cast<PadOp>(op); pad && rows && undoes(pad, rows, sizes))
    return SliceOp();
  return std::nullopt;
}

/// Returns whether `op` sums the rows of `source`, if it is an exit.
static std::optional<bool> classifyExit(Operation *op, Value source) {
  int64_t last = getRank(source) - 1;
  if (auto matmul = dyn_cast<MatmulOp>(op)) {
    if (op->getNumOperands() != 2 || matmul.getLhs() == matmul.getRhs() ||
        getRank(matmul.getRhs()) != 2)
      return std::nullopt;
    bool isLeft = source == matmul.getLhs();
    bool sumsRows =
        isLeft ? matmul.getTransposeLhs() : !matmul.getTransposeRhs();
    if (sumsRows
            ? getRank(matmul.getLhs()) == 2 && matmul.getType().hasStaticShape()
            : isLeft && !matmul.getTransposeResult() &&
                  !matmul.getType().isDynamicDim(last))
      return sumsRows;
  } else if (auto gather = dyn_cast<GatherOp>(op)) {
    if (source == gather.getInput() && gather.getDimAttr().getInt() == last &&
        gather.getType().getDimSize(last) == 1)
      return false;
  } else if (isa<AmaxOp, AminOp, ArgmaxOp, SumOp>(op)) {
    if (getReducedAxes(op) == SmallVector<int64_t>{last})
      return false;
    if (isa<SumOp>(op) && getReducedAxes(op) == getAxes(0, last))
      return true;
  }
  return std::nullopt;
}

std::optional<Logits> Logits::find(MatmulOp product, SizeAnalysis &sizes) {
  Logits logits(product);
  logits.wide[product] = nullptr;
  for (Operation *op = product; op; op = op->getNextNode()) {
    auto sources =
        llvm::filter_to_vector(op->getOperands(), [&](Value operand) {
          return logits.wide.contains(operand);
        });
    if (!sources.empty() && !isa<tensor::DimOp>(op)) {
      SliceOp rows = logits.wide[sources[0]];
      if (llvm::any_of(sources, [&](Value source) {
            return logits.wide[source] != rows;
          }))
        return std::nullopt;
      std::optional<bool> sumsRows = classifyExit(op, sources[0]);
      if (sumsRows && sources.size() == 1 && !(*sumsRows && rows))
        logits.exits.push_back({op, sources[0], *sumsRows});
      else if (auto next = followRows(op, rows, logits.classes, sizes))
        logits.wide[op->getResult(0)] = *next;
      else
        return std::nullopt;
    }
    if (op->getNumResults() == 1 && logits.wide.contains(op->getResult(0)) &&
        op->isUsedOutsideOfBlock(op->getBlock()))
      return std::nullopt;
  }
  return logits;
}
