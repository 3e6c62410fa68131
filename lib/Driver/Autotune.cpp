//===- Autotune.cpp - Chooses schedules by timing them --------------------===//
//
// Each candidate is compiled as a program of its own, which launches the kernel
// once on buffers of zeros. One that is refused, or fails to run, has lost.
//
//===----------------------------------------------------------------------===//

#include "Autotune.h"

#include "Compilation.h"
#include "CudaBinary/Chip.h"
#include "Jit.h"
#include "KernelGen/Kernel.h"
#include "Runtime/Inspection.h"
#include "Runtime/Profile.h"
#include "mlir/AsmParser/AsmParser.h"
#include "mlir/Pass/PassManager.h"
#include "nvprims/Pipelines/Pipelines.h"
#include "llvm/Support/FormatVariadic.h"

#include <numeric>

using namespace mlir;
using namespace mlir::nvkernel;
using namespace mlir::nvprims;
using llvm::formatv;

/// A smaller kernel takes microseconds, and a trial tens of milliseconds.
static constexpr int64_t kLeastElements = 1 << 16;
/// The trials of a kernel allocate this much at most.
static constexpr int64_t kMaxBytes = 1 << 30;
/// A smaller gain may be noise.
static constexpr double kLeastGain = 1.05;
static constexpr int kRounds = 9;
/// The numbers of a schedule that are doubled and halved, in this order.
static constexpr StringRef kFields[] = {"lanes",   "tile_rows", "tile_columns",
                                        "threads", "unroll",    "block"};

/// Returns whether there was no error.
static bool succeeds(NvprimsError *error) {
  nvprimsErrorDestroy(error);
  return !error;
}

namespace {

/// A kernel with one schedule, ready to run.
struct Trial {
  std::string schedule;
  std::shared_ptr<NvprimsModule> module;
  std::shared_ptr<NvprimsInstance> instance;
};

class Tuner {
public:
  Tuner(const Kernel &kernel, const Target &target);
  /// Returns the best schedule, as text.
  std::string run();

private:
  std::string writeProgram(StringRef schedule) const;
  std::optional<Trial> compile(StringRef schedule) const;
  bool allocate(const Trial &trial);
  bool isFaster(const Trial &candidate, const Trial &best) const;

  const Target &target;
  KernelOp op;
  std::string given;
  SmallVector<int64_t> lengths;
  std::vector<NvprimsTensor> buffers;
  std::vector<std::shared_ptr<void>> memory;
};

} // namespace

static SmallVector<int64_t> countBytes(const Kernel &kernel) {
  return llvm::map_to_vector(kernel.buffers, [](const KernelBuffer &buffer) {
    return buffer.span.getConstant().value_or(kMaxBytes) *
           getByteWidth(buffer.elementType);
  });
}

Tuner::Tuner(const Kernel &kernel, const Target &target)
    : target(target), op(kernel.op),
      given(formatv("{0}", op.getScheduleAttr())), lengths(countBytes(kernel)) {
}

std::string Tuner::writeProgram(StringRef schedule) const {
  std::string kernel;
  llvm::raw_string_ostream os(kernel);
  op->print(os, OpPrintingFlags().useLocalScope().assumeVerified());
  kernel.replace(kernel.find(given), given.size(), schedule);
  SmallVector<std::string> names, arguments, types;
  for (auto [i, length] : llvm::enumerate(lengths)) {
    names.push_back(formatv("%{0}", i));
    arguments.push_back(names.back() + ": !nvkernel.memory");
    types.push_back(formatv("tensor<{0}xi8>", length));
  }
  return formatv("module attributes {0} {{\n{1}\n"
                 "nvkernel.host @main({2})\n"
                 "    attributes {{signature = ({3}) -> ()} {{\n"
                 "  nvkernel.launch {4}({5})\n  nvkernel.return\n}\n}",
                 Attribute(op->getParentOp()->getAttrDictionary()), kernel,
                 llvm::join(arguments, ", "), llvm::join(types, ", "),
                 Attribute(SymbolRefAttr::get(op)), llvm::join(names, ", "));
}

std::optional<Trial> Tuner::compile(StringRef schedule) const {
  NvprimsCompileOptions options = {};
  Report report;
  Compilation compilation(options, report);
  if (llvm::errorToBool(compilation.parse(writeProgram(schedule))))
    return std::nullopt;
  auto code = llvm::expectedToOptional(compilation.compile(target));
  auto lookup = code ? llvm::expectedToOptional(linkInProcess(std::move(*code)))
                     : std::nullopt;
  NvprimsModule *module = nullptr;
  if (!lookup || !succeeds(runtime::createModule(*lookup, "[]", &module)))
    return std::nullopt;
  Trial trial = {schedule.str(), {module, nvprimsModuleDestroy}, {}};
  NvprimsInstance *instance = nullptr;
  if (!succeeds(nvprimsInstanceCreate(module, &instance)))
    return std::nullopt;
  trial.instance = {instance, nvprimsInstanceDestroy};
  return trial;
}

