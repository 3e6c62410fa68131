//===- TileBuilder.cpp - Tasks that each take a few rows of a matrix ------===//

#include "TileBuilder.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::nvprims;

static int64_t chooseRows(int64_t length, int64_t most) {
  if (length <= 0)
    return most;
  for (int64_t even = std::min(length, most); 2 * even > most; --even)
    if (length % even == 0)
      return even;
  return llvm::divideCeilSigned(length, llvm::divideCeilSigned(length, most));
}

Tiling TileBuilder::tile(OpFoldResult length, int64_t maxRows) {
  int64_t rows = chooseRows(getConstantIntValue(length).value_or(0), maxRows);
  OpFoldResult padded = compute<arith::AddIOp>(length, index(rows - 1));
  return {length, compute<arith::FloorDivSIOp>(padded, index(rows)), rows};
}

Span TileBuilder::getTile(const Tiling &tiling, Value number) {
  OpFoldResult rows = index(tiling.rows);
  OpFoldResult first = isOneInteger(tiling.count)
                           ? index(0)
                           : compute<arith::MulIOp>(number, rows);
  if (std::optional<int64_t> length = getConstantIntValue(tiling.length);
      length && *length % tiling.rows == 0)
    return {first, rows};
  return {first, compute<arith::MinSIOp>(
                     rows, compute<arith::SubIOp>(tiling.length, first))};
}

scf::ForallOp TileBuilder::beginTasks(Value matrices,
                                      ArrayRef<OpFoldResult> more,
                                      ValueRange results) {
  Sizes bounds = sizes(matrices);
  bounds.pop_back_n(2);
  llvm::append_range(bounds, more);
  auto tasks = create<scf::ForallOp>(bounds, results, /*mapping=*/std::nullopt);
  tasks->setDiscardableAttr(kWritesAllAttrName, builder.getUnitAttr());
  head = getAsOpFoldResult(
      ValueRange(tasks.getInductionVars()).drop_back(more.size()));
  builder.setInsertionPoint(tasks.getTerminator());
  return tasks;
}

void TileBuilder::endTasks(scf::ForallOp tasks, ValueRange matrices,
                           ArrayRef<Span> rows) {
  for (auto [matrix, span, result] :
       llvm::zip(matrices, rows, tasks.getRegionOutArgs())) {
    builder.setInsertionPoint(tasks.getTerminator());
    Sizes offsets = head, counts(head.size(), index(1));
    offsets.append({span.first, index(0)});
    counts.append({span.count, sizes(matrix).back()});
    Value part = view(convert(matrix, getElementTypeOrSelf(result)), counts);
    builder.setInsertionPointToEnd(tasks.getTerminator().getBody());
    create<tensor::ParallelInsertSliceOp>(part, result, offsets, counts,
                                          Sizes(counts.size(), index(1)));
  }
  builder.setInsertionPointAfter(tasks);
}

Value TileBuilder::cut(Value matrices, Span rows, std::optional<Span> columns) {
  Span across = columns.value_or(Span{index(0), sizes(matrices).back()});
  Sizes offsets(ArrayRef(head).take_front(getRank(matrices) - 2));
  Sizes counts(offsets.size(), index(1));
  offsets.append({rows.first, across.first});
  counts.append({rows.count, across.count});
  return view(create<SliceOp>(matrices, offsets, counts,
                              SmallVector<int64_t>(counts.size(), 1)),
              {rows.count, across.count});
}
