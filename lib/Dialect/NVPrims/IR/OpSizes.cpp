//===- OpSizes.cpp - The size rule of each primitive ----------------------===//

#include "Dialect/NVPrims/IR/Builders.h"
#include "Dialect/NVPrims/IR/PrimBuilder.h"
#include "Dialect/NVPrims/IR/SizeRule.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "nvprims/Dialect/NVPrims/IR/NVPrims.h"

using namespace mlir;
using namespace mlir::nvprims;

using Sizes = SizeRule::Sizes;

static LogicalResult addResultLike(SizeRule &rule, Value tensor) {
  return rule.addResult(getElementTypeOrSelf(tensor), rule.getSizes(tensor));
}

/// Defines the result of an op that lists its dynamic sizes as operands.
template <typename OpTy>
static LogicalResult addListedResult(SizeRule &rule, OpTy op, Type element) {
  FailureOr<Sizes> sizes = rule.getList(op.getType().getShape(), op.getSizes());
  return failed(sizes) ? failure() : rule.addResult(element, *sizes);
}

static Sizes removeAxes(ArrayRef<AffineExpr> sizes, ArrayRef<int64_t> axes) {
  return llvm::map_to_vector(getOtherAxes(axes, std::ssize(sizes)),
                             [&](int64_t axis) { return sizes[axis]; });
}

static LogicalResult requirePositive(SizeRule &rule, ArrayRef<int64_t> list,
                                     size_t length, StringRef name) {
  if (list.size() != length)
    return rule.fail("needs " + Twine(length) + " " + name + ", but has " +
                     Twine(list.size()));
  if (llvm::any_of(list, [](int64_t entry) { return entry < 1; }))
    return rule.fail("needs positive " + name);
  return success();
}

//===----------------------------------------------------------------------===//
// Creation
//===----------------------------------------------------------------------===//

LogicalResult ConstantOp::defineSizes(SizeRule &rule) {
  if (!isa<DenseElementsAttr, DenseResourceElementsAttr>(getValue()))
    return rule.fail("needs a dense or dense_resource value");
  if (!getType().hasStaticShape())
    return rule.fail("needs a static shape");
  return addResultLike(rule, getResult());
}

LogicalResult FullOp::defineSizes(SizeRule &rule) {
  if (!isa<IntegerAttr, FloatAttr, complex::NumberAttr>(getValue()) ||
      getValue().getType() != getType().getElementType())
    return rule.fail("needs a number of its result's element type");
  return addListedResult(rule, *this, getValue().getType());
}

LogicalResult IotaOp::defineSizes(SizeRule &rule) {
  if (failed(rule.requireAxes(getDimAttr().getInt(), getType().getRank())))
    return failure();
  return addListedResult(rule, *this, getType().getElementType());
}

LogicalResult FromIndexOp::inferSizes(Adaptor op, SizeRule &rule) {
  return rule.addResult(IntegerType::get(op.getInput().getContext(), 64), {});
}

LogicalResult RandLikeOp::inferSizes(Adaptor op, SizeRule &rule) {
  return addResultLike(rule, op.getLike());
}

LogicalResult PhiloxSeedLikeOp::inferSizes(Adaptor, SizeRule &rule) {
  return rule.addResult(IntegerType::get(rule.getConstant(0).getContext(), 64),
                        {});
}

LogicalResult PhiloxRandLikeOp::inferSizes(Adaptor op, SizeRule &rule) {
  return addResultLike(rule, op.getLike());
}

//===----------------------------------------------------------------------===//
// Shapes
//===----------------------------------------------------------------------===//

LogicalResult BroadcastInDimOp::defineSizes(SizeRule &rule) {
  Sizes from = rule.getSizes(getInput());
  if (getDims().size() != from.size())
    return rule.fail("needs one entry in dims for each axis of its operand");
  if (failed(rule.requireAxes(getDims(), getType().getRank())) ||
      failed(addListedResult(rule, *this, getElementTypeOrSelf(getInput()))))
    return failure();
  for (auto [size, axis] : llvm::zip(from, getDims()))
    if (size != 1)
      rule.requireEqual(size, rule.getResults()[0].sizes[axis],
                        "cannot broadcast size {0} to size {1}");
  return success();
}

