//===- OpSizes.cpp - The size rule of each nvtensor op --------------------===//

#include "Dialect/NVPrims/IR/SizeRule.h"
#include "nvprims/Dialect/NVTensor/IR/NVTensor.h"

using namespace mlir;
using namespace mlir::nvtensor;
using nvprims::SizeRule;
using Sizes = SizeRule::Sizes;

/// Keeps products of a few strides, kernel sizes and the like within 64 bits.
constexpr int64_t kMaxListEntry = int64_t{1} << 31;

static LogicalResult requireList(SizeRule &rule, ArrayRef<int64_t> list,
                                 size_t length, int64_t least, StringRef name) {
  if (list.size() != length)
    return rule.fail("needs " + Twine(length) + " entries in " + name +
                     ", but has " + Twine(list.size()));
  for (int64_t entry : list)
    if (entry < least || entry > kMaxListEntry)
      return rule.fail("needs entries from " + Twine(least) + " to 2^31 in " +
                       name);
  return success();
}

/// Adds the result of an op with a bias of `channels` and a residual.
template <typename Adaptor>
static LogicalResult addWithEpilogue(SizeRule &rule, Adaptor op,
                                     AffineExpr channels, const Sizes &sizes,
                                     Type element) {
  SmallVector<Value> operands = op.getOperands();
  if (op.getActivation() != Activation::None && !isa<FloatType>(element))
    return rule.fail("takes an activation only on floats");
  if (failed(rule.requireSameElementType(operands)) ||
      failed(rule.requireSizes(op.getBias(), channels, "bias")) ||
      failed(rule.requireSizes(op.getResidual(), sizes, "residual")))
    return failure();
  return rule.addResult(element, sizes);
}

//===----------------------------------------------------------------------===//
// Convolution
//===----------------------------------------------------------------------===//

/// Returns the output sizes of the forward conv whose attributes `op` carries.
template <typename OpTy>
static FailureOr<Sizes> getConvOutput(SizeRule &rule, OpTy op,
                                      const Sizes &input, const Sizes &weight) {
  if (input.size() < 3 || input.size() > 5 || weight.size() != input.size())
    return rule.fail("needs an input and a weight of one rank, from 3 to 5");
  size_t rank = input.size() - 2;
  auto groups = static_cast<int64_t>(op.getGroups());
  if (failed(requireList(rule, op.getStride(), rank, 1, "stride")) ||
      failed(requireList(rule, op.getPadding(), rank, 0, "padding")) ||
      failed(requireList(rule, op.getDilation(), rank, 1, "dilation")) ||
      failed(requireList(rule, groups, 1, 1, "groups")))
    return failure();

  bool transposed = op.getTransposed();
  rule.requireEqual(weight[0] % groups, rule.getConstant(0),
                    "needs groups that divide the weight's first size");
  rule.requireEqual(input[1], transposed ? weight[0] : weight[1] * groups,
                    "has {0} input channels, but a weight for {1}");
  Sizes output = {input[0], transposed ? weight[1] * groups : weight[0]};
  for (size_t i : llvm::seq(rank)) {
    int64_t stride = op.getStride()[i], padding = 2 * op.getPadding()[i];
    AffineExpr size = input[i + 2], one = rule.getConstant(1);
    AffineExpr span = (weight[i + 2] - 1) * op.getDilation()[i] + 1;
    rule.requireAtMost(one, weight[i + 2], "has an empty kernel");
    rule.requireAtMost(one, size, "has an empty spatial axis");
    if (!transposed)
      rule.requireAtMost(span, size + padding,
                         "has a kernel of {0} on a padded axis of size {1}");
    output.push_back(transposed ? (size - 1) * stride - padding + span
                                : (size + padding - span).floorDiv(stride) + 1);
  }
  return output;
}

