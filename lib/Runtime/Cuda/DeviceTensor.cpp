//===- DeviceTensor.cpp - Strided tensors in a GPU's memory ---------------===//

#include "DeviceTensor.h"

#include <numeric>
#include <utility>

using namespace mlir::nvprims;
using namespace mlir::nvprims::runtime::cuda;

static constexpr char kCopyPtx[] =
#include "StridedCopy.ptx.inc"
    ;
static constexpr int64_t kCopyThreads = 256;
static constexpr int64_t kCopyBytesPerThread = 2;
/// What the fastest kernels of cuBLASLt and cuDNN need.
static constexpr int64_t kLibraryAlignment = 16;

DeviceTensor DeviceTensor::read(const abi::ValueInfo &info,
                                const int64_t *&slots) {
  if (info.kind == abi::ValueInfo::Kind::Absent)
    return {};
  DeviceTensor tensor{reinterpret_cast<char *>(*slots++), info.dtype,
                      info.sizes, info.strides};
  for (std::vector<int64_t> *numbers : {&tensor.sizes, &tensor.strides})
    for (int64_t &number : *numbers)
      if (number == abi::kDynamic)
        number = *slots++;
  if (info.strides.empty())
    tensor.makeDense(info.order);
  return tensor;
}

int64_t DeviceTensor::getNumElements() const {
  return std::reduce(sizes.begin(), sizes.end(), int64_t(1), std::multiplies());
}

void DeviceTensor::makeDense(std::span<const int64_t> order) {
  strides.resize(sizes.size());
  int64_t stride = 1;
  for (auto axis = order.rbegin(); axis != order.rend(); ++axis)
    strides[*axis] = std::exchange(stride, stride * sizes[*axis]);
}

bool DeviceTensor::isDense(std::span<const int64_t> order) const {
  DeviceTensor dense = *this;
  dense.makeDense(order);
  for (int64_t axis = 0; axis < getRank(); ++axis)
    if (sizes[axis] != 1 && strides[axis] != dense.strides[axis])
      return false;
  return reinterpret_cast<Address>(data) % kLibraryAlignment == 0;
}

std::vector<int64_t> runtime::cuda::getRowMajorOrder(int64_t rank) {
  std::vector<int64_t> order(rank);
  std::iota(order.begin(), order.end(), 0);
  return order;
}

Function Workspace::loadCopyKernel(const Driver &driver, CodeModule &module) {
  Function kernel = nullptr;
  driver.check(driver.cuModuleLoadData(&module, kCopyPtx), "load a kernel");
  driver.check(driver.cuModuleGetFunction(&kernel, module, "strided_copy"),
               "find a kernel");
  return kernel;
}

Workspace::~Workspace() {
  for (Address address : memory)
    driver.cuMemFreeAsync(address, stream);
}

void Workspace::release() {
  while (!memory.empty()) {
    Address address = memory.back();
    memory.pop_back();
    driver.check(driver.cuMemFreeAsync(address, stream),
                 "free memory on the GPU");
  }
}

char *Workspace::allocate(int64_t bytes) {
  if (!bytes)
    return nullptr;
  Address address = 0;
  driver.check(driver.cuMemAllocAsync(&address, bytes, stream),
               "allocate memory on the GPU");
  return reinterpret_cast<char *>(memory.emplace_back(address));
}

DeviceTensor Workspace::allocateLike(DeviceTensor like,
                                     std::span<const int64_t> order) {
  like.makeDense(order);
  like.data = allocate(like.getNumElements() * abi::getByteWidth(like.dtype));
  return like;
}

DeviceTensor Workspace::pack(const DeviceTensor &tensor,
                             std::span<const int64_t> order) {
  if (tensor.isDense(order)) {
    DeviceTensor same = tensor;
    same.makeDense(order);
    return same;
  }
  DeviceTensor packed = allocateLike(tensor, order);
  copy(tensor, packed);
  return packed;
}

void Workspace::copy(const DeviceTensor &from, const DeviceTensor &to) {
  int64_t width = abi::getByteWidth(to.dtype);
  std::vector<int64_t> axes = {width / kCopyBytesPerThread, kCopyBytesPerThread,
                               kCopyBytesPerThread};
  for (int64_t axis = to.getRank() - 1; axis >= 0; --axis)
    axes.insert(axes.end(), {to.sizes[axis], from.strides[axis] * width,
                             to.strides[axis] * width});
  int64_t bytes = axes.size() * sizeof(int64_t);
  auto table = reinterpret_cast<Address>(allocate(bytes));
  // The driver has staged pageable memory by the time that it returns.
  driver.check(driver.cuMemcpyHtoDAsync_v2(table, axes.data(), bytes, stream),
               "copy to the GPU");

  int64_t count = to.getNumElements() * axes[0];
  char *source = from.data, *destination = to.data;
  void *parameters[] = {&source, &destination, &count, &table};
  driver.check(driver.cuLaunchKernel(
                   copyKernel, (count + kCopyThreads - 1) / kCopyThreads, 1, 1,
                   kCopyThreads, 1, 1, 0, stream, parameters, nullptr),
               "copy a strided tensor");
}

void Workspace::fill(const DeviceTensor &row, const DeviceTensor &to) {
  DeviceTensor from{row.data, to.dtype, to.sizes,
                    std::vector<int64_t>(to.getRank(), 0)};
  if (row.data) {
    from.strides.back() = row.strides[0];
  } else {
    int64_t width = abi::getByteWidth(to.dtype);
    from.data = allocate(width);
    driver.check(driver.cuMemsetD8Async(reinterpret_cast<Address>(from.data), 0,
                                        width, stream),
                 "clear memory on the GPU");
  }
  copy(from, to);
}
