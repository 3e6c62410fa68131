//===- ConvertNVKernelToGpu.cpp - Host programs on memrefs ----------------===//
//
// Memory becomes a flat memref: of its elements for an argument or a lent
// tensor, and of bytes for an allocation. Offsets are kept beside it until a
// launch or a call needs a view. docs/embedding.md declares the calls.
//
//===----------------------------------------------------------------------===//

#include "ABI/ABI.h"
#include "KernelGen/Host/HostConverter.h"
#include "KernelGen/Host/ModuleInterface.h"
#include "KernelGen/Outline/Layouts.h"
#include "KernelGen/Schedule.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "nvprims/KernelGen/Passes.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/FormatVariadic.h"

namespace mlir::nvprims {
#define GEN_PASS_DEF_CONVERTNVKERNELTOGPUPASS
#include "nvprims/KernelGen/Passes.h.inc"
} // namespace mlir::nvprims

using namespace mlir;
using namespace mlir::nvkernel;
using namespace mlir::nvprims;

constexpr int64_t kDynamic = ShapedType::kDynamic;
constexpr unsigned kGlobalAddressSpace = 1;

namespace {

/// What the functions of a module share.
struct Symbols {
  explicit Symbols(ModuleOp module) : table(module) {}

  SymbolTable table;
  /// The emitted functions, which take pointers, outside their modules.
  DenseMap<Attribute, OwningOpRef<gpu::GPUFuncOp>> emitted;
  /// What has been made of a name for some types.
  DenseMap<std::pair<Attribute, Type>, Operation *> made;
};

class MemRefConverter final : HostConverter {
public:
  MemRefConverter(HostOp host, Symbols &symbols)
      : HostConverter(
            host,
            MemRefType::get(kDynamic, IntegerType::get(host.getContext(), 8))),
        symbols(symbols), source(host.declare()) {}

  LogicalResult run();

private:
  LogicalResult convertOwn(Operation *op) override;
  LogicalResult convertData(DataOp op);
  LogicalResult convertLibrary(LibraryOp op);
  void convertExtern(HostCallOp op);
  LogicalResult convertOnce(OnceOp op);
  LogicalResult convertReturn(ReturnOp op);
  void launch(RunOp op, SymbolRefAttr name);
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

} // namespace

//===----------------------------------------------------------------------===//
// Types and views
//===----------------------------------------------------------------------===//

/// Returns the strided memref of a tensor, with its own element type.
static MemRefType getLaidOutType(RankedTensorType type, Attribute layout) {
  SmallVector<int64_t> strides(type.getRank());
  int64_t stride = 1;
  for (int64_t axis : llvm::reverse(getStatedOrder(layout, type.getRank()))) {
    strides[axis] = stride;
    stride = stride == kDynamic || type.isDynamicDim(axis)
                 ? kDynamic
                 : stride * type.getDimSize(axis);
  }
  auto strided = dyn_cast_or_null<StridedLayoutAttr>(layout);
  return MemRefType::get(
      type.getShape(), type.getElementType(),
      strided ? strided
              : StridedLayoutAttr::get(type.getContext(), 0, strides));
}

/// Integers are signless, and a complex number is a last axis of two floats.
static MemRefType getPlainType(MemRefType type, int64_t offset) {
  SmallVector<int64_t> shape(type.getShape());
  SmallVector<int64_t> strides = type.getStridesAndOffset().first;
  Type element = type.getElementType();
  if (isa<ComplexType>(element)) {
    for (int64_t &stride : strides)
      stride = stride == kDynamic ? stride : 2 * stride;
    shape.push_back(2);
    strides.push_back(1);
  }
  element = element.isUnsignedInteger() ? IntegerType::get(type.getContext(), 8)
                                        : getRealType(element);
  return MemRefType::get(
      shape, element,
      StridedLayoutAttr::get(type.getContext(), offset, strides));
}

static Type getBoundaryType(Type type, Attribute layout) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  if (!tensor)
    return type;
  MemRefType plain = getPlainType(getLaidOutType(tensor, layout), 0);
  return layout ? plain
                : MemRefType::get(plain.getShape(), plain.getElementType());
}