LogicalResult ConvOp::inferSizes(Adaptor op, SizeRule &rule) {
  FailureOr<Sizes> sizes = getConvOutput(rule, op, rule.getSizes(op.getInput()),
                                         rule.getSizes(op.getWeight()));
  if (failed(sizes))
    return failure();
  if (std::optional<ArrayRef<int64_t>> extra = op.getOutputPadding()) {
    if (!op.getTransposed())
      return rule.fail("takes output padding only when transposed");
    if (failed(
            requireList(rule, *extra, sizes->size() - 2, 0, "output_padding")))
      return failure();
    for (auto [i, amount] : llvm::enumerate(*extra)) {
      if (amount >= std::max(op.getStride()[i], op.getDilation()[i]))
        return rule.fail("needs output padding below its stride or dilation");
      (*sizes)[i + 2] = (*sizes)[i + 2] + amount;
    }
  }
  for (AffineExpr size : llvm::drop_begin(*sizes, 2))
    rule.requireAtMost(rule.getConstant(1), size,
                       "gives a spatial axis of size {1}");
  return addWithEpilogue(rule, op, (*sizes)[1], *sizes,
                         getElementTypeOrSelf(op.getInput()));
}

/// `known` is the forward operand that `op` has, and the other is its result.
template <typename OpTy>
static LogicalResult defineConvGradient(SizeRule &rule, OpTy op, Value known) {
  FailureOr<Sizes> result =
      rule.getList(op.getType().getShape(), op.getSizes());
  if (failed(result) ||
      failed(rule.requireSameElementType({op.getGradient(), known})))
    return failure();
  Sizes input = rule.getSizes(known), weight = *result;
  if (std::is_same_v<OpTy, ConvBackwardInputOp>)
    std::swap(input, weight);
  FailureOr<Sizes> output = getConvOutput(rule, op, input, weight);
  if (failed(output))
    return failure();
  Sizes gradient = rule.getSizes(op.getGradient());
  if (op.getTransposed() && gradient.size() == output->size()) {
    // The gradient may include any output padding.
    for (size_t i : llvm::seq<size_t>(2, gradient.size())) {
      int64_t slack = std::max(op.getStride()[i - 2], op.getDilation()[i - 2]);
      rule.requireAtMost((*output)[i], gradient[i],
                         "needs size {0} or more in its gradient, not {1}");
      rule.requireAtMost(gradient[i], (*output)[i] + (slack - 1),
                         "needs size {1} or less in its gradient, not {0}");
      (*output)[i] = gradient[i];
    }
  }
  if (failed(rule.requireSizes(op.getGradient(), *output, "gradient")))
    return failure();
  return rule.addResult(getElementTypeOrSelf(known), *result);
}

LogicalResult ConvBackwardInputOp::defineSizes(SizeRule &rule) {
  return defineConvGradient(rule, *this, getWeight());
}

LogicalResult ConvBackwardWeightOp::defineSizes(SizeRule &rule) {
  return defineConvGradient(rule, *this, getInput());
}

//===----------------------------------------------------------------------===//
// Matrix products
//===----------------------------------------------------------------------===//

static void swapLastTwo(Sizes &sizes, bool condition) {
  if (condition)
    std::swap(sizes.back(), sizes.end()[-2]);
}

static LogicalResult defineProduct(MatmulOp::Adaptor op, SizeRule &rule,
                                   Type element) {
  Sizes lhs = rule.getSizes(op.getLhs()), rhs = rule.getSizes(op.getRhs());
  size_t lower = std::min(lhs.size(), rhs.size());
  if (lower < 2 || (lower > 2 && lhs.size() != rhs.size()))
    return rule.fail("needs operands of one rank, or one of rank 2");
  swapLastTwo(lhs, op.getTransposeLhs());
  swapLastTwo(rhs, op.getTransposeRhs());
  rule.requireEqual(lhs.back(), rhs.end()[-2],
                    "multiplies rows of {0} by columns of {1}");
  for (size_t axis : llvm::seq(lower - 2))
    rule.requireEqual(lhs[axis], rhs[axis], "has batches of {0} and {1}");
  Sizes sizes = lhs.size() >= rhs.size() ? lhs : rhs;
  sizes.end()[-2] = lhs.end()[-2];
  sizes.back() = rhs.back();
  swapLastTwo(sizes, op.getTransposeResult());
  return addWithEpilogue(rule, op, rhs.back(), sizes, element);
}