bool Tuner::allocate(const Trial &trial) {
  std::vector<char> zeros(*llvm::max_element(lengths));
  for (int64_t length : lengths) {
    void *data = nullptr;
    if (!succeeds(nvprimsInstanceUpload(trial.instance.get(), zeros.data(),
                                        length, &data)))
      return false;
    memory.emplace_back(data, [owner = trial.instance](void *address) {
      nvprimsResultFree(owner.get(), address);
    });
    buffers.push_back(nvprimsTensorMake(data, NvprimsInt8, 1, &length));
  }
  return true;
}

/// The two take turns, so that a busy machine slows both.
bool Tuner::isFaster(const Trial &candidate, const Trial &best) const {
  bool isSimulated = target.kind == Target::Kind::CudaSim;
  for (const Trial *trial : {&candidate, &best})
    nvprimsModuleSetProfiling(trial->module.get(), 1);
  for (int round = 0; round < (isSimulated ? 1 : kRounds); ++round)
    for (const Trial *trial : {&candidate, &best})
      if (!succeeds(nvprimsInstanceRun(
              trial->instance.get(), "main", buffers.data(),
              static_cast<int32_t>(buffers.size()), nullptr, 0, nullptr)))
        return false;
  auto getSeconds = [](const Trial &trial) {
    return llvm::sum_of(runtime::getProfile(*trial.module->module));
  };
  // The simulator's times say nothing of a GPU's.
  return !isSimulated && kLeastGain * getSeconds(candidate) < getSeconds(best);
}

/// Returns `schedule` with `field` doubled, and with it halved.
static SmallVector<std::string> vary(StringRef schedule, StringRef field) {
  std::string key = formatv(" {0} = ", field);
  auto [before, after] = schedule.split(key);
  int64_t value = 0;
  if (after.consumeInteger(10, value))
    return {};
  SmallVector<std::string> variants;
  for (int64_t other : {2 * value, value / 2})
    if (other != 0)
      variants.push_back((before + key + Twine(other) + after).str());
  return variants;
}

std::string Tuner::run() {
  std::optional<Trial> best = compile(given);
  if (!best || !allocate(*best))
    return given;
  for (StringRef field : kFields)
    for (const std::string &schedule : vary(best->schedule, field))
      if (auto trial = compile(schedule); trial && isFaster(*trial, *best))
        best = std::move(trial);
  return best->schedule;
}

/// Zeros would not stand for the sizes of a dynamic kernel, nor for the indices
/// of a gather.
static bool isWorthTuning(const Kernel &kernel) {
  return kernel.numSymbols == 0 && kernel.getChecks().empty() &&
         (kernel.getNumRows() * kernel.getRowLength()).getConstant() >=
             kLeastElements &&
         llvm::sum_of(countBytes(kernel)) <= kMaxBytes;
}

namespace {
/// It needs the device, which is why nvprims-opt does not have it.
struct AutotunePass : PassWrapper<AutotunePass, OperationPass<ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(AutotunePass)

  explicit AutotunePass(Target target) : target(std::move(target)) {}
  StringRef getArgument() const override { return "nvprims-autotune"; }

  void runOnOperation() override {
    ModuleOp module = getOperation();
    module->removeAttr(kAutotuneAttrName);
    // Kernels that share a grid do not run as they would alone.
    DenseSet<StringRef> joined;
    module.walk([&](LaunchOp launch) {
      auto next = dyn_cast_or_null<LaunchOp>(launch->getNextNode());
      if (launch.getJoins() || (next && next.getJoins()))
        joined.insert(launch.getKernel());
    });
    for (KernelOp op : module.getOps<KernelOp>())
      if (Kernel kernel(op);
          !joined.contains(op.getSymName()) && isWorthTuning(kernel))
        op.setScheduleAttr(cast<ScheduleAttr>(
            parseAttribute(Tuner(kernel, target).run(), &getContext())));
  }

  Target target;
};
} // namespace

void nvprims::buildAutotuning(OpPassManager &pm, const Target &target) {
  bool isCpu = target.kind == Target::Kind::Cpu;
  if (target.kind == Target::Kind::Reference ||
      (isCpu && target.features.empty()))
    return;
  KernelPipelineOptions options;
  options.target = isCpu ? "cpu" : "cuda";
  target.describeCpu(options);
  if (auto chip = llvm::expectedToOptional(Chip::parse(target.gpu));
      chip && target.kind == Target::Kind::Cuda)
    options.sm = chip->getNumber();
  buildKernelPipeline(pm, options);
  pm.addPass(std::make_unique<AutotunePass>(target));
}
