//===- Matmul.cpp - Describes a matmul to oneDNN --------------------------===//

#include "Problem.h"

#include <algorithm>

using namespace mlir::nvprims;
using namespace mlir::nvprims::runtime;

static void eraseAxis(Tensor &tensor, int axis) {
  std::shift_left(tensor.sizes + axis, tensor.sizes + tensor.rank, 1);
  std::shift_left(tensor.strides + axis, tensor.strides + tensor.rank, 1);
  --tensor.rank;
}

/// Whether `axis` and the one after it can be walked as one.
static bool canMerge(const Tensor &tensor, int axis) {
  return tensor.sizes[axis] == 1 || tensor.sizes[axis + 1] == 1 ||
         tensor.strides[axis] ==
             tensor.strides[axis + 1] * tensor.sizes[axis + 1];
}

static void merge(Tensor &tensor, int axis) {
  if (tensor.sizes[axis + 1] == 1)
    tensor.strides[axis + 1] = tensor.strides[axis];
  tensor.sizes[axis + 1] *= tensor.sizes[axis];
  eraseAxis(tensor, axis);
}

static void transpose(Tensor &tensor) {
  std::swap(tensor.sizes[tensor.rank - 2], tensor.sizes[tensor.rank - 1]);
  std::swap(tensor.strides[tensor.rank - 2], tensor.strides[tensor.rank - 1]);
}

/// Leaves as few batch axes as the strides allow. Those over which `rhs` is
/// shared join the rows, or else get size 1, which oneDNN broadcasts.
static void simplifyBatch(Tensor &rhs, const std::vector<Tensor *> &withRows) {
  for (int axis = rhs.rank - 3; axis >= 0; --axis) {
    bool joinsRows = axis == rhs.rank - 3;
    bool isShared = rhs.strides[axis] == 0 || rhs.sizes[axis] == 1;
    if (!(joinsRows ? isShared : canMerge(rhs, axis)) ||
        !std::ranges::all_of(withRows,
                             [&](Tensor *t) { return canMerge(*t, axis); }))
      continue;
    (joinsRows ? eraseAxis : merge)(rhs, axis);
    for (Tensor *tensor : withRows)
      merge(*tensor, axis);
  }
  Tensor &lhs = *withRows.front();
  for (int axis = 0; axis < rhs.rank - 2; ++axis) {
    if (rhs.strides[axis] == 0)
      rhs.sizes[axis] = 1;
    else if (lhs.strides[axis] == 0)
      lhs.sizes[axis] = 1;
  }
}

/// Returns `tensor`'s own layout if it is a batch of matrices in the sense of
/// BLAS, and otherwise a row-major one.
static Tensor getBlasLayout(Tensor tensor, bool mayBeTransposed) {
  Tensor dense = tensor;
  makeDense(dense);
  if (haveSameStrides(tensor, dense) || mayOverlapItself(tensor))
    return dense;
  // The stride of an axis of size 1 is arbitrary, but oneDNN reads it.
  int rows = tensor.rank - 2, columns = tensor.rank - 1;
  int64_t span = getSpan(tensor) / getByteWidth(tensor.dtype);
  for (int axis = 0; axis < tensor.rank; ++axis)
    span = std::max(span, tensor.sizes[axis] > 1
                              ? tensor.strides[axis] * tensor.sizes[axis]
                              : 0);
  for (int axis = 0; axis < tensor.rank; ++axis)
    if (tensor.sizes[axis] == 1)
      tensor.strides[axis] = axis == columns ? 1 : span;
  if (tensor.sizes[rows] == 1 || tensor.sizes[columns] == 1)
    return dense;
  if (tensor.strides[columns] == 1 ||
      (mayBeTransposed && tensor.strides[rows] == 1))
    return tensor;
  return dense;
}

