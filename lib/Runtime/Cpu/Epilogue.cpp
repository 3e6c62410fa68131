//===- Epilogue.cpp - Bias, residual and activation, element by element ---===//

#include "Epilogue.h"

#include "Float16.h"
#include "Runtime/Threads.h"

#include <algorithm>
#include <cmath>
#include <numbers>

using namespace mlir::nvprims;
using namespace mlir::nvprims::runtime;

static float load(const Tensor &tensor, int64_t offset) {
  if (tensor.dtype == NvprimsFloat32)
    return static_cast<const float *>(tensor.data)[offset];
  uint16_t bits = static_cast<const uint16_t *>(tensor.data)[offset];
  return tensor.dtype == NvprimsFloat16 ? widenFloat16(bits)
                                        : widenBFloat16(bits);
}

static void store(const Tensor &tensor, int64_t offset, float value) {
  if (tensor.dtype == NvprimsFloat32)
    static_cast<float *>(tensor.data)[offset] = value;
  else
    static_cast<uint16_t *>(tensor.data)[offset] =
        tensor.dtype == NvprimsFloat16 ? roundToFloat16(value)
                                       : roundToBFloat16(value);
}

static float activate(abi::Activation activation, float x) {
  // std::max and std::clamp return their first argument when it is NaN.
  switch (activation) {
  case abi::Activation::None:
    return x;
  case abi::Activation::Relu:
    return std::max(x, 0.0F);
  case abi::Activation::Relu6:
    return std::clamp(x, 0.0F, 6.0F);
  case abi::Activation::Gelu:
    return 0.5F * x * (1 + std::erf(x / std::numbers::sqrt2_v<float>));
  case abi::Activation::GeluTanh:
    return 0.5F * x *
           (1 + std::tanh(0.7978845608F * (x + 0.044715F * x * x * x)));
  case abi::Activation::Silu:
    return x / (1 + std::exp(-x));
  case abi::Activation::Sigmoid:
    return 1 / (1 + std::exp(-x));
  case abi::Activation::Tanh:
    return std::tanh(x);
  case abi::Activation::HardSwish:
    return x * std::clamp(x + 3, 0.0F, 6.0F) / 6;
  case abi::Activation::HardSigmoid:
    return std::clamp(x + 3, 0.0F, 6.0F) / 6;
  }
  __builtin_unreachable();
}

void runtime::applyEpilogue(const float *sums, const Operands &operands,
                            int biasAxis) {
  const Tensor &result = *operands.tensors[Result];
  const std::optional<Tensor> &bias = operands.tensors[Bias];
  const std::optional<Tensor> &residual = operands.tensors[Residual];
  int64_t count = getNumElements(result);
  constexpr int64_t kCyclesPerElement = 50;
  parallelFor(count, count * kCyclesPerElement, [&](int64_t i, int64_t end) {
    for (; i < end; ++i) {
      float value = sums[i];
      int64_t resultOffset = 0, residualOffset = 0, rest = i;
      for (int axis = result.rank - 1; axis >= 0; --axis) {
        int64_t index = rest % result.sizes[axis];
        rest /= result.sizes[axis];
        resultOffset += index * result.strides[axis];
        if (residual)
          residualOffset += index * residual->strides[axis];
        if (bias && axis == biasAxis)
          value += load(*bias, index * bias->strides[0]);
      }
      if (residual)
        value += load(*residual, residualOffset);
      store(result, resultOffset, activate(operands.activation, value));
    }
  });
}

void runtime::activateInPlace(const Tensor &result,
                              abi::Activation activation) {
  int64_t count = getNumElements(result);
  constexpr int64_t kCyclesPerElement = 4;
  parallelFor(count, count * kCyclesPerElement, [&](int64_t i, int64_t end) {
    for (; i < end; ++i)
      store(result, i, activate(activation, load(result, i)));
  });
}
