//===- OneDnn.cpp - Matmul and convolution on oneDNN ----------------------===//

#include "OneDnn.h"

#include "Epilogue.h"
#include "Plan.h"
#include "Runtime/Threads.h"

#include <algorithm>
#include <cstring>
#include <deque>
#include <list>
#include <variant>

using namespace mlir::nvprims;
using namespace mlir::nvprims::runtime;
using Kind = abi::CallInfo::Kind;

namespace {

/// One call in the program, which may come with many sizes.
class CallSite {
public:
  explicit CallSite(const abi::CallInfo &info);
  void run(const int64_t *slots);

private:
  /// What is prepared for one choice of sizes, strides and threads.
  struct Variant {
    /// The values of the shape slots.
    std::vector<int64_t> key;
    int poolSize;
    int threads;
    Operands operands;
    /// Empty where oneDNN cannot write the whole result.
    std::optional<Plan> fused;
    /// Gives f32 sums for applyEpilogue. Made on first need.
    std::optional<Plan> sumsOnly;
  };

  /// Sizes come back often, but a server may see any number of them.
  static constexpr size_t kMaxVariants = 32;

  bool isInPlace(const int64_t *slots) const;
  bool fits(const Variant &variant, const int64_t *slots, int poolSize) const;
  Variant prepare(const int64_t *slots, int poolSize) const;
  Problem describe(const Operands &operands) const;
  void runVariant(Variant &variant, const ByRole<void *> &addresses);
  void runUnfused(Variant &variant, ByRole<void *> addresses);

  const abi::CallInfo &info;
  ByRole<const abi::ValueInfo *> values = {};
  ByRole<int64_t> addressSlots = {};
  /// Which slots hold a size or a stride.
  std::vector<int64_t> shapeSlots;

  PackedOperands packed;
  std::mutex mutex;
  /// Those that no thread is using, the most recent first.
  std::list<Variant> idle;
};

/// A matmul with more axes than oneDNN takes, as one call of `inner` for each
/// point of its leading axes.
class BatchLoop {
public:
  explicit BatchLoop(const abi::CallInfo &info);
  void run(const int64_t *slots);

private:
  const abi::CallInfo &info;
  /// All its sizes and strides are dynamic.
  abi::CallInfo innerInfo;
  CallSite inner;
};

class OneDnnLibrary final : public Library {
public:
  explicit OneDnnLibrary(const abi::ModuleInfo &info) : info(info) {
    for (const abi::CallInfo &call : info.calls) {
      Site &site = sites.emplace_back();
      if (call.kind == Kind::Extern)
        continue;
      if (call.results.front().sizes.size() > DNNL_MAX_NDIMS)
        site.emplace<BatchLoop>(call);
      else
        site.emplace<CallSite>(call);
    }
  }

  void call(int64_t call, const int64_t *slots, void *) override {
    try {
      if (auto *loop = std::get_if<BatchLoop>(&sites[call]))
        loop->run(slots);
      else
        std::get<CallSite>(sites[call]).run(slots);
    } catch (const dnnl::error &error) {
      throw Error{error.status == dnnl_out_of_memory ? NvprimsErrorOutOfMemory
                                                     : NvprimsErrorDevice,
                  info.calls[call].location + ": oneDNN: " + error.what()};
    }
  }

private:
  using Site = std::variant<std::monostate, CallSite, BatchLoop>;

  const abi::ModuleInfo &info;
  std::deque<Site> sites;
};

} // namespace

CallSite::CallSite(const abi::CallInfo &info) : info(info) {
  for (size_t i = 0; i < info.operands.size(); ++i)
    if (info.operands[i].kind != abi::ValueInfo::Kind::Absent)
      values[i] = &info.operands[i];
  values[Result] = &info.results.front();
  int64_t slot = 0;
  for (int role = 0; role < NumRoles; ++role) {
    if (!values[role])
      continue;
    addressSlots[role] = slot++;
    for (int64_t i = 1; i < values[role]->getNumSlots(); ++i)
      shapeSlots.push_back(slot++);
  }
}

