//===- ConvertToGpu.cpp - Kernels and host code for GPUs ------------------===//
//
// Aligned vectors and 32-bit indices need facts that only a launch can see. So
// a kernel has up to two variants: a fast one that takes both for granted, and
// a general one. The host function picks between them.
//
//===----------------------------------------------------------------------===//

#include "KernelGen/GPU/Mapping.h"
#include "KernelGen/KernelTarget.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Matchers.h"
#include "nvprims/Dialect/NVPrims/IR/NVPrims.h"
#include "nvprims/KernelGen/GPU/Passes.h"

#include <set>

namespace mlir::nvprims {
#define GEN_PASS_DEF_CONVERTNVPRIMSTOGPUPASS
#include "nvprims/KernelGen/GPU/Passes.h.inc"
} // namespace mlir::nvprims

using namespace mlir;
using namespace mlir::nvprims;

/// Leaves room for the positions past the end that idle threads compute.
constexpr int64_t kSmallIndexLimit = (int64_t{1} << 31) - (1 << 24);

static std::unique_ptr<Mapping> createMapping(const Kernel &kernel,
                                              const GpuSchedule &schedule) {
  switch (schedule.kind) {
  case GpuSchedule::Kind::Pointwise:
    return mapPointwise(kernel, schedule);
  case GpuSchedule::Kind::Transpose:
    return mapTranspose(kernel, schedule);
  case GpuSchedule::Kind::Serial:
    return mapSerial(kernel, schedule);
  case GpuSchedule::Kind::Row:
  case GpuSchedule::Kind::Column:
    return mapReduction(kernel, schedule);
  }
  llvm_unreachable("unknown schedule");
}

/// Returns the i1 that says whether 32-bit indices are enough.
static Value checkSmallIndices(const Kernel &kernel, const Integers &integers,
                               ValueRange symbols) {
  std::set<Poly> sizes(kernel.tensorSizes.begin(), kernel.tensorSizes.end());
  for (const KernelBuffer &buffer : kernel.buffers)
    sizes.insert(buffer.span);
  // Either may be huge while the other is empty.
  for (bool reduced : {false, true})
    sizes.insert(kernel.getExtent(kernel.getAxes(reduced)));
  Value largest = integers.get(0);
  for (const Poly &size : sizes)
    largest = integers.max(largest, integers.evaluate(size, symbols));
  return integers.less(largest, kSmallIndexLimit);
}

/// Returns the i1 that says whether LaunchGuarantees::aligned holds.
static Value checkAlignment(ImplicitLocOpBuilder &b, const Kernel &kernel,
                            const GpuSchedule &schedule, ValueRange buffers,
                            ValueRange symbols) {
  Integers integers(b, b.getI64Type());
  std::set<std::pair<Poly, int64_t>> multiples;
  SmallVector<int64_t> alignments(buffers.size(), 1);
  auto require = [&](unsigned buffer, const Poly &index, unsigned axis) {
    SmallVector<Poly> steps;
    int64_t lanes =
        getVectorAlignment(kernel, index, axis, schedule.lanes, &steps);
    for (const Poly &step : steps)
      multiples.emplace(step, lanes);
    int64_t bytes = lanes * getByteWidth(kernel.buffers[buffer].elementType);
    if (lanes > 1)
      alignments[buffer] =
          std::max(alignments[buffer], std::min(bytes, kMaxAccessBytes));
  };
  for (const auto &node : kernel.nodes)
    if (node->kind == Node::Kind::Load)
      require(node->buffer, node->index,
              llvm::is_contained(schedule.tiledLoads, node.get())
                  ? schedule.tileAxis
                  : schedule.laneAxis);
  for (const Store &store : kernel.stores)
    require(store.buffer, store.index, schedule.laneAxis);
  multiples.emplace(kernel.axes[schedule.laneAxis].getExtent(), schedule.lanes);
  if (!schedule.tiledLoads.empty())
    multiples.emplace(kernel.axes[schedule.tileAxis].getExtent(),
                      schedule.lanes);

  Value rests = integers.get(0);
  auto addRest = [&](Value value, int64_t power) {
    rests = b.createOrFold<arith::OrIOp>(
        rests, b.createOrFold<arith::AndIOp>(value, integers.get(power - 1)));
  };
  for (auto &[size, lanes] : multiples) {
    if (size.getConstant().value_or(0) % lanes != 0)
      return Integers(b, b.getI1Type()).get(0);
    addRest(integers.evaluate(size, symbols), lanes);
  }
  for (auto [buffer, alignment] : llvm::zip(buffers, alignments))
    if (alignment > 1)
      addRest(LLVM::PtrToIntOp::create(b, b.getI64Type(), buffer), alignment);
  return integers.equal(rests, 0);
}

