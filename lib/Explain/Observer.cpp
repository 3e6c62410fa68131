//===- Observer.cpp - Fills in an explanation as the passes run -----------===//
//
// The steps are read from the IR after fusion, and their schedules from the IR
// before emission, where the copies show too. Ops are given numbered locations,
// by which a launch, or a remark of the fusion pass, finds its step.
//
//===----------------------------------------------------------------------===//

#include "Explanation.h"

#include "KernelGen/Host/Steps.h"
#include "KernelGen/Kernel.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Remarks.h"
#include "mlir/Pass/Pass.h"
#include "mlir/Pass/PassManager.h"
#include "nvprims/Dialect/NVKernel/IR/NVKernel.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

#include <chrono>
#include <map>

using namespace mlir;
using namespace mlir::nvprims;
using Step = Explanation::Step;

static constexpr StringLiteral kFusePass = "nvprims-fuse";
static constexpr StringLiteral kEmitPass = "nvprims-emit-kernels";
static constexpr StringLiteral kLowerHostPass = "nvprims-lower-host";

/// Whether `op` computes nothing of its own.
static bool isFree(Operation *op) {
  if (isa<tensor::InsertSliceOp>(op))
    return false;
  return op->hasTrait<Rearranges>() || op->hasTrait<OpTrait::ConstantLike>() ||
         isa<FullOp, FromIndexOp, CallOnceOp>(op) ||
         !isa_and_present<NVPrimsDialect, nvtensor::NVTensorDialect>(
             op->getDialect()) ||
         op->hasTrait<OpTrait::IsTerminator>();
}

static std::optional<int64_t> getBytes(Value value) {
  auto type = dyn_cast<RankedTensorType>(value.getType());
  if (!type)
    return 0;
  if (!type.hasStaticShape())
    return std::nullopt;
  return type.getNumElements() * getByteWidth(type.getElementType());
}

/// Slices and gathers read no more than they give.
static std::optional<int64_t> getBytesRead(BlockArgument argument) {
  std::optional<int64_t> whole = getBytes(argument);
  int64_t parts = 0;
  for (OpOperand &use : argument.getUses()) {
    Operation *user = use.getOwner();
    if (!isa<SliceOp, GatherOp>(user) || use.getOperandNumber() != 0 ||
        !getBytes(user->getResult(0)))
      return whole;
    parts += getBytes(user->getResult(0)).value_or(0);
  }
  return std::min(parts, whole.value_or(parts));
}

static std::optional<int64_t> getBytesMoved(Operation *op) {
  SmallVector<std::optional<int64_t>> amounts =
      llvm::map_to_vector(op->getResults(), getBytes);
  if (auto fusion = dyn_cast<FusionOp>(op))
    llvm::append_range(
        amounts,
        llvm::map_range(fusion.getBody()->getArguments(), getBytesRead));
  else
    llvm::append_range(amounts, llvm::map_range(op->getOperands(), getBytes));
  int64_t total = 0;
  for (std::optional<int64_t> amount : amounts) {
    if (!amount)
      return std::nullopt;
    total += *amount;
  }
  return total;
}

template <typename OpTy>
static void addEpilogue(Step &step, Operation *op) {
  auto library = dyn_cast<OpTy>(op);
  if (library && library.getBias())
    step.ops.push_back({"bias"});
  if (library && library.getResidual())
    step.ops.push_back({"residual"});
  if (library && library.getActivation() != nvtensor::Activation::None)
    step.ops.push_back({stringifyActivation(library.getActivation()).str()});
}

/// A front end names a layer by the string on a fused location.
static void addSource(Step &step, Location whole) {
  whole->walk([&](Location loc) {
    if (auto place = dyn_cast<FileLineColLoc>(loc))
      step.lines.insert({place.getFilename().str(), place.getLine()});
    else if (auto layer = dyn_cast<FusedLocWith<StringAttr>>(loc))
      step.modules.insert(layer.getMetadata().str());
    return WalkResult::advance();
  });
}

static void addOp(Step &step, Operation *op) {
  std::string name = op->getName().stripDialect().str();
  if (auto call = dyn_cast<nvtensor::ExternOp>(op))
    name = call.getTarget().split('#').first.str();
  else if (isa<ConvertElementTypeOp>(op))
    name = "convert";
  step.ops.push_back({name, isa<AmaxOp, AminOp, SumOp, ProdOp, VarOp, VarMeanOp,
                                ArgmaxOp, CumsumOp, ReduceOp, ScanOp>(op)});
  addEpilogue<nvtensor::MatmulOp>(step, op);
  addEpilogue<nvtensor::ConvOp>(step, op);
  addSource(step, op->getLoc());
}

