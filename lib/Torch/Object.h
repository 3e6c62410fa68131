//===- Object.h - Python objects and the interpreter lock -----------------===//

#ifndef NVPRIMS_LIB_TORCH_OBJECT_H
#define NVPRIMS_LIB_TORCH_OBJECT_H

#include <Python.h>

#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

namespace mlir::nvprims::torch {

/// Takes the interpreter's exception, beside which no tensor may be destroyed.
struct PythonError {
  PythonError() { PyErr_Fetch(&type, &value, &traceback); }
  /// Gives it back. Call this once.
  void restore() const { PyErr_Restore(type, value, traceback); }

  PyObject *type, *value, *traceback;
};

/// An owned reference. Every use, destruction included, needs the lock.
class Object {
public:
  Object() = default;
  /// Takes what a function of Python's C API returned.
  static Object steal(PyObject *object) {
    if (!object)
      throw PythonError();
    Object result;
    result.pointer.reset(object);
    return result;
  }
  static Object borrow(PyObject *object) { return steal(Py_XNewRef(object)); }
  static Object import(const char *module) {
    return steal(PyImport_ImportModule(module));
  }
  static Object ofInteger(int64_t value) {
    return steal(PyLong_FromLongLong(value));
  }
  static Object newList(size_t size = 0) {
    return steal(PyList_New(static_cast<Py_ssize_t>(size)));
  }

  PyObject *get() const { return pointer.get(); }
  PyObject *release() { return pointer.release(); }
  bool isNone() const { return get() == Py_None; }

  Object attr(const char *name) const {
    return steal(PyObject_GetAttrString(get(), name));
  }
  Object operator[](Py_ssize_t position) const {
    return steal(PySequence_GetItem(get(), position));
  }
  template <typename... Objects>
  Object operator()(const Objects &...arguments) const {
    return steal(
        PyObject_CallFunctionObjArgs(get(), arguments.get()..., nullptr));
  }

  /// These two are for a list.
  void append(PyObject *item) const { check(PyList_Append(get(), item)); }
  void set(size_t position, Object item) const {
    check(PyList_SetItem(get(), static_cast<Py_ssize_t>(position),
                         item.release()));
  }

  bool isTrue() const { return check(PyObject_IsTrue(get())); }
  int64_t toInteger() const {
    int64_t value = PyLong_AsLongLong(get());
    if (value == -1 && PyErr_Occurred())
      throw PythonError();
    return value;
  }
  std::string toString() const {
    Py_ssize_t size = 0;
    const char *text = PyUnicode_AsUTF8AndSize(get(), &size);
    if (!text)
      throw PythonError();
    return {text, static_cast<size_t>(size)};
  }
  template <typename T>
  T *toPointer() const {
    return reinterpret_cast<T *>(toInteger());
  }
  /// Converts each item of a sequence.
  template <typename Convert>
  auto map(const Convert &convert) const {
    std::vector<decltype(convert(*this))> items;
    for (Py_ssize_t i = 0, size = check(PySequence_Size(get())); i < size; ++i)
      items.push_back(convert((*this)[i]));
    return items;
  }
  std::vector<int64_t> toIntegers() const {
    return map([](const Object &item) { return item.toInteger(); });
  }

  template <typename Status>
  static Status check(Status status) {
    if (status < 0)
      throw PythonError();
    return status;
  }

private:
  struct Release {
    void operator()(PyObject *object) const { Py_DecRef(object); }
  };
  std::unique_ptr<PyObject, Release> pointer;
};

/// Gives up the interpreter lock for its lifetime.
class Unlocked {
public:
  Unlocked() : thread(PyEval_SaveThread()) {}
  ~Unlocked() { PyEval_RestoreThread(thread); }

private:
  PyThreadState *thread;
};

/// Takes the lock for its lifetime, unless this thread has it.
class Locked {
public:
  Locked() : state(PyGILState_Ensure()) {}
  ~Locked() { PyGILState_Release(state); }

private:
  PyGILState_STATE state;
};

} // namespace mlir::nvprims::torch

#endif // NVPRIMS_LIB_TORCH_OBJECT_H
