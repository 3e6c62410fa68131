//===- Cublas.cpp - Matmul through cuBLASLt -------------------------------===//
//
// cuBLAS is column-major, so it sees a row-major matrix as its transpose. It is
// asked for the transpose of the result: rhs^T lhs^T.
//
//===----------------------------------------------------------------------===//

#include "CudaLibrary.h"

#include <cublasLt.h>
#include <utility>

using namespace mlir::nvprims;
using namespace mlir::nvprims::runtime;
using namespace mlir::nvprims::runtime::cuda;

/// What NVIDIA recommends for Hopper and later.
static constexpr uint64_t kWorkspaceBytes = 32 << 20;

#define NVPRIMS_CUBLAS_FUNCTIONS(X)                                            \
  X(cublasLtCreate)                                                            \
  X(cublasLtDestroy)                                                           \
  X(cublasLtGetStatusString)                                                   \
  X(cublasLtMatmul)                                                            \
  X(cublasLtMatmulAlgoGetHeuristic)                                            \
  X(cublasLtMatmulDescInit_internal)                                           \
  X(cublasLtMatmulDescSetAttribute)                                            \
  X(cublasLtMatmulPreferenceInit_internal)                                     \
  X(cublasLtMatmulPreferenceSetAttribute)                                      \
  X(cublasLtMatrixLayoutInit_internal)                                         \
  X(cublasLtMatrixLayoutSetAttribute)

namespace {
struct Types {
  cudaDataType data, scale;
  cublasComputeType_t compute;
};

/// The last two axes of a tensor, as cuBLAS sees them.
struct Matrix {
  cublasOperation_t operation;
  int64_t rows, columns, leading;
};
} // namespace

static Types getTypes(abi::DType dtype) {
  switch (dtype) {
  case abi::DType::Float16:
    return {CUDA_R_16F, CUDA_R_32F, CUBLAS_COMPUTE_32F};
  case abi::DType::BFloat16:
    return {CUDA_R_16BF, CUDA_R_32F, CUBLAS_COMPUTE_32F};
  case abi::DType::Float64:
    return {CUDA_R_64F, CUDA_R_64F, CUBLAS_COMPUTE_64F};
  case abi::DType::Complex64:
    return {CUDA_C_32F, CUDA_C_32F, CUBLAS_COMPUTE_32F};
  case abi::DType::Complex128:
    return {CUDA_C_64F, CUDA_C_64F, CUBLAS_COMPUTE_64F};
  default:
    return {CUDA_R_32F, CUDA_R_32F, CUBLAS_COMPUTE_32F};
  }
}

static std::optional<Matrix> getMatrix(const DeviceTensor &tensor) {
  int64_t rank = tensor.getRank();
  for (auto [inner, outer] :
       {std::pair(rank - 1, rank - 2), std::pair(rank - 2, rank - 1)}) {
    int64_t rows = tensor.sizes[inner], columns = tensor.sizes[outer];
    int64_t leading = columns == 1 ? rows : tensor.strides[outer];
    if ((rows == 1 || tensor.strides[inner] == 1) && leading >= rows)
      return Matrix{inner > outer ? CUBLAS_OP_N : CUBLAS_OP_T, rows, columns,
                    leading};
  }
  return std::nullopt;
}

/// Merges neighbouring batch axes where all three tensors allow it, and leaves
/// at least one.
static void mergeBatchAxes(std::span<DeviceTensor> tensors) {
  for (DeviceTensor &tensor : tensors) {
    tensor.sizes.insert(tensor.sizes.begin(), 1);
    tensor.strides.insert(tensor.strides.begin(), 0);
  }
  for (int64_t axis = tensors[0].getRank() - 3; axis > 0; --axis) {
    bool merges = true;
    for (DeviceTensor &t : tensors)
      merges &= t.sizes[axis - 1] == 1 || t.sizes[axis] == 1 ||
                t.strides[axis - 1] == t.strides[axis] * t.sizes[axis];
    if (!merges)
      continue;
    for (DeviceTensor &t : tensors) {
      if (t.sizes[axis] != 1)
        t.strides[axis - 1] = t.strides[axis];
      t.sizes[axis - 1] *= t.sizes[axis];
      t.sizes.erase(t.sizes.begin() + axis);
      t.strides.erase(t.strides.begin() + axis);
    }
  }
}

