//===- HostFunction.cpp - The runtime's calling convention, on tensors ----===//

#include "HostFunction.h"

#include "Conversion/Elementwise/Lanes.h"
#include "Dialect/NVTensor/IR/LibraryOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "nvprims/Dialect/NVTensor/IR/NVTensor.h"

using namespace mlir;
using namespace mlir::nvprims;
using abi::ValueInfo;

namespace {

/// A tensor in the host's memory. Sizes and strides are indices.
struct Buffer {
  Value address;
  SmallVector<Value> sizes, strides;
};

class HostFunction {
public:
  HostFunction(func::FuncOp function, ModuleInterface &interface)
      : function(function), interface(interface),
        b(function.getLoc(), function.getContext()),
        pointer(b.getType<LLVM::LLVMPointerType>()) {}

  LogicalResult convert();

private:
  /// Walks through slots.
  struct Cursor {
    Value slots;
    int32_t next = 0;
  };

  Lanes getI64(int64_t value) {
    return {b, arith::ConstantIntOp::create(b, value, 64)};
  }
  Lanes getIndex(int64_t value) {
    return {b, arith::ConstantIndexOp::create(b, value)};
  }
  Value advance(Cursor &cursor);
  Value readScalar(Cursor &cursor, Type type);
  void writeScalar(Cursor &cursor, Value value);
  Value createSlots(int64_t count);
  Lanes isNull(Value address);

  void setDenseStrides(Buffer &buffer, const ValueInfo &info);
  Buffer readBuffer(Cursor &cursor, const ValueInfo &info);
  /// Lays out `tensor` in the memory that `allocate` gives for a byte count,
  /// and writes the slots that describe it.
  Buffer writeBuffer(Cursor &cursor, const ValueInfo &info, Value tensor,
                     function_ref<Value(Value)> allocate);

  Value forEachElement(
      const Buffer &buffer, Type element, Value carried,
      function_ref<Value(ValueRange position, Value address, Value)> body);
  Value load(const Buffer &buffer, Type type);
  void store(Value tensor, const Buffer &buffer);

  void writeResults(func::ReturnOp op, const abi::FunctionInfo &info,
                    Cursor cursor, ArrayRef<Buffer> arguments);
  LogicalResult replaceConstant(ConstantOp op);
  LogicalResult replaceSeed(PhiloxSeedLikeOp op);
  LogicalResult replaceExtern(nvtensor::ExternOp op);

  func::FuncOp function;
  ModuleInterface &interface;
  ImplicitLocOpBuilder b;
  Type pointer;
  Value context;
};

} // namespace

//===----------------------------------------------------------------------===//
// Slots
//===----------------------------------------------------------------------===//

Value HostFunction::advance(Cursor &cursor) {
  return LLVM::GEPOp::create(b, pointer, b.getI64Type(), cursor.slots,
                             ArrayRef<LLVM::GEPArg>{cursor.next++});
}

Value HostFunction::readScalar(Cursor &cursor, Type type) {
  if (type == pointer)
    return LLVM::LoadOp::create(b, pointer, advance(cursor));
  Lanes word(b, LLVM::LoadOp::create(b, b.getI64Type(), advance(cursor)));
  return type.isInteger(1) ? word.ne(0) : word.to(type);
}

void HostFunction::writeScalar(Cursor &cursor, Value value) {
  if (value.getType().isInteger(1))
    value = Lanes(b, value).toUnsigned(b.getI64Type());
  else if (value.getType() != pointer)
    value = Lanes(b, value).to(b.getI64Type());
  LLVM::StoreOp::create(b, value, advance(cursor));
}

Value HostFunction::createSlots(int64_t count) {
  Value slots;
  {
    OpBuilder::InsertionGuard guard(b);
    b.setInsertionPointToStart(&function.front());
    slots = LLVM::AllocaOp::create(b, pointer, b.getI64Type(), getI64(count));
  }
  for (Cursor cursor = {slots}; cursor.next < count;)
    writeScalar(cursor, getI64(0));
  return slots;
}

Lanes HostFunction::isNull(Value address) {
  return Lanes(b, LLVM::PtrToIntOp::create(b, b.getI64Type(), address)).eq(0);
}

