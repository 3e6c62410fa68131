//===- CpuLaunches.cpp - Kernels as functions of CPU tasks ----------------===//

#include "KernelGen/CPU/KernelEmitter.h"
#include "KernelGen/Host/Slots.h"
#include "KernelGen/KernelTarget.h"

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

private:
  LLVM::LLVMFuncOp createFunction(const Kernel &kernel,
                                  const CpuSchedule &schedule, unsigned step,
                                  TypeRange parameters);
};

} // namespace

LLVM::LLVMFuncOp CpuTarget::createFunction(const Kernel &kernel,
                                           const CpuSchedule &schedule,
                                           unsigned step,
                                           TypeRange parameters) {
  auto b =
      ImplicitLocOpBuilder::atBlockEnd(kernel.op->getLoc(), module.getBody());
  Type pointer = b.getType<LLVM::LLVMPointerType>(), i64 = b.getI64Type();
  auto function = LLVM::LLVMFuncOp::create(
      b, createName(kernel),
      LLVM::LLVMFunctionType::get(b.getI32Type(), {pointer, i64, i64}));
  function->setDiscardableAttr(NVPrimsDialect::kScheduleAttrName,
                               schedule.getAttr(b.getContext()));
  b.setInsertionPointToStart(function.addEntryBlock(b));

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

LogicalResult CpuTarget::emit(const Kernel &kernel,
                              ArrayRef<LaunchOp> launches) {
  // The width only matters to what a schedule leaves open.
  FailureOr<CpuSchedule> schedule =
      CpuSchedule::get(kernel, /*vectorBits=*/128);
  if (failed(schedule) || failed(checkIsWhole(kernel, *schedule)))
    return failure();
  unsigned steps = getNumLaunches(kernel, *schedule);
  SmallVector<LLVM::LLVMFuncOp> functions;
  for (LaunchOp launch : launches) {
    LaunchSite site(launch, kernel);
    const Integers &integers = site.integers;
    WorkShares shares(kernel, *schedule, integers, launch.getSymbols());
    if (Value bytes = ScratchLayout(kernel, *schedule, shares, integers).bytes)
      site.addScratch(bytes);
    while (functions.size() < steps)
      functions.push_back(createFunction(kernel, *schedule, functions.size(),
                                         getParameterTypes(site.arguments)));
    Value cycles = integers.div(
        estimateCycles(kernel, *schedule, integers, launch.getSymbols()),
        steps);
    for (auto [step, function] : llvm::enumerate(functions))
      RunOp::create(
          site.b, SymbolRefAttr::get(function), site.arguments,
          site.countUnlessEmpty(getNumTasks(kernel, *schedule, shares, step)),
          cycles, Value(), nullptr, launch.getBlameAttr());
  }
  return success();
}

std::unique_ptr<KernelTarget> nvprims::createCpuTarget(ModuleOp module) {
  return std::make_unique<CpuTarget>(module);
}
