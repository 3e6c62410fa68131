//===- Schedule.cpp - What the schedules of all targets share -------------===//

#include "KernelGen/Schedule.h"

#include "KernelGen/Transforms/Online.h"

using namespace mlir;
using namespace mlir::nvprims;
using namespace mlir::nvkernel;

Schedule::Schedule(ScheduleAttr attr) {
  if (!attr)
    return;
  kind = attr.getKind();
  lanes = attr.getLanes();
  team = attr.getThreads();
  cached = attr.getCached();
  split = attr.getSplit();
  online = attr.getOnline();
  peeled = attr.getPeeled();
  staged = attr.getStaged();
  splits = attr.getSplits();
  cluster = attr.getCluster();
  unroll = attr.getUnroll();
  threadsPerBlock = attr.getBlock();
  registerLanes = attr.getRegisterLanes();
  tileRows = attr.getTileRows();
  tileColumns = attr.getTileColumns();
}

ScheduleAttr Schedule::getAttr(MLIRContext *context) const {
  return ScheduleAttr::get(
      context, kind, lanes, team, cached, split, online, peeled, staged, splits,
      cluster, unroll, threadsPerBlock, registerLanes, tileRows, tileColumns);
}

ScheduleKind Schedule::chooseKind(const Kernel &kernel) {
  if (kernel.serial)
    return ScheduleKind::Serial;
  if (!kernel.getColumnReductions().empty())
    return ScheduleKind::RowAndColumn;
  if (kernel.axes.back().reduced)
    return ScheduleKind::RowReduction;
  return kernel.getAxisSet(/*reduced=*/true) != 0
             ? ScheduleKind::ColumnReduction
             : ScheduleKind::Pointwise;
}

bool Schedule::isSingleScan(const Kernel &kernel) {
  return kernel.getScans().size() == 1 &&
         kernel.getAxes(/*reduced=*/true).size() == 1 &&
         llvm::all_of(kernel.getOps<StoreOp>(), [&](StoreOp store) {
           unsigned axis = kernel.getAxes(/*reduced=*/true)[0];
           return store.getPer() == Per::Element && !store.getAccumulate() &&
                  kernel.getStride(kernel.getIndex(store), axis).value_or(0) !=
                      0;
         });
}

StringRef Schedule::findMismatch(const Kernel &kernel) const {
  using enum ScheduleKind;
  ScheduleKind natural = chooseKind(kernel);
  if (kind == Contraction)
    return "a contraction is for CPUs, and needs sums of products of which "
           "one factor is consecutive along an axis that the other lacks";
  if (natural == Serial && kind != Serial)
    return "a scan or a scatter needs serial";
  if (natural == RowAndColumn && kind != RowAndColumn)
    return "a kernel that reduces both rows and columns needs row_and_column";
  if (natural == Pointwise && kind != Pointwise && kind != Transpose)
    return "a kernel that reduces nothing needs pointwise or transpose";
  if ((natural == RowReduction || natural == ColumnReduction) &&
      kind != RowReduction && kind != ColumnReduction)
    return "a reduction needs row_reduction or column_reduction";
  auto isTuple = [](Operation *op) { return op->getNumResults() > 1; };
  if (online && !canMakeOnline(kernel) &&
      llvm::none_of(kernel.getReductions(/*stage=*/0), isTuple))
    return "online needs a second pass that is all softmax or variance";
  return "";
}

LogicalResult nvprims::refuseSchedule(const Kernel &kernel,
                                      const Twine &reason) {
  nvkernel::KernelOp op = kernel.op;
  return emitError(op.getLoc())
         << "cannot honour " << op.getScheduleAttr() << ": " << reason;
}
