//===- JoinLaunches.cpp - Finds launches that can run as one --------------===//

#include "KernelGen/CPU/Contraction.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "nvprims/Dialect/NVPrims/IR/NVPrims.h"
#include "nvprims/KernelGen/Passes.h"

namespace mlir::nvprims {
#define GEN_PASS_DEF_JOINLAUNCHESPASS
#include "nvprims/KernelGen/Passes.h.inc"
} // namespace mlir::nvprims

using namespace mlir;
using namespace mlir::nvkernel;
using namespace mlir::nvprims;

/// Every chip takes 4 KiB of parameters, and these are 8 bytes each.
constexpr unsigned kMaxParameters = 400;
/// A joined function has the code of each different kernel.
constexpr unsigned kMaxKernels = 8;
/// Bounds the time of the pass, and the memory that must exist at once.
constexpr size_t kMaxRun = 1024;

namespace {

/// The bytes that a load or a store of one launch may touch.
struct Access {
  /// Null if it may be any memory.
  Value root;
  bool writes;
  /// Where known: the first byte, and for each axis its stride and extent.
  std::optional<int64_t> offset;
  int64_t width;
  SmallVector<std::pair<int64_t, std::optional<int64_t>>> axes = {};

  /// Returns the range of its bytes modulo `period`, or as they are for 0.
  std::optional<std::pair<int64_t, int64_t>> getRange(int64_t period) const {
    if (!offset)
      return std::nullopt;
    int64_t first = period ? *offset % period : *offset, end = first + width;
    for (auto [stride, extent] : axes) {
      if (period && stride % period == 0)
        continue;
      if (!extent)
        return std::nullopt;
      end += stride * (*extent - 1);
    }
    if (period && end > period)
      return std::nullopt;
    return std::pair(first, end);
  }
};

struct Member {
  LaunchOp launch;
  size_t position;
  SmallVector<Access, 0> accesses;
  /// Launches of one level are independent.
  unsigned level = 0;
};

} // namespace

/// A result that adopts memory may copy it, and so reads it.
static bool allocates(Operation *op) {
  auto result = dyn_cast<ResultOp>(op);
  return result ? !result.getAdopted() : isa<AllocOp>(op);
}

static Access describe(const Kernel &kernel, Operation *op, Value memory) {
  int64_t width = getByteWidth(kernel.buffers[getBufferNumber(op)].elementType);
  Access access{memory, isa<StoreOp>(op), 0, width};
  while (auto offset = access.root.getDefiningOp<OffsetOp>()) {
    std::optional<int64_t> bytes = getConstantIntValue(offset.getBytes());
    access.offset = bytes && access.offset
                        ? std::optional(*access.offset + *bytes)
                        : std::nullopt;
    access.root = offset.getMemory();
  }
  Operation *source = access.root.getDefiningOp();
  if (source ? !allocates(source) && !isa<DataOp, OnceOp, LibraryOp>(source)
             : !isa<HostOp>(access.root.getParentBlock()->getParentOp()))
    access.root = {};

  Poly rest = kernel.getIndex(op);
  for (auto [number, axis] : llvm::enumerate(kernel.axes)) {
    int64_t stride =
        kernel.getStride(rest, number).value_or(0).getConstant().value_or(0);
    if (stride <= 0)
      continue;
    access.axes.emplace_back(stride * width, axis.getExtent().getConstant());
    rest = rest - Poly(axis.atom) * stride;
  }
  if (rest != 0 || access.offset < 0)
    access.offset = std::nullopt;
  return access;
}

/// The pieces of a cat lie apart, or apart within each row of the whole.
static bool conflict(const Access &lhs, const Access &rhs) {
  if ((!lhs.writes && !rhs.writes) ||
      (lhs.root && rhs.root && lhs.root != rhs.root))
    return false;
  auto lieApart = [&](int64_t period) {
    auto left = lhs.getRange(period), right = rhs.getRange(period);
    return left && right &&
           (left->second <= right->first || right->second <= left->first);
  };
  return !lhs.root || !rhs.root ||
         (!lieApart(0) &&
          llvm::none_of(llvm::make_first_range(lhs.axes), lieApart));
}

static bool conflict(const Member &lhs, const Member &rhs) {
  for (const Access &left : lhs.accesses)
    for (const Access &right : rhs.accesses)
      if (conflict(left, right))
        return true;
  return false;
}

/// Puts launches that follow one another in order of their levels, and joins
/// those of each level.
static void join(MutableArrayRef<Member> run) {
  if (run.size() < 2)
    return;
  for (auto [at, member] : llvm::enumerate(run))
    for (const Member &earlier : run.take_front(at))
      if (earlier.level >= member.level && conflict(earlier, member))
        member.level = earlier.level + 1;
  Operation *end = run.back().launch->getNextNode();
  auto getKey = [](Member &member) {
    return std::tuple(member.level, member.launch.getKernel(), member.position);
  };
  llvm::sort(
      run, [&](Member &lhs, Member &rhs) { return getKey(lhs) < getKey(rhs); });

  unsigned parameters = 0, kernels = 0;
  Member *previous = nullptr;
  for (Member &member : run) {
    member.launch->moveBefore(end);
    unsigned own = member.launch->getNumOperands() + 1;
    parameters += own;
    if (previous && previous->launch.getKernel() != member.launch.getKernel())
      ++kernels;
    bool joins = previous && previous->level == member.level &&
                 parameters <= kMaxParameters && kernels <= kMaxKernels;
    if (!joins) {
      parameters = own;
      kernels = 1;
    }
    member.launch.setJoins(joins);
    previous = &member;
  }
}

namespace {
struct JoinLaunchesPass
    : nvprims::impl::JoinLaunchesPassBase<JoinLaunchesPass> {
  void runOnOperation() override {
    auto canJoin = targetsCuda(getOperation()) ? canShareGrid : isShortProduct;
    std::map<StringRef, Kernel> joinable;
    for (KernelOp op : getOperation().getOps<KernelOp>()) {
      auto kernel = joinable.try_emplace(op.getSymName(), op).first;
      if (!canJoin(kernel->second))
        joinable.erase(kernel);
    }
    for (HostOp host : getOperation().getOps<HostOp>())
      host.walk([&](Block *block) { joinIn(*block, joinable); });
  }

  static void joinIn(Block &block,
                     const std::map<StringRef, Kernel> &joinable) {
    SmallVector<Member, 0> run;
    for (Operation &op : block) {
      auto launch = dyn_cast<LaunchOp>(op);
      auto found = launch ? joinable.find(launch.getKernel()) : joinable.end();
      bool isInert = allocates(&op) ||
                     (op.getNumRegions() == 0 && op.getNumResults() != 0 &&
                      isMemoryEffectFree(&op));
      if ((found == joinable.end() && !isInert) || run.size() == kMaxRun) {
        join(run);
        run.clear();
      }
      if (found == joinable.end())
        continue;
      const Kernel &kernel = found->second;
      Member &member = run.emplace_back(Member{launch, run.size(), {}});
      for (Operation &access : kernel.op->getRegion(0).front())
        if (isa<LoadOp, StoreOp>(access))
          member.accesses.push_back(describe(
              kernel, &access, launch.getBuffers()[getBufferNumber(&access)]));
    }
  }
};
} // namespace
