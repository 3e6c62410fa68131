//===- ComputePicked.cpp - Only the elements that are picked --------------===//

#include "Dialect/NVPrims/IR/PrimBuilder.h"
#include "mlir/Dialect/Utils/StructuredOpsUtils.h"
#include "mlir/Transforms/WalkPatternRewriteDriver.h"
#include "nvprims/Dialect/NVPrims/Transforms/Passes.h"

namespace mlir::nvprims {
#define GEN_PASS_DEF_COMPUTEPICKEDPASS
#include "nvprims/Dialect/NVPrims/Transforms/Passes.h.inc"
} // namespace mlir::nvprims

using namespace mlir;
using namespace mlir::nvprims;

/// A gather that takes more than this share would compute too much again.
constexpr int64_t kLeastElementsPerPick = 16;
/// Ops that are computed again for one gather.
constexpr size_t kMaxRepeatedOps = 16;

static Operation *getPointwiseProducer(Value value) {
  Operation *op = value.getDefiningOp();
  if (!op || !op->hasTrait<Pointwise>() ||
      !isa<NVPrimsDialect>(op->getDialect()))
    return nullptr;
  // Kernels gather no complex numbers.
  bool isComplex = llvm::any_of(op->getOperandTypes(), [](Type type) {
    return isa<ComplexType>(getElementTypeOrSelf(type));
  });
  // An integer division must still fault for the elements that are not picked.
  bool mayFault = isa<DivOp, FmodOp, RemainderOp>(op) &&
                  getElementTypeOrSelf(value).isInteger();
  return isComplex || mayFault ? nullptr : op;
}

static Value pick(PrimBuilder &b, GatherOp gather, Value value,
                  DenseMap<Value, Value> &picked) {
  if (Value known = picked.lookup(value))
    return known;
  picked[value] = nullptr;
  Type type = gather.getType().clone(getElementTypeOrSelf(value));
  Operation *op = getPointwiseProducer(value);
  Operation *result;
  if (op && picked.size() <= kMaxRepeatedOps) {
    auto operands = llvm::map_to_vector(op->getOperands(), [&](Value operand) {
      return pick(b, gather, operand, picked);
    });
    result = clone(b.builder, op, type, operands);
  } else {
    result = clone(b.builder, gather.getOperation(), type,
                   {value, gather.getIndex()});
  }
  return picked[value] = result->getResult(0);
}

/// gather(f(a, b), i) -> f(gather(a, i), gather(b, i))
static LogicalResult hoistGather(GatherOp gather, PatternRewriter &rewriter) {
  Value input = gather.getInput();
  if (!getPointwiseProducer(input) || !input.hasOneUse())
    return rewriter.notifyMatchFailure(
        gather, "is not the sole user of a pointwise op");
  int64_t axis = gather.getDimAttr().getInt();
  int64_t picks = gather.getType().getDimSize(axis);
  int64_t size = getTensorType(input).getDimSize(axis);
  if (ShapedType::isDynamic(picks) ||
      (ShapedType::isStatic(size) ? size < picks * kLeastElementsPerPick
                                  : picks != 1))
    return rewriter.notifyMatchFailure(gather, "may pick many elements");
  PrimBuilder b(rewriter, gather.getLoc());
  DenseMap<Value, Value> picked;
  rewriter.replaceOp(gather, pick(b, gather, input, picked));
  return success();
}

/// Returns the axis of the operand of `op` that `axis` comes from.
static std::optional<int64_t> findSourceAxis(BroadcastInDimOp op,
                                             int64_t axis) {
  const auto *found = llvm::find(op.getDims(), axis);
  int64_t source = found - op.getDims().begin();
  if (found == op.getDims().end() ||
      op.getInput().getType().getDimSize(source) == 1)
    return std::nullopt;
  return source;
}

static bool countsAlong(Value value, int64_t axis) {
  if (auto broadcast = value.getDefiningOp<BroadcastInDimOp>()) {
    std::optional<int64_t> source = findSourceAxis(broadcast, axis);
    return source && countsAlong(broadcast.getInput(), *source);
  }
  auto iota = value.getDefiningOp<IotaOp>();
  return iota && iota.getDimAttr().getInt() == axis &&
         getElementTypeOrSelf(value).isInteger(64);
}

static BroadcastInDimOp matchRepeatedAlong(Value value, int64_t axis) {
  auto broadcast = value.getDefiningOp<BroadcastInDimOp>();
  return broadcast && !findSourceAxis(broadcast, axis) ? broadcast : nullptr;
}

/// sum(where(iota == t, s, 0)) -> where(0 <= t < n, s, 0), where t and s are
/// the same along the row. The gradient of a cross entropy has this sum.
static LogicalResult sumOneHot(SumOp sum, PatternRewriter &rewriter) {
  SmallVector<Type> conversions;
  Value term = sum.getInput();
  for (; auto convert = term.getDefiningOp<ConvertElementTypeOp>();
       term = convert->getOperand(0))
    conversions.push_back(getElementTypeOrSelf(term));
  auto choice = term.getDefiningOp<WhereOp>();
  auto test = choice ? choice->getOperand(0).getDefiningOp<EqOp>() : nullptr;
  if (!test || sum.getDims().size() != 1)
    return rewriter.notifyMatchFailure(sum, "is not over a one-hot row");
  int64_t axis = sum.getDims()[0];
  auto target = matchRepeatedAlong(test->getOperand(1), axis);
  auto hot = matchRepeatedAlong(choice->getOperand(1), axis);
  auto cold = choice->getOperand(2).getDefiningOp<FullOp>();
  auto zero = cold ? dyn_cast<FloatAttr>(cold.getValue()) : nullptr;
  if (!target || !hot || !zero || !zero.getValue().isZero() ||
      !countsAlong(test->getOperand(0), axis))
    return rewriter.notifyMatchFailure(sum, "is not over a one-hot row");

  PrimBuilder b(rewriter, sum.getLoc());
  PrimBuilder::Sizes sizes = b.sizes(term);
  OpFoldResult length = std::exchange(sizes[axis], b.index(1));
  auto perRow = [&](BroadcastInDimOp op) {
    return b.broadcast(op.getInput(), op.getDims(), sizes);
  };
  Value position = perRow(target);
  Value isAfter = b.binary<GeOp>(position, b.fillWithSize(position, length));
  Value value = b.where(b.binary<LtOp>(position, 0.0), 0.0, perRow(hot));
  value = b.where(isAfter, 0.0, value);
  for (Type element : llvm::reverse(conversions))
    value = b.convert(value, element);
  replaceWithCast(rewriter, sum, Value(b.create<SumOp>(value, ArrayRef(axis))));
  return success();
}

namespace {
struct ComputePicked : nvprims::impl::ComputePickedPassBase<ComputePicked> {
  void runOnOperation() override {
    RewritePatternSet patterns(&getContext());
    patterns.add(hoistGather);
    patterns.add(sumOneHot);
    walkAndApplyPatterns(getOperation(), std::move(patterns));
  }
};
} // namespace
