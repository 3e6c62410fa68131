//===- Launches.cpp - Memory and launches in the gpu dialect --------------===//

#include "GpuLaunch/MemRefConverter.h"

#include "KernelGen/Host/ModuleInterface.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "llvm/Support/NVPTXAddrSpace.h"

using namespace mlir;
using namespace mlir::nvkernel;
using namespace mlir::nvprims;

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
  kernel->removeDiscardableAttr(kSharedBytesAttrName);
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
        LLVM::IntToPtrOp::create(b,
                                 b.getType<LLVM::LLVMPointerType>(
                                     llvm::NVPTXAS::ADDRESS_SPACE_GLOBAL),
                                 address));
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
  Integers int32s(b, b.getI32Type());
  ValueRange unstated =
      symbols.emitted[name]->getArguments().drop_front(operands.size());
  bool mayFault = !llvm::all_of(unstated, std::mem_fn(&Value::use_empty));
  if (mayFault) {
    operands.push_back(
        createAndWait<gpu::AllocOp>(words, ValueRange(), ValueRange())
            .getMemref());
    createAndWait<gpu::MemsetOp>({}, operands.back(), int32s.get(0));
  }
  gpu::GPUFuncOp kernel = getKernel(name, ValueRange(operands).getTypes());
  Value one = toIndex(integers.get(1));
  Value threads = toIndex(integers.get(kernel.getKnownBlockSizeAttr()[0]));
  int64_t shared = getDynamicSharedBytes(*symbols.emitted[name]);
  gpu::LaunchFuncOp::create(
      b, kernel, {toIndex(get(op.getCount())), one, one}, {threads, one, one},
      shared != 0 ? int32s.get(shared) : Value(), operands);
  if (!mayFault)
    return;
  Value report = memref::AllocOp::create(b, words);
  createAndWait<gpu::MemcpyOp>({}, report, operands.back());
  createAndWait<gpu::DeallocOp>({}, operands.back());
  Value fault = memref::LoadOp::create(b, report, toIndex(integers.get(0)));
  memref::DeallocOp::create(b, report);
  cf::AssertOp::create(b, int32s.equal(fault, 0),
                       describeOp(b.getLoc(), "an index is out of range, or an "
                                              "integer is divided by zero"));
}