/// The largest power of two, up to 256, that divides every matrix's address.
static uint32_t getAlignment(const DeviceTensor &tensor) {
  uint64_t bits = reinterpret_cast<uint64_t>(tensor.data) | 256;
  for (int64_t axis = 0; axis < tensor.getRank() - 2; ++axis)
    if (tensor.sizes[axis] != 1)
      bits |= tensor.strides[axis] * abi::getByteWidth(tensor.dtype);
  return bits & -bits;
}

namespace {
class Cublas final : public VendorLibrary {
public:
  Cublas() {
    void *library =
        openVendorLibrary("libcublasLt.so." + std::to_string(CUBLAS_VER_MAJOR));
#define NVPRIMS_LOAD(name)                                                     \
  name = reinterpret_cast<decltype(name)>(findVendorFunction(library, #name));
    NVPRIMS_CUBLAS_FUNCTIONS(NVPRIMS_LOAD)
#undef NVPRIMS_LOAD
    check(cublasLtCreate(&handle));
  }

  ~Cublas() override { cublasLtDestroy(handle); }

  void run(const abi::CallInfo &, std::span<const DeviceTensor> tensors,
           Workspace &work) override {
    const DeviceTensor &result = tensors.back();
    std::vector<int64_t> rowMajor = getRowMajorOrder(result.getRank());
    // In cuBLAS's order: A, B and D.
    DeviceTensor matrices[] = {tensors[1], tensors[0], result};
    for (DeviceTensor &operand : std::span(matrices, 2))
      if (!getMatrix(operand))
        operand = work.pack(operand, rowMajor);
    std::optional<Matrix> target = getMatrix(result);
    bool inPlace = target && target->operation == CUBLAS_OP_N;
    DeviceTensor product = matrices[2] =
        inPlace ? result : work.allocateLike(result, rowMajor);

    // The bias epilogue is not there for every type, nor for a batch.
    DeviceTensor bias = tensors[2];
    mergeBatchAxes(matrices);
    bool addsToResult =
        bias.data && (result.dtype >= abi::DType::Float64 ||
                      matrices[2].getRank() > 3 || matrices[2].sizes[0] > 1);
    if (addsToResult)
      work.fill(std::exchange(bias, {}), product);
    else if (bias.data)
      bias = work.pack(bias, getRowMajorOrder(1));
    multiply(matrices, bias.data, addsToResult, work);
    if (!inPlace)
      work.copy(product, result);
  }

private:
  void check(cublasStatus_t status) const {
    if (status != CUBLAS_STATUS_SUCCESS)
      throw Error{NvprimsErrorDevice, std::string("cuBLASLt failed: ") +
                                          cublasLtGetStatusString(status)};
  }

  template <typename Setter, typename Object, typename Name, typename T>
  void set(Setter setter, Object &object, Name name, T value) const {
    check(setter(&object, name, &value, sizeof(value)));
  }

  /// cuBLAS takes the innermost batch axis, and a loop the others.
  void multiply(std::span<const DeviceTensor, 3> matrices, const void *bias,
                bool addsToResult, Workspace &work) {
    const DeviceTensor &result = matrices[2];
    Types types = getTypes(result.dtype);
    int64_t batchAxis = result.getRank() - 3;

    cublasLtMatmulDescOpaque_t operation;
    cublasLtMatmulPreferenceOpaque_t preference;
    cublasLtMatrixLayoutOpaque_t layouts[3];
    check(cublasLtMatmulDescInit_internal(&operation, sizeof(operation),
                                          types.compute, types.scale));
    check(
        cublasLtMatmulPreferenceInit_internal(&preference, sizeof(preference)));
    for (int i = 0; i < 3; ++i) {
      Matrix matrix = *getMatrix(matrices[i]);
      check(cublasLtMatrixLayoutInit_internal(&layouts[i], sizeof(layouts[i]),
                                              types.data, matrix.rows,
                                              matrix.columns, matrix.leading));
      set(cublasLtMatrixLayoutSetAttribute, layouts[i],
          CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, int32_t(result.sizes[batchAxis]));
      set(cublasLtMatrixLayoutSetAttribute, layouts[i],
          CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET,
          matrices[i].strides[batchAxis]);
      if (i < 2)
        set(cublasLtMatmulDescSetAttribute, operation,
            i ? CUBLASLT_MATMUL_DESC_TRANSB : CUBLASLT_MATMUL_DESC_TRANSA,
            matrix.operation);
    }
    if (bias) {
      set(cublasLtMatmulDescSetAttribute, operation,
          CUBLASLT_MATMUL_DESC_EPILOGUE, CUBLASLT_EPILOGUE_BIAS);
      set(cublasLtMatmulDescSetAttribute, operation,
          CUBLASLT_MATMUL_DESC_BIAS_POINTER, bias);
    }
    for (auto [name, i] :
         {std::pair(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, 0),
          std::pair(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, 1),
          std::pair(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, 2),
          std::pair(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, 2)})
      set(cublasLtMatmulPreferenceSetAttribute, preference, name,
          getAlignment(matrices[i]));
    set(cublasLtMatmulPreferenceSetAttribute, preference,
        CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, kWorkspaceBytes);
    // Partial sums of a 16-bit float stay in f32.
    set(cublasLtMatmulPreferenceSetAttribute, preference,
        CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK,
        uint32_t(CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE));

    cublasLtMatmulHeuristicResult_t best = {};
    int found = 0;
    check(cublasLtMatmulAlgoGetHeuristic(handle, &operation, &layouts[0],
                                         &layouts[1], &layouts[2], &layouts[2],
                                         &preference, 1, &best, &found));
    check(found ? best.state : CUBLAS_STATUS_NOT_SUPPORTED);
    char *scratch = work.allocate(best.workspaceSize);

    // The complex numbers 0 and 1, which start with the real ones.
    alignas(16) static constexpr float kSingle[2][2] = {{0, 0}, {1, 0}};
    alignas(16) static constexpr double kDouble[2][2] = {{0, 0}, {1, 0}};
    auto scale = [&](int value) -> const void * {
      if (types.compute == CUBLAS_COMPUTE_64F)
        return kDouble[value];
      return kSingle[value];
    };
    int64_t calls = 1, width = abi::getByteWidth(result.dtype);
    for (int64_t axis = 0; axis < batchAxis; ++axis)
      calls *= result.sizes[axis];
    for (int64_t call = 0; call < calls; ++call) {
      char *data[] = {matrices[0].data, matrices[1].data, result.data};
      for (int64_t axis = 0, rest = call; axis < batchAxis;
           rest /= result.sizes[axis++])
        for (int i = 0; i < 3; ++i)
          data[i] +=
              rest % result.sizes[axis] * matrices[i].strides[axis] * width;
      check(cublasLtMatmul(handle, &operation, scale(1), data[0], &layouts[0],
                           data[1], &layouts[1], scale(addsToResult), data[2],
                           &layouts[2], data[2], &layouts[2], &best.algo,
                           scratch, best.workspaceSize, work.getStream()));
    }
  }

#define NVPRIMS_MEMBER(name) decltype(&::name) name = nullptr;
  NVPRIMS_CUBLAS_FUNCTIONS(NVPRIMS_MEMBER)
#undef NVPRIMS_MEMBER
  cublasLtHandle_t handle = nullptr;
};
} // namespace

std::unique_ptr<VendorLibrary> cuda::createCublas() {
  return std::make_unique<Cublas>();
}
