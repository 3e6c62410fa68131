//===- Libraries.cpp - PyTorch's matmul, convolution and generator --------===//

#include "Libraries.h"

#include "Item.h"

#include <algorithm>
#include <optional>

using namespace mlir::nvprims;
using namespace mlir::nvprims::torch;
using CallKind = abi::CallInfo::Kind;

namespace {
/// Kernels apply every epilogue but the bias of a matmul.
struct Operands {
  Operands(const abi::CallInfo &call, const int64_t *slots) {
    first = runtime::readSlots(call.operands[0], slots);
    second = runtime::readSlots(call.operands[1], slots);
    if (call.kind == CallKind::Matmul && call.operands[2].getNumSlots())
      bias = runtime::readSlots(call.operands[2], slots);
    result = runtime::readSlots(call.results[0], slots);
  }
  Tensor first, second, result;
  std::optional<Tensor> bias;
};

struct MatmulFunctions {
  explicit MatmulFunctions(const std::string &device) {
    std::string prefix = "aoti_torch_" + device;
    requireAtenFunction(plain[0], prefix + "_mm_out");
    requireAtenFunction(plain[1], prefix + "_bmm_out");
    requireAtenFunction(biased[0], prefix + "_addmm_out");
    requireAtenFunction(biased[1], prefix + "_baddbmm_out");
  }
  /// For rank 2 and for rank 3. The result comes first.
  int32_t (*plain[2])(Handle, Handle, Handle);
  int32_t (*biased[2])(Handle, Handle, Handle, Handle, double, double);
};
} // namespace

static const MatmulFunctions &getMatmulFunctions(TorchDevice device) {
  if (device.isCuda()) {
    static const MatmulFunctions cuda("cuda");
    return cuda;
  }
  static const MatmulFunctions cpu("cpu");
  return cpu;
}

/// Returns `tensor` with its first `count` axes as one, if strides can say
/// that.
static std::optional<Tensor> mergeAxes(Tensor tensor, int count) {
  int64_t size = 1, stride = tensor.strides[count - 1];
  for (int axis = count - 1; axis >= 0; --axis) {
    if (size == 1)
      stride = tensor.strides[axis];
    else if (tensor.sizes[axis] != 1 && tensor.strides[axis] != size * stride)
      return std::nullopt;
    size *= tensor.sizes[axis];
  }
  std::shift_left(tensor.sizes, tensor.sizes + tensor.rank, count - 1);
  std::shift_left(tensor.strides, tensor.strides + tensor.rank, count - 1);
  tensor.rank -= count - 1;
  tensor.sizes[0] = size;
  tensor.strides[0] = stride;
  return tensor;
}

/// Returns a tensor of rank at most 3. If that takes a copy, it is row-major.
static TorchTensor mergeBatch(const Tensor &tensor, TorchDevice device,
                              bool isRead) {
  if (tensor.rank <= 3)
    return TorchTensor::wrap(tensor, device);
  if (std::optional<Tensor> merged = mergeAxes(tensor, tensor.rank - 2))
    return TorchTensor::wrap(*merged, device);
  Tensor dense = tensor;
  runtime::makeDense(dense);
  TorchTensor copy = TorchTensor::allocate(dense, device);
  if (isRead)
    copy.copyFrom(TorchTensor::wrap(tensor, device));
  return copy.retype(mergeAxes(dense, dense.rank - 2).value_or(dense));
}

/// One tall product is faster than a batch that shares its right side.
static void foldBatchIntoRows(Operands &operands) {
  Tensor &rhs = operands.second;
  int batch = rhs.rank - 2;
  if (!batch || std::count(rhs.strides, rhs.strides + batch, 0) != batch)
    return;
  std::optional<Tensor> lhs = mergeAxes(operands.first, batch + 1);
  std::optional<Tensor> result = mergeAxes(operands.result, batch + 1);
  if (!lhs || !result)
    return;
  std::shift_left(rhs.sizes, rhs.sizes + rhs.rank, batch);
  std::shift_left(rhs.strides, rhs.strides + rhs.rank, batch);
  rhs.rank = 2;
  operands.first = *lhs;
  operands.result = *result;
}