LogicalResult SqueezeOp::inferSizes(Adaptor op, SizeRule &rule) {
  Sizes sizes = rule.getSizes(op.getInput());
  if (failed(rule.requireAxes(op.getDims(), std::ssize(sizes))))
    return failure();
  for (int64_t axis : op.getDims())
    rule.requireEqual(sizes[axis], rule.getConstant(1),
                      "cannot remove an axis of size {0}");
  return rule.addResult(getElementTypeOrSelf(op.getInput()),
                        removeAxes(sizes, op.getDims()));
}

LogicalResult TransposeOp::inferSizes(Adaptor op, SizeRule &rule) {
  Sizes sizes = rule.getSizes(op.getInput());
  SmallVector<int64_t> sorted(op.getPermutation());
  llvm::sort(sorted);
  if (!llvm::equal(sorted, llvm::seq<int64_t>(std::ssize(sizes))))
    return rule.fail("needs a permutation of its operand's " +
                     Twine(sizes.size()) + " axes");
  return rule.addResult(getElementTypeOrSelf(op.getInput()),
                        applyPermutation(sizes, op.getPermutation()));
}

LogicalResult ViewOp::defineSizes(SizeRule &rule) {
  if (failed(addListedResult(rule, *this, getElementTypeOrSelf(getInput()))))
    return failure();
  rule.requireEqual(computeProduct(getContext(), rule.getSizes(getInput())),
                    computeProduct(getContext(), rule.getResults()[0].sizes),
                    "cannot view {0} elements as {1}");
  return success();
}

LogicalResult ViewOfOp::inferSizes(Adaptor op, SizeRule &rule) {
  return addResultLike(rule, op.getInput());
}

LogicalResult SliceOp::inferSizes(Adaptor op, SizeRule &rule) {
  Sizes from = rule.getSizes(op.getInput());
  if (op.getStaticOffsets().size() != from.size() ||
      op.getStaticSizes().size() != from.size())
    return rule.fail("needs an offset and a size for each axis");
  FailureOr<Sizes> offsets =
      rule.getList(op.getStaticOffsets(), op.getOffsets());
  FailureOr<Sizes> sizes = rule.getList(op.getStaticSizes(), op.getSizes());
  if (failed(offsets) || failed(sizes) ||
      failed(requirePositive(rule, op.getSteps(), from.size(), "steps")))
    return failure();
  for (auto [limit, offset, size, step] :
       llvm::zip(from, *offsets, *sizes, op.getSteps()))
    rule.requireAtMost(offset + (size - 1) * step + 1, limit,
                       "ends at {0}, past an axis of size {1}");
  return rule.addResult(getElementTypeOrSelf(op.getInput()), *sizes);
}

LogicalResult ReverseOp::inferSizes(Adaptor op, SizeRule &rule) {
  if (failed(rule.requireAxes(op.getDims(), getRank(op.getInput()))))
    return failure();
  return addResultLike(rule, op.getInput());
}

LogicalResult WindowOp::inferSizes(Adaptor op, SizeRule &rule) {
  Sizes sizes = rule.getSizes(op.getInput());
  size_t count = op.getDims().size();
  if (failed(rule.requireAxes(op.getDims(), std::ssize(sizes))) ||
      failed(requirePositive(rule, op.getSizes(), count, "sizes")) ||
      failed(requirePositive(rule, op.getSteps(), count, "steps")) ||
      failed(requirePositive(rule, op.getDilations(), count, "dilations")))
    return failure();
  for (auto [axis, size, step, dilation] : llvm::zip(
           op.getDims(), op.getSizes(), op.getSteps(), op.getDilations())) {
    AffineExpr span = rule.getConstant(size - 1) * dilation + 1;
    rule.requireAtMost(span, sizes[axis],
                       "has a window of {0} on an axis of size {1}");
    sizes[axis] = (sizes[axis] - span).floorDiv(step) + 1;
    sizes.push_back(rule.getConstant(size));
  }
  return rule.addResult(getElementTypeOrSelf(op.getInput()), sizes);
}

