//===- LowerHost.cpp - Host programs as calls of the runtime --------------===//

#include "KernelGen/Host/HostConverter.h"
#include "KernelGen/Host/ModuleInterface.h"
#include "KernelGen/Host/Steps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Transforms/RegionUtils.h"
#include "nvprims/KernelGen/Passes.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/SaveAndRestore.h"

namespace mlir::nvprims {
#define GEN_PASS_DEF_LOWERHOSTPASS
#include "nvprims/KernelGen/Passes.h.inc"
} // namespace mlir::nvprims

using namespace mlir;
using namespace mlir::nvkernel;
using namespace mlir::nvprims;

namespace {

class RuntimeConverter final : HostConverter {
public:
  /// `kernelIds` has the position of each GPU function in ModuleInfo::kernels.
  RuntimeConverter(HostOp host, ModuleInterface &interface,
                   const llvm::StringMap<int64_t> &kernelIds,
                   const DenseMap<Operation *, int64_t> &stepIds)
      : HostConverter(host, LLVM::LLVMPointerType::get(host.getContext())),
        interface(interface), kernelIds(kernelIds), stepIds(stepIds) {}

  LogicalResult run();

private:
  LogicalResult convertOwn(Operation *op) override;
  void convertResult(ResultOp op);
  void convertReturn(ReturnOp op);
  void convertRun(RunOp op);
  LogicalResult convertLibrary(LibraryOp op);
  LogicalResult convertExtern(HostCallOp op);
  void convertOnce(OnceOp op);
  LogicalResult convertTasks(TasksOp op);
  /// Converts `body` into a host function, whose slots start with `inputs`.
  /// `constants` are values from outside that it makes for itself.
  FailureOr<LLVM::LLVMFuncOp> convertFunction(const Twine &name, Block &body,
                                              ValueRange inputs,
                                              ValueRange constants = {});

  Value call(StringRef name, Type result, SmallVector<Value> arguments) {
    arguments.insert(arguments.begin(), context);
    return interface.callRuntime(b, name, result, arguments);
  }
  /// Describes a view or a scalar, which may be null, and appends its slots.
  LogicalResult pass(Value operand, std::vector<abi::ValueInfo> &infos,
                     SmallVector<Value> &values);
  /// Fills the slots that calls are made with, and leaves `more` zeros after.
  Slots fill(SmallVector<Value> values, size_t more = 0);
  Slots getResultSlots(unsigned number);

  ModuleInterface &interface;
  const llvm::StringMap<int64_t> &kernelIds;
  const DenseMap<Operation *, int64_t> &stepIds;
  abi::FunctionInfo info;
  Value context, functionSlots, callSlots;
  size_t numCallSlots = 0;
};

} // namespace

Slots RuntimeConverter::fill(SmallVector<Value> values, size_t more) {
  values.append(more, integers.get(0));
  numCallSlots = std::max(numCallSlots, values.size());
  Slots(b, callSlots).write(values);
  return Slots(b, callSlots)
      .after(std::ssize(values) - static_cast<int64_t>(more));
}

Slots RuntimeConverter::getResultSlots(unsigned number) {
  int64_t first = host.getBody()->getNumArguments();
  for (const abi::ValueInfo &result : ArrayRef(info.results).take_front(number))
    first += result.getNumSlots();
  return Slots(b, functionSlots).after(first);
}

void RuntimeConverter::convertResult(ResultOp op) {
  unsigned number = op.getNumber();
  mapping.map(op.getResult(), interface.allocateResult(
                                  b, context, getResultSlots(number), number,
                                  info.results[number], get(op.getSizes()),
                                  get(op.getAdopted())));
}

void RuntimeConverter::convertReturn(ReturnOp op) {
  auto next = op.getValues().begin();
  for (auto [number, result] : llvm::enumerate(info.results))
    if (result.kind == abi::ValueInfo::Kind::Scalar)
      getResultSlots(number).write(get(*next++));
  LLVM::ReturnOp::create(b, ValueRange());
}

void RuntimeConverter::convertRun(RunOp op) {
  if (ArrayAttr blame = op.getBlameAttr())
    interface.setChecks(
        b, context,
        llvm::to_vector_of<std::string>(blame.getAsValueRange<StringAttr>()));
  fill(get(op.getArguments()));
  StringAttr name = op.getFunction().getLeafReference();
  if (op.getCycles()) {
    call("nvprimsRtParallel", {},
         {LLVM::AddressOfOp::create(b, memoryType, name), callSlots,
          get(op.getCount()), get(op.getCycles())});
    return;
  }
  Value id = integers.get(kernelIds.at(name));
  if (SymbolRefAttr fallback = op.getFallbackAttr())
    id = arith::SelectOp::create(
        b, get(op.getCondition()), id,
        integers.get(kernelIds.at(fallback.getLeafReference())));
  call("nvprimsRtLaunch", {}, {id, callSlots, get(op.getCount())});
}

