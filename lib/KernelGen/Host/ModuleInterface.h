//===- ModuleInterface.h - What a compiled module shows the runtime -------===//

#ifndef NVPRIMS_LIB_KERNELGEN_HOST_MODULEINTERFACE_H
#define NVPRIMS_LIB_KERNELGEN_HOST_MODULEINTERFACE_H

#include "ABI/ABI.h"
#include "KernelGen/Host/Slots.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/ImplicitLocOpBuilder.h"
#include "mlir/Interfaces/FunctionInterfaces.h"

namespace mlir::nvprims {

/// On a GPU function: the dynamic shared memory that its launches must give it.
inline constexpr StringLiteral kSharedBytesAttrName = "nvprims.shared_bytes";

inline int64_t getDynamicSharedBytes(Operation *function) {
  auto bytes = function->getAttrOfType<IntegerAttr>(kSharedBytesAttrName);
  return bytes ? bytes.getInt() : 0;
}

/// Returns the runtime's name for an element type, if it has one.
std::optional<abi::DType> getDType(Type elementType);

/// Describes a tensor or scalar. `layout` is null for a row-major tensor, or
/// else as `nvprims.layout`.
FailureOr<abi::ValueInfo> describeValue(Location loc, Type type,
                                        Attribute layout = {});

/// Describes the signature of a function on tensors and scalars.
FailureOr<abi::FunctionInfo> describeFunction(FunctionOpInterface function);

/// Describes an extern call, but for its operands.
FailureOr<abi::CallInfo> describeExtern(Location loc, StringRef target,
                                        TypeRange results, ArrayAttr layouts,
                                        ArrayRef<int64_t> overwrites);

/// Returns the bytes of a dense tensor, given its dynamic sizes. All are i64s.
Value countBytes(ImplicitLocOpBuilder &b, const abi::ValueInfo &tensor,
                 ValueRange sizes);

/// Returns the user's source position in `loc` as "file:line:column", or "".
std::string describeLocation(Location loc);

/// Returns how an error blames an op, as in "a.py:3:0: aten.index". A front
/// end's name in `loc` takes the place of `name`.
std::string describeOp(Location loc, StringRef name);

/// Refuses a splat or sparse constant that is too large to write out in full.
LogicalResult checkConstantSize(Location loc, ElementsAttr value);

/// Returns the elements as they lie in memory: a string, or a resource of
/// bytes.
FailureOr<Attribute> getConstantBytes(Location loc, ElementsAttr value);

/// Builds the parts of a module that ABI.h specifies.
class ModuleInterface {
public:
  ModuleInterface(ModuleOp module, abi::ModuleInfo::Device device);

  ModuleOp getModule() const { return module; }
  abi::ModuleInfo &getInfo() { return info; }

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

  /// Gives result `number` its memory, unless the caller has, and describes it
  /// in `slots`. `sizes` are its dynamic ones. `adopted` may hold its elements.
  Value allocateResult(ImplicitLocOpBuilder &b, Value context, Slots slots,
                       unsigned number, const abi::ValueInfo &result,
                       ValueRange sizes, Value adopted = {});

  /// Returns the number by which nvprimsRtCall makes `call`.
  Value addCall(ImplicitLocOpBuilder &b, abi::CallInfo call);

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

#endif // NVPRIMS_LIB_KERNELGEN_HOST_MODULEINTERFACE_H