static FunctionType getBoundaryType(func::FuncOp function) {
  StringRef layout = NVPrimsDialect::kLayoutAttrName;
  SmallVector<Type> inputs, results;
  for (auto [i, type] : llvm::enumerate(function.getArgumentTypes()))
    inputs.push_back(getBoundaryType(type, function.getArgAttr(i, layout)));
  for (auto [i, type] : llvm::enumerate(function.getResultTypes()))
    if (!function.getResultAttr(i, NVPrimsDialect::kOverwritesAttrName))
      results.push_back(
          getBoundaryType(type, function.getResultAttr(i, layout)));
  return FunctionType::get(function.getContext(), inputs, results);
}

std::pair<Value, Value> MemRefConverter::locate(Value memory) {
  Value bytes = integers.get(0);
  while (auto offset = memory.getDefiningOp<OffsetOp>()) {
    bytes = integers.add(bytes, get(offset.getBytes()));
    memory = offset.getMemory();
  }
  return {get(memory), bytes};
}

/// `sizes` and `strides` are i64s, one for each that `type` leaves dynamic.
Value MemRefConverter::createView(Value base, Value bytes, MemRefType type,
                                  ValueRange sizes, ValueRange strides) {
  Type element = type.getElementType();
  if (bytes && base.getType() == memoryType) {
    Value rest = integers.sub(toI64(memref::DimOp::create(b, base, 0)), bytes);
    Value count = toIndex(integers.div(rest, getByteWidth(element)));
    base = memref::ViewOp::create(b, MemRefType::get(kDynamic, element), base,
                                  toIndex(bytes), count);
    bytes = integers.get(0);
  }
  auto [staticStrides, offset] = type.getStridesAndOffset();
  SmallVector<Value> offsets;
  if (offset == kDynamic)
    offsets.push_back(integers.div(bytes, getByteWidth(element)));
  auto toIndices = [&](ValueRange values) {
    return llvm::map_to_vector(values, [&](Value v) { return toIndex(v); });
  };
  return memref::ReinterpretCastOp::create(
      b, type, base, toIndices(offsets), toIndices(sizes), toIndices(strides),
      offset, type.getShape(), staticStrides);
}

SmallVector<Value> MemRefConverter::takeApart(Value value, Type type,
                                              Attribute layout) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  if (!tensor)
    return {toI64(value)};
  auto parts = memref::ExtractStridedMetadataOp::create(b, value);
  Value span = integers.get(1);
  for (auto [size, stride] : llvm::zip(parts.getSizes(), parts.getStrides()))
    span = integers.add(
        span, integers.mul(integers.sub(toI64(size), 1), toI64(stride)));
  SmallVector<Value> slots = {createView(
      value, {}, MemRefType::get(kDynamic, getElementTypeOrSelf(value)),
      integers.max(span, 0), {})};
  for (auto [stated, size] : llvm::zip(tensor.getShape(), parts.getSizes()))
    if (stated == kDynamic)
      slots.push_back(toI64(size));
  if (auto strided = dyn_cast_or_null<StridedLayoutAttr>(layout))
    for (auto [stated, stride] :
         llvm::zip(strided.getStrides(), parts.getStrides()))
      if (stated == kDynamic)
        slots.push_back(integers.div(
            toI64(stride), isa<ComplexType>(tensor.getElementType()) ? 2 : 1));
  return slots;
}

Value MemRefConverter::putTogether(ValueRange &slots, Type type,
                                   Attribute layout) {
  ValueRange own = slots.take_front(getSlotTypes(type, layout).size());
  slots = slots.drop_front(own.size());
  auto tensor = dyn_cast<RankedTensorType>(type);
  if (!tensor)
    return fromI64(get(own[0]), type);
  SmallVector<Value> sizes = get(own.slice(1, tensor.getNumDynamicDims()));
  SmallVector<Value> strides = get(own.drop_front(1 + sizes.size()));
  if (!isa_and_nonnull<StridedLayoutAttr>(layout)) {
    strides.resize(tensor.getRank());
    Value stride;
    int64_t known = 1;
    for (int64_t axis :
         llvm::reverse(getStatedOrder(layout, tensor.getRank()))) {
      strides[axis] = stride ? integers.mul(stride, known) : stride;
      if (!tensor.isDynamicDim(axis))
        known *= tensor.getDimSize(axis);
      else
        stride = integers.mul(stride ? stride : integers.get(1),
                              sizes[tensor.getDynamicDimIndex(axis)]);
    }
    llvm::erase(strides, nullptr);
  }
  for (Value &stride : strides)
    stride =
        integers.mul(stride, isa<ComplexType>(tensor.getElementType()) ? 2 : 1);
  auto [base, bytes] = locate(own[0]);
  return createView(base, bytes,
                    cast<MemRefType>(getBoundaryType(type, layout)), sizes,
                    strides);
}