LogicalResult PadOp::inferSizes(Adaptor op, SizeRule &rule) {
  Sizes sizes = rule.getSizes(op.getInput());
  if (op.getStaticLow().size() != sizes.size() ||
      op.getStaticHigh().size() != sizes.size() ||
      op.getInterior().size() != sizes.size())
    return rule.fail("needs three amounts for each axis");
  FailureOr<Sizes> low = rule.getList(op.getStaticLow(), op.getLow());
  FailureOr<Sizes> high = rule.getList(op.getStaticHigh(), op.getHigh());
  if (failed(low) || failed(high) ||
      failed(rule.getList(op.getInterior(), {})) ||
      failed(rule.requireSizes(op.getValue(), {}, "value")) ||
      failed(rule.requireSameElementType({op.getInput(), op.getValue()})))
    return failure();
  for (auto [size, before, after, between] :
       llvm::zip(sizes, *low, *high, op.getInterior())) {
    if (between != 0)
      rule.requireAtMost(rule.getConstant(1), size,
                         "cannot pad the interior of an empty axis");
    size = size + (size - 1) * between + before + after;
  }
  return rule.addResult(getElementTypeOrSelf(op.getInput()), sizes);
}

/// Requires `tensor` to have `sizes` in every axis but `axis`.
static LogicalResult requireSizesBut(SizeRule &rule, Value tensor, Sizes sizes,
                                     int64_t axis, StringRef name) {
  if (failed(rule.requireAxes(axis, std::ssize(sizes))))
    return failure();
  if (axis < getRank(tensor))
    sizes[axis] = rule.getSize(tensor, axis);
  return rule.requireSizes(tensor, sizes, name);
}

LogicalResult CatOp::inferSizes(Adaptor op, SizeRule &rule) {
  SmallVector<Value> inputs = op.getInputs();
  if (inputs.empty())
    return rule.fail("needs at least one operand");
  int64_t axis = op.getDimAttr().getInt();
  Sizes sizes = rule.getSizes(inputs[0]);
  AffineExpr total = rule.getConstant(0);
  for (Value input : inputs) {
    if (failed(requireSizesBut(rule, input, sizes, axis, "other operand")))
      return failure();
    total = total + rule.getSize(input, axis);
  }
  if (failed(rule.requireSameElementType(inputs)))
    return failure();
  sizes[axis] = total;
  return rule.addResult(getElementTypeOrSelf(inputs[0]), sizes);
}

//===----------------------------------------------------------------------===//
// Indexing
//===----------------------------------------------------------------------===//

LogicalResult GatherOp::inferSizes(Adaptor op, SizeRule &rule) {
  if (failed(requireSizesBut(rule, op.getIndex(), rule.getSizes(op.getInput()),
                             op.getDimAttr().getInt(), "index")))
    return failure();
  return rule.addResult(getElementTypeOrSelf(op.getInput()),
                        rule.getSizes(op.getIndex()));
}

LogicalResult ScatterOp::inferSizes(Adaptor op, SizeRule &rule) {
  if (failed(requireSizesBut(rule, op.getIndex(), rule.getSizes(op.getInput()),
                             op.getDimAttr().getInt(), "index")) ||
      failed(rule.requireSizes(op.getUpdates(), rule.getSizes(op.getIndex()),
                               "updates")) ||
      failed(rule.requireSameElementType({op.getInput(), op.getUpdates()})))
    return failure();
  return addResultLike(rule, op.getInput());
}

/// Requires at least one of `tensors`, and that all have one shape.
static LogicalResult requireOneShape(SizeRule &rule, ValueRange tensors,
                                     StringRef name) {
  if (tensors.empty())
    return rule.fail("needs at least one " + name);
  std::string other = ("other " + name).str();
  for (Value tensor : tensors.drop_front())
    if (failed(rule.requireSizes(tensor, rule.getSizes(tensors[0]), other)))
      return failure();
  return success();
}

