//===- Watch.cpp - Notices any change in a tree of Python objects ---------===//

#include "Watch.h"

#include "PythonTensor.h"

#include <algorithm>
#include <dlfcn.h>
#include <unordered_map>

using namespace mlir::nvprims::torch;

/// Returns a function of Python's that is outside its stable ABI, or null.
template <typename Function>
static Function *findPythonFunction(const char *name) {
  return reinterpret_cast<Function *>(dlsym(RTLD_DEFAULT, name));
}

const int64_t &mlir::nvprims::torch::getVersionWord(PyObject *dictionary) {
  using Callback = int(int, PyObject *, PyObject *, PyObject *);
  static auto *addWatcher =
      findPythonFunction<int(Callback *)>("PyDict_AddWatcher");
  // Before Python 3.12 a dictionary holds its own version, after its size.
  if (!addWatcher)
    return reinterpret_cast<int64_t *>(dictionary + 1)[1];

  // A count outlives its dictionary, whose end is a change too.
  static auto *counts = new std::unordered_map<PyObject *, int64_t>;
  static auto *watch = findPythonFunction<int(int, PyObject *)>("PyDict_Watch");
  static const int watcher = Object::check(
      addWatcher([](int, PyObject *changed, PyObject *, PyObject *) {
        ++(*counts)[changed];
        return 0;
      }));
  Object::check(watch(watcher, dictionary));
  return (*counts)[dictionary];
}

/// Returns a new reference, or null with an exception.
static PyObject *step(PyObject *holder, Aspect aspect, const Object &key) {
  if (aspect == Aspect::Type)
    return PyObject_Type(holder);
  return aspect == Aspect::Item ? PyObject_GetItem(holder, key.get())
                                : PyObject_GetAttr(holder, key.get());
}

/// Returns a length or an address.
static int64_t ask(PyObject *holder, Aspect aspect, const Object &key) {
  if (aspect == Aspect::Length)
    return PyObject_Length(holder);
  PyObject *value = step(holder, aspect, key);
  if (!value)
    PyErr_Clear();
  Py_DecRef(value);
  return reinterpret_cast<int64_t>(value);
}

Watch::Watch(const Object &facts, const Object &tensors)
    : root(facts[0][0].get()),
      tensors(tensors.map([](const Object &tensor) { return tensor.get(); })) {
  for (Py_ssize_t i = 0; i < PyList_Size(facts.get()); ++i)
    addFact(facts[i]);
  for (PyObject *tensor : this->tensors) {
    if (getDescription(tensor).empty()) {
      PyErr_SetString(PyExc_LookupError, "tensors have an unknown layout");
      throw PythonError();
    }
    descriptions += getDescription(tensor);
    needGradients.push_back(needsGradient(tensor));
  }
}

void Watch::addFact(const Object &fact) {
  static auto *findDictionary =
      findPythonFunction<PyObject **(PyObject *)>("_PyObject_GetDictPtr");
  auto addPointer = [&](const void *field, PyObject *value) {
    words.push_back({static_cast<const int64_t *>(field),
                     reinterpret_cast<int64_t>(value)});
  };
  PyObject *holder = fact[0].get();
  auto aspect = Aspect(fact[1].toInteger());
  if (aspect == Aspect::Type)
    return addPointer(&holder->ob_type, fact[3].toPointer<PyObject>());
  if (aspect != Aspect::Version)
    return questions.push_back(
        {words.size(), holder, aspect, fact[2], fact[3].toInteger()});
  PyObject *dictionary = fact[2].get();
  if (holder != dictionary)
    addPointer(findDictionary(holder), dictionary);
  words.push_back({&getVersionWord(dictionary), fact[3].toInteger()});
}

bool Watch::isTreeUnchanged(const Object &given) const {
  if (given.get() != root)
    return false;
  const Word *next = words.data();
  auto holdUpTo = [&](size_t count) {
    const Word *end = words.data() + count;
    return std::all_of(std::exchange(next, end), end, [](const Word &word) {
      return *word.address == word.value;
    });
  };
  for (const auto &[wordsBefore, holder, aspect, key, answer] : questions)
    if (!holdUpTo(wordsBefore) || ask(holder, aspect, key) != answer)
      return false;
  return holdUpTo(words.size());
}

bool Watch::areTensorsUnchanged() const {
  loadTensors(tensors);
  std::string_view expected = descriptions;
  for (size_t i = 0; PyObject *tensor : tensors) {
    std::string_view description = getDescription(tensor);
    if (!expected.starts_with(description) ||
        needsGradient(tensor) != needGradients[i++])
      return false;
    expected.remove_prefix(description.size());
  }
  return true;
}

Paths::Paths(const Object &paths)
    : paths(paths.map([](const Object &path) {
        return path.map([](const Object &step) {
          return std::pair(Aspect(step[0].toInteger()), step[1]);
        });
      })) {}

Object Paths::follow(const Object &root) const {
  Object tuple = Object::steal(PyTuple_New(std::ssize(paths)));
  for (Py_ssize_t position = 0; const auto &path : paths) {
    Object found = Object::borrow(root.get());
    for (const auto &[aspect, key] : path)
      found = Object::steal(step(found.get(), aspect, key));
    PyTuple_SetItem(tuple.get(), position++, found.release());
  }
  return tuple;
}
