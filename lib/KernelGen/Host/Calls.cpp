//===- Calls.cpp - Calls of libraries, the host and other functions -------===//

#include "KernelGen/Host/HostFunction.h"

#include "Dialect/NVTensor/IR/LibraryOps.h"
#include "nvprims/Dialect/NVTensor/IR/NVTensor.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::nvprims;
using namespace mlir::nvtensor;
using CallKind = abi::CallInfo::Kind;

FailureOr<HostFunction::CallOperand> HostFunction::getCallOperand(Value value) {
  if (!value || value.getType().isIndex())
    return CallOperand{value, {}, {}};
  FailureOr<Buffer> buffer = getBuffer(value);
  if (failed(buffer))
    return failure();
  return CallOperand{value, sizes.getSizes(value), *buffer};
}

/// A library writes elsewhere than in its own layout only if that costs
/// nothing.
HostFunction::CallOperand HostFunction::getCallResult(Operation *op) {
  Value result = op->getResult(0);
  CallOperand own{result, sizes.getSizes(result), createTemporary(result)};
  std::optional<Buffer> place = getPlace(result, op);
  if (!place)
    return own;
  ArrayRef<Poly> strides = place->layout.strides;
  bool suits = isa<MatmulOp>(op)
                   ? llvm::is_contained(strides.take_back(2), Poly(1))
                   : isa<ConvBackwardWeightOp>(op) ||
                         own.buffer.layout.matches({0, place->layout.strides},
                                                   own.sizes);
  if (suits)
    own.buffer = *place;
  return own;
}

/// Describes `operand`, and appends its slots to `values`.
abi::ValueInfo HostFunction::pass(const CallOperand &operand,
                                  SmallVector<Value> &values) {
  abi::ValueInfo info;
  if (!operand.value) {
    info.kind = abi::ValueInfo::Kind::Absent;
    return info;
  }
  if (!operand.buffer.storage) {
    info.kind = abi::ValueInfo::Kind::Scalar;
    info.dtype = abi::DType::Int64;
    values.push_back(getScalar(operand.value));
    return info;
  }
  info.dtype =
      getDType(getElementTypeOrSelf(operand.value)).value_or(info.dtype);
  // A slice at a varying offset is another weight in each call.
  info.constant = operand.buffer.storage->isConstant &&
                  operand.buffer.layout.offset.getConstant();
  values.push_back(getAddress(operand.buffer));
  auto passList = [&](ArrayRef<Poly> list, std::vector<int64_t> &stated) {
    for (const Poly &entry : list) {
      stated.push_back(entry.getConstant().value_or(abi::kDynamic));
      if (stated.back() == abi::kDynamic)
        values.push_back(evaluate(entry));
    }
  };
  passList(operand.sizes, info.sizes);
  passList(operand.buffer.layout.strides, info.strides);
  return info;
}

/// Returns the number of the call.
Value HostFunction::addCall(abi::CallInfo call) {
  std::vector<abi::CallInfo> &calls = interface.getInfo().calls;
  call.location = describeLocation(b.getLoc());
  calls.push_back(std::move(call));
  return integers.get(std::ssize(calls) - 1);
}

Value HostFunction::emitCall(abi::CallInfo call, ValueRange values) {
  Value slots = storeSlots(values);
  interface.callRuntime(b, "nvprimsRtCall", {},
                        {getContext(), addCall(std::move(call)), slots});
  return slots;
}

/// A framework's convolution allocates its own result, in the layout of the
/// feature maps that it is given.
LogicalResult
HostFunction::borrowResult(Operation *op, abi::CallInfo call,
                           MutableArrayRef<CallOperand> operands) {
  Value result = op->getResult(0);
  AxisOrder order = layouts.getOrder(result);
  for (CallOperand &map :
       operands.take_front(isa<ConvBackwardWeightOp>(op) ? 2 : 1)) {
    Buffer copy = createBuffer(Storage::Kind::Temporary, map.value, order);
    if (copy.layout.matches({0, map.buffer.layout.strides}, map.sizes))
      continue;
    if (failed(copyInto(map.value, copy)))
      return failure();
    map.buffer = copy;
  }

  SmallVector<Value> values;
  for (const CallOperand &operand : operands)
    call.operands.push_back(pass(operand, values));
  Buffer buffer = adopt(Storage::Kind::Temporary, result,
                        LLVM::ZeroOp::create(b, pointer), order);
  buffer.storage->isShared = true;
  call.results.push_back(
      pass({result, sizes.getSizes(result), buffer}, values));
  buffer.storage->address = interface.callRuntime(
      b, "nvprimsRtCallAndBorrow", pointer,
      {getContext(), addCall(std::move(call)), storeSlots(values),
       evaluate(buffer.storage->bytes)});
  bind(result, buffer);
  return success();
}

