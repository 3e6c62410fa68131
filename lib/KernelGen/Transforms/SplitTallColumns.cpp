//===- SplitTallColumns.cpp - A last pass down columns as one along rows --===//

#include "KernelGen/CPU/CpuSchedule.h"
#include "KernelGen/Integers.h"
#include "KernelGen/ScalarBuilder.h"
#include "KernelGen/Transforms/OrderAxes.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "nvprims/Dialect/NVPrims/IR/NVPrims.h"
#include "nvprims/KernelGen/Passes.h"

namespace mlir::nvprims {
#define GEN_PASS_DEF_SPLITTALLCOLUMNSPASS
#include "nvprims/KernelGen/Passes.h.inc"
} // namespace mlir::nvprims

using namespace mlir;
using namespace mlir::nvkernel;
using namespace mlir::nvprims;

/// One strip covers a matrix of this width, which is then walked in order.
constexpr int64_t kMaxStripWidth = 64;
/// A costlier value, such as a softmax's exponential, is better kept than
/// computed by both kernels.
constexpr int64_t kMaxRepeatedCost = 8;

/// The batch size has no say, as the halves may sum in another order.
static bool isWorthSplitting(const Kernel &kernel) {
  auto isCheap = [](auto kept) {
    return countInstructions(kept.first.getDefiningOp()) <= kMaxRepeatedCost;
  };
  return !KernelOp(kernel.op).getSchedule() && kernel.findObstacle().empty() &&
         !kernel.serial && !kernel.axes.back().reduced &&
         kernel.getColumnReductions().empty() && kernel.getChecks().empty() &&
         kernel.getNumStages() > 0 &&
         !kernel.getStores(kernel.getNumStages()).empty() &&
         kernel.getRowLength().estimate() > kMaxUnsplitColumn &&
         kernel.axes.back().getExtent().getConstant() > kMaxStripWidth &&
         llvm::all_of(kernel.getCarriedValues(/*loads=*/false), isCheap);
}

/// Returns what the last pass needs for each column. Loads are among them, as
/// the first kernel may overwrite what they read.
static SmallVector<unsigned> findHandedOver(const Kernel &kernel) {
  ArrayRef<Value> values = kernel.getValues();
  llvm::BitVector isRead(values.size());
  auto wasRead = [&](Value value) { return isRead[kernel.getId(value)]; };
  for (auto [id, value] : llvm::enumerate(values))
    isRead[id] = value.getDefiningOp<ReductionOp>() ||
                 (value.getDefiningOp<LoadOp>() && kernel.getAxesOf(value)) ||
                 llvm::any_of(kernel.getInputs(value), wasRead);
  auto isHandedOver = [&](Value value) {
    return wasRead(value) &&
           (kernel.getAxesOf(value) & kernel.getAxisSet(/*reduced=*/true)) == 0;
  };
  SmallVector<Value> needed =
      kernel.getNeeded(kernel.getRoots(kernel.getNumStages()), isHandedOver);
  SmallVector<unsigned> ids;
  for (Value value : llvm::reverse(needed))
    if (isHandedOver(value))
      ids.push_back(kernel.getId(value));
  return ids;
}

/// Leaves in `kernel` either its last pass or all else. The values `ids` go
/// through buffers that are added after the others.
static void keepHalf(Kernel &kernel, bool isLast, ArrayRef<unsigned> ids) {
  KernelOp op = kernel.op;
  Poly column = 0;
  for (unsigned axis : kernel.getAxes(/*reduced=*/false))
    column =
        column * kernel.axes[axis].getExtent() + Poly(kernel.axes[axis].atom);
  auto [map, operands] = kernel.indices.write(column);
  Stores last = kernel.getStores(kernel.getNumStages());
  for (StoreOp store : llvm::make_early_inc_range(kernel.getOps<StoreOp>()))
    if (llvm::is_contained(last, store) != isLast)
      store.erase();

  for (unsigned id : ids) {
    Value value = kernel.getValues()[id];
    ImplicitLocOpBuilder b(value.getLoc(), op.getContext());
    b.setInsertionPointAfterValue(value);
    Value buffer = op.getBody()->insertArgument(
        kernel.buffers.size(),
        MemRefType::get(ShapedType::kDynamic, value.getType()), b.getLoc());
    kernel.buffers.push_back({value.getType(), kernel.getNumRows()});
    if (isLast)
      value.replaceAllUsesWith(
          LoadOp::create(b, buffer, map, operands, /*guard=*/Value()));
    else
      StoreOp::create(b, map, operands, buffer, value, /*guard=*/Value(),
                      Per::Row, /*accumulate=*/false);
  }
  eraseDeadOps(op);
  if (isLast)
    for (AxisOp axis : kernel.getOps<AxisOp>())
      axis.setKind(AxisKind::Parallel);
}

/// Removes the buffers that `kernel` does not use, and returns the others.
static SmallVector<Value> dropUnused(Kernel &kernel, ValueRange buffers) {
  KernelOp op = kernel.op;
  llvm::BitVector removed(op.getBody()->getNumArguments());
  SmallVector<Value> used;
  SmallVector<Poly> spans;
  for (auto [number, buffer] : llvm::enumerate(op.getBuffers())) {
    removed[number] = buffer.use_empty();
    if (buffer.use_empty())
      continue;
    used.push_back(buffers[number]);
    spans.push_back(kernel.buffers[number].span);
  }
  kernel.indices.writeSignature(spans, kernel.bounds, removed);
  return used;
}

static void split(LaunchOp launch, const Kernel &kernel, SymbolTable &table) {
  KernelOp whole = kernel.op;
  ImplicitLocOpBuilder b(launch.getLoc(), launch);
  Integers integers(b, b.getI64Type());
  SmallVector<unsigned> ids = findHandedOver(kernel);
  SmallVector<Value> buffers = launch.getBuffers();
  for (unsigned id : ids) {
    Poly bytes =
        kernel.getNumRows() * getByteWidth(kernel.getValues()[id].getType());
    buffers.push_back(
        AllocOp::create(b, integers.evaluate(bytes, launch.getSymbols())));
  }
  for (bool isLast : {false, true}) {
    KernelOp half = whole.clone();
    half.setSymName(
        (whole.getSymName() + (isLast ? ".apply" : ".reduce")).str());
    table.insert(half, whole->getIterator());
    Kernel edited(half);
    keepHalf(edited, isLast, ids);
    LaunchOp::create(b, half.getSymName(), dropUnused(edited, buffers),
                     launch.getSymbols(), /*blame=*/nullptr);
    orderAxes(half);
  }
  for (Value temporary : ArrayRef(buffers).take_back(ids.size()))
    FreeOp::create(b, temporary, IntegerAttr());
  launch.erase();
}

namespace {
struct SplitTallColumnsPass
    : nvprims::impl::SplitTallColumnsPassBase<SplitTallColumnsPass> {
  void runOnOperation() override {
    if (targetsCuda(getOperation()))
      return;
    SymbolTable table(getOperation());
    SetVector<Operation *> replaced;
    getOperation().walk([&](LaunchOp launch) {
      Kernel kernel(table.lookup<KernelOp>(launch.getKernel()));
      if (!isWorthSplitting(kernel))
        return;
      split(launch, kernel, table);
      replaced.insert(kernel.op);
    });
    for (Operation *whole : replaced)
      table.erase(whole);
  }
};
} // namespace
