//===- PlanMemory.cpp - When and where temporaries live -------------------===//

#include "ABI/ABI.h"
#include "KernelGen/Integers.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "nvprims/Dialect/NVKernel/IR/NVKernel.h"
#include "nvprims/KernelGen/Passes.h"

#include <map>

namespace mlir::nvprims {
#define GEN_PASS_DEF_PLANMEMORYPASS
#include "nvprims/KernelGen/Passes.h.inc"
} // namespace mlir::nvprims

using namespace mlir;
using namespace mlir::nvkernel;
using namespace mlir::nvprims;

/// For tests: each temporary keeps an allocation of its own, which the host can
/// then guard.
constexpr StringLiteral kNoArenaAttrName = "nvprims.no_arena";
/// glibc's malloc keeps no block of this size for reuse.
constexpr int64_t kLeastMappedBytes = 32 << 20;

namespace {

/// An allocator that runs at compile time, and gives the lowest offset that
/// fits.
class Arena {
public:
  int64_t allocate(int64_t bytes) {
    bytes = static_cast<int64_t>(
        llvm::alignTo(std::max<int64_t>(bytes, 1), abi::kAlignment));
    int64_t offset = 0;
    for (auto [start, end] : live) {
      if (start - offset >= bytes)
        break;
      offset = end;
    }
    live[offset] = offset + bytes;
    size = std::max(size, offset + bytes);
    return offset;
  }
  void release(int64_t offset) { live.erase(offset); }
  /// The most that was ever in use.
  int64_t getSize() const { return size; }

private:
  /// The end of each block, by its offset.
  std::map<int64_t, int64_t> live;
  int64_t size = 0;
};

} // namespace

/// Returns the last op of the memory's own block that needs it, or null.
static Operation *findLastUse(Value memory) {
  Block *block = memory.getParentBlock();
  Operation *last = memory.getDefiningOp();
  SmallVector<Operation *> users(memory.getUsers());
  while (!users.empty()) {
    Operation *user = users.pop_back_val();
    if (isa<OffsetOp, StridedViewOp>(user))
      llvm::append_range(users, user->getUsers());
    Operation *ancestor = block->findAncestorOpInBlock(*user);
    if (!isa<FreeOp>(user) && (!last || last->isBeforeInBlock(ancestor)))
      last = ancestor;
  }
  return last;
}

static bool isFreedInItsBlock(FreeOp free) {
  return free.getMemory().getParentBlock() == free->getBlock();
}

static void freeEarly(HostOp host) {
  // Nothing moves until all is known, which keeps the blocks' order cached.
  SmallVector<std::pair<FreeOp, Operation *>> moves;
  host.walk([&](FreeOp free) {
    if (isFreedInItsBlock(free))
      moves.emplace_back(free, findLastUse(free.getMemory()));
  });
  for (auto [free, last] : moves) {
    if (!last)
      free->moveBefore(&free->getBlock()->front());
    else if (!last->hasTrait<OpTrait::IsTerminator>())
      free->moveAfter(last);
  }
}

/// The host's allocator would map such a block anew in each turn of a loop, and
/// each of its pages would fault again.
static void hoistHugeBlocks(HostOp host) {
  SmallVector<FreeOp> frees;
  host.walk([&](FreeOp free) {
    auto alloc = free.getMemory().getDefiningOp<AllocOp>();
    if (alloc && alloc.getShared() && isFreedInItsBlock(free) &&
        isa<scf::WhileOp>(free->getParentOp()) &&
        getConstantIntValue(alloc.getBytes()) >= kLeastMappedBytes)
      frees.push_back(free);
  });
  for (FreeOp free : frees) {
    Operation *loop = free->getParentOp();
    auto alloc = free.getMemory().getDefiningOp<AllocOp>();
    alloc->moveBefore(loop);
    alloc.getBytesMutable().set(OpBuilder(alloc)
                                    .clone(*alloc.getBytes().getDefiningOp())
                                    ->getResult(0));
    free->moveAfter(loop);
  }
}

/// `body` is that of a host program or of its tasks, which have their own.
static void packIntoArena(Block &body) {
  auto walk = [&](function_ref<void(Operation *)> visit) {
    body.walk<WalkOrder::PreOrder>([&](Operation *op) {
      visit(op);
      return isa<TasksOp>(op) ? WalkResult::skip() : WalkResult::advance();
    });
  };
  DenseSet<Value> freed;
  walk([&](Operation *op) {
    if (auto free = dyn_cast<FreeOp>(op); free && isFreedInItsBlock(free))
      freed.insert(free.getMemory());
  });
  Arena arena;
  llvm::MapVector<Value, int64_t> offsets;
  SmallVector<Operation *> replaced;
  walk([&](Operation *op) {
    if (auto alloc = dyn_cast<AllocOp>(op)) {
      std::optional<int64_t> bytes = getConstantIntValue(alloc.getBytes());
      if (bytes && !alloc.getShared() && freed.contains(alloc))
        offsets[alloc] = arena.allocate(*bytes);
    } else if (isa<FreeOp>(op) && offsets.contains(op->getOperand(0))) {
      arena.release(offsets[op->getOperand(0)]);
      replaced.push_back(op);
    }
  });
  if (offsets.empty())
    return;

  auto b =
      ImplicitLocOpBuilder::atBlockBegin(body.getParentOp()->getLoc(), &body);
  Integers integers(b, b.getI64Type());
  Value whole = AllocOp::create(b, integers.get(arena.getSize()));
  for (auto [alloc, offset] : offsets) {
    b.setInsertionPoint(replaced.emplace_back(alloc.getDefiningOp()));
    b.setLoc(alloc.getLoc());
    alloc.replaceAllUsesWith(
        offset == 0 ? whole : OffsetOp::create(b, whole, integers.get(offset)));
  }
  for (Operation *op : replaced)
    op->erase();
  b.setInsertionPoint(&body, isa<ReturnOp>(body.back()) ? std::prev(body.end())
                                                        : body.end());
  FreeOp::create(b, whole, IntegerAttr());
}

namespace {
struct PlanMemoryPass : nvprims::impl::PlanMemoryPassBase<PlanMemoryPass> {
  void runOnOperation() override {
    for (HostOp host : getOperation().getOps<HostOp>()) {
      freeEarly(host);
      hoistHugeBlocks(host);
      if (getOperation()->hasAttr(kNoArenaAttrName))
        continue;
      host.walk([](TasksOp tasks) { packIntoArena(*tasks.getBody()); });
      packIntoArena(*host.getBody());
    }
  }
};
} // namespace
