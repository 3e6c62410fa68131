//===- Conv.cpp - Describes a convolution or its gradients to oneDNN ------===//
//
// A convolution reads a *wide* tensor through a sliding window and gives a
// *narrow* one. A transposed convolution goes the other way with the same
// weight, so its gradients are those of a plain one with the roles exchanged.
//
//===----------------------------------------------------------------------===//

#include "Problem.h"

#include <algorithm>
#include <numeric>

using namespace mlir::nvprims;
using namespace mlir::nvprims::runtime;
using dnnl::memory;
using Kind = abi::CallInfo::Kind;

namespace {

struct Geometry {
  Geometry(const abi::CallInfo &info, const Operands &operands);

  Role wideRole, narrowRole, weightRole;
  /// `wide` leaves out what lies past the last window.
  Tensor wide, narrow, weight;
  memory::dims strides, gaps, before, after;
};

} // namespace

Geometry::Geometry(const abi::CallInfo &info, const Operands &operands)
    : strides(info.stride), before(info.padding) {
  // The forward op's input and output, or their gradients.
  Role input = Lhs, output = Result;
  weightRole = Rhs;
  if (info.kind == Kind::ConvBackwardInput)
    std::swap(input, output);
  if (info.kind == Kind::ConvBackwardWeight)
    std::tie(output, input, weightRole) = std::tuple(Lhs, Rhs, Result);
  wideRole = info.transposed ? output : input;
  narrowRole = info.transposed ? input : output;
  wide = *operands.tensors[wideRole];
  narrow = *operands.tensors[narrowRole];
  weight = *operands.tensors[weightRole];

  for (size_t i = 0; i < strides.size(); ++i) {
    gaps.push_back(info.dilation[i] - 1);
    int64_t window = (weight.sizes[i + 2] - 1) * info.dilation[i] + 1;
    int64_t reach = (narrow.sizes[i + 2] - 1) * strides[i] + window - before[i];
    int64_t &size = wide.sizes[i + 2];
    // Less than a stride may be left over after the last window.
    size = std::min(size, reach + strides[i] - 1);
    after.push_back(std::max(reach - size, int64_t(0)));
    if (size + before[i] - reach < strides[i])
      after.back() = std::max(after.back(), before[i]);
  }
}

Tensor runtime::getReachedResult(const abi::CallInfo &info,
                                 const Operands &operands) {
  if (info.kind != Kind::Conv || !info.transposed)
    return *operands.tensors[Result];
  return Geometry(info, operands).wide;
}

/// [narrow, wide / groups, kernel...] -> [groups, narrow / groups, ...]
static Tensor splitGroups(Tensor weight, int64_t groups) {
  if (groups == 1)
    return weight;
  ++weight.rank;
  std::shift_right(weight.sizes, weight.sizes + weight.rank, 1);
  std::shift_right(weight.strides, weight.strides + weight.rank, 1);
  weight.sizes[0] = groups;
  weight.sizes[1] /= groups;
  weight.strides[0] = weight.sizes[1] * weight.strides[1];
  return weight;
}

/// oneDNN's fastest kernels keep channels innermost.
static memory::desc describeChannelsLast(Tensor tensor, bool widen) {
  std::vector<int64_t> order(tensor.rank);
  std::iota(order.begin(), order.end(), 0);
  std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  makeDense(tensor, order);
  return describeMemory(tensor, widen);
}

Problem runtime::describeConv(const abi::CallInfo &info,
                              const Operands &operands) {
  Geometry g(info, operands);
  Tensor weight = splitGroups(g.weight, info.groups);
  const std::optional<Tensor> &bias = operands.tensors[Bias];
  const std::optional<Tensor> &residual = operands.tensors[Residual];
  bool isDeconvolution = info.kind == Kind::Conv && info.transposed;
  if (isDeconvolution) {
    int axis = info.groups > 1;
    std::swap(weight.sizes[axis], weight.sizes[axis + 1]);
    std::swap(weight.strides[axis], weight.strides[axis + 1]);
  }

  Problem problem;
  auto bind = [&](int wide, int narrow, int weights) {
    problem.arguments = {{wide, g.wideRole, g.wide},
                         {narrow, g.narrowRole, g.narrow},
                         {weights, g.weightRole, weight}};
  };
  // oneDNN's bf16 kernel sorts a row by its phase in the stride, and reads
  // uninitialised memory for a phase that has no element.
  bool lacksPhases = g.weightRole == Result &&
                     g.wide.sizes[g.wide.rank - 1] < g.strides.back();
  auto describe = [&](int, bool widen) -> dnnl::primitive_desc {
    widen |= lacksPhases;
    memory::desc wide = describeChannelsLast(g.wide, widen);
    memory::desc narrow = describeChannelsLast(g.narrow, widen);
    memory::desc weights = describeAnyLayout(weight, widen), none;
    memory::desc biases = bias ? describeAnyLayout(*bias, widen) : none;
    dnnl::primitive_attr attributes =
        getAttributes(residual ? describeChannelsLast(*residual, widen) : none);
    constexpr auto direct = dnnl::algorithm::convolution_direct;
    constexpr bool allowEmpty = true;

    if (isDeconvolution) {
      bind(DNNL_ARG_DST, DNNL_ARG_SRC, DNNL_ARG_WEIGHTS);
      return dnnl::deconvolution_forward::primitive_desc(
          getEngine(), dnnl::prop_kind::forward_inference,
          dnnl::algorithm::deconvolution_direct, narrow, weights, biases, wide,
          g.strides, g.gaps, g.before, g.after, attributes, allowEmpty);
    }
    bool isForward = g.narrowRole == Result;
    dnnl::convolution_forward::primitive_desc forward(
        getEngine(),
        isForward ? dnnl::prop_kind::forward_inference
                  : dnnl::prop_kind::forward_training,
        direct, wide, weights, biases, narrow, g.strides, g.gaps, g.before,
        g.after, attributes, allowEmpty);
    if (isForward || !forward) {
      bind(DNNL_ARG_SRC, DNNL_ARG_DST, DNNL_ARG_WEIGHTS);
      return forward;
    }
    if (g.wideRole == Result) {
      bind(DNNL_ARG_DIFF_SRC, DNNL_ARG_DIFF_DST, DNNL_ARG_WEIGHTS);
      return dnnl::convolution_backward_data::primitive_desc(
          getEngine(), direct, wide, weights, narrow, g.strides, g.gaps,
          g.before, g.after, forward, attributes, allowEmpty);
    }
    bind(DNNL_ARG_SRC, DNNL_ARG_DIFF_DST, DNNL_ARG_DIFF_WEIGHTS);
    return dnnl::convolution_backward_weights::primitive_desc(
        getEngine(), direct, wide, weights, narrow, g.strides, g.gaps, g.before,
        g.after, forward, attributes, allowEmpty);
  };
  problem.primitive = choosePrimitive(1, describe);
  if (bias)
    problem.arguments.push_back({DNNL_ARG_BIAS, Bias, *bias});
  if (residual)
    problem.arguments.push_back({kResidualId, Residual, *residual});
  return problem;
}
