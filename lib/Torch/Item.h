//===- Item.h - An argument or a result of an op --------------------------===//

#ifndef NVPRIMS_LIB_TORCH_ITEM_H
#define NVPRIMS_LIB_TORCH_ITEM_H

#include "Aten.h"
#include "Object.h"

namespace mlir::nvprims::torch {

/// A value in the form that both Python and the dispatcher can be given. It can
/// be copied and destroyed without the interpreter lock.
struct Item {
  enum class Kind { None, Tensor, Integer, Float, Bool, String, List, Other };

  Item() = default;
  Item(TorchTensor tensor) : kind(Kind::Tensor), tensor(std::move(tensor)) {}
  Item(Kind kind, int64_t word) : kind(kind), word(word) {}
  explicit Item(std::vector<Item> items)
      : kind(Kind::List), items(std::move(items)) {}
  static Item ofIntegers(std::span<const int64_t> integers);

  Kind kind = Kind::None;
  TorchTensor tensor;
  /// A number, the bits of a float, the address of a std::string, or PyTorch's
  /// code for something else, such as a dtype.
  int64_t word = 0;
  std::vector<Item> items;
  /// What Python is given, unless null. Something else keeps it alive.
  PyObject *object = nullptr;
};

/// Converts the objects of a list, which must outlive those that are no tensor,
/// number or None. With `borrow`, they must outlive the tensors too.
std::vector<Item> fromPython(const Object &list, bool borrow = false,
                             size_t capacity = 0);
Object toPython(Item item);
/// Appends what `object` holds in its tuples, lists and dicts to a list.
void appendLeaves(const Object &list, const Object &object);

/// Calls an op through the dispatcher. A type is `T` for a tensor, `i`, `f` or
/// `b` for a number, `s` for a string or `c` for a code, after `?` for each
/// optional and `[` for each list around it. `results` are flattened.
struct DispatchedOp {
  /// Returns PyTorch's status. It needs no interpreter lock.
  int32_t call(std::span<const Item> arguments,
               std::vector<Item> &results) const;

  std::string name, overload;
  std::vector<std::string> argumentTypes, resultTypes;
};

} // namespace mlir::nvprims::torch

#endif // NVPRIMS_LIB_TORCH_ITEM_H
