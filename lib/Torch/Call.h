//===- Call.h - One call of a compiled function from PyTorch --------------===//
//
// A call takes the interpreter lock only to convert its inputs and outputs, and
// for ops that the dispatcher's C interface cannot be given.
//
//===----------------------------------------------------------------------===//

#ifndef NVPRIMS_LIB_TORCH_CALL_H
#define NVPRIMS_LIB_TORCH_CALL_H

#include "Plan.h"
#include "Runtime/Host.h"
#include "Stream.h"

#include <chrono>

namespace mlir::nvprims::torch {

/// Returns the `Instance` for the frozen weights among `inputs`, a list.
Object findInstance(const Plan &plan, const Object &inputs,
                    std::span<const Item> items);

class Call final : runtime::Host {
public:
  explicit Call(const Plan &plan);

  /// Takes a list of inputs, empties it, and returns a list of outputs.
  Object run(const Object &inputs);
  /// Throws the fault of any earlier call on this GPU that has come to light.
  void reportFaults();

private:
  /// What the slots of an Expr stand for.
  struct Frame {
    const std::vector<abi::ValueInfo> &values;
    std::vector<const int64_t *> slots;
    /// For each value that is a tensor.
    std::vector<TorchTensor> tensors;
  };

  /// Memory of PyTorch's that compiled code is using.
  struct Loan {
    void *address;
    TorchTensor owner;
  };

  // Call.cpp: arguments, memory and outputs.
  bool passArguments(const Object &inputs);
  void *getDataIfUsual(size_t number) const;
  void passTensor(size_t number, const Object &inputs);
  Object collectOutputs();
  void dropUse(int64_t number) noexcept;
  void *lend(TorchTensor tensor);
  /// Keeps the interpreter's exception for the end of the call.
  [[noreturn]] void failInPython(const PythonError &error);

  void *getStream() override { return stream.getHandle(); }
  bool isAsynchronous() override { return true; }
  void *allocate(int64_t bytes, bool isShared) override;
  void deallocate(void *address) noexcept override { takeBack(address); }
  std::shared_ptr<void> allocatePersistent(int64_t bytes) override;
  void *allocateResult(int64_t index, int64_t bytes) override;
  bool adoptResult(int64_t index, void *address) override;
  void releaseArgument(int64_t argument) noexcept override;
  bool callLibrary(int64_t call, const int64_t *slots) override;
  void *lendLibraryResult(int64_t call, const int64_t *slots) override;
  void takeBack(void *address) noexcept override;
  bool drawSeed(void *destination) override;
  void poll() override;
  bool watchesSteps() override { return isProfilerOn; }
  void beginStep(const abi::StepInfo &step) noexcept override;
  void endStep() noexcept override;

  // Externs.cpp: PyTorch's ops.
  bool callExtern(int64_t call, int64_t *slots) override;
  TorchTensor getOperand(const Tensor &memory, bool mayBeKept);
  Item evaluate(const Expr &expr, Frame &frame);
  std::vector<Item> evaluate(std::span<const Expr> exprs, Frame &frame);
  std::vector<Item> applyInPython(const Expr &call,
                                  std::vector<Item> arguments);
  void passResult(const abi::CallInfo &call, const abi::ValueInfo &info,
                  const Item &result, bool mustCopy, int64_t *slots);

  const Plan &plan;
  Stream stream;
  /// Keeps the inputs whose handles the registers only borrow.
  Object borrowed;
  std::vector<Item> registers;
  /// How many more readers each register has.
  std::vector<int64_t> uses;
  std::vector<int64_t> slots;
  std::vector<TorchTensor> results;
  std::vector<Loan> loans;
  /// The arguments that the function overwrites, by their numbers.
  std::vector<std::pair<size_t, TorchTensor>> changed;
  /// Copies of the inputs that did not come as they were traced.
  std::map<size_t, TorchTensor> adapted;
  /// The objects that Items refer to.
  std::vector<Object> objects;
  std::optional<PythonError> exception;
  std::chrono::steady_clock::time_point lastPoll = {};
  bool isProfilerOn = false;
  /// The profiler's record of the step that is running.
  void *range = nullptr;
};

/// Throws unless `tensor` has the type of `info`. `role` starts the message.
void checkType(const Item &tensor, const abi::ValueInfo &info,
               const std::function<std::string()> &role);

} // namespace mlir::nvprims::torch

#endif // NVPRIMS_LIB_TORCH_CALL_H
