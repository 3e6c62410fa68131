//===- PythonTensor.cpp - Tensors to and from Python ----------------------===//
//
// PyTorch's own conversions go through pybind11, and together cost as much as
// the rest of a small call. So they are used once, to confirm three facts that
// the stable interface does not promise: a Python tensor starts with the
// at::Tensor that a handle points to, THPVariable_Wrap makes one, and its
// TensorImpl starts like `Impl`. Where one fails, the slow way is taken.
//
//===----------------------------------------------------------------------===//

#include "PythonTensor.h"

#include <algorithm>
#include <atomic>
#include <cstring>

using namespace mlir::nvprims::torch;

/// Fewer tensors are mostly in the caches.
constexpr size_t kLeastTensorsToLoad = 32;
constexpr size_t kLineBytes = 64, kLeastImplBytes = 160,
                 kLeastAutogradBytes = 144;

constexpr size_t kMostDescriptionWords = 20;

namespace {
struct Version {
  std::array<void *, 2> header;
  std::atomic<uint32_t> number;
};

/// The start of a c10::TensorImpl.
struct Impl {
  std::array<void *, 2> header;
  void *storage, *autograd, *extra;
  /// Null in an inference tensor.
  Version *version;
};

struct Conversions {
  Conversions();
  TorchTensor toHandle(PyObject *object) const;

  Object tensorType = Object::import("torch").attr("Tensor");
  Object module = Object::import("nvprims._torch");
  Object toHandles = module.attr("to_handles");
  Object fromHandles = module.attr("from_handles");
  Object getVersion = module.attr("get_version");
  /// Null unless the first two facts hold.
  PyObject *(*wrap)(Handle) = nullptr;
  bool knowsImpl = false;
  /// How many bytes after an `Impl` describe the tensor.
  size_t descriptionBytes = 0;
  bool (*requiresGrad)(const Impl *) = reinterpret_cast<decltype(requiresGrad)>(
      findAtenFunction("_ZNK3c1010TensorImpl13requires_gradEv"));
};
} // namespace

static Handle getEmbeddedHandle(PyObject *object) {
  return reinterpret_cast<Handle>(object + 1);
}

static const Impl &getImpl(PyObject *tensor) {
  return **reinterpret_cast<Impl **>(getEmbeddedHandle(tensor));
}

Conversions::Conversions() {
  Object probe = module.attr("make_probe")();
  if (std::memcmp(toHandle(probe.get()).get(), getEmbeddedHandle(probe.get()),
                  sizeof(void *)) == 0)
    wrap = reinterpret_cast<decltype(wrap)>(
        findAtenFunction("_Z16THPVariable_WrapRKN2at10TensorBaseE"));
  if (!wrap)
    return;
  const Impl &impl = getImpl(probe.get());
  knowsImpl =
      impl.storage == module.attr("storage_id")(probe).toPointer<void>() &&
      !impl.autograd && !impl.extra && impl.version &&
      impl.version->number == getVersion(probe).toInteger();
  if (!knowsImpl || !requiresGrad)
    return;
  // The sizes come first, and the dispatch keys last.
  const auto *first = reinterpret_cast<const uint64_t *>(&impl + 1);
  const uint64_t *last = first + kMostDescriptionWords;
  const uint64_t *size =
      std::find(first, last, probe.attr("shape")[1].toInteger());
  const uint64_t *keys = std::find(
      size, last,
      PyLong_AsUnsignedLongLong(module.attr("dispatch_keys")(probe).get()));
  if (keys != last)
    descriptionBytes = (keys + 1 - first) * sizeof(uint64_t);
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

/// Short loops of loads wait for many lines at once. With prefetches, checking
/// a model's tensors took twice as long.
void mlir::nvprims::torch::loadTensors(std::span<PyObject *const> tensors) {
  if (tensors.size() < kLeastTensorsToLoad || !getConversions().knowsImpl)
    return;
  auto load = [](const void *start, size_t bytes) {
    const auto *first = static_cast<const volatile char *>(start);
    for (size_t byte = 0; first && byte < bytes; byte += kLineBytes)
      std::ignore =
          +first[byte] + first[std::min(byte + kLineBytes, bytes) - 1];
  };
  for (PyObject *tensor : tensors)
    load(&getImpl(tensor), kLeastImplBytes);
  for (PyObject *tensor : tensors) {
    load(getImpl(tensor).storage, kLineBytes);
    load(getImpl(tensor).autograd, kLeastAutogradBytes);
    load(getImpl(tensor).version, sizeof(Version));
  }
}

std::string_view mlir::nvprims::torch::getDescription(PyObject *tensor) {
  return {reinterpret_cast<const char *>(&getImpl(tensor) + 1),
          getConversions().descriptionBytes};
}

bool mlir::nvprims::torch::needsGradient(PyObject *tensor) {
  return getConversions().requiresGrad(&getImpl(tensor));
}

int64_t mlir::nvprims::torch::getVersion(PyObject *tensor) {
  if (!getConversions().knowsImpl)
    return getConversions().getVersion(Object::borrow(tensor)).toInteger();
  const Version *version = getImpl(tensor).version;
  return version ? version->number.load() : 0;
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
