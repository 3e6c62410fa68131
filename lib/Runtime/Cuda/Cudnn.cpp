//===- Cudnn.cpp - Convolution and its gradients through cuDNN ------------===//
//
// Every call relates the three tensors of an ordinary convolution y = x * w,
// and computes one of them from the others. Transposition exchanges x and y.
//
//===----------------------------------------------------------------------===//

#include "CudaLibrary.h"

#include <array>
#include <cudnn.h>

using namespace mlir::nvprims;
using namespace mlir::nvprims::runtime;
using namespace mlir::nvprims::runtime::cuda;

#define NVPRIMS_CUDNN_FUNCTIONS(X)                                             \
  X(cudnnConvolutionBackwardData)                                              \
  X(cudnnConvolutionBackwardFilter)                                            \
  X(cudnnConvolutionForward)                                                   \
  X(cudnnCreate)                                                               \
  X(cudnnCreateConvolutionDescriptor)                                          \
  X(cudnnCreateFilterDescriptor)                                               \
  X(cudnnCreateTensorDescriptor)                                               \
  X(cudnnDestroy)                                                              \
  X(cudnnDestroyConvolutionDescriptor)                                         \
  X(cudnnDestroyFilterDescriptor)                                              \
  X(cudnnDestroyTensorDescriptor)                                              \
  X(cudnnGetConvolutionBackwardDataAlgorithm_v7)                               \
  X(cudnnGetConvolutionBackwardDataWorkspaceSize)                              \
  X(cudnnGetConvolutionBackwardFilterAlgorithm_v7)                             \
  X(cudnnGetConvolutionBackwardFilterWorkspaceSize)                            \
  X(cudnnGetConvolutionForwardAlgorithm_v7)                                    \
  X(cudnnGetConvolutionForwardWorkspaceSize)                                   \
  X(cudnnGetErrorString)                                                       \
  X(cudnnSetConvolutionGroupCount)                                             \
  X(cudnnSetConvolutionMathType)                                               \
  X(cudnnSetConvolutionNdDescriptor)                                           \
  X(cudnnSetFilterNdDescriptor)                                                \
  X(cudnnSetStream)                                                            \
  X(cudnnSetTensorNdDescriptor)

static cudnnDataType_t getDataType(abi::DType dtype) {
  switch (dtype) {
  case abi::DType::Float16:
    return CUDNN_DATA_HALF;
  case abi::DType::BFloat16:
    return CUDNN_DATA_BFLOAT16;
  case abi::DType::Float32:
    return CUDNN_DATA_FLOAT;
  case abi::DType::Float64:
    return CUDNN_DATA_DOUBLE;
  default:
    throw Error{NvprimsErrorInvalidArgument,
                "cuDNN convolves only real floating-point tensors"};
  }
}

static std::vector<int> toInts(std::span<const int64_t> numbers) {
  for (int64_t number : numbers)
    if (number > std::numeric_limits<int>::max())
      throw Error{NvprimsErrorInvalidArgument,
                  "a tensor of this convolution is too large for cuDNN"};
  return {numbers.begin(), numbers.end()};
}

/// cuDNN has no 1-d convolution, so that gets a leading spatial axis.
static std::vector<int> toSpatialInts(std::vector<int64_t> numbers,
                                      int filler) {
  if (numbers.size() == 1)
    numbers.insert(numbers.begin(), filler);
  return toInts(numbers);
}