static Step describe(Operation *op) {
  Step step;
  if (isa<FusionOp>(op))
    step.kind = Step::Kind::Kernel;
  else if (isa<nvtensor::ExternOp>(op))
    step.kind = Step::Kind::Host;
  else if (isa<nvtensor::NVTensorDialect>(op->getDialect()))
    step.kind = Step::Kind::Library;
  op->walk([&](Operation *inner) {
    if (!isFree(inner) && !isa<FusionOp>(inner))
      addOp(step, inner);
  });
  if (step.ops.empty())
    step.ops.push_back({"copy"});

  // What a cat or an insertion does not write in place shows as a copy.
  step.bytes = step.kind == Step::Kind::Other ? 0 : getBytesMoved(op);
  llvm::raw_string_ostream types(step.resultTypes);
  llvm::interleaveComma(op->getResultTypes(), types, [&](Type type) {
    std::string text = llvm::formatv("{0}", type);
    StringRef inner = text;
    types << (inner.consume_front("tensor<") ? inner.drop_back() : inner);
  });
  return step;
}

static Step describeCopy(const Kernel &kernel, Location loc) {
  Step step;
  step.kind = Step::Kind::Copy;
  SmallVector<std::string> sizes;
  for (const Axis &axis : kernel.axes) {
    std::optional<int64_t> size = axis.getExtent().getConstant();
    sizes.push_back(size ? std::to_string(*size) : "?");
  }
  Type element = kernel.buffers.front().elementType;
  step.ops.push_back(
      {llvm::formatv("{0}x{1}", llvm::join(sizes, "x"), element)});
  if (auto count = (kernel.getNumRows() * kernel.getRowLength()).getConstant())
    step.bytes = *count * getByteWidth(element) *
                 (kernel.has<nvkernel::LoadOp>() ? 2 : 1);
  addSource(step, loc);
  return step;
}

/// Whether `kernel`, which was launched for `step`, only prepares for it.
static bool isCopyFor(const Step *step, nvkernel::KernelOp kernel) {
  if (!step || step->kind != Step::Kind::Kernel)
    return true;
  return step->ops.front().name != "copy" &&
         llvm::all_of(*kernel.getBody(),
                      llvm::IsaPred<nvkernel::AxisOp, nvkernel::LoadOp,
                                    nvkernel::StoreOp>);
}

namespace {

class Observer : public PassInstrumentation {
public:
  /// Why the op at a location is not fused into a reader.
  using Refusals = std::vector<std::pair<Location, std::string>>;

  Observer(Explanation &explanation, std::shared_ptr<Refusals> refusals)
      : explanation(explanation), refusals(std::move(refusals)) {}

  void runBeforePass(Pass *pass, Operation *op) override;
  void runAfterPass(Pass *pass, Operation *op) override;

private:
  using Census = std::map<StringRef, int64_t>;
  /// Positions in the explanation's functions, and in that function's steps.
  using Place = std::pair<size_t, size_t>;

  static Census count(Operation *module);
  std::string describeChange(Operation *module);
  Location tag(Operation *op);
  void addSteps(FunctionOpInterface function, bool runsOnce);
  void addLaunches(nvkernel::HostOp host, const SymbolTable &kernels);
  Step *findStep(Location loc);

  Explanation &explanation;
  /// These come before their steps exist.
  std::shared_ptr<Refusals> refusals;
  std::chrono::steady_clock::time_point start;
  bool fused = false;
  Census before;
  std::optional<OperationFingerPrint> fingerprint;
  unsigned numTags = 0;
  DenseMap<Location, Place> places;
};

/// Belongs to the context, which outlives the observer.
struct RefusalStreamer : remark::detail::MLIRRemarkStreamerBase {
  void streamOptimizationRemark(const remark::detail::Remark &remark) override {
    llvm::StringMap<std::string> fields;
    for (const auto &field : remark.getArgs())
      fields[field.key] = field.val;
    refusals->emplace_back(remark.getLocation(),
                           llvm::formatv("'{0}' is not fused into '{1}': {2}",
                                         fields["Producer"], fields["User"],
                                         fields["Reason"]));
  }

  std::shared_ptr<Observer::Refusals> refusals =
      std::make_shared<Observer::Refusals>();
};

} // namespace

Observer::Census Observer::count(Operation *module) {
  Census census;
  module->walk([&](Operation *op) {
    if (isa_and_present<NVPrimsDialect, nvtensor::NVTensorDialect>(
            op->getDialect()))
      ++census[op->getName().stripDialect()];
  });
  return census;
}

std::string Observer::describeChange(Operation *module) {
  if (fingerprint == OperationFingerPrint(module))
    return "";
  Census added = count(module);
  for (auto [name, number] : before)
    added[name] -= number;
  SmallVector<std::string> parts;
  for (auto [name, number] : added)
    if (number < 0)
      parts.push_back(llvm::formatv("{0} {1}", number, name));
  int64_t others = 0;
  for (auto [name, number] : added)
    others += std::max<int64_t>(number, 0);
  if (others)
    parts.push_back(llvm::formatv("+{0} other ops", others));
  return parts.empty() ? "changed ops in place" : llvm::join(parts, ", ");
}

Location Observer::tag(Operation *op) {
  auto name = StringAttr::get(op->getContext(), Twine(numTags++));
  op->setLoc(NameLoc::get(name, op->getLoc()));
  return op->getLoc();
}