LogicalResult MatmulOp::defineSizes(SizeRule &rule) {
  Type from = getElementTypeOrSelf(getLhs()), to = getType().getElementType();
  if (widens() && (!from.isIntOrFloat() || !to.isIntOrFloat() ||
                   from.isInteger() != to.isInteger() ||
                   from.getIntOrFloatBitWidth() >= to.getIntOrFloatBitWidth()))
    return rule.fail("needs a result of its operands' element type, or of a "
                     "wider one of their kind");
  if (widens() &&
      (getBias() || getResidual() || getActivation() != Activation::None))
    return rule.fail("takes no bias, residual or activation where it widens");
  return defineProduct(*this, rule, to);
}

LogicalResult MatmulOp::inferReturnTypes(
    MLIRContext *context, std::optional<Location> location, ValueRange operands,
    DictionaryAttr attributes, OpaqueProperties properties, RegionRange regions,
    SmallVectorImpl<Type> &types) {
  SizeRule rule(context, getOperationName(), location);
  Adaptor op(operands, attributes, properties, regions);
  if (failed(defineProduct(op, rule, getElementTypeOrSelf(op.getLhs()))))
    return failure();
  return rule.getResultTypes(types);
}

bool MatmulOp::isCompatibleReturnTypes(TypeRange lhs, TypeRange rhs) {
  return succeeded(verifyCompatibleShapes(lhs, rhs));
}

LogicalResult LinearOp::inferSizes(Adaptor op, SizeRule &rule) {
  Sizes sizes = rule.getSizes(op.getInput());
  Sizes weight = rule.getSizes(op.getWeight());
  if (sizes.empty() || weight.size() != 2)
    return rule.fail("needs an input of rank 1 or more and a weight of rank 2");
  rule.requireEqual(sizes.back(), weight[1],
                    "has {0} input features, but a weight for {1}");
  if (failed(rule.requireSizes(op.getBias(), weight[0], "bias")) ||
      failed(rule.requireSameElementType(
          {op.getInput(), op.getWeight(), op.getBias()})))
    return failure();
  sizes.back() = weight[0];
  return rule.addResult(getElementTypeOrSelf(op.getInput()), sizes);
}

/// Returns the output sizes of the attention whose operands `op` has.
template <typename Adaptor>
static FailureOr<Sizes> getAttended(SizeRule &rule, Adaptor op) {
  Sizes query = rule.getSizes(op.getQuery());
  Sizes key = rule.getSizes(op.getKey()), value = rule.getSizes(op.getValue());
  if (query.size() < 2 || key.size() != query.size() ||
      value.size() != query.size())
    return rule.fail("needs a query, key and value of one rank, 2 or more");
  AffineExpr rows = query.end()[-2], keys = key.end()[-2];
  auto batched = [&](AffineExpr first, AffineExpr second) {
    Sizes sizes = query;
    sizes.end()[-2] = first;
    sizes.back() = second;
    return sizes;
  };
  if (failed(
          rule.requireSizes(op.getKey(), batched(keys, query.back()), "key")) ||
      failed(rule.requireSizes(op.getValue(), batched(keys, value.back()),
                               "value")) ||
      failed(rule.requireSizes(op.getMask(), batched(rows, keys), "mask")) ||
      failed(rule.requireSameElementType(
          {op.getQuery(), op.getKey(), op.getValue()})))
    return failure();
  if constexpr (requires { op.getKeep(); })
    if (failed(rule.requireSizes(op.getKeep(), batched(rows, keys), "keep")))
      return failure();
  return batched(rows, value.back());
}

static LogicalResult addAttended(SizeRule &rule, auto op) {
  FailureOr<Sizes> sizes = getAttended(rule, op);
  if (failed(sizes))
    return failure();
  return rule.addResult(getElementTypeOrSelf(op.getQuery()), *sizes);
}