template <typename OpTy>
static abi::CallInfo describeConv(OpTy op, CallKind kind) {
  abi::CallInfo call;
  call.kind = kind;
  call.stride = op.getStride().vec();
  call.padding = op.getPadding().vec();
  call.dilation = op.getDilation().vec();
  call.groups = static_cast<int64_t>(op.getGroups());
  call.transposed = op.getTransposed();
  return call;
}

LogicalResult HostFunction::lowerLibraryCall(Operation *op) {
  abi::CallInfo call;
  SmallVector<Value> inputs;
  auto addEpilogue = [&](auto fused) {
    call.activation = static_cast<abi::Activation>(fused.getActivation());
    inputs = {op->getOperand(0), op->getOperand(1), fused.getBias(),
              fused.getResidual()};
  };
  TypeSwitch<Operation *>(op)
      .Case([&](MatmulOp matmul) { addEpilogue(matmul); })
      .Case([&](ConvOp conv) {
        call = describeConv(conv, CallKind::Conv);
        addEpilogue(conv);
      })
      .Case([&](ConvBackwardInputOp conv) {
        call = describeConv(conv, CallKind::ConvBackwardInput);
        inputs = {conv.getGradient(), conv.getWeight()};
      })
      .Case([&](ConvBackwardWeightOp conv) {
        call = describeConv(conv, CallKind::ConvBackwardWeight);
        inputs = {conv.getGradient(), conv.getInput()};
      });
  if (inputs.empty() || !isLibraryType(getElementTypeOrSelf(inputs[0])))
    return op->emitOpError(
        "must be decomposed first: run --convert-nvtensor-to-nvprims");

  SmallVector<CallOperand, 4> operands;
  for (Value input : inputs) {
    FailureOr<CallOperand> operand = getCallOperand(input);
    if (failed(operand))
      return failure();
    operands.push_back(*operand);
  }
  if (isConv(op) && interface.getInfo().device == abi::ModuleInfo::Device::Cuda)
    return borrowResult(op, std::move(call), operands);
  CallOperand result = getCallResult(op);
  bind(result.value, result.buffer);

  // The library sees transposition and a shared operand only as strides.
  if (auto matmul = dyn_cast<MatmulOp>(op)) {
    auto adapt = [&](CallOperand &matrix, bool transposed) {
      SmallVector<Poly> &strides = matrix.buffer.layout.strides;
      if (matrix.value && transposed) {
        std::swap(matrix.sizes.back(), matrix.sizes.end()[-2]);
        std::swap(strides.back(), strides.end()[-2]);
      }
      if (matrix.sizes.size() == 2 && result.sizes.size() > 2) {
        matrix.sizes.insert(matrix.sizes.begin(), result.sizes.begin(),
                            result.sizes.end() - 2);
        strides.insert(strides.begin(), result.sizes.size() - 2, Poly(0));
      }
    };
    adapt(operands[0], matmul.getTransposeLhs());
    adapt(operands[1], matmul.getTransposeRhs());
    adapt(operands[3], matmul.getTransposeResult());
    adapt(result, matmul.getTransposeResult());
  }

  SmallVector<Value> values;
  for (const CallOperand &operand : operands)
    call.operands.push_back(pass(operand, values));
  call.results.push_back(pass(result, values));
  emitCall(std::move(call), values);
  return success();
}

/// Passes the operand where it lies if that has the stated layout and, where
/// the call changes it, if nothing reads the old elements again. Else copies
/// it.
FailureOr<HostFunction::CallOperand>
HostFunction::getExternOperand(OpOperand &operand, bool isChanged) {
  Value value = operand.get();
  Attribute layout = getOperandLayout(operand);
  if (!layout && !isChanged)
    return getCallOperand(value);
  Operation *op = operand.getOwner();
  CallOperand copy{value, sizes.getSizes(value), createShared(operand)};
  auto [storage, actual] = buffers.lookup(value);
  bool isArgument = storage && storage->overwritten &&
                    storage->overwritten.getType() == value.getType() &&
                    liesAt(value, buffers.at(storage->overwritten));
  bool suits = storage && ((isArgument && !layout) ||
                           copy.buffer.layout.matches(actual, copy.sizes));
  if (suits && isChanged)
    suits = (isArgument || storage->isShared) && !storage->isKept &&
            storage->lastReader == op &&
            llvm::count_if(op->getOperands(), [&](Value other) {
              return !other.getType().isIndex() && getStorage(other) == storage;
            }) == 1;
  if (suits)
    return getCallOperand(value);
  if (failed(copyInto(value, copy.buffer)))
    return failure();
  return copy;
}

