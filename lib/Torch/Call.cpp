//===- Call.cpp - One call of a compiled function from PyTorch ------------===//

#include "Call.h"

#include "Libraries.h"
#include "PythonTensor.h"
#include "Runtime/Context.h"

#include <algorithm>
#include <cstring>
#include <numeric>

using namespace mlir::nvprims;
using namespace mlir::nvprims::torch;

namespace {
struct Names {
  Object isConj = Object::import("torch").attr("Tensor").attr("is_conj");
  Object isNeg = Object::import("torch").attr("Tensor").attr("is_neg");
  Object module = Object::import("nvprims._torch");
  Object hasStorage = module.attr("has_storage");
  Object isAutocastOn = module.attr("is_any_autocast_enabled");
  Object isProfilerOn = module.attr("is_profiler_on");
  Object disableAutocast = module.attr("DisableAutocast");
};
} // namespace

/// Never destroyed, as the interpreter goes first.
static const Names &getNames() {
  static const Names *names = nullptr;
  if (!names)
    names = new Names;
  return *names;
}

static Object getInput(const Object &inputs, int64_t position) {
  return Object::borrow(PyList_GetItem(inputs.get(), position));
}

namespace {
/// Tracing has applied autograd and autocast already, so ops must see neither.
class AsTraced {
public:
  AsTraced() : hadGrad(Aten::get().isGradEnabled()) {
    if (getNames().isAutocastOn().isTrue()) {
      noAutocast = getNames().disableAutocast();
      noAutocast.attr("__enter__")();
    }
    Aten::get().setGradEnabled(false);
  }
  /// Dropping `noAutocast` ends its effect.
  ~AsTraced() { Aten::get().setGradEnabled(hadGrad); }

private:
  bool hadGrad;
  Object noAutocast;
};
} // namespace

/// Batch norm changes its running statistics and leaves their versions alone.
/// So the elements of any short, folded vector on the CPU count too.
static std::string_view getStatistics(const TorchTensor &weight) {
  constexpr int64_t kMaxLength = 4096;
  std::span<const int64_t> sizes = weight.getSizes();
  if (sizes.size() != 1 || sizes[0] > kMaxLength ||
      weight.getStrides()[0] != 1 || weight.getDevice().type != Aten::get().cpu)
    return {};
  return {static_cast<char *>(weight.getData()),
          sizes[0] * Aten::get().getWidth(weight.getDType())};
}

/// A change of any one word changes the hash. std::hash, with its one chain of
/// products, took a fiftieth of a call of MobileNet.
static uint64_t hashBytes(std::string_view bytes) {
  constexpr uint64_t kOdd = 0x9e3779b97f4a7c15;
  auto mix = [](uint64_t state, uint64_t word) {
    uint64_t product = (state ^ word) * kOdd;
    return product ^ product >> 29;
  };
  using Words = std::array<uint64_t, 4>;
  Words states = {};
  for (Words words; bytes.size() >= sizeof(Words);
       bytes.remove_prefix(sizeof(Words))) {
    std::memcpy(words.data(), bytes.data(), sizeof(Words));
    std::ranges::transform(states, words, states.begin(), mix);
  }
  return std::accumulate(states.begin(), states.end(),
                         std::hash<std::string_view>()(bytes), mix);
}

Object torch::findInstance(const Plan &plan, const Object &inputs,
                           std::span<const Item> items) {
  std::vector<int64_t> words;
  words.reserve(3 * plan.frozen.size());
  std::vector<std::string_view> statistics;
  statistics.reserve(plan.frozen.size());
  for (int64_t position : plan.frozen) {
    statistics.push_back(plan.isFolded[position]
                             ? getStatistics(items[position].tensor)
                             : std::string_view());
    PyObject *weight = PyList_GetItem(inputs.get(), position);
    words.insert(words.end(),
                 {reinterpret_cast<int64_t>(weight),
                  reinterpret_cast<int64_t>(items[position].tensor.getData()),
                  getVersion(weight)});
  }
  // These loads wait for memory together, where the hashes would each wait.
  for (std::string_view bytes : statistics)
    for (size_t byte = 0; byte < bytes.size(); byte += 64)
      std::ignore = +*static_cast<const volatile char *>(&bytes[byte]);
  for (size_t i = 0; i < statistics.size(); ++i)
    words[3 * i + 2] += static_cast<int64_t>(hashBytes(statistics[i]) >> 2);
  Object key = Object::steal(
      PyBytes_FromStringAndSize(reinterpret_cast<const char *>(words.data()),
                                std::ssize(words) * sizeof(int64_t)));
  if (PyObject *known = PyDict_GetItem(plan.instances.get(), key.get()))
    return Object::borrow(known);
  return plan.addInstance(key, inputs);
}