static LogicalResult addAttentionGradients(SizeRule &rule, auto op) {
  FailureOr<Sizes> sizes = getAttended(rule, op);
  if (failed(sizes) ||
      failed(rule.requireSizes(op.getGradient(), *sizes, "gradient")) ||
      failed(rule.requireSameElementType({op.getQuery(), op.getGradient()})))
    return failure();
  Type element = getElementTypeOrSelf(op.getQuery());
  (void)rule.addResult(element, rule.getSizes(op.getQuery()));
  (void)rule.addResult(element, rule.getSizes(op.getKey()));
  return rule.addResult(element, rule.getSizes(op.getValue()));
}

LogicalResult AttentionOp::inferSizes(Adaptor op, SizeRule &rule) {
  return addAttended(rule, op);
}

LogicalResult DropoutAttentionOp::inferSizes(Adaptor op, SizeRule &rule) {
  return addAttended(rule, op);
}

LogicalResult AttentionBackwardOp::inferSizes(Adaptor op, SizeRule &rule) {
  return addAttentionGradients(rule, op);
}

LogicalResult DropoutAttentionBackwardOp::inferSizes(Adaptor op,
                                                     SizeRule &rule) {
  return addAttentionGradients(rule, op);
}

//===----------------------------------------------------------------------===//
// Other layers
//===----------------------------------------------------------------------===//

LogicalResult DropoutOp::inferSizes(Adaptor op, SizeRule &rule) {
  double p = op.getP().convertToDouble();
  if (std::isnan(p) || p < 0 || p > 1)
    return rule.fail("needs a probability from 0 to 1");
  Type element = getElementTypeOrSelf(op.getInput());
  Sizes sizes = rule.getSizes(op.getInput());
  (void)rule.addResult(element, sizes);
  return rule.addResult(nvprims::getBoolType(element), sizes);
}

LogicalResult SoftmaxOp::inferSizes(Adaptor op, SizeRule &rule) {
  Sizes sizes = rule.getSizes(op.getInput());
  if (failed(rule.requireAxes(op.getDimAttr().getInt(), std::ssize(sizes))))
    return failure();
  return rule.addResult(getElementTypeOrSelf(op.getInput()), sizes);
}

LogicalResult LayerNormOp::inferSizes(Adaptor op, SizeRule &rule) {
  Sizes sizes = rule.getSizes(op.getInput());
  if (failed(rule.requireAxes(op.getDimAttr().getInt(), std::ssize(sizes))))
    return failure();
  ArrayRef<AffineExpr> rows = ArrayRef(sizes).take_front(op.getDim());
  ArrayRef<AffineExpr> row = ArrayRef(sizes).drop_front(op.getDim());
  if (failed(rule.requireSizes(op.getWeight(), row, "weight")) ||
      failed(rule.requireSizes(op.getBias(), row, "bias")))
    return failure();
  Type element = getElementTypeOrSelf(op.getInput());
  (void)rule.addResult(element, sizes);
  (void)rule.addResult(nvprims::getComputeType(element), rows);
  return rule.addResult(nvprims::getComputeType(element), rows);
}

LogicalResult GroupNormOp::inferSizes(Adaptor op, SizeRule &rule) {
  Sizes sizes = rule.getSizes(op.getInput());
  if (sizes.size() < 2)
    return rule.fail("needs an input with a batch and a channel axis");
  int64_t groups = op.getGroupsAttr().getInt();
  if (failed(requireList(rule, groups, 1, 1, "groups")) ||
      failed(rule.requireSizes(op.getWeight(), sizes[1], "weight")) ||
      failed(rule.requireSizes(op.getBias(), sizes[1], "bias")))
    return failure();
  rule.requireEqual(sizes[1] % groups, rule.getConstant(0),
                    "needs groups that divide its channels");
  Type element = getElementTypeOrSelf(op.getInput());
  Sizes statistic = {sizes[0], rule.getConstant(groups)};
  (void)rule.addResult(element, sizes);
  (void)rule.addResult(nvprims::getComputeType(element), statistic);
  return rule.addResult(nvprims::getComputeType(element), statistic);
}