namespace {
class GpuTarget final : public KernelTarget {
public:
  explicit GpuTarget(ModuleInterface &interface) : interface(interface) {
    ModuleOp module = interface.getModule();
    auto b = OpBuilder::atBlockEnd(module.getBody());
    module->setAttr(gpu::GPUDialect::getContainerModuleAttrName(),
                    b.getUnitAttr());
    kernels = gpu::GPUModuleOp::create(b, module.getLoc(), "nvprims_kernels");
  }

  void launch(const Kernel &kernel, ValueRange buffers, ValueRange symbols,
              LaunchSite &site) override {
    ImplicitLocOpBuilder &b = site.getBuilder();
    Integers integers(b, b.getI64Type());
    GpuSchedule schedule =
        chooseGpuSchedule(kernel, /*repeatable=*/interface.getModule()->hasAttr(
                              ModuleInterface::kDeterministicAttrName));
    interface.explainLaunch(b.getLoc(),
                            schedule.getAttr(kernel, b.getContext()));
    Value small = checkSmallIndices(kernel, integers, symbols);
    Value aligned = checkAlignment(b, kernel, schedule, buffers, symbols);

    // Each guarantee is dropped from the fast variant if it never holds, and
    // given to the general one if it always does.
    SmallVector<Variant, 2> variants;
    Value isFast = Integers(b, b.getI1Type()).get(1);
    for (Value check : {small, aligned})
      if (!matchPattern(check, m_Zero()))
        isFast = b.createOrFold<arith::AndIOp>(isFast, check);
    variants.push_back(createVariant(
        kernel, schedule,
        {!matchPattern(aligned, m_Zero()), !matchPattern(small, m_Zero())}));
    if (!matchPattern(isFast, m_One()))
      variants.push_back(createVariant(
          kernel, schedule,
          {matchPattern(aligned, m_One()), matchPattern(small, m_One())}));

    SmallVector<Value> arguments(buffers);
    llvm::append_range(arguments, symbols);
    for (Value bytes : variants[0].mapping->getScratchBytes(integers, symbols))
      arguments.push_back(site.allocateScratch(bytes));
    for (Variant &variant : variants)
      variant.firstId = getFunctions(b.getLoc(), kernel, variant, arguments);

    Value slots = site.storeSlots(arguments);
    for (unsigned step : llvm::seq(variants[0].mapping->getNumSteps())) {
      Value id, blocks;
      for (const Variant &variant : llvm::reverse(variants)) {
        auto choose = [&](Value &chosen, Value ours) {
          chosen = chosen
                       ? b.createOrFold<arith::SelectOp>(isFast, ours, chosen)
                       : ours;
        };
        choose(id, integers.get(variant.firstId + step));
        choose(blocks, variant.mapping->countBlocks(step, integers, symbols));
      }
      interface.callRuntime(
          b, "nvprimsRtLaunch", /*resultType=*/{},
          {site.getContext(), id, slots,
           countUnlessEmpty(blocks, kernel, integers, symbols)});
    }
  }

private:
  struct Variant {
    std::unique_ptr<Mapping> mapping;
    LaunchGuarantees guarantees;
    /// The position of its first step in ModuleInfo::kernels.
    int64_t firstId = 0;
  };