static void multiply(Operands operands, TorchDevice device) {
  foldBatchIntoRows(operands);
  TorchTensor lhs = mergeBatch(operands.first, device, /*isRead=*/true);
  TorchTensor rhs = mergeBatch(operands.second, device, /*isRead=*/true);
  TorchTensor result = mergeBatch(operands.result, device, /*isRead=*/false);
  const MatmulFunctions &functions = getMatmulFunctions(device);
  bool isBatched = operands.result.rank > 2;
  checkAten(
      operands.bias
          ? functions.biased[isBatched](
                result.get(), TorchTensor::wrap(*operands.bias, device).get(),
                lhs.get(), rhs.get(), /*beta=*/1, /*alpha=*/1)
          : functions.plain[isBatched](result.get(), lhs.get(), rhs.get()),
      "multiply matrices");
  if (result.getData() == operands.result.data)
    return;
  Tensor dense = operands.result;
  runtime::makeDense(dense);
  TorchTensor::wrap(operands.result, device).copyFrom(result.retype(dense));
}

static TorchTensor convolve(const abi::CallInfo &call, const Operands &operands,
                            TorchDevice device) {
  const auto &[first, second, result, bias] = operands;
  bool isForInput = call.kind == CallKind::ConvBackwardInput;
  bool isForWeight = call.kind == CallKind::ConvBackwardWeight;
  const Tensor &input = isForInput ? result : isForWeight ? second : first;
  const Tensor &weight = isForWeight ? result : second;
  const Tensor &output = call.kind == CallKind::Conv ? result : first;
  std::vector<int64_t> outputPadding(call.stride.size());
  for (size_t i = 0; call.transposed && i < outputPadding.size(); ++i)
    outputPadding[i] =
        output.sizes[i + 2] -
        ((input.sizes[i + 2] - 1) * call.stride[i] - 2 * call.padding[i] +
         call.dilation[i] * (weight.sizes[i + 2] - 1) + 1);

  // A gradient needs only the sizes and the layout of the tensor that it is
  // for.
  auto get = [&](const Tensor &tensor) {
    return &tensor == &operands.result ? TorchTensor::allocate(tensor, device)
                                       : TorchTensor::wrap(tensor, device);
  };
  std::vector<Item> arguments = {get(input),
                                 get(weight),
                                 Item(),
                                 Item::ofIntegers(call.stride),
                                 Item::ofIntegers(call.padding),
                                 Item::ofIntegers(call.dilation),
                                 Item(Item::Kind::Bool, call.transposed),
                                 Item::ofIntegers(outputPadding),
                                 Item(Item::Kind::Integer, call.groups)};
  static const DispatchedOp forward = {
      "aten::convolution",
      "",
      {"T", "T", "?T", "[i", "[i", "[i", "b", "[i", "i"},
      {"T"}};
  static const DispatchedOp backward = {
      "aten::convolution_backward",
      "",
      {"T", "T", "T", "?[i", "[i", "[i", "[i", "b", "[i", "i", "[b"},
      {"T", "T", "T"}};
  if (call.kind != CallKind::Conv) {
    arguments.insert(arguments.begin(), get(output));
    arguments.push_back(
        Item::ofIntegers(std::array<int64_t, 3>{isForInput, isForWeight, 0}));
  }
  std::vector<Item> results;
  checkAten((call.kind == CallKind::Conv ? forward : backward)
                .call(arguments, results),
            "convolve");
  return std::move(results[isForWeight].tensor);
}

void torch::callLibrary(const abi::CallInfo &call, const int64_t *slots,
                        const Stream &stream) {
  Operands operands(call, slots);
  if (runtime::getNumElements(operands.result) == 0)
    return;
  stream.run([&call, operands, device = stream.getDevice()] {
    if (call.kind == CallKind::Matmul)
      multiply(operands, device);
    else
      TorchTensor::wrap(operands.result, device)
          .copyFrom(convolve(call, operands, device));
  });
}

TorchTensor torch::callForResult(const abi::CallInfo &call,
                                 const int64_t *slots, const Stream &stream) {
  Operands operands(call, slots);
  if (stream.putsWorkOff() || runtime::getNumElements(operands.result) == 0)
    return {};
  TorchTensor result = convolve(call, operands, stream.getDevice());
  std::span<const int64_t> strides = getStrides(operands.result);
  bool fits = result.hasStrides(strides) && result.getStorageOffset() == 0;
  return fits ? result : result.copy(strides, stream.getDevice());
}

void torch::drawSeed(void *destination, const Stream &stream) {
  stream.run([destination, device = stream.getDevice()] {
    static const DispatchedOp draw = {
        "aten::random_", "from", {"T", "i", "?i", "?c"}, {"T"}};
    Tensor seed = nvprimsTensorMake(destination, NvprimsInt64, 0, nullptr);
    std::vector<Item> results;
    checkAten(draw.call(std::array<Item, 4>{TorchTensor::wrap(seed, device),
                                            {Item::Kind::Integer, INT64_MIN}},
                        results),
              "draw a seed");
  });
}
