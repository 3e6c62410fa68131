//===- Accumulators.h - What a thread keeps during one pass over a row ----===//

#ifndef NVPRIMS_LIB_KERNELGEN_GPU_ACCUMULATORS_H
#define NVPRIMS_LIB_KERNELGEN_GPU_ACCUMULATORS_H

#include "KernelGen/GPU/ThreadEmitter.h"

namespace mlir::nvprims {

/// Sums of the second pass that measure each `element` from a `reference` which
/// the first pass finds: the maximum in a softmax, or the mean in a variance.
///
/// The first pass can compute them too, *online*. It measures from the maximum
/// or the mean so far, and corrects the sums whenever that moves.
struct OnlineGroup {
  /// Returns the groups if they cover the second pass, and else none.
  static std::vector<OnlineGroup> find(const Kernel &kernel);

  const Node *element = nullptr, *reference = nullptr;
  /// The maximum or the sum of `element`.
  const Node *first = nullptr;
  /// For a maximum, the sum of exp(element - reference). For a sum, the sums of
  /// (element - reference) and, unless it is null, of its square.
  const Node *linear = nullptr, *squares = nullptr;
};

/// The partial results of one pass, as a tuple of fields.
class Accumulators {
public:
  struct Field {
    Combiner combiner;
    Type type;
  };
  using Values = SmallVector<Value>;

  Accumulators(const Kernel &kernel, unsigned stage, bool online);

  ArrayRef<Field> getFields() const { return fields; }
  Values getIdentity(ThreadEmitter &e, int64_t lanes) const;
  /// Takes in the live elements of `points`, which keep what that computes.
  void absorb(ThreadEmitter &e, MutableArrayRef<ThreadEmitter::Point> points,
              Values &values) const;
  void merge(ThreadEmitter &e, Values &values, Values others) const;
  /// Merges over many lanes or threads, given a way to do so for one field.
  void mergeAll(ThreadEmitter &e, Values &values,
                function_ref<Value(Field, Value)> combineAll) const;
  /// Gives each Reduce node its value through `bind`.
  void finish(ThreadEmitter &e, Values values,
              function_ref<void(const Node *, Value)> bind) const;

private:
  /// An OnlineGroup, with the positions of its fields.
  struct Group : OnlineGroup {
    bool isSoftmax() const { return first->combiner == Combiner::Max; }

    unsigned firstField = 0, countField = 0, linearField = 0, squaresField = 0;
  };

  Value getReference(ThreadEmitter &e, const Group &group,
                     const Values &values) const;
  /// Makes the sums in `values` measure from `to` instead of `from`.
  void rebase(ThreadEmitter &e, const Group &group, Values &values, Value from,
              Value to) const;
  /// Applies `update` to the fields that need no reference. It then moves the
  /// references of the other fields of `moved`, and applies it to those.
  void updateInTurn(ThreadEmitter &e, Values &values, ArrayRef<Values *> moved,
                    function_ref<Value(unsigned field)> update) const;

  /// The first fields belong to these.
  SmallVector<const Node *> reductions;
  SmallVector<Group> groups;
  SmallVector<Field> fields;
  /// The fields from this one on are measured from a reference.
  unsigned numAbsolute = 0;
};

} // namespace mlir::nvprims

#endif // NVPRIMS_LIB_KERNELGEN_GPU_ACCUMULATORS_H