  static Variant createVariant(const Kernel &kernel,
                               const GpuSchedule &schedule,
                               LaunchGuarantees guarantees) {
    return {createMapping(kernel, guarantees.aligned
                                      ? schedule
                                      : getUnalignedSchedule(schedule)),
            guarantees};
  }

  static std::string getSuffix(const Variant &variant) {
    return std::string(variant.guarantees.aligned ? "" : "_unaligned") +
           (variant.guarantees.smallIndices ? "" : "_i64");
  }

  int64_t getFunctions(Location loc, const Kernel &kernel,
                       const Variant &variant, ValueRange arguments) {
    std::string key = getSuffix(variant);
    llvm::raw_string_ostream stream(key);
    kernel.print(stream);
    auto [entry, isNew] =
        firstIds.try_emplace(key, interface.getInfo().kernels.size());
    if (isNew)
      for (unsigned step : llvm::seq(variant.mapping->getNumSteps()))
        createFunction(loc, kernel, variant, step, arguments);
    return entry->second;
  }

  void createFunction(Location loc, const Kernel &kernel,
                      const Variant &variant, unsigned step,
                      ValueRange arguments) {
    std::vector<abi::KernelInfo> &infos = interface.getInfo().kernels;
    std::string name = "nvprims_kernel_" + std::to_string(infos.size()) + "_" +
                       kernel.name + getSuffix(variant);
    int64_t threads = variant.mapping->getThreadsPerBlock(step);
    infos.push_back({name, static_cast<int64_t>(arguments.size()), threads});

    auto b = ImplicitLocOpBuilder::atBlockEnd(loc, kernels.getBody());
    SmallVector<Type> types(arguments.getTypes());
    types.append(2, LLVM::LLVMPointerType::get(b.getContext()));
    types.push_back(b.getI64Type());
    auto function =
        gpu::GPUFuncOp::create(b, name, b.getFunctionType(types, {}));
    function->setAttr(gpu::GPUDialect::getKernelFuncAttrName(),
                      b.getUnitAttr());
    function.setKnownBlockSizeAttr(
        b.getDenseI32ArrayAttr({static_cast<int32_t>(threads), 1, 1}));
    function->setDiscardableAttr(
        "nvprims.schedule",
        variant.mapping->getSchedule().getAttr(kernel, b.getContext()));

    b.setInsertionPointToStart(&function.getBody().front());
    ValueRange all = function.getArguments().take_front(arguments.size());
    ValueRange faults = function.getArguments().drop_front(arguments.size());
    size_t numBuffers = kernel.buffers.size();
    ThreadParameters parameters = {
        all.take_front(numBuffers),
        all.slice(numBuffers, kernel.numSymbols),
        all.drop_front(numBuffers + kernel.numSymbols),
        faults[0],
        faults[1],
        faults[2]};
    ThreadEmitter emitter(b, kernel, parameters, variant.guarantees, threads);
    variant.mapping->emit(step, emitter);
    gpu::ReturnOp::create(b);
  }

  ModuleInterface &interface;
  gpu::GPUModuleOp kernels;
  llvm::StringMap<int64_t> firstIds;
};

struct ConvertNVPrimsToGpuPass
    : nvprims::impl::ConvertNVPrimsToGpuPassBase<ConvertNVPrimsToGpuPass> {
  void runOnOperation() override {
    // Kernels that were generated earlier, and perhaps edited, pass through.
    if (getOperation().lookupSymbol(abi::kInfoSymbol))
      return;
    ModuleInterface interface(getOperation(), abi::ModuleInfo::Device::Cuda);
    GpuTarget target(interface);
    if (failed(lowerToHostFunctions(interface, target)))
      return signalPassFailure();
    interface.finish();
  }
};
} // namespace