LogicalResult RuntimeConverter::pass(Value operand,
                                     std::vector<abi::ValueInfo> &infos,
                                     SmallVector<Value> &values) {
  if (!operand) {
    infos.emplace_back().kind = abi::ValueInfo::Kind::Absent;
    return success();
  }
  auto view = operand.getDefiningOp<StridedViewOp>();
  MemRefType type = view ? view.getMemRefType() : nullptr;
  FailureOr<abi::ValueInfo> described =
      view ? describeValue(
                 b.getLoc(),
                 RankedTensorType::get(type.getShape(), type.getElementType()),
                 b.getAttr<StridedLayoutAttr>(0,
                                              type.getStridesAndOffset().first))
           : describeValue(b.getLoc(), operand.getType());
  if (failed(described))
    return failure();
  described->constant = view && view.getConstant();
  infos.push_back(*described);
  if (view && !view.getMemory())
    values.push_back(LLVM::ZeroOp::create(b, memoryType));
  values.append(get(view ? view->getOperands() : ValueRange(operand)));
  return success();
}

LogicalResult RuntimeConverter::convertLibrary(LibraryOp op) {
  abi::CallInfo routine;
  routine.kind = static_cast<abi::CallInfo::Kind>(op.getRoutine());
  routine.activation = static_cast<abi::Activation>(op.getActivation());
  routine.stride = op.getStride().vec();
  routine.padding = op.getPadding().vec();
  routine.dilation = op.getDilation().vec();
  routine.groups = static_cast<int64_t>(op.getGroups());
  routine.transposed = op.getTransposed();
  SmallVector<Value> operands = {op.getLhs(), op.getRhs()}, values;
  if (op.getRoutine() == Routine::Matmul || op.getRoutine() == Routine::Conv)
    operands.append({op.getBias(), op.getResidual()});
  for (Value operand : operands)
    if (failed(pass(operand, routine.operands, values)))
      return failure();
  if (failed(pass(op.getOutput(), routine.results, values)))
    return failure();
  fill(values);
  if (!op.getLent()) {
    call("nvprimsRtCall", {}, {interface.addCall(b, routine), callSlots});
    return success();
  }
  Value bytes =
      countBytes(b, routine.results[0],
                 get(op.getOutput().getDefiningOp<StridedViewOp>().getSizes()));
  mapping.map(op.getLent(),
              call("nvprimsRtCallAndBorrow", memoryType,
                   {interface.addCall(b, routine), callSlots, bytes}));
  return success();
}

LogicalResult RuntimeConverter::convertExtern(HostCallOp op) {
  FailureOr<abi::CallInfo> described = describeExtern(
      b.getLoc(), op.getTarget(),
      llvm::to_vector(op.getReturns().getAsValueRange<TypeAttr>()),
      op.getLayoutsAttr(), op.getOverwrites());
  if (failed(described))
    return failure();
  SmallVector<Value> values;
  for (Value input : op.getInputs())
    if (failed(pass(input, described->operands, values)))
      return failure();
  Slots results = fill(values, op.getNumResults());
  call("nvprimsRtCall", {}, {interface.addCall(b, *described), callSlots});
  mapping.map(op.getResults(), results.read(getTypes(op.getResultTypes())));
  return success();
}

void RuntimeConverter::convertOnce(OnceOp op) {
  Slots results = fill(get(op.getArguments()), op.getNumResults());
  call(
      "nvprimsRtCallOnce", {},
      {integers.get(interface.createOnceId()),
       LLVM::AddressOfOp::create(
           b, memoryType, (Twine(abi::kFunctionPrefix) + op.getCallee()).str()),
       callSlots, integers.get(op->getNumOperands() + op->getNumResults())});
  mapping.map(op.getResults(), results.read(getTypes(op.getResultTypes())));
}