/// Returns an unranked memref for a view, or an index.
Value MemRefConverter::pass(Value operand) {
  auto view = operand.getDefiningOp<StridedViewOp>();
  if (!view)
    return toIndex(get(operand));
  auto [base, bytes] = locate(view.getMemory() ? view.getMemory() : operand);
  SmallVector<Value> strides = get(view.getStrides());
  for (Value &stride : strides)
    stride = integers.mul(
        stride,
        isa<ComplexType>(view.getMemRefType().getElementType()) ? 2 : 1);
  MemRefType type = getPlainType(view.getMemRefType(), kDynamic);
  return memref::CastOp::create(
      b, UnrankedMemRefType::get(type.getElementType(), 0),
      createView(base, bytes, type, get(view.getSizes()), strides));
}

//===----------------------------------------------------------------------===//
// Memory and launches
//===----------------------------------------------------------------------===//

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

Value MemRefConverter::allocate(Value bytes) {
  Value count = toIndex(bytes);
  return createAndWait<gpu::AllocOp>(memoryType, ValueRange(count),
                                     ValueRange())
      .getMemref();
}

LogicalResult MemRefConverter::convertData(DataOp op) {
  FailureOr<Attribute> bytes = getConstantBytes(op.getLoc(), op.getValue());
  if (failed(bytes))
    return failure();
  if (auto text = dyn_cast<StringAttr>(*bytes))
    bytes = DenseElementsAttr::get(
        RankedTensorType::get(std::ssize(text.getValue()), b.getI8Type()),
        ArrayRef(text.data(), text.size()));
  int64_t size = cast<ElementsAttr>(*bytes).getNumElements();
  auto type = MemRefType::get(size, b.getI8Type());
  OpBuilder outside(b.getContext());
  auto global =
      memref::GlobalOp::create(outside, b.getLoc(), "nvprims_constant",
                               b.getStringAttr("private"), type, *bytes,
                               /*constant=*/true, nullptr);
  StringAttr name = symbols.table.insert(global);
  kept.push_back(allocate(integers.get(size)));
  createAndWait<gpu::MemcpyOp>(
      {}, kept.back(),
      memref::CastOp::create(b, memoryType,
                             memref::GetGlobalOp::create(b, type, name))
          .getResult());
  mapping.map(op.getResult(), kept.back());
  return success();
}

/// Returns a copy of an emitted function that takes memrefs for its pointers.
gpu::GPUFuncOp MemRefConverter::getKernel(SymbolRefAttr name, TypeRange types) {
  FunctionType signature = b.getFunctionType(types, {});
  Operation *&made = symbols.made[{name, signature}];
  if (made)
    return cast<gpu::GPUFuncOp>(made);
  gpu::GPUFuncOp kernel = symbols.emitted[name]->clone();
  kernel->removeDiscardableAttr(NVPrimsDialect::kScheduleAttrName);
  kernel.setFunctionType(signature);
  SymbolTable(symbols.table.lookup(name.getRootReference())).insert(kernel);

  Block &entry = kernel.front();
  auto old = llvm::to_vector(entry.getArguments());
  OpBuilder::InsertionGuard restore(b);
  b.setInsertionPointToStart(&entry);
  SmallVector<Value> values;
  for (Type type : types) {
    Value value = values.emplace_back(entry.addArgument(type, kernel.getLoc()));
    if (!isa<MemRefType>(type))
      continue;
    Value offset =
        memref::ExtractStridedMetadataOp::create(b, value).getOffset();
    Value address = integers.add(
        toI64(memref::ExtractAlignedPointerAsIndexOp::create(b, value)),
        integers.mul(toI64(offset), getByteWidth(getElementTypeOrSelf(type))));
    values.back() = LLVM::AddrSpaceCastOp::create(
        b, b.getType<LLVM::LLVMPointerType>(),
        LLVM::IntToPtrOp::create(
            b, b.getType<LLVM::LLVMPointerType>(kGlobalAddressSpace), address));
  }
  // The report and the latch of faults are the two words of one memref.
  if (values.size() + abi::kNumFaultParameters > old.size())
    values.append(
        {LLVM::GEPOp::create(b, values.back().getType(), b.getI32Type(),
                             values.back(), ArrayRef<LLVM::GEPArg>{1}),
         integers.get(0)});
  for (auto [from, to] : llvm::zip(old, values))
    from.replaceAllUsesWith(to);
  entry.eraseArguments(0, old.size());
  made = kernel;
  return kernel;
}