Call::Call(const Plan &plan)
    : plan(plan), stream(plan.device, plan.isForGpu() && !plan.device.isCuda()),
      uses(plan.uses), results(plan.getInfo().results.size()) {}

Object Call::run(const Object &inputs) {
  // Only backward gains from freeing its inputs early.
  if (!plan.isUnguarded)
    borrowed = Object::steal(PyList_AsTuple(inputs.get()));
  registers = fromPython(inputs, !plan.isUnguarded, uses.size());
  if (registers.size() != plan.numInputs)
    runtime::refuse("a graph takes " + std::to_string(plan.numInputs) +
                    " inputs, but was given " +
                    std::to_string(registers.size()));
  for (const Item &input : registers)
    if (input.object)
      objects.push_back(Object::borrow(input.object));
  registers.insert(registers.end(), plan.constants.begin(),
                   plan.constants.end());
  registers.resize(uses.size());
  std::optional<AsTraced> modes;
  if (plan.runsOps)
    modes.emplace();
  if (!passArguments(inputs))
    return plan.runUnusual(inputs);
  Object instance;
  NvprimsInstance *handle = plan.soleInstance;
  if (!handle) {
    instance = findInstance(plan, inputs, registers);
    handle = instance.attr("handle").toPointer<NvprimsInstance>();
  }
  Object::check(PyList_SetSlice(inputs.get(), 0, PY_SSIZE_T_MAX, nullptr));
  for (size_t number = 0; number < plan.numInputs; ++number)
    if (uses[number] == 0)
      registers[number] = {};

  isProfilerOn = getNames().isProfilerOn().isTrue();
  // Asking is what gives a new thread the count of torch.set_num_threads.
  uint32_t numThreads = 0;
  Aten::get().torch_get_num_threads(&numThreads);

  Error *error = [&] {
    Unlocked unlocked;
    return runtime::callFunction(*handle, plan.function, slots.data(), *this);
  }();
  if (error && !exception && PyErr_Occurred())
    exception.emplace();
  if (exception) {
    nvprimsErrorDestroy(error);
    throw PythonError(*exception);
  }
  runtime::rethrow(error);
  for (auto &[number, tensor] : changed)
    if (auto copy = adapted.find(number); copy != adapted.end())
      tensor.copyFrom(copy->second);
  return collectOutputs();
}

void Call::reportFaults() {
  runtime::Device &device = *plan.module->device;
  runtime::DeviceCall call{getStream(), isAsynchronous()};
  Error *error = runtime::catchErrors([&] { device.begin(call); });
  device.finish(call, /*hasFailed=*/true);
  runtime::rethrow(error);
}

void Call::failInPython(const PythonError &error) {
  exception = error;
  throw Error{NvprimsErrorHost, "Python raised an exception"};
}

/// Python handles a signal only between its own instructions.
void Call::poll() {
  constexpr std::chrono::milliseconds kInterval(20);
  auto now = std::chrono::steady_clock::now();
  if (now - lastPoll < kInterval)
    return;
  lastPoll = now;
  Locked locked;
  if (PyErr_CheckSignals())
    failInPython(PythonError());
}

void Call::beginStep(const abi::StepInfo &step) noexcept {
  if (isProfilerOn)
    Aten::get().aoti_record_function_start(step.name.c_str(), nullptr, nullptr,
                                           0, &range);
}

void Call::endStep() noexcept {
  if (range)
    Aten::get().aoti_record_function_end(std::exchange(range, nullptr));
}

//===----------------------------------------------------------------------===//
// Arguments and outputs
//===----------------------------------------------------------------------===//

void torch::checkType(const Item &item, const abi::ValueInfo &info,
                      const std::function<std::string()> &role) {
  auto fits = [](int64_t size, int64_t stated) {
    return stated == abi::kDynamic || size == stated;
  };
  const auto &dtypes = Aten::get().dtypes;
  if (item.tensor &&
      item.tensor.getDType() == dtypes[static_cast<size_t>(info.dtype)] &&
      std::ranges::equal(item.tensor.getSizes(), info.sizes, fits))
    return;
  std::string given = "no tensor";
  if (item.tensor) {
    std::span<const int64_t> sizes = item.tensor.getSizes();
    auto dtype = std::ranges::find(dtypes, item.tensor.getDType());
    given = dtype == dtypes.end() || sizes.size() > NVPRIMS_MAX_RANK
                ? "a tensor of another type"
                : runtime::describeType(nvprimsTensorMake(
                      nullptr, NvprimsDType(dtype - dtypes.begin()),
                      static_cast<int32_t>(sizes.size()), sizes.data()));
  }
  runtime::refuse(role() + " is " + given + ", but was traced as " +
                  runtime::describeType(runtime::getStaticTensor(info)));
}

