//===- Plan.h - How a compiled function meets PyTorch ---------------------===//
//
// The classes of python/nvprims/_calling/plan.py, which says what each field
// means, in a form that a call can read without the interpreter lock.
//
//===----------------------------------------------------------------------===//

#ifndef NVPRIMS_LIB_TORCH_PLAN_H
#define NVPRIMS_LIB_TORCH_PLAN_H

#include "Item.h"
#include "Runtime/Module.h"

#include <optional>

namespace mlir::nvprims::torch {

struct Expr {
  enum class Kind { Constant, Register, Slot, View, Strided, List, Apply };

  Kind kind;
  Item constant;
  /// Of a register or a slot.
  int64_t number = 0;
  /// What a slot holds.
  Item::Kind holds = Item::Kind::None;
  /// View: base, sizes, strides, offset. Strided: base, strides. Apply: the
  /// function, then its arguments.
  std::vector<Expr> parts;
  /// For Apply, the names of the last arguments.
  std::vector<Object> keywords;
  /// What `constant` refers to.
  Object object;
  std::unique_ptr<std::string> text;
};

struct Extern {
  static constexpr int64_t kNowhere = -1;

  Expr call;
  std::optional<DispatchedOp> op;
  std::vector<int64_t> results, registers, releases;
  bool givesViews;
  /// Operands that only order the call are not made into tensors.
  std::vector<bool> readsOperand;
};

struct Argument {
  enum class Kind { Itself, Size, Stride, StorageOffset };

  int64_t source;
  Kind kind;
  int64_t axis;
};

struct Plan {
  /// Reads a Python `Linked`.
  explicit Plan(const Object &linked);

  std::shared_ptr<runtime::Module> module;
  int64_t function;
  TorchDevice device;

  size_t numInputs;
  std::vector<Item> constants;
  std::vector<int64_t> uses;
  std::vector<Argument> arguments;
  /// By the module's numbers for its calls. Null for a library call.
  std::vector<const Extern *> calls;
  std::map<std::string, Extern> externs;
  std::vector<Expr> outputs;
  bool isUnguarded;

  std::vector<int64_t> frozen;
  /// For each input, whether an instance may keep what it derives from that.
  std::vector<bool> isFolded;
  Object instances, addInstance, runUnusual;
  /// Without frozen weights, the one member of `instances`.
  NvprimsInstance *soleInstance = nullptr;
  /// Keeps what `constants` refers to.
  Object constantObjects;

  /// The first slot of each result, and the number of slots at the end.
  std::vector<int64_t> resultSlots;
  /// Whether PyTorch's ops may run during a call.
  bool runsOps = false;
  /// The results of `getUsualLayout` in a row, and where each starts.
  std::vector<int64_t> layouts;
  std::vector<size_t> layoutStarts = {0};

  /// The dtype, sizes and strides with which an argument needs no more checks,
  /// or nothing if there are none such.
  std::span<const int64_t> getUsualLayout(size_t argument) const {
    return {layouts.data() + layoutStarts[argument],
            layouts.data() + layoutStarts[argument + 1]};
  }
  const abi::FunctionInfo &getInfo() const {
    return module->info.functions[function];
  }
  bool isForGpu() const {
    return module->info.device == abi::ModuleInfo::Device::Cuda;
  }
};

} // namespace mlir::nvprims::torch

#endif // NVPRIMS_LIB_TORCH_PLAN_H
