//===- Watch.h - Notices any change in a tree of Python objects -----------===//

#ifndef NVPRIMS_LIB_TORCH_WATCH_H
#define NVPRIMS_LIB_TORCH_WATCH_H

#include "Object.h"

namespace mlir::nvprims::torch {

/// What can be asked of an object, as in nvprims/_dynamo/walk.py. `Version` is
/// that of a dictionary, or of an object's own.
enum class Aspect { Type, Attribute, Item, Length, Version };

/// Returns a word that changes whenever the dictionary does.
const int64_t &getVersionWord(PyObject *dictionary);

/// Remembers the facts that hold a tree together, and what its tensors are
/// like. It owns nothing of the tree: an object is alive while the facts before
/// its own hold.
class Watch {
public:
  /// Takes a list of `walk.Fact`s, of which the first is about the root, and a
  /// list of tensors.
  Watch(const Object &facts, const Object &tensors);

  bool isTreeUnchanged(const Object &root) const;
  /// The tree must be unchanged.
  bool areTensorsUnchanged() const;

private:
  /// Most facts come down to words in memory. A tight loop over those waits for
  /// many of them at once.
  struct Word {
    const int64_t *address;
    int64_t value;
  };
  /// The others are asked of Python, after `wordsBefore` words.
  struct Question {
    size_t wordsBefore;
    PyObject *holder;
    Aspect aspect;
    Object key;
    int64_t answer;
  };

  void addFact(const Object &fact);

  PyObject *root;
  std::vector<Word> words;
  std::vector<Question> questions;
  std::vector<PyObject *> tensors;
  std::vector<bool> needGradients;
  /// The description of each tensor in turn.
  std::string descriptions;
};

/// The ways from one object to several others.
class Paths {
public:
  /// Takes a list of `walk.Path`s.
  explicit Paths(const Object &paths);

  /// Returns a tuple of what lies at each.
  Object follow(const Object &root) const;

private:
  std::vector<std::vector<std::pair<Aspect, Object>>> paths;
};

} // namespace mlir::nvprims::torch

#endif // NVPRIMS_LIB_TORCH_WATCH_H