void HostFunction::setDenseStrides(Buffer &buffer, const ValueInfo &info) {
  buffer.strides.resize(info.order.size());
  Lanes stride = getIndex(1);
  for (int64_t axis : llvm::reverse(info.order)) {
    buffer.strides[axis] = stride;
    stride = stride * Lanes(b, buffer.sizes[axis]);
  }
}

Buffer HostFunction::readBuffer(Cursor &cursor, const ValueInfo &info) {
  auto readList = [&](ArrayRef<int64_t> list) {
    SmallVector<Value> values;
    for (int64_t entry : list)
      values.push_back(entry == abi::kDynamic
                           ? readScalar(cursor, b.getIndexType())
                           : getIndex(entry));
    return values;
  };
  Buffer buffer = {readScalar(cursor, pointer), readList(info.sizes),
                   readList(info.strides)};
  if (info.strides.empty())
    setDenseStrides(buffer, info);
  return buffer;
}

Buffer HostFunction::writeBuffer(Cursor &cursor, const ValueInfo &info,
                                 Value tensor,
                                 function_ref<Value(Value)> allocate) {
  Buffer buffer;
  Lanes bytes = getIndex(abi::getByteWidth(info.dtype));
  for (int64_t axis : llvm::seq(std::ssize(info.sizes))) {
    buffer.sizes.push_back(b.createOrFold<tensor::DimOp>(tensor, axis));
    bytes = bytes * Lanes(b, buffer.sizes.back());
  }
  setDenseStrides(buffer, info);
  buffer.address = allocate(bytes.to(b.getI64Type()));
  Lanes usable = ~isNull(buffer.address);
  cf::AssertOp::create(b, usable | bytes.eq(0), "out of memory");
  writeScalar(cursor, buffer.address);
  for (auto [size, stated] : llvm::zip(buffer.sizes, info.sizes))
    if (stated == abi::kDynamic)
      writeScalar(cursor, size);
  store(tensor, buffer);
  return buffer;
}

//===----------------------------------------------------------------------===//
// Elements
//===----------------------------------------------------------------------===//

/// The type in which memory holds an element, or each part of a complex one.
static Type getStorageType(Type element) {
  if (element.isInteger(1) || element.isUnsignedInteger())
    return IntegerType::get(element.getContext(), 8);
  return getRealType(element);
}

static Value castTo(ImplicitLocOpBuilder &b, Value value, Type type) {
  if (value.getType() == type)
    return value;
  return UnrealizedConversionCastOp::create(b, type, value).getResult(0);
}

Value HostFunction::forEachElement(
    const Buffer &buffer, Type element, Value carried,
    function_ref<Value(ValueRange, Value, Value)> body) {
  auto visit = [&](OpBuilder &inner, Location, ValueRange position,
                   ValueRange values) -> scf::ValueVector {
    OpBuilder::InsertionGuard guard(b);
    b.restoreInsertionPoint(inner.saveInsertionPoint());
    Lanes offset = getIndex(0);
    for (auto [index, stride] : llvm::zip(position, buffer.strides))
      offset = offset + Lanes(b, index) * Lanes(b, stride);
    Value bytes = (offset * getByteWidth(element)).to(b.getI64Type());
    Value address =
        LLVM::GEPOp::create(b, pointer, b.getI8Type(), buffer.address, bytes);
    Value next = body(position, address, carried ? values[0] : Value());
    return next ? scf::ValueVector{next} : scf::ValueVector();
  };
  SmallVector<Value> zeros(buffer.sizes.size(), getIndex(0));
  SmallVector<Value> ones(buffer.sizes.size(), getIndex(1));
  scf::LoopNest nest =
      scf::buildLoopNest(b, b.getLoc(), zeros, buffer.sizes, ones,
                         carried ? ValueRange(carried) : ValueRange(), visit);
  return carried ? nest.results[0] : Value();
}

static Value getImaginaryAddress(ImplicitLocOpBuilder &b, Value address,
                                 Type part) {
  return LLVM::GEPOp::create(b, address.getType(), part, address,
                             ArrayRef<LLVM::GEPArg>{1});
}