bool CallSite::isInPlace(const int64_t *slots) const {
  return info.kind == Kind::Matmul && values[Residual] &&
         slots[addressSlots[Residual]] == slots[addressSlots[Result]];
}

bool CallSite::fits(const Variant &variant, const int64_t *slots,
                    int poolSize) const {
  return variant.poolSize == poolSize &&
         variant.operands.isInPlace == isInPlace(slots) &&
         std::ranges::equal(shapeSlots, variant.key, {},
                            [&](int64_t slot) { return slots[slot]; });
}

Problem CallSite::describe(const Operands &operands) const {
  return info.kind == Kind::Matmul ? describeMatmul(operands)
                                   : describeConv(info, operands);
}

static bool hasSums(const Operands &operands) {
  return getNumElements(*operands.tensors[Lhs]) > 0 &&
         getNumElements(*operands.tensors[Rhs]) > 0 &&
         getNumElements(*operands.tensors[Result]) > 0;
}

/// A core does 32 multiply-adds, or moves four elements, in a cycle.
static int64_t estimateCycles(Kind kind, const Operands &operands) {
  const Tensor &lhs = *operands.tensors[Lhs], &rhs = *operands.tensors[Rhs];
  const Tensor &result = *operands.tensors[Result];
  auto count = [](const Tensor &t) { return double(getNumElements(t)); };
  double products = 0;
  if (kind == Kind::Matmul)
    products = count(result) * double(lhs.sizes[lhs.rank - 1]);
  else if (kind == Kind::ConvBackwardWeight)
    products = count(lhs) / double(lhs.sizes[1]) * count(result);
  else
    products = count(result) / double(result.sizes[1]) * count(rhs);
  double moved = count(lhs) + count(rhs) + count(result);
  return static_cast<int64_t>(std::min(products / 32 + moved / 4, 1e18));
}

static bool canFuseEpilogue(const abi::CallInfo &info,
                            const Operands &operands) {
  // oneDNN computes a strided transposed conv in whole strides, and would read
  // the residual past its end.
  if (info.kind == Kind::Conv && info.transposed &&
      operands.tensors[Residual] && std::ranges::max(info.stride) > 1)
    return false;
  const Tensor &result = *operands.tensors[Result];
  int64_t count = getNumElements(result);
  return getNumElements(getReachedResult(info, operands)) == count &&
         (info.activation == abi::Activation::None ||
          getSpan(result) == count * getByteWidth(result.dtype));
}

CallSite::Variant CallSite::prepare(const int64_t *slots, int poolSize) const {
  Variant variant = {{}, poolSize, 1, {}, {}, {}};
  for (int64_t slot : shapeSlots)
    variant.key.push_back(slots[slot]);
  Operands &operands = variant.operands;
  operands.activation = info.activation;
  operands.isInPlace = isInPlace(slots);
  for (int role = 0; role < NumRoles; ++role) {
    if (!values[role])
      continue;
    operands.tensors[role] = readSlots(*values[role], slots);
    operands.isConstant[role] = values[role]->constant && role != Result;
  }
  if (!hasSums(operands))
    return variant;
  if (isWorthThreads(estimateCycles(info.kind, operands)))
    variant.threads = poolSize;
  if (canFuseEpilogue(info, operands)) {
    ThreadLimit limit(variant.threads);
    variant.fused.emplace(describe(operands), operands.isConstant);
  }
  return variant;
}

void CallSite::runUnfused(Variant &variant, ByRole<void *> addresses) {
  Operands whole = variant.operands;
  for (int role = 0; role < NumRoles; ++role)
    if (whole.tensors[role])
      whole.tensors[role]->data = addresses[role];

  Tensor sums = *whole.tensors[Result];
  sums.dtype = NvprimsFloat32;
  makeDense(sums);
  Scratch memory(allocateInArena(getSpan(sums)));
  std::memset(memory.get(), 0, getSpan(sums));
  if (hasSums(whole)) {
    if (!variant.sumsOnly) {
      Operands bare = {{whole.tensors[Lhs], whole.tensors[Rhs], {}, {}, sums},
                       whole.isConstant};
      variant.sumsOnly.emplace(describe(bare), bare.isConstant);
    }
    addresses[Result] = memory.get();
    variant.sumsOnly->run(addresses, packed);
  }
  applyEpilogue(static_cast<float *>(memory.get()), whole,
                info.kind == Kind::Matmul ? sums.rank - 1 : 1);
}

