//===- Watch.cpp - Notices any change in a tree of Python objects ---------===//

#include "Watch.h"

#include "PythonTensor.h"

using namespace mlir::nvprims::torch;

/// A model's weights push its objects out of the caches in each call. Walking
/// the tree then waits for memory at each step, where a list can fetch ahead.
constexpr size_t kFetchedAhead = 12;

static Object getDictionary(PyObject *object) {
  return PyDict_Check(object)
             ? Object::borrow(object)
             : Object::steal(PyObject_GenericGetDict(object, nullptr));
}

Watch::Watch(const Object &holders, const Object &tensors)
    : holders(holders.map([](const Object &pair) {
        PyObject *object = PyTuple_GetItem(pair.get(), 0);
        return Holder{
            object, getDictionary(object).get(), Py_TYPE(object),
            Object::borrow(PyTuple_GetItem(pair.get(), 1)).toInteger()};
      })),
      tensors(tensors.map([](const Object &tensor) { return tensor.get(); })) {}

bool Watch::isUnchanged(const Holder &holder) const {
  return Py_TYPE(holder.object) == holder.type &&
         getVersion(getDictionary(holder.object)).toInteger() == holder.version;
}

Object Watch::getTensors(const Object &root) const {
  if (root.get() != holders.front().object)
    return Object::borrow(Py_None);
  for (size_t i = 0; i < holders.size(); ++i) {
    if (i + kFetchedAhead < holders.size()) {
      const Holder &later = holders[i + kFetchedAhead];
      // Python keeps some of an object before its address.
      for (PyObject *object : {later.object, later.dictionary})
        for (int offset : {-2, 0, 1})
          __builtin_prefetch(object + offset);
    }
    if (!isUnchanged(holders[i]))
      return Object::borrow(Py_None);
  }
  prefetchTensors(tensors);
  Object tuple = Object::steal(PyTuple_New(std::ssize(tensors)));
  for (Py_ssize_t position = 0; PyObject *tensor : tensors)
    PyTuple_SetItem(tuple.get(), position++, Py_NewRef(tensor));
  return tuple;
}