void MemRefConverter::launch(RunOp op, SymbolRefAttr name) {
  SmallVector<Value> operands;
  for (Value argument : op.getArguments()) {
    if (!isa<MemoryType>(argument.getType())) {
      operands.push_back(get(argument));
      continue;
    }
    auto [base, bytes] = locate(argument);
    Type element = getElementTypeOrSelf(base);
    Value rest = integers.sub(toI64(memref::DimOp::create(b, base, 0)),
                              integers.div(bytes, getByteWidth(element)));
    operands.push_back(
        createView(base, bytes,
                   MemRefType::get(kDynamic, element,
                                   b.getAttr<StridedLayoutAttr>(kDynamic, 1)),
                   rest, {}));
  }
  auto words = MemRefType::get(2, b.getI32Type());
  Integers faults(b, b.getI32Type());
  ValueRange unstated =
      symbols.emitted[name]->getArguments().drop_front(operands.size());
  bool mayFault = !llvm::all_of(unstated, std::mem_fn(&Value::use_empty));
  if (mayFault) {
    operands.push_back(
        createAndWait<gpu::AllocOp>(words, ValueRange(), ValueRange())
            .getMemref());
    createAndWait<gpu::MemsetOp>({}, operands.back(), faults.get(0));
  }
  gpu::GPUFuncOp kernel = getKernel(name, ValueRange(operands).getTypes());
  Value one = toIndex(integers.get(1));
  Value threads = toIndex(integers.get(kernel.getKnownBlockSizeAttr()[0]));
  gpu::LaunchFuncOp::create(b, kernel, {toIndex(get(op.getCount())), one, one},
                            {threads, one, one}, Value(), operands);
  if (!mayFault)
    return;
  Value report = memref::AllocOp::create(b, words);
  createAndWait<gpu::MemcpyOp>({}, report, operands.back());
  createAndWait<gpu::DeallocOp>({}, operands.back());
  Value fault = memref::LoadOp::create(b, report, toIndex(integers.get(0)));
  memref::DeallocOp::create(b, report);
  cf::AssertOp::create(b, faults.equal(fault, 0),
                       describeOp(b.getLoc(), "an index is out of range, or an "
                                              "integer is divided by zero"));
}

//===----------------------------------------------------------------------===//
// Calls
//===----------------------------------------------------------------------===//

/// Declares the function on its first use with these types.
ValueRange MemRefConverter::call(const Twine &name, ValueRange operands,
                                 TypeRange results) {
  FunctionType type = b.getFunctionType(operands.getTypes(), results);
  Operation *&callee = symbols.made[{b.getStringAttr(name), type}];
  if (!callee) {
    callee = func::FuncOp::create(b.getLoc(), name.str(), type);
    cast<func::FuncOp>(callee).setPrivate();
    symbols.table.insert(callee);
  }
  return func::CallOp::create(b, cast<func::FuncOp>(callee), operands)
      .getResults();
}

static std::string getSuffix(Value memref) {
  return llvm::formatv("_{0}", getElementTypeOrSelf(memref));
}

LogicalResult MemRefConverter::convertLibrary(LibraryOp op) {
  bool isMatmul = op.getRoutine() == Routine::Matmul;
  if (op.getResidual() || op.getActivation() != nvtensor::Activation::None ||
      (op.getBias() && !isMatmul))
    return op.emitOpError("needs --nvprims-split-epilogues first");
  if (op.getLent()) {
    auto view = op.getOutput().getDefiningOp<StridedViewOp>();
    MemRefType type = view.getMemRefType();
    abi::ValueInfo info =
        describeValue(b.getLoc(), RankedTensorType::get(type.getShape(),
                                                        type.getElementType()))
            .value_or(abi::ValueInfo());
    Value memory = allocate(countBytes(b, info, get(view.getSizes())));
    mapping.map(op.getLent(), memory);
    mapping.map(op.getOutput(), memory);
  }
  auto operands = llvm::map_to_vector(op->getOperands(),
                                      [&](Value view) { return pass(view); });
  std::string name = "nvprims_" + stringifyRoutine(op.getRoutine()).str();
  if (!isMatmul) {
    name += llvm::formatv("_{0}d", op.getStride().size());
    for (ArrayRef<int64_t> list :
         {op.getStride(), op.getPadding(), op.getDilation()})
      for (int64_t number : list)
        operands.push_back(integers.get(number));
    operands.append({integers.get(op.getGroupsAttr().getInt()),
                     integers.get(op.getTransposed() ? 1 : 0)});
  }
  call(name + (op.getBias() ? "_bias" : "") + getSuffix(operands[0]), operands);
  return success();
}