void CallSite::runVariant(Variant &variant, const ByRole<void *> &addresses) {
  ThreadLimit limit(variant.threads);
  if (!variant.fused)
    return runUnfused(variant, addresses);
  variant.fused->run(addresses, packed);
  if (info.activation == abi::Activation::None)
    return;
  Tensor result = *variant.operands.tensors[Result];
  result.data = addresses[Result];
  activateInPlace(result, info.activation);
}

void CallSite::run(const int64_t *slots) {
  int poolSize = getNumThreads();
  // A thread takes its variant out of the list, so each has only one user.
  std::list<Variant> taken;
  {
    std::lock_guard lock(mutex);
    auto found = std::ranges::find_if(idle, [&](const Variant &variant) {
      return fits(variant, slots, poolSize);
    });
    if (found != idle.end())
      taken.splice(taken.end(), idle, found);
  }
  if (taken.empty())
    taken.push_back(prepare(slots, poolSize));

  ByRole<void *> addresses = {};
  for (int role = 0; role < NumRoles; ++role)
    if (values[role])
      addresses[role] = reinterpret_cast<void *>(slots[addressSlots[role]]);
  runVariant(taken.front(), addresses);

  std::lock_guard lock(mutex);
  idle.splice(idle.begin(), taken);
  if (idle.size() > kMaxVariants)
    idle.pop_back();
}

static abi::CallInfo keepInnerAxes(abi::CallInfo call) {
  for (auto *values : {&call.operands, &call.results}) {
    for (abi::ValueInfo &value : *values) {
      size_t rank = std::min<size_t>(value.sizes.size(), DNNL_MAX_NDIMS);
      value.sizes = value.strides = std::vector(rank, abi::kDynamic);
      value.order.clear();
      value.constant = false;
    }
  }
  return call;
}

BatchLoop::BatchLoop(const abi::CallInfo &info)
    : info(info), innerInfo(keepInnerAxes(info)), inner(innerInfo) {}

void BatchLoop::run(const int64_t *slots) {
  std::vector<Tensor> tensors;
  for (const auto *values : {&info.operands, &info.results})
    for (const abi::ValueInfo &value : *values)
      if (value.kind != abi::ValueInfo::Kind::Absent)
        tensors.push_back(readSlots(value, slots));
  const Tensor &result = tensors.back();
  if (getNumElements(result) == 0)
    return;
  int64_t count = 1;
  for (int axis = 0; axis < result.rank - DNNL_MAX_NDIMS; ++axis)
    count *= result.sizes[axis];

  std::vector<int64_t> innerSlots;
  for (int64_t point = 0; point < count; ++point) {
    innerSlots.clear();
    for (const Tensor &tensor : tensors) {
      int outer = std::max(tensor.rank - DNNL_MAX_NDIMS, 0);
      int64_t offset = 0, rest = point;
      for (int axis = 0; axis < outer; rest /= result.sizes[axis++])
        offset += rest % result.sizes[axis] * tensor.strides[axis];
      innerSlots.push_back(reinterpret_cast<int64_t>(tensor.data) +
                           offset * getByteWidth(tensor.dtype));
      for (const int64_t *list : {tensor.sizes, tensor.strides})
        innerSlots.insert(innerSlots.end(), list + outer, list + tensor.rank);
    }
    inner.run(innerSlots.data());
  }
}

std::unique_ptr<Library>
runtime::createOneDnnLibrary(const abi::ModuleInfo &info) {
  return std::make_unique<OneDnnLibrary>(info);
}