Value HostFunction::load(const Buffer &buffer, Type type) {
  auto tensor = cast<RankedTensorType>(type);
  Type element = tensor.getElementType(), storage = getStorageType(element);
  SmallVector<Value> dynamic;
  for (auto [axis, size] : llvm::enumerate(buffer.sizes))
    if (tensor.isDynamicDim(axis))
      dynamic.push_back(size);
  return forEachElement(
      buffer, element, tensor::EmptyOp::create(b, tensor, dynamic),
      [&](ValueRange position, Value address, Value partial) -> Value {
        Value value = LLVM::LoadOp::create(b, storage, address);
        if (element.isInteger(1))
          value = Lanes(b, value).ne(0);
        if (isa<ComplexType>(element))
          value = complex::CreateOp::create(
              b, element, value,
              LLVM::LoadOp::create(b, storage,
                                   getImaginaryAddress(b, address, storage)));
        return tensor::InsertOp::create(b, castTo(b, value, element), partial,
                                        position);
      });
}

void HostFunction::store(Value tensor, const Buffer &buffer) {
  Type element = getElementTypeOrSelf(tensor),
       storage = getStorageType(element);
  forEachElement(
      buffer, element, {}, [&](ValueRange position, Value address, Value) {
        Value value = tensor::ExtractOp::create(b, tensor, position);
        if (element.isInteger(1))
          value = Lanes(b, value).toUnsigned(storage);
        if (isa<ComplexType>(element)) {
          Value imaginary = complex::ImOp::create(b, value);
          LLVM::StoreOp::create(b, imaginary,
                                getImaginaryAddress(b, address, storage));
          value = complex::ReOp::create(b, value);
        }
        LLVM::StoreOp::create(b, castTo(b, value, storage), address);
        return Value();
      });
}

//===----------------------------------------------------------------------===//
// Ops
//===----------------------------------------------------------------------===//

LogicalResult HostFunction::replaceConstant(ConstantOp op) {
  FailureOr<Value> address =
      interface.getConstantAddress(b, context, op.getValue());
  if (failed(address))
    return failure();
  Buffer buffer = {*address, {}, {}};
  for (int64_t size : op.getType().getShape())
    buffer.sizes.push_back(getIndex(size));
  setDenseStrides(buffer, describeValue(op.getLoc(), op.getType()).value());
  op.replaceAllUsesWith(load(buffer, op.getType()));
  return success();
}

LogicalResult HostFunction::replaceSeed(PhiloxSeedLikeOp op) {
  Value slot = createSlots(1);
  interface.callRuntime(b, "nvprimsRtSeed", {}, {context, slot});
  op.replaceAllUsesWith(load({slot, {}, {}}, op.getType()));
  return success();
}

LogicalResult HostFunction::replaceExtern(nvtensor::ExternOp op) {
  abi::CallInfo call;
  call.kind = abi::CallInfo::Kind::Extern;
  call.target = op.getTarget().str();
  call.location = describeLocation(op.getLoc());
  for (OpOperand &operand : op->getOpOperands())
    call.operands.push_back(describeValue(op.getLoc(), operand.get().getType(),
                                          nvtensor::getOperandLayout(operand))
                                .value());
  ArrayAttr layouts = op.getResultLayoutsAttr();
  for (auto [i, type] : llvm::enumerate(op.getResultTypes()))
    call.results.push_back(
        describeValue(op.getLoc(), type, layouts ? layouts[i] : Attribute())
            .value());
  for (auto [info, operand] :
       llvm::zip(call.results, nvtensor::getOverwrittenOperands(op)))
    info.overwrites = operand;
  int64_t numSlots = 1;
  for (const ValueInfo &info :
       llvm::concat<ValueInfo>(call.operands, call.results))
    numSlots += info.getNumSlots();

  Cursor cursor = {createSlots(numSlots)};
  SmallVector<Value> lent;
  auto allocate = [&](Value bytes) {
    return lent.emplace_back(interface.callRuntime(b, "nvprimsRtAllocShared",
                                                   pointer, {context, bytes}));
  };
  SmallVector<Buffer> passed(call.operands.size());
  for (auto [operand, info, buffer] :
       llvm::zip(op.getOperands(), call.operands, passed)) {
    if (info.kind == ValueInfo::Kind::Tensor)
      buffer = writeBuffer(cursor, info, operand, allocate);
    else
      writeScalar(cursor, operand);
  }
  Value id = getI64(std::ssize(interface.getInfo().calls));
  interface.callRuntime(b, "nvprimsRtCall", {}, {context, id, cursor.slots});
  cf::AssertOp::create(b, interface.isHealthy(b, context), "the call failed");

  for (auto [result, info] : llvm::zip(op.getResults(), call.results)) {
    if (info.overwrites >= 0) {
      result.replaceAllUsesWith(
          load(passed[info.overwrites], result.getType()));
    } else if (info.kind == ValueInfo::Kind::Tensor) {
      Buffer buffer = readBuffer(cursor, info);
      result.replaceAllUsesWith(load(buffer, result.getType()));
      lent.push_back(buffer.address);
    } else {
      result.replaceAllUsesWith(readScalar(cursor, result.getType()));
    }
  }
  for (Value address : lent)
    interface.callRuntime(b, "nvprimsRtFree", {}, {context, address});
  interface.getInfo().calls.push_back(std::move(call));
  return success();
}