LogicalResult RuntimeConverter::convertTasks(TasksOp op) {
  SetVector<Value> used;
  getUsedValuesDefinedAbove(op.getRegion(), used);
  SmallVector<Value> inputs(op.getBody()->getArguments()), constants;
  for (Value value : used)
    (matchPattern(value, m_Constant()) ? constants : inputs).push_back(value);
  FailureOr<LLVM::LLVMFuncOp> task = convertFunction(
      Twine(abi::kFunctionPrefix) + info.name + ".task" + Twine(stepIds.at(op)),
      *op.getBody(), inputs, constants);
  if (failed(task))
    return failure();
  SmallVector<Value> values = get(ValueRange(inputs).drop_front());
  values.insert(values.begin(), get(op.getCount()));
  fill(values);
  call("nvprimsRtTasks", {},
       {LLVM::AddressOfOp::create(b, *task), callSlots,
        integers.get(std::ssize(values))});
  return success();
}

LogicalResult RuntimeConverter::convertOwn(Operation *op) {
  LogicalResult status = success();
  auto give = [&](Value value) { mapping.map(op->getResult(0), value); };
  if (auto step = stepIds.find(op); step != stepIds.end())
    call("nvprimsRtSetStep", {}, {integers.get(step->second)});
  TypeSwitch<Operation *>(op)
      .Case([&](AllocOp alloc) {
        give(call(alloc.getShared() ? "nvprimsRtAllocShared" : "nvprimsRtAlloc",
                  memoryType, {get(alloc.getBytes())}));
      })
      .Case([&](FreeOp free) {
        if (IntegerAttr argument = free.getArgumentAttr())
          call("nvprimsRtRelease", {}, {integers.get(argument.getInt())});
        else
          call("nvprimsRtFree", {}, {get(free.getMemory())});
      })
      .Case([&](DataOp data) {
        FailureOr<Value> address =
            interface.getConstantAddress(b, context, data.getValue());
        status = address;
        give(address.value_or(nullptr));
      })
      .Case([&](OffsetOp offset) {
        give(LLVM::GEPOp::create(b, memoryType, b.getI8Type(),
                                 get(offset.getMemory()),
                                 ValueRange(get(offset.getBytes()))));
      })
      .Case([&](AddressOp address) {
        give(LLVM::PtrToIntOp::create(b, b.getI64Type(),
                                      get(address.getMemory())));
      })
      .Case([&](ReadOp read) {
        Value bits = call("nvprimsRtRead", b.getI64Type(),
                          {get(read.getMemory()),
                           integers.get(getByteWidth(read.getType()))});
        give(Integers(b, read.getType()).get(bits));
      })
      .Case([&](SeedOp seed) {
        call("nvprimsRtSeed", {}, {get(seed.getMemory())});
      })
      .Case([&](CheckOp check) {
        SmallVector<Value> values = get(check.getValues());
        values.resize(2);
        interface.emitCheck(b, context, get(check.getCondition()),
                            check.getMessage(), values[0], values[1]);
      })
      .Case([&](ResultOp result) { convertResult(result); })
      .Case([&](ReturnOp result) { convertReturn(result); })
      .Case([&](RunOp run) { convertRun(run); })
      .Case([&](LibraryOp library) { status = convertLibrary(library); })
      .Case([&](SortRowsOp sort) {
        SmallVector<Value> arguments = get(sort.getOperands());
        arguments.push_back(integers.get(sort.getWidthAttr().getInt()));
        call("nvprimsRtArgsort", {}, arguments);
      })
      .Case([&](HostCallOp other) { status = convertExtern(other); })
      .Case([&](OnceOp once) { convertOnce(once); })
      .Case([&](TasksOp tasks) { status = convertTasks(tasks); })
      .Case([&](LaunchOp launch) {
        status = launch.emitOpError("needs --nvprims-emit-kernels first");
      });
  return status;
}

