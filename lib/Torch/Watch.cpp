//===- Watch.cpp - Notices any change in a tree of Python objects ---------===//

#include "Watch.h"

#include "PythonTensor.h"

using namespace mlir::nvprims::torch;

static Object getDictionary(PyObject *object) {
  return PyDict_Check(object)
             ? Object::borrow(object)
             : Object::steal(PyObject_GenericGetDict(object, nullptr));
}

Watch::Watch(const Object &holders, const Object &tensors)
    : holders(holders.map([](const Object &pair) {
        PyObject *object = PyTuple_GetItem(pair.get(), 0);
        return Holder{
            object, Py_TYPE(object),
            Object::borrow(PyTuple_GetItem(pair.get(), 1)).toInteger()};
      })),
      tensors(tensors.map([](const Object &tensor) { return tensor.get(); })) {}

/// Before Python 3.12 a dictionary holds its own version, after its size.
static int64_t getDictVersion(const Object &dictionary) {
  static const auto *function =
      new Object(Object::import("nvprims._torch").attr("dict_version"));
  static const bool isWithin =
      std::string_view(Py_GetVersion()).substr(0, 5) < "3.12.";
  return isWithin ? reinterpret_cast<int64_t *>(dictionary.get() + 1)[1]
                  : (*function)(dictionary).toInteger();
}

Object Watch::getTensors(const Object &root) const {
  if (root.get() != holders.front().object)
    return Object::borrow(Py_None);
  for (auto [object, type, version] : holders)
    if (Py_TYPE(object) != type ||
        getDictVersion(getDictionary(object)) != version)
      return Object::borrow(Py_None);
  loadTensors(tensors);
  Object tuple = Object::steal(PyTuple_New(std::ssize(tensors)));
  for (Py_ssize_t position = 0; PyObject *tensor : tensors)
    PyTuple_SetItem(tuple.get(), position++, Py_NewRef(tensor));
  return tuple;
}
