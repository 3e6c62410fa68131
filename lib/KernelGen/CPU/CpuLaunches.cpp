//===- CpuLaunches.cpp - Kernels as functions of CPU tasks ----------------===//

#include "KernelGen/CPU/KernelEmitter.h"
#include "KernelGen/Host/Slots.h"
#include "KernelGen/KernelTarget.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

#include <deque>

using namespace mlir;
using namespace mlir::nvkernel;
using namespace mlir::nvprims;

/// What one core moves through its caches in a cycle, roughly.
constexpr int64_t kBytesPerCycle = 16;

namespace {

class CpuTarget final : public KernelTarget {
public:
  explicit CpuTarget(ModuleOp module) : KernelTarget(module) {}

  LogicalResult emit(const Kernel &kernel,
                     ArrayRef<LaunchOp> launches) override;
  bool emitJoined(ArrayRef<const Kernel *> kernels,
                  ArrayRef<LaunchOp> launches) override;

private:
  /// A function of tasks, and how it is run.
  struct Step {
    LLVM::LLVMFuncOp function;
    Value tasks, cycles;
  };
  /// The function of a launch that is joined, its tasks and its slots.
  using Member = std::tuple<Operation *, int64_t, int64_t>;

  /// Returns a function of slots and a range of tasks, which `b` then fills.
  LLVM::LLVMFuncOp declareFunction(ImplicitLocOpBuilder &b,
                                   const Kernel &kernel);
  LLVM::LLVMFuncOp createFunction(const Kernel &kernel,
                                  const CpuSchedule &schedule, unsigned step,
                                  TypeRange parameters);
  LLVM::LLVMFuncOp createJoinedFunction(const Kernel &first,
                                        ArrayRef<Member> members);
  SmallVector<Step> prepareSteps(LaunchSite &site, const CpuSchedule &schedule);

  /// By the name of the kernel.
  llvm::StringMap<SmallVector<LLVM::LLVMFuncOp>> functions;
  std::map<std::vector<Member>, LLVM::LLVMFuncOp> joinedFunctions;
};

} // namespace

LLVM::LLVMFuncOp CpuTarget::declareFunction(ImplicitLocOpBuilder &b,
                                            const Kernel &kernel) {
  Type pointer = b.getType<LLVM::LLVMPointerType>(), i64 = b.getI64Type();
  b.setInsertionPointToEnd(module.getBody());
  auto function = LLVM::LLVMFuncOp::create(
      b, createName(kernel),
      LLVM::LLVMFunctionType::get(b.getI32Type(), {pointer, i64, i64}));
  b.setInsertionPointToStart(function.addEntryBlock(b));
  return function;
}

LLVM::LLVMFuncOp CpuTarget::createFunction(const Kernel &kernel,
                                           const CpuSchedule &schedule,
                                           unsigned step,
                                           TypeRange parameters) {
  ImplicitLocOpBuilder b(kernel.op->getLoc(), module.getContext());
  LLVM::LLVMFuncOp function = declareFunction(b, kernel);
  function->setDiscardableAttr(NVPrimsDialect::kScheduleAttrName,
                               schedule.getAttr(b.getContext()));
  SmallVector<Value> values =
      Slots(b, function.getArgument(0)).read(parameters);
  ValueRange all = values;
  KernelEmitter emitter(b, kernel, schedule,
                        all.take_front(kernel.buffers.size()),
                        all.slice(kernel.buffers.size(), kernel.numSymbols),
                        /*scratch=*/all.empty() ? Value() : all.back());
  LLVM::ReturnOp::create(b, emitter.emitTasks(step, function.getArgument(1),
                                              function.getArgument(2)));
  return function;
}

/// The tasks of the members follow each other, as do their slots.
LLVM::LLVMFuncOp CpuTarget::createJoinedFunction(const Kernel &first,
                                                 ArrayRef<Member> members) {
  ImplicitLocOpBuilder b(first.op->getLoc(), module.getContext());
  LLVM::LLVMFuncOp function = declareFunction(b, first);
  Integers integers(b, b.getI64Type());
  Value slots = function.getArgument(0);
  for (int64_t passed = 0; auto [member, tasks, numSlots] : members) {
    SmallVector<Value> arguments = {slots};
    for (Value bound : function.getArguments().drop_front())
      arguments.push_back(
          integers.min(integers.max(integers.sub(bound, passed), 0), tasks));
    LLVM::CallOp::create(b, cast<LLVM::LLVMFuncOp>(member), arguments)
        .setNoInline(true);
    slots = LLVM::GEPOp::create(b, slots.getType(), b.getI64Type(), slots,
                                integers.get(numSlots));
    passed += tasks;
  }
  LLVM::ReturnOp::create(b, Integers(b, b.getI32Type()).get(0));
  return function;
}