void MemRefConverter::convertExtern(HostCallOp op) {
  SmallVector<Type> returned, types;
  for (auto [i, type] :
       llvm::enumerate(op.getReturns().getAsValueRange<TypeAttr>())) {
    if (op.getOverwrites()[i] >= 0)
      continue;
    returned.push_back(type);
    types.push_back(getBoundaryType(
        type, op.getLayouts() ? op.getLayoutsAttr()[i] : nullptr));
  }
  auto operands = llvm::map_to_vector(op.getInputs(),
                                      [&](Value input) { return pass(input); });
  SmallVector<Value> slots;
  for (auto [value, type] :
       llvm::zip(call(op.getTarget(), operands, types), returned))
    slots.append(takeApart(value, type));
  mapping.map(op.getResults(), slots);
}

LogicalResult MemRefConverter::convertOnce(OnceOp op) {
  for (Value argument : op.getArguments())
    if (argument.getDefiningOp<OffsetOp>() &&
        locate(argument).first.getType() != memoryType)
      return op.emitOpError("cannot pass part of an argument as a memref");
  OwningOpRef<func::FuncOp> callee =
      symbols.table.lookup<HostOp>(op.getCallee()).declare();
  ValueRange slots = op.getArguments();
  SmallVector<Value> operands;
  for (auto [i, type] : llvm::enumerate(callee->getArgumentTypes()))
    operands.push_back(putTogether(
        slots, type, callee->getArgAttr(i, NVPrimsDialect::kLayoutAttrName)));
  auto once = func::CallOp::create(
      b, op.getCallee(), getBoundaryType(*callee).getResults(), operands);
  for (auto [from, to, type] :
       llvm::zip(op.getResults(), once.getResults(), callee->getResultTypes()))
    mapping.map(from, kept.emplace_back(takeApart(to, type)[0]));
  return success();
}

LogicalResult MemRefConverter::convertReturn(ReturnOp op) {
  SmallVector<Value> values;
  ValueRange scalars = op.getValues();
  for (auto [i, type] : llvm::enumerate(source->getResultTypes())) {
    if (source->getResultAttr(i, NVPrimsDialect::kOverwritesAttrName))
      continue;
    ValueRange slots = results[i];
    bool isTensor = isa<RankedTensorType>(type);
    if (isTensor && slots.empty())
      return op.emitOpError("lacks result ") << i;
    values.push_back(
        putTogether(isTensor ? slots : scalars, type,
                    source->getResultAttr(i, NVPrimsDialect::kLayoutAttrName)));
  }
  func::ReturnOp::create(b, values);
  return success();
}