FailureOr<LLVM::LLVMFuncOp>
RuntimeConverter::convertFunction(const Twine &name, Block &body,
                                  ValueRange inputs, ValueRange constants) {
  OpBuilder::InsertionGuard restore(b);
  b.setInsertionPoint(host);
  auto function = LLVM::LLVMFuncOp::create(
      b, name.str(),
      LLVM::LLVMFunctionType::get(b.getType<LLVM::LLVMVoidType>(),
                                  {memoryType, memoryType}));
  Block *entry = function.addEntryBlock(b);
  b.setInsertionPointToStart(entry);
  llvm::SaveAndRestore outerContext(context, Value(entry->getArgument(0)));
  llvm::SaveAndRestore outerSlots(functionSlots, Value(entry->getArgument(1)));
  // How many slots the calls need is known only at the end.
  llvm::SaveAndRestore outerCallSlots(
      callSlots, Value(LLVM::UndefOp::create(b, memoryType)));
  llvm::SaveAndRestore outerCount(numCallSlots, size_t{0});
  llvm::SaveAndRestore outerMapping(mapping, IRMapping());
  for (Value constant : constants)
    b.clone(*constant.getDefiningOp(), mapping);
  mapping.map(inputs,
              Slots(b, functionSlots).read(getTypes(inputs.getTypes())));
  if (failed(convert(body)))
    return failure();
  if (&body != host.getBody())
    LLVM::ReturnOp::create(b, ValueRange());
  callSlots.replaceAllUsesWith(
      Slots::allocate(b, *entry, static_cast<int64_t>(numCallSlots)).getBase());
  callSlots.getDefiningOp()->erase();

  // A loop ends after a failure, whatever its own condition says.
  function.walk([&](scf::ConditionOp op) {
    b.setInsertionPoint(op);
    op.getConditionMutable().assign(arith::AndIOp::create(
        b, op.getCondition(), interface.isHealthy(b, context)));
  });
  return function;
}

LogicalResult RuntimeConverter::run() {
  FailureOr<abi::FunctionInfo> described = describeFunction(*host.declare());
  if (failed(described))
    return failure();
  info = std::move(*described);
  Block &body = *host.getBody();
  // Nothing is kept of a constant that only kernels read, in each call anew.
  for (int64_t slot = 0; abi::ValueInfo &argument : info.arguments) {
    argument.constant &=
        !llvm::all_of(body.getArgument(slot).getUsers(), llvm::IsaPred<RunOp>);
    slot += argument.getNumSlots();
  }
  if (host.isPublic())
    interface.getInfo().functions.push_back(info);
  return convertFunction(Twine(abi::kFunctionPrefix) + info.name, body,
                         body.getArguments());
}

static std::string nameStep(Operation *op) {
  if (auto run = dyn_cast<RunOp>(op))
    return run.getFunction().getLeafReference().str();
  if (auto library = dyn_cast<LibraryOp>(op))
    return "nvprims_" + stringifyRoutine(library.getRoutine()).str();
  if (isa<SortRowsOp, TasksOp>(op))
    return "nvprims_" + op->getName().stripDialect().str();
  return "nvprims_" + cast<HostCallOp>(op).getTarget().split('#').first.str();
}

static LogicalResult lowerHosts(ModuleOp module) {
  using Device = abi::ModuleInfo::Device;
  ModuleInterface interface(module,
                            targetsCuda(module) ? Device::Cuda : Device::Cpu);
  llvm::StringMap<int64_t> kernelIds;
  std::vector<abi::KernelInfo> &kernels = interface.getInfo().kernels;
  for (auto gpuModule : module.getOps<gpu::GPUModuleOp>()) {
    for (auto function : gpuModule.getOps<gpu::GPUFuncOp>()) {
      std::optional<ArrayRef<int32_t>> block = function.getKnownBlockSize();
      if (!block)
        return function.emitOpError("needs a known_block_size");
      kernelIds[function.getName()] = std::ssize(kernels);
      kernels.push_back({function.getName().str(),
                         function.getNumArguments() - abi::kNumFaultParameters,
                         block->front(), getDynamicSharedBytes(function)});
    }
  }
  DenseMap<Operation *, int64_t> stepIds;
  for (auto [id, op] : llvm::enumerate(findSteps(module))) {
    stepIds[op] = static_cast<int64_t>(id);
    interface.getInfo().steps.push_back(
        {nameStep(op), describeLocation(op->getLoc())});
  }
  auto hosts = llvm::to_vector(module.getOps<HostOp>());
  for (HostOp host : hosts)
    if (failed(RuntimeConverter(host, interface, kernelIds, stepIds).run()))
      return failure();
  for (HostOp host : hosts)
    host.erase();
  interface.finish();
  return success();
}

namespace {
struct LowerHostPass : nvprims::impl::LowerHostPassBase<LowerHostPass> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    if (module.getOps<HostOp>().empty() &&
        module.lookupSymbol(abi::kInfoSymbol))
      return;
    if (auto functions = module.getOps<func::FuncOp>(); !functions.empty()) {
      (*functions.begin()).emitOpError("needs --nvprims-outline-kernels first");
      return signalPassFailure();
    }
    if (failed(lowerHosts(module)))
      signalPassFailure();
  }
};
} // namespace
