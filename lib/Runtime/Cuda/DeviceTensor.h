//===- DeviceTensor.h - Strided tensors in a GPU's memory -----------------===//

#ifndef NVPRIMS_LIB_RUNTIME_CUDA_DEVICETENSOR_H
#define NVPRIMS_LIB_RUNTIME_CUDA_DEVICETENSOR_H

#include "ABI/ABI.h"
#include "Driver.h"

#include <span>

namespace mlir::nvprims::runtime::cuda {

struct DeviceTensor {
  /// Reads the tensor that starts at `slots`, and moves them past it.
  static DeviceTensor read(const abi::ValueInfo &info, const int64_t *&slots);

  int64_t getRank() const { return sizes.size(); }
  int64_t getNumElements() const;
  /// Gives it dense strides, with `order` from the outermost axis inwards.
  void makeDense(std::span<const int64_t> order);
  bool isDense(std::span<const int64_t> order) const;

  /// Null for an absent operand.
  char *data = nullptr;
  abi::DType dtype = abi::DType::Float32;
  std::vector<int64_t> sizes, strides;
};

std::vector<int64_t> getRowMajorOrder(int64_t rank);

/// The temporary memory and the copies of one library call, in stream order.
class Workspace {
public:
  /// `copyKernel` comes from loadCopyKernel.
  Workspace(const Driver &driver, Stream stream, Function copyKernel)
      : driver(driver), stream(stream), copyKernel(copyKernel) {}
  ~Workspace();

  static Function loadCopyKernel(const Driver &driver, CodeModule &module);

  Stream getStream() const { return stream; }
  char *allocate(int64_t bytes);
  DeviceTensor allocateLike(DeviceTensor like, std::span<const int64_t> order);
  /// Returns `tensor`, or a copy if it is not dense in `order` and aligned.
  DeviceTensor pack(const DeviceTensor &tensor, std::span<const int64_t> order);
  void copy(const DeviceTensor &from, const DeviceTensor &to);
  /// Repeats `row` along the last axis of `to`. An absent one stands for zeros.
  void fill(const DeviceTensor &row, const DeviceTensor &to);
  /// Frees the memory. The destructor does so too, but cannot report a failure.
  void release();

private:
  const Driver &driver;
  Stream stream;
  Function copyKernel;
  std::vector<Address> memory;
};

} // namespace mlir::nvprims::runtime::cuda

#endif // NVPRIMS_LIB_RUNTIME_CUDA_DEVICETENSOR_H
