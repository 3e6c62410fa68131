//===- PythonTensor.cpp - Tensors to and from Python ----------------------===//
//
// PyTorch's own conversions go through pybind11, and together cost as much as
// the rest of a small call. So they are used once, to confirm two facts that
// the stable interface does not promise: a Python tensor starts with the
// at::Tensor that a handle points to, and THPVariable_Wrap makes one. A release
// for which either fails gets the slow conversions.
//
//===----------------------------------------------------------------------===//

#include "PythonTensor.h"

#include <cstring>

using namespace mlir::nvprims::torch;

namespace {
struct Conversions {
  Conversions();
  TorchTensor toHandle(PyObject *object) const;

  Object tensorType = Object::import("torch").attr("Tensor");
  Object module = Object::import("nvprims._torch");
  Object toHandles = module.attr("to_handles");
  Object fromHandles = module.attr("from_handles");
  /// Null unless both facts hold.
  PyObject *(*wrap)(Handle) = nullptr;
};
} // namespace

static Handle getEmbeddedHandle(PyObject *object) {
  return reinterpret_cast<Handle>(object + 1);
}

Conversions::Conversions() {
  Object probe = module.attr("make_probe")();
  if (std::memcmp(toHandle(probe.get()).get(), getEmbeddedHandle(probe.get()),
                  sizeof(void *)) == 0)
    wrap = reinterpret_cast<decltype(wrap)>(
        findAtenFunction("_Z16THPVariable_WrapRKN2at10TensorBaseE"));
}

TorchTensor Conversions::toHandle(PyObject *object) const {
  Object tensors = Object::newList();
  tensors.append(object);
  Object handles = toHandles(tensors);
  return TorchTensor(static_cast<Handle>(
      PyCapsule_GetPointer(PyList_GetItem(handles.get(), 0), nullptr)));
}

/// Never destroyed, as the interpreter goes first.
static const Conversions &getConversions() {
  static const Conversions *conversions = nullptr;
  if (!conversions)
    conversions = new Conversions;
  return *conversions;
}

bool mlir::nvprims::torch::isTensor(PyObject *object) {
  return PyObject_TypeCheck(object, reinterpret_cast<PyTypeObject *>(
                                        getConversions().tensorType.get()));
}

TorchTensor mlir::nvprims::torch::unwrapTensor(PyObject *object, bool borrow) {
  const Conversions &conversions = getConversions();
  if (!conversions.wrap)
    return conversions.toHandle(object);
  TorchTensor borrowed = TorchTensor::borrow(getEmbeddedHandle(object));
  return borrow ? std::move(borrowed) : TorchTensor(borrowed);
}

/// A TensorImpl has four cache lines, and its first words point to the storage
/// and the version. Were that to change, the fetches would only be in vain.
void mlir::nvprims::torch::prefetchTensors(std::span<PyObject *const> tensors) {
  constexpr int kWordsInLine = 8, kLines = 4, kFirstPointer = 2, kPointers = 4;
  // Each stage waits for the one before. Fetches that nothing holds back come
  // faster than the CPU can keep them, and it drops most.
  constexpr size_t kStage = 4;
  if (!getConversions().wrap)
    return;
  auto getWords = [&](size_t i) {
    return *reinterpret_cast<char ***>(getEmbeddedHandle(tensors[i]));
  };
  for (size_t i = 0; i + 2 * kStage < tensors.size(); ++i) {
    __builtin_prefetch(tensors[i + 2 * kStage]);
    for (int line = 0; line < kLines; ++line)
      __builtin_prefetch(getWords(i + kStage) + line * kWordsInLine);
    for (char *part : std::span(getWords(i) + kFirstPointer, kPointers))
      for (int line = 0; part && line < 2; ++line)
        __builtin_prefetch(part + line * kWordsInLine * sizeof(char *));
  }
}

Object mlir::nvprims::torch::wrapTensor(const TorchTensor &tensor) {
  const Conversions &conversions = getConversions();
  if (conversions.wrap)
    return Object::steal(conversions.wrap(tensor.get()));
  Object handles = Object::newList();
  handles.append(Object::steal(PyCapsule_New(TorchTensor(tensor).release(),
                                             nullptr, nullptr))
                     .get());
  return Object::steal(
      PySequence_GetItem(conversions.fromHandles(handles).get(), 0));
}
