//===- ConvertToVector.cpp - Vector kernels and host code for CPUs --------===//

#include "KernelGen/CPU/KernelEmitter.h"
#include "KernelGen/KernelTarget.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "nvprims/Dialect/NVPrims/IR/NVPrims.h"
#include "nvprims/KernelGen/Passes.h"
#include "llvm/TargetParser/Host.h"

namespace mlir::nvprims {
#define GEN_PASS_DEF_CONVERTNVPRIMSTOVECTORPASS
#include "nvprims/KernelGen/Passes.h.inc"
} // namespace mlir::nvprims

using namespace mlir;
using namespace mlir::nvprims;
using namespace mlir::nvprims::cpu;

/// What one core moves through its caches in a cycle, roughly.
constexpr int64_t kBytesPerCycle = 16;

namespace {

class CpuTarget : public KernelTarget {
public:
  CpuTarget(ModuleInterface &interface, unsigned vectorBits)
      : interface(interface), vectorBits(vectorBits) {}

  void launch(const Kernel &kernel, ValueRange buffers, ValueRange symbols,
              LaunchSite &site) override;

private:
  LLVM::LLVMFuncOp createFunction(Location loc, const Kernel &kernel,
                                  const Schedule &schedule, unsigned launch,
                                  TypeRange parameters);

  ModuleInterface &interface;
  unsigned vectorBits;
  /// The functions of each kernel, by its printed form.
  llvm::StringMap<SmallVector<LLVM::LLVMFuncOp, 1>> functions;
  unsigned numFunctions = 0;
};

struct ConvertNVPrimsToVectorPass
    : nvprims::impl::ConvertNVPrimsToVectorPassBase<
          ConvertNVPrimsToVectorPass> {
  using Base::Base;
  void runOnOperation() override;
};

} // namespace

LLVM::LLVMFuncOp CpuTarget::createFunction(Location loc, const Kernel &kernel,
                                           const Schedule &schedule,
                                           unsigned launch,
                                           TypeRange parameters) {
  auto b =
      ImplicitLocOpBuilder::atBlockEnd(loc, interface.getModule().getBody());
  Type pointer = b.getType<LLVM::LLVMPointerType>(), i64 = b.getI64Type();
  auto function = LLVM::LLVMFuncOp::create(
      b, ("nvprims_kernel_" + Twine(numFunctions++) + "_" + kernel.name).str(),
      LLVM::LLVMFunctionType::get(b.getI32Type(), {pointer, i64, i64}));
  function->setDiscardableAttr("nvprims.schedule",
                               schedule.getAttr(b.getContext()));
  b.setInsertionPointToStart(function.addEntryBlock(b));

  SmallVector<Value> values;
  for (auto [slot, type] : llvm::enumerate(parameters)) {
    Value address =
        LLVM::GEPOp::create(b, pointer, i64, function.getArgument(0),
                            ArrayRef<LLVM::GEPArg>{static_cast<int32_t>(slot)});
    values.push_back(LLVM::LoadOp::create(b, type, address));
  }
  ValueRange all = values;
  KernelEmitter emitter(b, kernel, schedule,
                        all.take_front(kernel.buffers.size()),
                        all.slice(kernel.buffers.size(), kernel.numSymbols),
                        /*scratch=*/all.back());
  LLVM::ReturnOp::create(b, emitter.emitTasks(launch, function.getArgument(1),
                                              function.getArgument(2)));
  return function;
}

/// Estimates the time of the whole kernel, by which the runtime decides how
/// many threads to wake.
static Value estimateCycles(const Kernel &kernel, const Schedule &schedule,
                            const Integers &integers, ValueRange symbols) {
  int64_t bytes = 0;
  for (const KernelBuffer &buffer : kernel.buffers)
    bytes += getByteWidth(buffer.elementType);
  int64_t lanes = std::min(schedule.lanes, schedule.registerLanes);
  Poly elements = kernel.getExtent(kernel.getAxes(/*reduced=*/false)) *
                  kernel.getExtent(kernel.getAxes(/*reduced=*/true));
  return integers.mul(integers.div(integers.evaluate(elements, symbols), lanes),
                      kernel.getCost() + bytes * lanes / kBytesPerCycle);
}

void CpuTarget::launch(const Kernel &kernel, ValueRange buffers,
                       ValueRange symbols, LaunchSite &site) {
  ImplicitLocOpBuilder &b = site.getBuilder();
  Integers integers(b, b.getI64Type());
  Schedule schedule = Schedule::choose(kernel, vectorBits);
  interface.explainLaunch(b.getLoc(), schedule.getAttr(b.getContext()));
  Partition partition(kernel, schedule, integers, symbols);

  SmallVector<Value> arguments(buffers);
  llvm::append_range(arguments, symbols);
  if (Value bytes = ScratchLayout(kernel, schedule, partition, integers).bytes)
    arguments.push_back(site.allocateScratch(bytes));

  std::string key;
  llvm::raw_string_ostream stream(key);
  kernel.print(stream);
  auto &launches = functions[key];
  unsigned count = getNumLaunches(kernel, schedule);
  while (launches.size() < count)
    launches.push_back(createFunction(b.getLoc(), kernel, schedule,
                                      launches.size(), ValueRange(arguments)));

  Value slots = site.storeSlots(arguments);
  Value cycles =
      integers.div(estimateCycles(kernel, schedule, integers, symbols), count);
  for (auto [launch, function] : llvm::enumerate(launches))
    interface.callRuntime(
        b, "nvprimsRtParallel", {},
        {site.getContext(), LLVM::AddressOfOp::create(b, function), slots,
         countUnlessEmpty(getNumTasks(schedule, partition, launch), kernel,
                          integers, symbols),
         cycles});
}

static unsigned getHostVectorBits() {
  static const unsigned bits = [] {
    llvm::StringMap<bool> features = llvm::sys::getHostCPUFeatures();
    if (features.lookup("avx512bw"))
      return 512;
    return features.lookup("avx") ? 256 : 128;
  }();
  return bits;
}

void ConvertNVPrimsToVectorPass::runOnOperation() {
  unsigned bits = vectorBits == 0 ? getHostVectorBits() : vectorBits;
  if (bits != 128 && bits != 256 && bits != 512) {
    getOperation().emitError("vector-bits must be 128, 256 or 512, not ")
        << bits;
    return signalPassFailure();
  }
  ModuleInterface interface(getOperation(), abi::ModuleInfo::Device::Cpu);
  CpuTarget target(interface, bits);
  if (failed(lowerToHostFunctions(interface, target)))
    return signalPassFailure();
  interface.finish();
}
