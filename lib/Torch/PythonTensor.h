//===- PythonTensor.h - Tensors to and from Python ------------------------===//

#ifndef NVPRIMS_LIB_TORCH_PYTHONTENSOR_H
#define NVPRIMS_LIB_TORCH_PYTHONTENSOR_H

#include "Aten.h"
#include "Object.h"

namespace mlir::nvprims::torch {

bool isTensor(PyObject *object);
/// With `borrow`, the result is valid only as long as `object`.
TorchTensor unwrapTensor(PyObject *object, bool borrow);
/// Brings what describes these tensors into the caches, all at once. A large
/// model pushes that out in each call.
void loadTensors(std::span<PyObject *const> tensors);
/// Returns the bytes that hold its type, its dispatch keys and up to five sizes
/// and strides. They are none in a PyTorch that is built otherwise.
std::string_view getDescription(PyObject *tensor);
/// Only for a tensor with a description.
bool needsGradient(PyObject *tensor);
/// Returns the count of its changes, or 0 for an inference tensor.
int64_t getVersion(PyObject *tensor);
Object wrapTensor(const TorchTensor &tensor);

} // namespace mlir::nvprims::torch

#endif // NVPRIMS_LIB_TORCH_PYTHONTENSOR_H
