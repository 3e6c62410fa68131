//===- ModuleInterface.h - What a compiled module shows the runtime -------===//

#ifndef NVPRIMS_LIB_KERNELGEN_MODULEINTERFACE_H
#define NVPRIMS_LIB_KERNELGEN_MODULEINTERFACE_H

#include "ABI/ABI.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/ImplicitLocOpBuilder.h"
#include "mlir/Interfaces/FunctionInterfaces.h"

namespace mlir::nvprims {

/// Returns the runtime's name for an element type, if it has one.
std::optional<abi::DType> getDType(Type elementType);

/// Describes a tensor or scalar. `layout` is null for a row-major tensor, or
/// else as `nvprims.layout`.
FailureOr<abi::ValueInfo> describeValue(Location loc, Type type,
                                        Attribute layout = {});

/// Describes the signature of a function on tensors and scalars.
FailureOr<abi::FunctionInfo> describeFunction(FunctionOpInterface function);

/// Returns the user's source position in `loc` as "file:line:column", or "".
std::string describeLocation(Location loc);

/// Returns how an error blames an op, as in "a.py:3:0: aten.index". A front
/// end's name in `loc` takes the place of `name`.
std::string describeOp(Location loc, StringRef name);

/// Refuses a splat or sparse constant that is too large to write out in full.
LogicalResult checkConstantSize(Location loc, ElementsAttr value);

/// Builds the parts of a module that ABI.h specifies.
class ModuleInterface {
public:
  /// Asks for a remark with the schedule of each launch.
  static constexpr StringLiteral kExplainAttrName = "nvprims.explain";
  /// For tests: gives each temporary an allocation of its own, which the host
  /// can then guard.
  static constexpr StringLiteral kNoArenaAttrName = "nvprims.no_arena";

  /// Forbids schedules whose bits may differ between runs.
  static constexpr StringLiteral kDeterministicAttrName =
      "nvprims.deterministic";

  ModuleInterface(ModuleOp module, abi::ModuleInfo::Device device);

  ModuleOp getModule() const { return module; }
  abi::ModuleInfo &getInfo() { return info; }

  /// Creates the empty host function for `name`. Its entry block takes the
  /// context and the slots.
  LLVM::LLVMFuncOp createHostFunction(Location loc, StringRef name);

  /// Calls the nvprimsRt function `name`. `resultType` is null if it has none.
  Value callRuntime(ImplicitLocOpBuilder &b, StringRef name, Type resultType,
                    ValueRange arguments);

  /// Fails the call with `message` unless the i1 `holds`. `lhs` and `rhs` are
  /// i64 values for its `{0}` and `{1}`, and may be null.
  void emitCheck(ImplicitLocOpBuilder &b, Value context, Value holds,
                 const Twine &message, Value lhs = {}, Value rhs = {});

  /// Tells the runtime where the checks of the next kernel stand in the source.
  void setChecks(ImplicitLocOpBuilder &b, Value context,
                 ArrayRef<std::string> places);

  /// Returns the i1 that says that nothing has failed so far.
  Value isHealthy(ImplicitLocOpBuilder &b, Value context);

  /// Returns the address on the device of the row-major elements of `value`.
  FailureOr<Value> getConstantAddress(ImplicitLocOpBuilder &b, Value context,
                                      ElementsAttr value);

  void explainLaunch(Location loc, Attribute schedule) const {
    if (module->hasAttr(kExplainAttrName))
      emitRemark(loc) << schedule;
  }

  /// Returns an id for nvprimsRtCallOnce that no other call has.
  int64_t createOnceId() { return numOnceIds++; }

  /// Stores the ModuleInfo in the module. Call it last.
  void finish();

private:
  LLVM::GlobalOp createBytes(StringRef name, Attribute bytes, int64_t size);

  ModuleOp module;
  abi::ModuleInfo info;
  int64_t numOnceIds = 0;
  llvm::StringMap<LLVM::LLVMFuncOp> declarations;
  DenseMap<Attribute, std::pair<int64_t, LLVM::GlobalOp>> constants;
};

} // namespace mlir::nvprims

#endif // NVPRIMS_LIB_KERNELGEN_MODULEINTERFACE_H
