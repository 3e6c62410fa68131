//===- MemRefConverter.h - Host programs on memrefs -----------------------===//
//
// Memory becomes a flat memref: of its elements for an argument or a lent
// tensor, and of bytes for an allocation. Offsets are kept beside it until a
// launch or a call needs a view. docs/embedding.md declares the calls.
//
//===----------------------------------------------------------------------===//

#ifndef NVPRIMS_LIB_GPULAUNCH_MEMREFCONVERTER_H
#define NVPRIMS_LIB_GPULAUNCH_MEMREFCONVERTER_H

#include "KernelGen/Host/HostConverter.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

namespace mlir::nvprims {

/// Return what a tensor, a scalar or a function on them becomes.
Type getBoundaryType(Type type, Attribute layout);
FunctionType getBoundaryType(func::FuncOp function);

/// What the functions of a module share.
struct Symbols {
  explicit Symbols(ModuleOp module) : table(module) {}

  SymbolTable table;
  /// The emitted functions, which take pointers, outside their modules.
  DenseMap<Attribute, OwningOpRef<gpu::GPUFuncOp>> emitted;
  /// What has been made of a name for some types.
  DenseMap<std::pair<Attribute, Type>, Operation *> made;
};

class MemRefConverter final : public HostConverter {
public:
  MemRefConverter(nvkernel::HostOp host, Symbols &symbols)
      : HostConverter(
            host,
            MemRefType::get(kDynamic, IntegerType::get(host.getContext(), 8))),
        symbols(symbols), source(host.declare()) {}

  LogicalResult run();

private:
  static constexpr int64_t kDynamic = ShapedType::kDynamic;

  LogicalResult convertOwn(Operation *op) override;
  LogicalResult convertData(nvkernel::DataOp op);
  LogicalResult convertLibrary(nvkernel::LibraryOp op);
  void convertExtern(nvkernel::HostCallOp op);
  LogicalResult convertOnce(nvkernel::OnceOp op);
  LogicalResult convertReturn(nvkernel::ReturnOp op);
  void launch(nvkernel::RunOp op, SymbolRefAttr name);
  gpu::GPUFuncOp getKernel(SymbolRefAttr name, TypeRange types);

  Value toIndex(Value value) {
    return b.createOrFold<arith::IndexCastOp>(b.getIndexType(), value);
  }
  Value toI64(Value value) {
    if (value.getType().isIndex())
      return b.createOrFold<arith::IndexCastOp>(b.getI64Type(), value);
    return value.getType().isInteger(1)
               ? arith::ExtUIOp::create(b, b.getI64Type(), value)
               : integers.get(value);
  }
  Value fromI64(Value value, Type type) {
    return type.isIndex() ? toIndex(value) : Integers(b, type).get(value);
  }
  /// Upstream lowers only the asynchronous forms of its memory ops.
  template <typename Op, typename... Operands>
  Op createAndWait(TypeRange results, Operands... operands);
  Value allocate(Value bytes);
  /// Returns the flat memref that `memory` lies in, and its offset in bytes.
  std::pair<Value, Value> locate(Value memory);
  /// Returns the slots that stand for a memref or a scalar of the type `type`.
  SmallVector<Value> takeApart(Value value, Type type, Attribute layout = {});
  /// The reverse, from the front of `slots`, which are not yet converted.
  Value putTogether(ValueRange &slots, Type type, Attribute layout);
  Value createView(Value base, Value bytes, MemRefType type, ValueRange sizes,
                   ValueRange strides);
  Value pass(Value operand);
  ValueRange call(const Twine &name, ValueRange operands,
                  TypeRange results = {});

  Symbols &symbols;
  OwningOpRef<func::FuncOp> source;
  /// The memory and the dynamic sizes of each result.
  DenseMap<unsigned, SmallVector<Value>> results;
  /// What the nvprims runtime would keep, and here lives to its block's end.
  SmallVector<Value> kept;
};

template <typename Op, typename... Operands>
Op MemRefConverter::createAndWait(TypeRange results, Operands... operands) {
  Type token = b.getType<gpu::AsyncTokenType>();
  SmallVector<Type> types(results);
  types.push_back(token);
  ValueRange start = gpu::WaitOp::create(b, token, ValueRange())->getResults();
  Op op = Op::create(b, types, start, operands...);
  gpu::WaitOp::create(b, Type(), op.getAsyncToken());
  return op;
}

} // namespace mlir::nvprims

#endif // NVPRIMS_LIB_GPULAUNCH_MEMREFCONVERTER_H