void HostFunction::writeResults(func::ReturnOp op,
                                const abi::FunctionInfo &info, Cursor cursor,
                                ArrayRef<Buffer> arguments) {
  auto requireSizes = [&](Value tensor, const Buffer &buffer, Value waived) {
    for (auto [axis, size] : llvm::enumerate(buffer.sizes)) {
      if (!getTensorType(tensor).isDynamicDim(axis))
        continue;
      Lanes actual(b, tensor::DimOp::create(b, tensor, axis));
      Lanes room(b, size);
      if (waived)
        room = select(room.wrap(waived), actual, room);
      cf::AssertOp::create(b, actual.eq(room),
                           "a result has size {0}, but its memory size {1}");
    }
  };
  for (auto [i, value] : llvm::enumerate(op.getOperands())) {
    const ValueInfo &result = info.results[i];
    if (result.kind != ValueInfo::Kind::Tensor) {
      writeScalar(cursor, value);
    } else if (result.overwrites >= 0) {
      requireSizes(value, arguments[result.overwrites], {});
      store(value, arguments[result.overwrites]);
    } else {
      Cursor start = cursor;
      Buffer given = readBuffer(start, result);
      requireSizes(value, given, isNull(given.address));
      Value index = getI64(i);
      writeBuffer(cursor, result, value, [&](Value bytes) {
        return interface.callRuntime(b, "nvprimsRtResult", pointer,
                                     {context, index, given.address, bytes});
      });
    }
  }
  op->setOperands({});
}

LogicalResult HostFunction::convert() {
  FailureOr<abi::FunctionInfo> info = describeFunction(function);
  if (failed(info))
    return failure();
  Block &entry = function.front();
  context = entry.addArgument(pointer, b.getLoc());
  Cursor cursor = {entry.addArgument(pointer, b.getLoc())};

  b.setInsertionPointToStart(&entry);
  SmallVector<Buffer> arguments(info->arguments.size());
  for (auto [argument, value, buffer] :
       llvm::zip(entry.getArguments(), info->arguments, arguments)) {
    if (value.kind != ValueInfo::Kind::Tensor) {
      argument.replaceAllUsesWith(readScalar(cursor, argument.getType()));
      continue;
    }
    buffer = readBuffer(cursor, value);
    if (!argument.use_empty())
      argument.replaceAllUsesWith(load(buffer, argument.getType()));
  }
  entry.eraseArguments(0, arguments.size());
  function.setName((Twine(abi::kFunctionPrefix) + info->name).str());
  function.setPublic();
  function.setType(b.getFunctionType({pointer, pointer}, {}));
  function.removeArgAttrsAttr();
  function.removeResAttrsAttr();

  WalkResult result = function.walk([&](Operation *op) -> WalkResult {
    b.setLoc(op->getLoc());
    b.setInsertionPoint(op);
    if (auto ret = dyn_cast<func::ReturnOp>(op))
      writeResults(ret, *info, cursor, arguments);
    if (!isa<ConstantOp, PhiloxSeedLikeOp, nvtensor::ExternOp>(op))
      return success();
    LogicalResult replaced = isa<ConstantOp>(op)
                                 ? replaceConstant(cast<ConstantOp>(op))
                             : isa<PhiloxSeedLikeOp>(op)
                                 ? replaceSeed(cast<PhiloxSeedLikeOp>(op))
                                 : replaceExtern(cast<nvtensor::ExternOp>(op));
    if (succeeded(replaced))
      op->erase();
    return replaced;
  });
  interface.getInfo().functions.push_back(std::move(*info));
  return failure(result.wasInterrupted());
}

LogicalResult nvprims::convertToHostFunction(func::FuncOp function,
                                             ModuleInterface &interface) {
  return HostFunction(function, interface).convert();
}