/// Returns false for a tensor that has no memory to copy from, as under vmap.
bool Call::passArguments(const Object &inputs) {
  for (size_t number = 0; plan.isUnguarded && number < plan.numInputs; ++number)
    if (registers[number].tensor && uses[number] &&
        !getNames().hasStorage(getInput(inputs, number)).isTrue() &&
        !plan.runUnusual.isNone())
      return false;
  const abi::FunctionInfo &info = plan.getInfo();
  slots.reserve(plan.resultSlots.back());
  for (size_t number = 0; number < plan.arguments.size(); ++number) {
    auto [source, kind, axis] = plan.arguments[number];
    const Item &input = registers[source];
    if (void *data = getDataIfUsual(number))
      slots.push_back(reinterpret_cast<int64_t>(data));
    else if (info.arguments[number].kind == abi::ValueInfo::Kind::Tensor)
      passTensor(number, inputs);
    else if (kind == Argument::Kind::Itself)
      slots.push_back(input.word);
    else if (kind == Argument::Kind::StorageOffset)
      slots.push_back(input.tensor.getStorageOffset());
    else
      slots.push_back((kind == Argument::Kind::Size
                           ? input.tensor.getSizes()
                           : input.tensor.getStrides())[axis]);
  }
  slots.resize(plan.resultSlots.back());
  for (const abi::ValueInfo &result : info.results)
    if (result.overwrites >= 0)
      changed.emplace_back(
          result.overwrites,
          registers[plan.arguments[result.overwrites].source].tensor);
  return true;
}

/// A model has hundreds of tensors whose types and strides are as traced.
void *Call::getDataIfUsual(size_t number) const {
  const TorchTensor &tensor = registers[plan.arguments[number].source].tensor;
  std::span<const int64_t> usual = plan.getUsualLayout(number);
  size_t rank = usual.size() / 2;
  bool isUsual =
      tensor && !usual.empty() && tensor.getDType() == usual[0] &&
      std::ranges::equal(tensor.getSizes(), usual.subspan(1, rank)) &&
      std::ranges::equal(tensor.getStrides(), usual.last(rank)) &&
      tensor.getDevice() == plan.device;
  return isUsual ? tensor.getData() : nullptr;
}

/// Saved tensors, tangents and the inputs of a cached graph pass no guard of
/// PyTorch's. One that differs from what was traced is copied.
void Call::passTensor(size_t number, const Object &inputs) {
  const abi::ValueInfo &info = plan.getInfo().arguments[number];
  size_t source = plan.arguments[number].source;
  checkType(registers[source], info, [&] {
    return "input " + std::to_string(source) + " of a compiled graph";
  });
  const TorchTensor *tensor = &registers[source].tensor;
  Tensor wanted;
  wanted.rank = static_cast<int32_t>(info.sizes.size());
  std::ranges::copy(tensor->getSizes(), wanted.sizes);
  if (info.strides.empty())
    runtime::makeDense(wanted, info.order);
  std::span<const int64_t> strides = tensor->getStrides();
  for (size_t axis = 0; axis < info.strides.size(); ++axis)
    wanted.strides[axis] = info.strides[axis] == abi::kDynamic
                               ? strides[axis]
                               : info.strides[axis];

  void *data = tensor->getData();
  bool fits = (data || runtime::getNumElements(wanted) == 0) &&
              tensor->hasStrides(getStrides(wanted)) &&
              tensor->getDevice() == plan.device;
  // A tensor over a mapped file may start anywhere, which a GPU does not allow.
  if (plan.isForGpu())
    fits &=
        reinterpret_cast<uintptr_t>(data) % abi::getByteWidth(info.dtype) == 0;
  if (fits && plan.isUnguarded && source < plan.numInputs) {
    Object input = getInput(inputs, source);
    fits = !getNames().isNeg(input).isTrue() &&
           !(info.dtype >= abi::DType::Complex64 &&
             getNames().isConj(input).isTrue());
  }
  if (!fits) {
    // A copy must have room for every element, whatever strides the input had.
    int64_t room = 1;
    for (size_t axis = 0; axis < info.strides.size(); ++axis)
      if (info.strides[axis] != abi::kDynamic)
        room +=
            info.strides[axis] * std::max<int64_t>(wanted.sizes[axis] - 1, 0);
    for (size_t axis = info.strides.size(); axis-- > 0;)
      if (info.strides[axis] == abi::kDynamic)
        wanted.strides[axis] = std::exchange(
            room, room * std::max<int64_t>(wanted.sizes[axis], 1));
    stream.catchUp();
    adapted[number] = tensor->copy(getStrides(wanted), plan.device);
    data = adapted[number].getData();
  }

  slots.push_back(reinterpret_cast<int64_t>(data));
  for (size_t axis = 0; axis < info.sizes.size(); ++axis)
    if (info.sizes[axis] == abi::kDynamic)
      slots.push_back(wanted.sizes[axis]);
  for (size_t axis = 0; axis < info.strides.size(); ++axis)
    if (info.strides[axis] == abi::kDynamic)
      slots.push_back(wanted.strides[axis]);
}