/// Estimates the time of the whole kernel, by which the runtime decides how
/// many threads to wake.
static Value estimateCycles(const Kernel &kernel, const CpuSchedule &schedule,
                            const Integers &integers, ValueRange symbols) {
  Poly elements = kernel.getNumRows() * kernel.getRowLength();
  // A tile of many rows makes two vectors of products in a cycle, and one of a
  // single row waits for memory.
  if (schedule.contraction)
    return integers.div(
        integers.evaluate(elements * std::ssize(schedule.contraction->products),
                          symbols),
        std::min(2 * schedule.registerLanes, 4 * schedule.blockRows));
  int64_t bytes = 0;
  for (const KernelBuffer &buffer : kernel.buffers)
    bytes += getByteWidth(buffer.elementType);
  int64_t lanes = std::min(schedule.lanes, schedule.registerLanes);
  return integers.mul(integers.div(integers.evaluate(elements, symbols), lanes),
                      kernel.getCost() + bytes * lanes / kBytesPerCycle);
}

SmallVector<CpuTarget::Step>
CpuTarget::prepareSteps(LaunchSite &site, const CpuSchedule &schedule) {
  const Kernel &kernel = site.kernel;
  const Integers &integers = site.integers;
  ValueRange symbols = site.launch.getSymbols();
  WorkShares shares(kernel, schedule, integers, symbols);
  if (Value bytes = ScratchLayout(kernel, schedule, shares, integers).bytes)
    site.addScratch(bytes);
  unsigned count = getNumLaunches(kernel, schedule);
  SmallVector<LLVM::LLVMFuncOp> &own = functions[site.launch.getKernel()];
  while (own.size() < count)
    own.push_back(createFunction(kernel, schedule, own.size(),
                                 getParameterTypes(site.arguments)));
  Value cycles =
      integers.div(estimateCycles(kernel, schedule, integers, symbols), count);
  SmallVector<Step> steps;
  for (auto [step, function] : llvm::enumerate(own))
    steps.push_back(
        {function,
         site.countUnlessEmpty(getNumTasks(kernel, schedule, shares, step)),
         cycles});
  return steps;
}

static FailureOr<CpuSchedule> readSchedule(const Kernel &kernel) {
  // The width only matters to what a schedule leaves open.
  return CpuSchedule::get(kernel, /*vectorBits=*/128);
}

LogicalResult CpuTarget::emit(const Kernel &kernel,
                              ArrayRef<LaunchOp> launches) {
  FailureOr<CpuSchedule> schedule = readSchedule(kernel);
  if (failed(schedule) || failed(checkIsWhole(kernel, *schedule)))
    return failure();
  for (LaunchOp launch : launches) {
    LaunchSite site(launch, kernel);
    for (auto [function, tasks, cycles] : prepareSteps(site, *schedule))
      RunOp::create(site.b, SymbolRefAttr::get(function), site.arguments, tasks,
                    cycles, Value(), nullptr, launch.getBlameAttr());
  }
  return success();
}

bool CpuTarget::emitJoined(ArrayRef<const Kernel *> kernels,
                           ArrayRef<LaunchOp> launches) {
  SmallVector<CpuSchedule, 0> schedules;
  for (const Kernel *kernel : kernels) {
    if (!isShortProduct(*kernel))
      return false;
    FailureOr<CpuSchedule> schedule = readSchedule(*kernel);
    if (failed(schedule))
      return false;
    schedules.push_back(*schedule);
  }
  std::deque<LaunchSite> sites;
  SmallVector<Step> steps;
  std::vector<Member> members;
  SmallVector<Value> arguments;
  for (auto [launch, kernel, schedule] :
       llvm::zip(launches, kernels, schedules)) {
    LaunchSite &site = sites.emplace_back(launch, *kernel);
    Step &step = steps.emplace_back(prepareSteps(site, schedule).front());
    members.emplace_back(step.function, *getConstantIntValue(step.tasks),
                         std::ssize(site.arguments));
    arguments.append(site.arguments);
  }
  LLVM::LLVMFuncOp &function = joinedFunctions[members];
  if (!function)
    function = createJoinedFunction(*kernels.front(), members);
  const Integers &integers = sites.back().integers;
  Value tasks = integers.get(0), cycles = tasks;
  for (const Step &step : steps) {
    tasks = integers.add(tasks, step.tasks);
    cycles = integers.add(cycles, step.cycles);
  }
  RunOp::create(sites.back().b, SymbolRefAttr::get(function), arguments, tasks,
                cycles, Value(), nullptr, /*blame=*/nullptr);
  return true;
}

std::unique_ptr<KernelTarget> nvprims::createCpuTarget(ModuleOp module) {
  return std::make_unique<CpuTarget>(module);
}