/// Without AVX-512, oneDNN reads the operands of a small product where they
/// lie. If the terms of a sum are then a multiple of 2 KiB apart, they share a
/// few of the cache's sets, and the product takes twice as long. So such an
/// operand, whose terms lie along `axis`, gets a copy with a line more in each
/// row.
static Tensor spreadOverSets(Tensor matrix, int axis, const Tensor &result) {
  constexpr int64_t kCrowdedStride = 512, kLine = 16, kLeastUses = 64;
  constexpr double kLeastReadInPlace = 0.0038;
  if (matrix.rank != 2 || getByteWidth(matrix.dtype) != sizeof(float) ||
      matrix.strides[axis] % kCrowdedStride != 0 || hasAvx512())
    return matrix;
  auto rows = static_cast<double>(result.sizes[0]);
  auto columns = static_cast<double>(result.sizes[1]);
  if (result.sizes[axis] >= kLeastUses && matrix.sizes[axis] >= kLeastUses &&
      1 / rows + 1 / columns >= kLeastReadInPlace)
    matrix.strides[axis] += kLine;
  return matrix;
}

Problem runtime::describeMatmul(const Operands &operands) {
  Tensor lhs = *operands.tensors[Lhs], rhs = *operands.tensors[Rhs];
  Tensor result = *operands.tensors[Result];
  std::optional<Tensor> bias = operands.tensors[Bias];
  std::optional<Tensor> residual = operands.tensors[Residual];
  Role lhsRole = Lhs, rhsRole = Rhs;
  if (operands.isInPlace)
    residual.reset();

  // oneDNN writes only rows, so a transposed result is rhs^T lhs^T. That has no
  // place for a bias, nor for packing the weights.
  int last = result.rank - 1;
  if (result.sizes[last] > 1 && result.sizes[last - 1] > 1 &&
      result.strides[last - 1] == 1 && !bias && !operands.isConstant[Rhs]) {
    std::swap(lhs, rhs);
    std::swap(lhsRole, rhsRole);
    for (Tensor *tensor : {&lhs, &rhs, &result})
      transpose(*tensor);
    if (residual)
      transpose(*residual);
  }

  std::vector<Tensor *> withRows = {&lhs, &result};
  if (residual)
    withRows.push_back(&*residual);
  simplifyBatch(rhs, withRows);

  Problem problem;
  problem.arguments = {{DNNL_ARG_SRC, lhsRole, lhs},
                       {DNNL_ARG_WEIGHTS, rhsRole, rhs},
                       {DNNL_ARG_DST, Result, result}};
  if (residual)
    problem.arguments.push_back({kResidualId, Residual, *residual});
  if (bias) {
    Tensor row = *bias;
    row.rank = result.rank;
    std::fill_n(row.sizes, row.rank, 1);
    std::fill_n(row.strides, row.rank, bias->sizes[0] * bias->strides[0]);
    row.sizes[row.rank - 1] = bias->sizes[0];
    row.strides[row.rank - 1] = bias->strides[0];
    problem.arguments.push_back({DNNL_ARG_BIAS, Bias, row});
    makeDense(*(bias = row));
  }

  enum Attempt { AsTheyLie, DenseResult, AllDense, NumAttempts };
  problem.primitive =
      choosePrimitive(NumAttempts, [&](int attempt, bool widen) {
        auto describe = [&](Tensor tensor, bool isDense) {
          if (isDense)
            makeDense(tensor);
          return describeMemory(getBlasLayout(tensor, false), widen);
        };
        auto describeOperand = [&](Tensor tensor, int axis) {
          if (attempt == AllDense)
            return describe(tensor, true);
          return describeMemory(
              spreadOverSets(getBlasLayout(tensor, true), axis, result), widen);
        };
        dnnl::memory::desc none;
        return dnnl::matmul::primitive_desc(
            getEngine(), describeOperand(lhs, 1),
            operands.isConstant[rhsRole] && attempt != AllDense
                ? describeAnyLayout(rhs, widen)
                : describeOperand(rhs, 0),
            bias ? describeMemory(*bias, widen) : none,
            describe(result, attempt != AsTheyLie || residual),
            getAttributes(residual ? describe(*residual, true) : none,
                          operands.isInPlace),
            /*allow_empty=*/true);
      });
  return problem;
}