/// Returns the sizes of the slices that `indices` pick.
static FailureOr<Sizes> getPickedSizes(SizeRule &rule, Value input,
                                       ValueRange indices) {
  if (failed(requireOneShape(rule, indices, "index")))
    return failure();
  if (std::ssize(indices) > getRank(input))
    return rule.fail("has more indices than its input has axes");
  Sizes sizes = rule.getSizes(indices[0]), all = rule.getSizes(input);
  sizes.append(all.begin() + std::ssize(indices), all.end());
  return sizes;
}

LogicalResult TakeOp::inferSizes(Adaptor op, SizeRule &rule) {
  FailureOr<Sizes> sizes = getPickedSizes(rule, op.getInput(), op.getIndices());
  return failed(sizes)
             ? failure()
             : rule.addResult(getElementTypeOrSelf(op.getInput()), *sizes);
}

LogicalResult PutOp::inferSizes(Adaptor op, SizeRule &rule) {
  FailureOr<Sizes> sizes = getPickedSizes(rule, op.getInput(), op.getIndices());
  if (failed(sizes) ||
      failed(rule.requireSizes(op.getUpdates(), *sizes, "updates")) ||
      failed(rule.requireSameElementType({op.getInput(), op.getUpdates()})))
    return failure();
  return addResultLike(rule, op.getInput());
}

LogicalResult ArgsortOp::inferSizes(Adaptor op, SizeRule &rule) {
  int64_t axis = op.getDimAttr().getInt();
  if (failed(requireOneShape(rule, op.getKeys(), "key")) ||
      failed(rule.requireAxes(axis, getRank(op.getKeys()[0]))))
    return failure();
  Sizes sizes = rule.getSizes(op.getKeys()[0]);
  if (IntegerAttr count = op.getCountAttr()) {
    if (count.getInt() < 0)
      return rule.fail("has a negative count");
    AffineExpr kept = rule.getConstant(count.getInt());
    rule.requireAtMost(kept, sizes[axis],
                       "cannot keep {0} positions of an axis of size {1}");
    sizes[axis] = kept;
  }
  return rule.addResult(op.getDimAttr().getType(), sizes);
}

//===----------------------------------------------------------------------===//
// Reductions
//===----------------------------------------------------------------------===//

static LogicalResult addReduced(SizeRule &rule, Value input,
                                ArrayRef<int64_t> axes, Type element = {}) {
  if (failed(rule.requireAxes(axes, getRank(input))))
    return failure();
  return rule.addResult(element ? element : getElementTypeOrSelf(input),
                        removeAxes(rule.getSizes(input), axes));
}

static LogicalResult addExtremum(SizeRule &rule, Value input,
                                 ArrayRef<int64_t> axes, Type element = {}) {
  if (failed(addReduced(rule, input, axes, element)))
    return failure();
  for (int64_t axis : axes)
    rule.requireAtMost(rule.getConstant(1), rule.getSize(input, axis),
                       "cannot reduce an empty axis");
  return success();
}

LogicalResult AmaxOp::inferSizes(Adaptor op, SizeRule &rule) {
  if (op.getAttributes() && op.getAttributes().contains(kMayBeEmptyAttrName))
    return addReduced(rule, op.getInput(), op.getDims());
  return addExtremum(rule, op.getInput(), op.getDims());
}

LogicalResult AminOp::inferSizes(Adaptor op, SizeRule &rule) {
  return addExtremum(rule, op.getInput(), op.getDims());
}

LogicalResult ArgmaxOp::inferSizes(Adaptor op, SizeRule &rule) {
  return addExtremum(rule, op.getInput(), op.getDimAttr().getInt(),
                     op.getDimAttr().getType());
}

LogicalResult SumOp::inferSizes(Adaptor op, SizeRule &rule) {
  return addReduced(rule, op.getInput(), op.getDims());
}

LogicalResult ProdOp::inferSizes(Adaptor op, SizeRule &rule) {
  return addReduced(rule, op.getInput(), op.getDims());
}