LogicalResult NormBackwardOp::inferSizes(Adaptor op, SizeRule &rule) {
  Sizes sizes = rule.getSizes(op.getInput());
  if (failed(rule.requireAxes(op.getStatisticDims(), std::ssize(sizes))) ||
      failed(rule.requireAxes(op.getWeightDims(), std::ssize(sizes))))
    return failure();
  auto along = [&](ArrayRef<int64_t> axes) -> Sizes {
    return llvm::map_to_vector(axes, [&](int64_t axis) { return sizes[axis]; });
  };
  Sizes statistic = along(op.getStatisticDims());
  Sizes weight = along(op.getWeightDims());
  if (failed(rule.requireSizes(op.getGradient(), sizes, "gradient")) ||
      failed(rule.requireSizes(op.getMean(), statistic, "mean")) ||
      failed(rule.requireSizes(op.getInvstd(), statistic, "invstd")) ||
      failed(rule.requireSizes(op.getWeight(), weight, "weight")))
    return failure();
  Type element = nvprims::getComputeType(getElementTypeOrSelf(op.getInput()));
  (void)rule.addResult(element, sizes);
  (void)rule.addResult(element, weight);
  return rule.addResult(element, weight);
}

template <typename Adaptor>
static FailureOr<Sizes> getPooled(SizeRule &rule, Adaptor op,
                                  ArrayRef<int64_t> dilation) {
  Sizes sizes = rule.getSizes(op.getInput());
  size_t rank = op.getKernel().size();
  if (rank == 0 || rank > sizes.size())
    return rule.fail("needs a kernel for 1 to " + Twine(sizes.size()) +
                     " axes");
  if (failed(requireList(rule, op.getKernel(), rank, 1, "kernel")) ||
      failed(requireList(rule, op.getStride(), rank, 1, "stride")) ||
      failed(requireList(rule, op.getPadding(), rank, 0, "padding")) ||
      failed(requireList(rule, dilation, rank, 1, "dilation")))
    return failure();
  for (auto [size, kernel, stride, padding, gap] :
       llvm::zip(MutableArrayRef(sizes).take_back(rank), op.getKernel(),
                 op.getStride(), op.getPadding(), dilation)) {
    int64_t span = (kernel - 1) * gap + 1;
    if (2 * padding > span)
      return rule.fail("needs padding of at most half a window");
    // The last window starts at most this far past the end of the input. With
    // ceil_mode it may hang over the padding, but must start before it.
    int64_t reach = padding - span;
    if (op.getCeilMode())
      reach = std::min<int64_t>(reach + stride - 1, -1);
    rule.requireAtMost(rule.getConstant(1), size, "has an empty pooled axis");
    size = (size + (padding + reach)).floorDiv(stride) + 1;
    rule.requireAtMost(rule.getConstant(1), size, "has no window that fits");
  }
  return sizes;
}

LogicalResult MaxPoolOp::inferSizes(Adaptor op, SizeRule &rule) {
  FailureOr<Sizes> sizes = getPooled(rule, op, op.getDilation());
  if (failed(sizes))
    return failure();
  (void)rule.addResult(getElementTypeOrSelf(op.getInput()), *sizes);
  return rule.addResult(IntegerType::get(op.getInput().getContext(), 64),
                        *sizes);
}

LogicalResult AvgPoolOp::inferSizes(Adaptor op, SizeRule &rule) {
  if (op.getDivisor() == 0)
    return rule.fail("needs a divisor other than 0");
  FailureOr<Sizes> sizes =
      getPooled(rule, op, SmallVector<int64_t>(op.getKernel().size(), 1));
  if (failed(sizes))
    return failure();
  return rule.addResult(getElementTypeOrSelf(op.getInput()), *sizes);
}