void Observer::runBeforePass(Pass *pass, Operation *op) {
  // Nested passes may run on other threads. Their parent has their time.
  if (op->getParentOp())
    return;
  if (pass->getArgument() == kFusePass && !fused) {
    op->walk([&](Operation *inner) { tag(inner); });
  } else if (pass->getArgument() == kEmitPass) {
    SymbolTable kernels(op);
    for (auto host : cast<ModuleOp>(op).getOps<nvkernel::HostOp>())
      addLaunches(host, kernels);
  } else if (pass->getArgument() == kLowerHostPass) {
    for (auto [id, timed] : llvm::enumerate(findSteps(cast<ModuleOp>(op))))
      if (Step *step = findStep(timed->getLoc()))
        step->timedAs.push_back(id);
  } else if (!fused) {
    before = count(op);
    fingerprint.emplace(op);
  }
  start = std::chrono::steady_clock::now();
}

void Observer::runAfterPass(Pass *pass, Operation *op) {
  if (op->getParentOp())
    return;
  std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
  bool fuses = pass->getArgument() == kFusePass && !fused;
  StringRef name = pass->getArgument().empty() ? "nested" : pass->getArgument();
  explanation.stages.push_back(
      {name.str(), time.count(), fused || fuses ? "" : describeChange(op)});
  if (!fuses)
    return;

  fused = true;
  DenseSet<StringRef> once;
  op->walk([&](CallOnceOp call) { once.insert(call.getCallee()); });
  for (auto function : op->getRegion(0).getOps<FunctionOpInterface>())
    addSteps(function, once.contains(function.getName()));
  for (auto &[loc, reason] : *refusals)
    if (Step *step = findStep(loc))
      step->refusals.insert(reason);
}

void Observer::addSteps(FunctionOpInterface function, bool runsOnce) {
  size_t position = explanation.functions.size();
  explanation.functions.push_back({function.getName().str(), runsOnce, {}, ""});
  std::vector<Step> &steps = explanation.functions.back().steps;
  DenseMap<Operation *, unsigned> numbers;
  function->walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (isFree(op))
      return WalkResult::advance();
    Step step = describe(op);
    numbers[op] = step.number = steps.size() + 1;
    for (Value operand : op->getOperands()) {
      Operation *source = operand.getDefiningOp();
      while (source && source->hasTrait<Rearranges>())
        source = source->getOperand(0).getDefiningOp();
      if (unsigned producer = numbers.lookup(source))
        step.producers.insert(producer);
    }
    Place place = {position, steps.size()};
    op->walk(
        [&](Operation *inner) { places.insert({inner->getLoc(), place}); });
    places[tag(op)] = place;
    steps.push_back(std::move(step));
    return WalkResult::skip();
  });
}

Step *Observer::findStep(Location loc) {
  auto found = places.find(loc);
  if (found == places.end())
    return nullptr;
  return &explanation.functions[found->second.first]
              .steps[found->second.second];
}

void Observer::addLaunches(nvkernel::HostOp host, const SymbolTable &kernels) {
  auto function = std::ranges::find(explanation.functions, host.getSymName(),
                                    &Explanation::Function::name);
  if (function == explanation.functions.end())
    return;
  unsigned last = 0;
  host.walk([&](Operation *op) {
    if (!isa<nvkernel::LaunchOp, nvkernel::LibraryOp, nvkernel::HostCallOp>(op))
      return;
    Step *step = findStep(op->getLoc());
    auto launch = dyn_cast<nvkernel::LaunchOp>(op);
    auto kernel = launch
                      ? kernels.lookup<nvkernel::KernelOp>(launch.getKernel())
                      : nullptr;
    bool isCopy = launch && isCopyFor(step, kernel);
    if (step && (!isCopy || step->kind == Step::Kind::Other))
      last = std::max(last, step->number);
    if (isCopy) {
      Step copy = describeCopy(Kernel(kernel), op->getLoc());
      copy.number = last;
      places[tag(op)] = {function - explanation.functions.begin(),
                         function->steps.size()};
      step = &function->steps.emplace_back(std::move(copy));
    }
    if (!launch)
      return;
    Step *before = launch.getJoins() && launch->getPrevNode()
                       ? findStep(launch->getPrevNode()->getLoc())
                       : nullptr;
    if (before && before != step) {
      before->sharesLaunch = step->sharesLaunch = true;
      step->joinedBytes = before->joinedBytes + before->bytes.value_or(0);
    }
    std::string text = llvm::formatv("{0}", kernel.getScheduleAttr());
    step->schedules.push_back(
        StringRef(text).split('<').second.drop_back().str());
  });
}

void Explanation::observe(PassManager &pm) {
  auto streamer = std::make_unique<RefusalStreamer>();
  pm.addInstrumentation(std::make_unique<Observer>(*this, streamer->refusals));
  remark::RemarkCategories categories;
  categories.missed = kFusePass.str();
  std::ignore = remark::enableOptimizationRemarks(
      *pm.getContext(), std::move(streamer),
      std::make_unique<remark::RemarkEmittingPolicyAll>(), categories);
}