namespace {
class Cudnn final : public VendorLibrary {
  enum Role { X, W, Y };

public:
  Cudnn() {
    void *library =
        openVendorLibrary("libcudnn.so." + std::to_string(CUDNN_MAJOR));
#define NVPRIMS_LOAD(name)                                                     \
  name = reinterpret_cast<decltype(name)>(findVendorFunction(library, #name));
    NVPRIMS_CUDNN_FUNCTIONS(NVPRIMS_LOAD)
#undef NVPRIMS_LOAD
  }

  void initialize() {
    check(cudnnCreate(&handle));
    check(cudnnCreateTensorDescriptor(&x));
    check(cudnnCreateTensorDescriptor(&y));
    check(cudnnCreateFilterDescriptor(&w));
    check(cudnnCreateConvolutionDescriptor(&conv));
  }

  ~Cudnn() override {
    if (conv)
      cudnnDestroyConvolutionDescriptor(conv);
    if (w)
      cudnnDestroyFilterDescriptor(w);
    for (cudnnTensorDescriptor_t tensor : {x, y})
      if (tensor)
        cudnnDestroyTensorDescriptor(tensor);
    if (handle)
      cudnnDestroy(handle);
  }

  void run(const abi::CallInfo &call, std::span<const DeviceTensor> given,
           Workspace &work) override {
    std::array<Role, 3> roles = getRoles(call);
    Role computed = roles[2];
    DeviceTensor tensors[3];
    for (int i = 0; i < 3; ++i) {
      DeviceTensor &tensor = tensors[roles[i]] =
          i < 2 ? given[i] : given.back();
      if (tensor.getRank() == 3) {
        tensor.sizes.insert(tensor.sizes.begin() + 2, 1);
        tensor.strides.insert(tensor.strides.begin() + 2, 0);
      }
    }

    DeviceTensor result = tensors[computed];
    cudnnDataType_t type = getDataType(result.dtype);
    std::vector<int64_t> order = getRowMajorOrder(result.getRank());
    bool channelsLast = type != CUDNN_DATA_DOUBLE && result.getRank() == 4 &&
                        !tensors[X].isDense(order) &&
                        tensors[X].strides[1] == 1;
    if (channelsLast)
      order = {0, 2, 3, 1};
    for (Role role : {X, W, Y})
      tensors[role] = role == computed && !result.isDense(order)
                          ? work.allocateLike(result, order)
                          : work.pack(tensors[role], order);
    describe(call, tensors, type, channelsLast);
    check(cudnnSetStream(handle, work.getStream()));

    char *xData = tensors[X].data, *wData = tensors[W].data,
         *yData = tensors[Y].data;
    if (computed == Y)
      convolve<cudnnConvolutionFwdAlgoPerf_t>(
          cudnnGetConvolutionForwardAlgorithm_v7,
          cudnnGetConvolutionForwardWorkspaceSize, cudnnConvolutionForward, x,
          xData, w, wData, y, yData, type, work);
    else if (computed == X)
      convolve<cudnnConvolutionBwdDataAlgoPerf_t>(
          cudnnGetConvolutionBackwardDataAlgorithm_v7,
          cudnnGetConvolutionBackwardDataWorkspaceSize,
          cudnnConvolutionBackwardData, w, wData, y, yData, x, xData, type,
          work);
    else
      convolve<cudnnConvolutionBwdFilterAlgoPerf_t>(
          cudnnGetConvolutionBackwardFilterAlgorithm_v7,
          cudnnGetConvolutionBackwardFilterWorkspaceSize,
          cudnnConvolutionBackwardFilter, x, xData, y, yData, w, wData, type,
          work);
    if (tensors[computed].data != result.data)
      work.copy(tensors[computed], result);
  }

private:
  void check(cudnnStatus_t status) const {
    if (status != CUDNN_STATUS_SUCCESS)
      throw Error{NvprimsErrorDevice,
                  std::string("cuDNN failed: ") + cudnnGetErrorString(status)};
  }

  /// The roles of the two operands and of the result.
  static std::array<Role, 3> getRoles(const abi::CallInfo &call) {
    Role input = call.transposed ? Y : X, output = call.transposed ? X : Y;
    if (call.kind == abi::CallInfo::Kind::Conv)
      return {input, W, output};
    if (call.kind == abi::CallInfo::Kind::ConvBackwardInput)
      return {output, W, input};
    return {output, input, W};
  }

  void describe(const abi::CallInfo &call, const DeviceTensor *tensors,
                cudnnDataType_t type, bool channelsLast) {
    int rank = tensors[X].getRank();
    for (auto [descriptor, role] : {std::pair(x, X), std::pair(y, Y)})
      check(cudnnSetTensorNdDescriptor(descriptor, type, rank,
                                       toInts(tensors[role].sizes).data(),
                                       toInts(tensors[role].strides).data()));
    check(cudnnSetFilterNdDescriptor(
        w, type, channelsLast ? CUDNN_TENSOR_NHWC : CUDNN_TENSOR_NCHW, rank,
        toInts(tensors[W].sizes).data()));
    check(cudnnSetConvolutionNdDescriptor(
        conv, rank - 2, toSpatialInts(call.padding, 0).data(),
        toSpatialInts(call.stride, 1).data(),
        toSpatialInts(call.dilation, 1).data(), CUDNN_CROSS_CORRELATION,
        type == CUDNN_DATA_DOUBLE ? type : CUDNN_DATA_FLOAT));
    check(cudnnSetConvolutionGroupCount(conv, call.groups));
  }

  /// Runs the best algorithm that gives the same bits on every run.
  template <typename Candidate>
  void convolve(auto rank, auto getWorkspaceSize, auto compute, auto lhs,
                char *lhsData, auto rhs, char *rhsData, auto result,
                char *resultData, cudnnDataType_t type, Workspace &work) {
    // Anything but FMA lets cuDNN compute f32 in TF32.
    bool narrow = type == CUDNN_DATA_HALF || type == CUDNN_DATA_BFLOAT16;
    check(cudnnSetConvolutionMathType(conv, narrow ? CUDNN_TENSOR_OP_MATH
                                                   : CUDNN_FMA_MATH));
    std::array<Candidate, 16> candidates = {};
    int found = 0;
    check(rank(handle, lhs, rhs, conv, result, candidates.size(), &found,
               candidates.data()));

    static constexpr float kSingle[] = {0, 1};
    static constexpr double kDouble[] = {0, 1};
    auto scale = [&](int value) -> const void * {
      if (type == CUDNN_DATA_DOUBLE)
        return &kDouble[value];
      return &kSingle[value];
    };
    for (const Candidate &candidate : std::span(candidates).first(found)) {
      if (candidate.status != CUDNN_STATUS_SUCCESS ||
          candidate.determinism != CUDNN_DETERMINISTIC)
        continue;
      if (narrow)
        check(cudnnSetConvolutionMathType(conv, candidate.mathType));
      size_t bytes = 0;
      if (getWorkspaceSize(handle, lhs, rhs, conv, result, candidate.algo,
                           &bytes) != CUDNN_STATUS_SUCCESS)
        continue;
      return check(compute(handle, scale(1), lhs, lhsData, rhs, rhsData, conv,
                           candidate.algo, work.allocate(bytes), bytes,
                           scale(0), result, resultData));
    }
    throw Error{NvprimsErrorDevice,
                "cuDNN has no deterministic algorithm for this convolution"};
  }

#define NVPRIMS_MEMBER(name) decltype(&::name) name = nullptr;
  NVPRIMS_CUDNN_FUNCTIONS(NVPRIMS_MEMBER)
#undef NVPRIMS_MEMBER
  cudnnHandle_t handle = nullptr;
  cudnnTensorDescriptor_t x = nullptr, y = nullptr;
  cudnnFilterDescriptor_t w = nullptr;
  cudnnConvolutionDescriptor_t conv = nullptr;
};
} // namespace

std::unique_ptr<VendorLibrary> cuda::createCudnn() {
  auto library = std::make_unique<Cudnn>();
  library->initialize();
  return library;
}