LogicalResult MemRefConverter::convertOwn(Operation *op) {
  LogicalResult status = success();
  auto give = [&](Value value) { mapping.map(op->getResult(0), value); };
  TypeSwitch<Operation *>(op)
      .Case([&](AllocOp alloc) { give(allocate(get(alloc.getBytes()))); })
      .Case([&](FreeOp free) {
        if (!free.getArgument() &&
            llvm::none_of(free.getMemory().getUsers(), llvm::IsaPred<ResultOp>))
          createAndWait<gpu::DeallocOp>({}, get(free.getMemory()));
      })
      .Case([&](ResultOp result) {
        Type type = source->getResultTypes()[result.getNumber()];
        give(result.getAdopted()
                 ? get(result.getAdopted())
                 : allocate(countBytes(b,
                                       describeValue(b.getLoc(), type)
                                           .value_or(abi::ValueInfo()),
                                       get(result.getSizes()))));
        SmallVector<Value> &slots = results[result.getNumber()] = {result};
        llvm::append_range(slots, result.getSizes());
      })
      .Case([&](AddressOp address) {
        auto [base, bytes] = locate(address.getMemory());
        give(integers.add(
            toI64(memref::ExtractAlignedPointerAsIndexOp::create(b, base)),
            bytes));
      })
      .Case<ReadOp, SeedOp>([&](auto access) {
        auto [base, bytes] = locate(access.getMemory());
        Type bits = isa<ReadOp>(op) ? op->getResultTypes()[0] : b.getI64Type();
        Type element = getElementTypeOrSelf(base).isInteger(8)
                           ? bits
                           : getElementTypeOrSelf(base);
        Value view =
            createView(base, bytes,
                       MemRefType::get({}, element,
                                       b.getAttr<StridedLayoutAttr>(
                                           kDynamic, ArrayRef<int64_t>())),
                       {}, {});
        if (isa<SeedOp>(op))
          return void(call("nvprims_seed", view));
        Value value = call("nvprims_read" + getSuffix(view), view, element)[0];
        give(element.isInteger(1)
                 ? arith::ExtUIOp::create(b, bits, value)
                 : b.createOrFold<arith::BitcastOp>(bits, value));
      })
      .Case([&](CheckOp check) {
        cf::AssertOp::create(b, get(check.getCondition()),
                             describeOp(b.getLoc(), check.getMessage()));
      })
      .Case([&](RunOp run) {
        // A grid may not be empty.
        OpBuilder::InsertionGuard restore(b);
        Value hasBlocks = integers.less(0, get(run.getCount()));
        if (!getConstantIntValue(hasBlocks) || isZeroInteger(hasBlocks))
          b.setInsertionPoint(scf::IfOp::create(b, hasBlocks).thenYield());
        if (run.getCondition()) {
          auto branch = scf::IfOp::create(b, get(run.getCondition()),
                                          /*withElseRegion=*/true);
          b.setInsertionPoint(branch.elseYield());
          launch(run, run.getFallbackAttr());
          b.setInsertionPoint(branch.thenYield());
        }
        launch(run, run.getFunction());
      })
      .Case([&](DataOp data) { status = convertData(data); })
      .Case([&](LibraryOp library) { status = convertLibrary(library); })
      .Case([&](HostCallOp other) { convertExtern(other); })
      .Case([&](OnceOp once) { status = convertOnce(once); })
      .Case([&](ReturnOp end) { status = convertReturn(end); })
      .Case([&](LaunchOp launch) {
        status = launch.emitOpError("needs --nvprims-emit-kernels first");
      });
  return status;
}

LogicalResult MemRefConverter::run() {
  if (failed(describeFunction(*source)))
    return failure();
  auto function =
      func::FuncOp::create(b, host.getName(), getBoundaryType(*source));
  function.setVisibility(host.getVisibility());
  b.setInsertionPointToStart(function.addEntryBlock());
  SmallVector<Value> slots;
  for (auto [i, type] : llvm::enumerate(source->getArgumentTypes()))
    slots.append(
        takeApart(function.getArgument(i), type,
                  source->getArgAttr(i, NVPrimsDialect::kLayoutAttrName)));
  mapping.map(host.getBody()->getArguments(), slots);
  if (failed(convert(*host.getBody())))
    return failure();
  for (Value memory : kept) {
    b.setInsertionPoint(memory.getParentBlock()->getTerminator());
    createAndWait<gpu::DeallocOp>({}, memory);
  }
  return success();
}

static LogicalResult convertHosts(ModuleOp module) {
  if (!targetsCuda(module) || module.lookupSymbol(abi::kInfoSymbol))
    return emitError(module.getLoc(),
                     "needs host programs for the target cuda");
  Symbols symbols(module);
  for (auto kernels : module.getOps<gpu::GPUModuleOp>()) {
    for (auto kernel : llvm::to_vector(kernels.getOps<gpu::GPUFuncOp>())) {
      if (!kernel.getKnownBlockSize())
        return kernel.emitOpError("needs a known_block_size");
      kernel->remove();
      symbols.emitted[SymbolRefAttr::get(kernels.getNameAttr(),
                                         SymbolRefAttr::get(kernel))] = kernel;
    }
  }
  auto hosts = llvm::to_vector(module.getOps<HostOp>());
  for (HostOp host : hosts)
    if (failed(MemRefConverter(host, symbols).run()))
      return failure();
  for (HostOp host : hosts)
    host.erase();
  module->removeAttr(NVKernelDialect::kTargetAttrName);
  module->removeAttr(kDeterministicAttrName);
  return success();
}

namespace {
struct ConvertNVKernelToGpuPass
    : nvprims::impl::ConvertNVKernelToGpuPassBase<ConvertNVKernelToGpuPass> {
  void runOnOperation() override {
    if (failed(convertHosts(getOperation())))
      signalPassFailure();
  }
};
} // namespace