LogicalResult DotOp::inferSizes(Adaptor op, SizeRule &rule) {
  Type element = getElementTypeOrSelf(op.getLhs());
  bool areBytes = element.isUnsignedInteger(8) &&
                  getElementTypeOrSelf(op.getRhs()).isSignlessInteger(8);
  if (!(areBytes || isa<Float16Type, BFloat16Type, Float32Type>(element)) ||
      getRank(op.getLhs()) == 0)
    return rule.fail(
        "needs operands of f16, bf16, f32, or ui8 and i8, with an axis");
  if ((!areBytes &&
       failed(rule.requireSameElementType({op.getLhs(), op.getRhs()}))) ||
      failed(rule.requireSizes(op.getRhs(), rule.getSizes(op.getLhs()), "rhs")))
    return failure();
  return addReduced(rule, op.getLhs(), getRank(op.getLhs()) - 1,
                    areBytes ? IntegerType::get(element.getContext(), 32)
                             : getComputeType(element));
}

LogicalResult MaterializeOp::inferSizes(Adaptor op, SizeRule &rule) {
  return rule.addResult(getElementTypeOrSelf(op.getInput()),
                        rule.getSizes(op.getInput()));
}

LogicalResult VarOp::inferSizes(Adaptor op, SizeRule &rule) {
  return addReduced(rule, op.getInput(), op.getDims(),
                    getRealType(getElementTypeOrSelf(op.getInput())));
}

LogicalResult VarMeanOp::inferSizes(Adaptor op, SizeRule &rule) {
  if (failed(addReduced(rule, op.getInput(), op.getDims(),
                        getRealType(getElementTypeOrSelf(op.getInput())))))
    return failure();
  return addReduced(rule, op.getInput(), op.getDims());
}

LogicalResult CumsumOp::inferSizes(Adaptor op, SizeRule &rule) {
  if (failed(
          rule.requireAxes(op.getDimAttr().getInt(), getRank(op.getInput()))))
    return failure();
  return addResultLike(rule, op.getInput());
}

LogicalResult ReduceOp::inferSizes(Adaptor op, SizeRule &rule) {
  if (op.getOperands().size() % 2 != 0)
    return rule.fail("needs an initial value for each input");
  if (failed(requireOneShape(rule, op.getInputs(), "input")))
    return failure();
  for (auto [input, init] : llvm::zip(op.getInputs(), op.getInits()))
    if (failed(rule.requireSizes(init, {}, "initial value")) ||
        failed(rule.requireSameElementType({input, init})) ||
        failed(addReduced(rule, input, op.getDims())))
      return failure();
  return success();
}

LogicalResult ScanOp::inferSizes(Adaptor op, SizeRule &rule) {
  if (failed(requireOneShape(rule, op.getInputs(), "input")) ||
      failed(rule.requireAxes(op.getDimAttr().getInt(),
                              getRank(op.getInputs()[0]))))
    return failure();
  for (Value input : op.getInputs())
    if (failed(addResultLike(rule, input)))
      return failure();
  return success();
}

LogicalResult NativeBatchNormOp::inferSizes(Adaptor op, SizeRule &rule) {
  if (getRank(op.getInput()) < 2)
    return rule.fail("needs an input with a batch and a channel axis");
  if (!op.getTraining() && !(op.getRunningMean() && op.getRunningVar()))
    return rule.fail("needs running statistics unless it is training");
  AffineExpr channels = rule.getSize(op.getInput(), 1);
  if (failed(rule.requireSizes(op.getWeight(), channels, "weight")) ||
      failed(rule.requireSizes(op.getBias(), channels, "bias")) ||
      failed(rule.requireSizes(op.getRunningMean(), channels, "mean")) ||
      failed(rule.requireSizes(op.getRunningVar(), channels, "variance")) ||
      failed(addResultLike(rule, op.getInput())))
    return failure();
  Type statistic = getComputeType(getElementTypeOrSelf(op.getInput()));
  (void)rule.addResult(statistic, channels);
  return rule.addResult(statistic, channels);
}
