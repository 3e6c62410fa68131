//===- Plan.h - A primitive with the copies that it needs -----------------===//

#ifndef NVPRIMS_LIB_RUNTIME_CPU_PLAN_H
#define NVPRIMS_LIB_RUNTIME_CPU_PLAN_H

#include "Arena.h"
#include "Problem.h"

#include <mutex>

namespace mlir::nvprims::runtime {

/// The constant operands of one call site, in each layout that was wanted.
class PackedOperands {
public:
  /// Returns the copy in `layout`. The first time, has `pack` fill its `bytes`.
  void *get(Role role, const dnnl::memory::desc &layout, int64_t bytes,
            const std::function<void(void *)> &pack);

private:
  struct Entry {
    Role role;
    dnnl::memory::desc layout;
    std::shared_ptr<void> memory;
  };
  std::mutex mutex;
  std::vector<Entry> entries;
};

/// Runs one Problem, on one thread at a time.
class Plan {
public:
  Plan(const Problem &problem, const ByRole<bool> &isConstant);

  void run(const ByRole<void *> &addresses, PackedOperands &packed);

private:
  /// The way of one tensor to or from the primitive.
  struct Binding {
    Role role;
    Tensor view;
    /// Set where oneDNN cannot describe `view`, which is then copied first.
    std::optional<Tensor> dense;
    dnnl::memory given, wanted;
    /// Null where the primitive takes `given` as it is.
    dnnl::reorder reorder;
    /// The bytes of `wanted`, or zero if the tensor is used in place.
    int64_t bytes = 0;
    bool isConstant = false, isPacked = false;
  };

  void stage(Binding &binding, void *address, void *destination);
  void unstage(Binding &binding, void *address, void *source);

  dnnl::stream stream;
  dnnl::primitive primitive;
  std::vector<Binding> bindings;
  dnnl::memory scratchpad;
  int64_t scratchpadBytes;
  std::vector<dnnl_exec_arg_t> arguments;
};

} // namespace mlir::nvprims::runtime

#endif // NVPRIMS_LIB_RUNTIME_CPU_PLAN_H