Object Call::collectOutputs() {
  Frame frame{plan.getInfo().results, {}, std::move(results)};
  frame.slots.reserve(frame.values.size());
  for (size_t i = 0; i < frame.values.size(); ++i) {
    const int64_t *first = slots.data() + plan.resultSlots[i];
    frame.slots.push_back(first);
    if (!frame.tensors[i])
      continue;
    Tensor result = runtime::readSlots(frame.values[i], first);
    TorchTensor &memory = frame.tensors[i];
    if (memory.getDType() != Aten::get().dtypes[result.dtype] ||
        !std::ranges::equal(memory.getSizes(), getSizes(result)) ||
        !std::ranges::equal(memory.getStrides(), getStrides(result)))
      memory = memory.retype(result);
  }
  Object outputs = Object::newList(plan.outputs.size());
  for (size_t i = 0; const Expr &output : plan.outputs) {
    bool isResult =
        output.kind == Expr::Kind::Slot && output.holds == Item::Kind::Tensor;
    outputs.set(i++, toPython(isResult ? TorchTensor::borrow(
                                             frame.tensors[output.number].get())
                                       : evaluate(output, frame)));
  }
  return outputs;
}

//===----------------------------------------------------------------------===//
// Memory
//===----------------------------------------------------------------------===//

void Call::dropUse(int64_t number) noexcept {
  if (--uses[number] == 0)
    registers[number] = {};
}

void Call::releaseArgument(int64_t argument) noexcept {
  adapted.erase(argument);
  dropUse(plan.arguments[argument].source);
}

void *Call::lend(TorchTensor tensor) {
  void *address = tensor ? tensor.getData() : nullptr;
  if (address)
    loans.push_back({address, std::move(tensor)});
  return address;
}

void Call::takeBack(void *address) noexcept {
  auto loan = std::ranges::find(loans, address, &Loan::address);
  if (loan != loans.end())
    loans.erase(loan);
}

/// On the CPU, the runtime's arena is quicker and stays in the cache.
void *Call::allocate(int64_t bytes, bool isShared) {
  return isShared || plan.isForGpu() ? lend(stream.allocateBytes(bytes))
                                     : nullptr;
}

std::shared_ptr<void> Call::allocatePersistent(int64_t bytes) {
  if (!plan.isForGpu())
    return {};
  auto owner = std::make_shared<TorchTensor>(stream.allocateBytes(bytes));
  return {owner, owner->getData()};
}

void *Call::allocateResult(int64_t index, int64_t bytes) {
  const abi::ValueInfo &info = plan.getInfo().results[index];
  results[index] = !std::ranges::count(info.sizes, abi::kDynamic)
                       ? stream.allocate(runtime::getStaticTensor(info))
                       : stream.allocateBytes(bytes);
  // Even an empty result needs an address, to which nothing is written.
  void *address = results[index].getData();
  return address ? address : &results[index];
}

bool Call::adoptResult(int64_t index, void *address) {
  auto loan = std::ranges::find(loans, address, &Loan::address);
  if (loan != loans.end())
    results[index] = loan->owner;
  return loan != loans.end();
}

//===----------------------------------------------------------------------===//
// Libraries
//===----------------------------------------------------------------------===//

bool Call::callLibrary(int64_t call, const int64_t *operands) {
  if (plan.isForGpu())
    torch::callLibrary(plan.module->info.calls[call], operands, stream);
  return plan.isForGpu();
}

void *Call::lendLibraryResult(int64_t call, const int64_t *operands) {
  return lend(callForResult(plan.module->info.calls[call], operands, stream));
}

bool Call::drawSeed(void *destination) {
  torch::drawSeed(destination, stream);
  return true;
}
