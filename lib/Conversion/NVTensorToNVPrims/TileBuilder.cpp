//===- TileBuilder.cpp - Tasks that each take a few rows of a matrix ------===//

#include "TileBuilder.h"

#include "Dialect/NVPrims/IR/Tags.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::nvprims;

/// Each tile of attention transposes its keys anew: with 48 queries, 1,024 keys
/// took a tenth longer than with this many.
constexpr int64_t kMaxQueries = 128;
/// With fewer keys, or a dynamic number, tiles of half the rows skip more of
/// them.
constexpr int64_t kLeastLongSequence = 512;

static int64_t chooseRows(int64_t length, int64_t most) {
  if (length <= 0)
    return most;
  for (int64_t even = std::min(length, most); 2 * even > most; --even)
    if (length % even == 0)
      return even;
  return llvm::divideCeilSigned(length, llvm::divideCeilSigned(length, most));
}

Tiling TileBuilder::tile(OpFoldResult length, OpFoldResult maxRows) {
  OpFoldResult rows = maxRows;
  if (std::optional<int64_t> most = getConstantIntValue(maxRows))
    rows = index(chooseRows(getConstantIntValue(length).value_or(0), *most));
  OpFoldResult padded =
      compute<arith::AddIOp>(length, compute<arith::SubIOp>(rows, index(1)));
  return {length, compute<arith::FloorDivSIOp>(padded, rows), rows};
}

Tiling TileBuilder::tileQueries(OpFoldResult queries, OpFoldResult keys,
                                bool skips) {
  bool isShort = getConstantIntValue(keys).value_or(0) < kLeastLongSequence;
  return tile(queries, kMaxQueries / (skips && isShort ? 2 : 1));
}

Span TileBuilder::getTile(const Tiling &tiling, Value number) {
  if (isOneInteger(tiling.count))
    return {index(0), tiling.length};
  OpFoldResult rows = tiling.rows, first = compute<arith::MulIOp>(number, rows);
  std::optional<int64_t> length = getConstantIntValue(tiling.length);
  if (std::optional<int64_t> each = getConstantIntValue(rows);
      length && each && *length % *each == 0)
    return {first, rows};
  return {first, compute<arith::MinSIOp>(
                     rows, compute<arith::SubIOp>(tiling.length, first))};
}

scf::ForallOp TileBuilder::beginTasks(ArrayRef<OpFoldResult> bounds,
                                      ValueRange results) {
  auto tasks = create<scf::ForallOp>(bounds, results, /*mapping=*/std::nullopt);
  tasks->setDiscardableAttr(kWritesAllAttrName, builder.getUnitAttr());
  builder.setInsertionPoint(tasks.getTerminator());
  return tasks;
}

scf::ForallOp TileBuilder::beginTasks(Value matrices,
                                      ArrayRef<OpFoldResult> more,
                                      ValueRange results) {
  Sizes bounds = sizes(matrices);
  bounds.pop_back_n(2);
  llvm::append_range(bounds, more);
  scf::ForallOp tasks = beginTasks(bounds, results);
  head = getAsOpFoldResult(
      ValueRange(tasks.getInductionVars()).drop_back(more.size()));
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

Value TileBuilder::findGreatest(Value x) {
  auto max = create<AmaxOp>(x, ArrayRef<int64_t>{0});
  max->setDiscardableAttr(kMayBeEmptyAttrName, builder.getUnitAttr());
  return max;
}

Span TileBuilder::findShown(Value isHidden) {
  Type i32 = builder.getI32Type();
  Sizes length = sizes(isHidden);
  Value position = convert(iota(0, length), i32);
  // How many keys lie up to the last that is shown, and from the first on.
  auto count = [&](Value distance) -> OpFoldResult {
    Value most = create<tensor::ExtractOp>(
        findGreatest(where(isHidden, 0.0, distance)), ValueRange());
    return compute<arith::MaxSIOp>(
        create<arith::IndexCastOp>(builder.getIndexType(), most).getResult(),
        index(0));
  };
  OpFoldResult end = count(add(position, 1.0));
  OpFoldResult rest =
      count(sub(convert(fillWithSize(position, length[0]), i32), position));
  OpFoldResult first =
      compute<arith::MinSIOp>(compute<arith::SubIOp>(length[0], rest), end);
  return {first, compute<arith::SubIOp>(end, first)};
}