LogicalResult HostFunction::lowerExtern(Operation *op) {
  abi::CallInfo call;
  call.kind = CallKind::Extern;
  call.target = cast<ExternOp>(op).getTarget().str();
  SmallVector<int64_t> overwrites = getOverwrittenOperands(op);
  SmallVector<Value> values;
  SmallVector<Buffer> passed;
  for (OpOperand &input : op->getOpOperands()) {
    bool isChanged = llvm::is_contained(overwrites, input.getOperandNumber());
    FailureOr<CallOperand> operand = getExternOperand(input, isChanged);
    if (failed(operand))
      return failure();
    call.operands.push_back(pass(*operand, values));
    passed.push_back(operand->buffer);
    if (Storage *storage = operand->buffer.storage; storage && !isChanged)
      storage->isKept = storage->isShared;
  }
  int64_t slot = std::ssize(values);
  for (auto [result, overwritten] : llvm::zip(op->getResults(), overwrites)) {
    FailureOr<abi::ValueInfo> info =
        describeValue(b.getLoc(), result.getType());
    if (failed(info))
      return failure();
    if (!result.getType().isIndex())
      llvm::copy(layouts.getOrder(result), info->order.begin());
    info->overwrites = overwritten;
    values.append(info->getNumSlots(), integers.get(0));
    call.results.push_back(*info);
  }

  Value slots = emitCall(std::move(call), values);
  auto next = [&] { return loadSlot(slots, slot++, b.getI64Type()); };
  for (auto [result, overwritten] : llvm::zip(op->getResults(), overwrites)) {
    if (overwritten >= 0) {
      bind(result, passed[overwritten]);
    } else if (result.getType().isIndex()) {
      bindScalar(result, next());
    } else {
      Value address = loadSlot(slots, slot++, pointer);
      bindSizes(result, next);
      bind(result, adopt(Storage::Kind::Temporary, result, address,
                         layouts.getOrder(result)));
    }
  }
  return success();
}

LogicalResult HostFunction::lowerCallOnce(Operation *op) {
  StringRef name = cast<CallOnceOp>(op).getCallee();
  auto callee = functions.find(name);
  if (callee == functions.end() || name == function.getName())
    return op->emitOpError("must call another func.func of its module");
  const abi::FunctionInfo &info = callee->second.info;

  SmallVector<Value> values;
  for (auto [input, expected] : llvm::zip(op->getOperands(), info.arguments)) {
    FailureOr<Buffer> buffer = getBuffer(input);
    if (failed(buffer))
      return failure();
    SmallVector<Poly> shape = sizes.getSizes(input);
    Buffer copy = createBuffer(Storage::Kind::Temporary, input, expected.order);
    for (auto [stride, actual, stated] : llvm::zip(
             copy.layout.strides, buffer->layout.strides, expected.strides))
      stride = stated == abi::kDynamic ? actual : Poly(stated);
    if (!copy.layout.matches({0, buffer->layout.strides}, shape)) {
      if (!expected.strides.empty())
        return op->emitOpError("has an operand with other strides than @")
               << name << " states";
      if (failed(copyInto(input, copy)))
        return failure();
      buffer = copy;
    }
    values.push_back(getAddress(*buffer));
    auto passDynamic = [&](ArrayRef<Poly> list, ArrayRef<int64_t> stated) {
      for (auto [entry, known] : llvm::zip(list, stated))
        if (known == abi::kDynamic)
          values.push_back(evaluate(entry));
    };
    passDynamic(shape, expected.sizes);
    passDynamic(buffer->layout.strides, expected.strides);
  }
  if (llvm::any_of(info.results,
                   [](const auto &result) { return result.overwrites >= 0; }))
    return op->emitOpError("cannot call a function that overwrites arguments");
  int64_t slot = std::ssize(values);
  values.append(op->getNumResults(), integers.get(0));

  Value slots = storeSlots(values);
  interface.callRuntime(b, "nvprimsRtCallOnce", {},
                        {getContext(), integers.get(interface.createOnceId()),
                         LLVM::AddressOfOp::create(b, callee->second.host),
                         slots, integers.get(std::ssize(values))});
  for (auto [result, stated] : llvm::zip(op->getResults(), info.results)) {
    Buffer buffer = adopt(Storage::Kind::Borrowed, result,
                          loadSlot(slots, slot++, pointer), stated.order);
    buffer.storage->isConstant = true;
    bind(result, buffer);
  }
  return success();
}
