//===- Problem.h - A library call in oneDNN's terms -----------------------===//

#ifndef NVPRIMS_LIB_RUNTIME_CPU_PROBLEM_H
#define NVPRIMS_LIB_RUNTIME_CPU_PROBLEM_H

#include "Runtime/Tensor.h"

#include "oneapi/dnnl/dnnl.hpp"

#include <array>
#include <functional>

namespace mlir::nvprims::runtime {

/// The tensors of a library call. Lhs and Rhs are its first two operands.
enum Role { Lhs, Rhs, Bias, Residual, Result, NumRoles };

template <typename T>
using ByRole = std::array<T, NumRoles>;

/// The sizes and strides of one library call.
struct Operands {
  ByRole<std::optional<Tensor>> tensors;
  ByRole<bool> isConstant = {};
  abi::Activation activation = abi::Activation::None;
  /// The residual is the result's own memory, and both are row-major.
  bool isInPlace = false;
};

/// A primitive, and how it sees the call's tensors. The primitive may want
/// another layout or type than a tensor has.
struct Problem {
  struct Argument {
    /// One of DNNL_ARG_*.
    int id;
    Role role;
    /// The tensor with the primitive's axes.
    Tensor view;
  };
  dnnl::primitive_desc primitive;
  std::vector<Argument> arguments;
};

/// No tensor may be empty.
Problem describeMatmul(const Operands &operands);
Problem describeConv(const abi::CallInfo &info, const Operands &operands);

/// Returns the part of a transposed convolution's result that its input
/// reaches, which a large output padding makes less than the whole.
Tensor getReachedResult(const abi::CallInfo &info, const Operands &operands);

const dnnl::engine &getEngine();

/// Asks oneDNN, so that ONEDNN_MAX_CPU_ISA applies here too.
bool hasAvx512();

/// The id of the residual among a primitive's arguments.
inline constexpr int kResidualId =
    DNNL_ARG_ATTR_MULTIPLE_POST_OP(0) | DNNL_ARG_SRC_1;

/// Describes `tensor` as it lies, with its own type or else f32.
dnnl::memory::desc describeMemory(const Tensor &tensor, bool widen = false);

/// Describes `tensor`'s shape, and leaves the layout to the primitive.
dnnl::memory::desc describeAnyLayout(const Tensor &tensor, bool widen);

/// Adds `residual`, unless it is a zero descriptor, or else the old result
/// where that `isInPlace`.
dnnl::primitive_attr getAttributes(const dnnl::memory::desc &residual,
                                   bool isInPlace = false);

/// Calls `describe(attempt, widen)` for attempts [0, count), with the tensors'
/// own types and then with f32. Returns the first primitive that is not one of
/// oneDNN's slow reference kernels, or else any that exists.
dnnl::primitive_desc choosePrimitive(
    int count,
    const std::function<dnnl::primitive_desc(int attempt, bool widen)>
        &describe);

} // namespace mlir::nvprims::runtime

#endif // NVPRIMS_LIB_RUNTIME_CPU_PROBLEM_H
