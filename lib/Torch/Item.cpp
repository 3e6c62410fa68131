//===- Item.cpp - An argument or a result of an op ------------------------===//

#include "Item.h"

#include "PythonTensor.h"

#include <bit>

using namespace mlir::nvprims;
using namespace mlir::nvprims::torch;
using Kind = Item::Kind;

Item Item::ofIntegers(std::span<const int64_t> integers) {
  std::vector<Item> items;
  for (int64_t integer : integers)
    items.emplace_back(Kind::Integer, integer);
  return Item(std::move(items));
}

//===----------------------------------------------------------------------===//
// Python
//===----------------------------------------------------------------------===//

std::vector<Item> torch::fromPython(const Object &list, bool borrow,
                                    size_t capacity) {
  Py_ssize_t size = Object::check(PyList_Size(list.get()));
  std::vector<PyObject *> tensors;
  tensors.reserve(size);
  for (Py_ssize_t position = 0; position < size; ++position)
    if (PyObject *x = PyList_GetItem(list.get(), position); isTensor(x))
      tensors.push_back(x);
  loadTensors(tensors);
  std::vector<Item> items;
  items.reserve(std::max<size_t>(size, capacity));
  for (Py_ssize_t position = 0; position < size; ++position) {
    PyObject *object = PyList_GetItem(list.get(), position);
    if (isTensor(object))
      items.emplace_back(unwrapTensor(object, borrow));
    else if (PyBool_Check(object))
      items.emplace_back(Kind::Bool, object == Py_True);
    else if (PyLong_CheckExact(object))
      items.emplace_back(Kind::Integer, Object::borrow(object).toInteger());
    else if (PyFloat_Check(object))
      items.emplace_back(Kind::Float,
                         std::bit_cast<int64_t>(PyFloat_AsDouble(object)));
    else if (object != Py_None)
      items.emplace_back(Kind::Other, 0).object = object;
    else
      items.emplace_back();
  }
  return items;
}

Object torch::toPython(Item item) {
  switch (item.object ? Kind::Other : item.kind) {
  case Kind::Tensor:
    return wrapTensor(item.tensor);
  case Kind::Integer:
    return Object::ofInteger(item.word);
  case Kind::Float:
    return Object::steal(PyFloat_FromDouble(std::bit_cast<double>(item.word)));
  case Kind::Bool:
    return Object::borrow(item.word ? Py_True : Py_False);
  case Kind::List: {
    Object list = Object::newList(item.items.size());
    for (size_t position = 0; position < item.items.size(); ++position)
      list.set(position, toPython(std::move(item.items[position])));
    return list;
  }
  default:
    return Object::borrow(item.object ? item.object : Py_None);
  }
}

void torch::appendLeaves(const Object &list, const Object &object) {
  if (PyDict_Check(object.get()))
    return appendLeaves(list, Object::steal(PyDict_Values(object.get())));
  if (!PyTuple_Check(object.get()) && !PyList_Check(object.get()))
    return list.append(object.get());
  for (Py_ssize_t i = 0, size = PySequence_Size(object.get()); i < size; ++i)
    appendLeaves(list, Object::steal(PySequence_GetItem(object.get(), i)));
}

//===----------------------------------------------------------------------===//
// The dispatcher, which frees its arguments and leaves its results to be freed
//===----------------------------------------------------------------------===//

static Word encode(const Item &item, const char *type) {
  const Aten &aten = Aten::get();
  void *handle = nullptr;
  switch (*type) {
  case '?':
    handle =
        item.kind == Kind::None ? nullptr : new Word(encode(item, type + 1));
    break;
  case '[':
    checkAten(aten.torch_new_list_reserve_size(item.items.size(), &handle),
              "make a list");
    for (const Item &element : item.items)
      checkAten(aten.torch_list_push_back(handle, encode(element, type + 1)),
                "make a list");
    break;
  case 's': {
    auto *text = reinterpret_cast<const std::string *>(item.word);
    checkAten(aten.torch_new_string_handle(text->data(), text->size(), &handle),
              "make a string");
    break;
  }
  case 'T':
    if (!item.tensor)
      runtime::refuse("an op was traced with a tensor, but is given none");
    handle = TorchTensor(item.tensor).release();
    break;
  case 'f':
    if (item.kind != Kind::Float)
      return std::bit_cast<Word>(static_cast<double>(item.word));
    [[fallthrough]];
  default:
    return item.word;
  }
  return reinterpret_cast<Word>(handle);
}

static void decode(Word word, const char *type, std::vector<Item> &results) {
  const Aten &aten = Aten::get();
  if (*type == '[') {
    auto *list = reinterpret_cast<void *>(word);
    size_t size = 0;
    checkAten(aten.torch_list_size(list, &size), "read a list");
    for (size_t i = 0; i < size; ++i) {
      checkAten(aten.torch_list_get_item(list, i, &word), "read a list");
      decode(word, type + 1, results);
    }
    checkAten(aten.torch_delete_list(list), "free a list");
  } else if (*type == 'T') {
    TorchTensor tensor(reinterpret_cast<Handle>(word));
    bool isDefined = false;
    checkAten(aten.aoti_torch_is_defined(tensor.get(), &isDefined),
              "describe a tensor");
    results.push_back(isDefined ? Item(std::move(tensor)) : Item());
  } else {
    results.emplace_back(*type == 'f'   ? Kind::Float
                         : *type == 'b' ? Kind::Bool
                                        : Kind::Integer,
                         static_cast<int64_t>(word));
  }
}

int32_t DispatchedOp::call(std::span<const Item> arguments,
                           std::vector<Item> &results) const {
  std::vector<Word> stack(std::max(arguments.size(), resultTypes.size()));
  for (size_t i = 0; i < arguments.size(); ++i)
    stack[i] = encode(arguments[i], argumentTypes[i].c_str());
  int32_t status = Aten::get().aoti_torch_call_dispatcher(
      name.c_str(), overload.c_str(), stack.data());
  for (size_t i = 0; !status && i < resultTypes.size(); ++i)
    decode(stack[i], resultTypes[i].c_str(), results);
  return status;
}
