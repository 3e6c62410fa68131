//===- Watch.h - Notices any change in a tree of Python objects -----------===//

#ifndef NVPRIMS_LIB_TORCH_WATCH_H
#define NVPRIMS_LIB_TORCH_WATCH_H

#include "Object.h"

namespace mlir::nvprims::torch {

/// Remembers the versions of the dictionaries that hold a tree together. It
/// owns nothing of the tree: an object is alive while its parent is unchanged.
class Watch {
public:
  /// Takes a list of (dictionary or its owner, version) with parents first and
  /// the root at the start, and a list of tensors that those hold.
  Watch(const Object &holders, const Object &tensors);

  /// Returns a tuple of the tensors, or None if the tree at `root` has changed.
  Object getTensors(const Object &root) const;

private:
  struct Holder {
    PyObject *object;
    PyTypeObject *type;
    int64_t version;
  };

  std::vector<Holder> holders;
  std::vector<PyObject *> tensors;
};

} // namespace mlir::nvprims::torch

#endif // NVPRIMS_LIB_TORCH_WATCH_H
