//===- TileConvs.cpp - A depthwise convolution and its neighbours in bands ===//
//
// Networks for phones widen an image's channels by a 1 x 1 convolution, filter
// each channel, and narrow them again. The wide tensors cost more to move than
// to compute, unless a *band* of rows goes through all three steps at once.
//
//===----------------------------------------------------------------------===//

#include "Decompositions.h"
#include "GeneratedConvs.h"
#include "SizeChecks.h"
#include "TileBuilder.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "nvprims/Conversion/NVTensorToNVPrims/Passes.h"

namespace mlir::nvprims {
#define GEN_PASS_DEF_TILECONVSPASS
#include "nvprims/Conversion/NVTensorToNVPrims/Passes.h.inc"
} // namespace mlir::nvprims

using namespace mlir;
using namespace mlir::nvprims;
using nvtensor::ConvOp;
using Sizes = PrimBuilder::Sizes;

/// Smaller wide tensors stay in the L2 caches as they are. Bands of those
/// gained nothing, where a batch of eight images gains 40%.
constexpr int64_t kLeastBytes = 1 << 20;
/// The wide tensors of one band.
constexpr int64_t kMaxBandBytes = 640 << 10;
/// Threads share few tasks evenly only if their number is even.
constexpr int64_t kLeastTasks = 8, kManyTasks = 16;
/// Bands overlap in their inputs, and each widens all of its own.
constexpr double kMaxOverlap = 1.5;

constexpr int64_t kBatch = 0, kChannels = 1, kRows = 2, kColumns = 3;

namespace {
/// `before` or `after` may be null.
struct Chain {
  static std::optional<Chain> find(Constants &constants, ConvOp depthwise);

  Value getInput() { return (before ? before : depthwise).getInput(); }
  int64_t getStride() { return depthwise.getStride()[0]; }
  /// Returns how many rows of its input the depthwise step reads for `rows`.
  int64_t getReach(int64_t rows) {
    int64_t taps = depthwise.getWeight().getType().getDimSize(kRows);
    return (rows - 1) * getStride() + (taps - 1) * depthwise.getDilation()[0] +
           1;
  }
  std::optional<int64_t> chooseRows();
  Value buildInput(TileBuilder &b, Span band, int64_t rows);
  void tile(RewriterBase &rewriter, int64_t rows);

  ConvOp before, depthwise, after;
};
} // namespace

static bool hasStaticImages(Value x) {
  ArrayRef<int64_t> shape = getTensorType(x).getShape();
  return shape.size() == 4 && shape[kBatch] != 0 &&
         llvm::all_of(shape.drop_front(),
                      [](int64_t size) { return size > 0; });
}

std::optional<Chain> Chain::find(Constants &constants, ConvOp depthwise) {
  auto is = [&](ConvOp op, ConvForm form) {
    return op && op->getBlock() == depthwise->getBlock() &&
           getConvForm(constants, op) == form &&
           hasStaticImages(op.getInput()) && hasStaticImages(op) &&
           (form == ConvForm::Depthwise ||
            llvm::all_of(op.getStride(), [](int64_t x) { return x == 1; }));
  };
  if (!is(depthwise, ConvForm::Depthwise) || depthwise.getResidual())
    return std::nullopt;
  Chain chain{{}, depthwise, {}};
  if (auto before = depthwise.getInput().getDefiningOp<ConvOp>();
      is(before, ConvForm::Pointwise) && before->hasOneUse() &&
      !before.getResidual())
    chain.before = before;
  if (auto after = depthwise->hasOneUse()
                       ? dyn_cast<ConvOp>(*depthwise->user_begin())
                       : nullptr;
      is(after, ConvForm::Pointwise) && after.getInput() == depthwise)
    chain.after = after;
  return chain.before || chain.after ? std::optional(chain) : std::nullopt;
}

/// Returns the most rows of the result that suit a band, and divide the image.
std::optional<int64_t> Chain::chooseRows() {
  RankedTensorType input = depthwise.getInput().getType();
  RankedTensorType result = depthwise.getType();
  auto getBytes = [&](int64_t read, int64_t written) {
    int64_t pixels = (before ? read * input.getDimSize(kColumns) : 0) +
                     (after ? written * result.getDimSize(kColumns) : 0);
    return pixels * input.getDimSize(kChannels) *
           getByteWidth(input.getElementType());
  };
  int64_t batch = std::max<int64_t>(input.getDimSize(kBatch), 1);
  int64_t given = input.getDimSize(kRows), all = result.getDimSize(kRows);
  if (getBytes(given, all) < kLeastBytes / batch)
    return std::nullopt;
  for (int64_t rows = std::min(all, kMaxBandBytes / getBytes(1, 1)); rows > 0;
       --rows) {
    int64_t read = std::min(getReach(rows), given);
    if (before && static_cast<double>(read) >
                      kMaxOverlap * static_cast<double>(rows * getStride()))
      break;
    int64_t tasks = all / rows * batch;
    if (all % rows == 0 && tasks >= kLeastTasks &&
        (tasks % 2 == 0 || tasks >= kManyTasks) &&
        getBytes(read, rows) <= kMaxBandBytes)
      return rows;
  }
  return std::nullopt;
}

/// With channels innermost, each image is a matrix of its rows.
static Value toMatrices(PrimBuilder &b, Value images) {
  Sizes sizes = b.sizes(images);
  int64_t channels = getTensorType(images).getDimSize(kChannels);
  return b.view(
      b.transpose(images, {kBatch, kRows, kColumns, kChannels}),
      {sizes[kBatch], sizes[kRows], b.scale(sizes[kColumns], channels)});
}

/// Returns `batch` images of `rows`, which are otherwise `like` those.
static Value toImages(PrimBuilder &b, Value matrices, OpFoldResult batch,
                      OpFoldResult rows, Value like) {
  ArrayRef<int64_t> shape = getTensorType(like).getShape();
  Value pixels = b.view(matrices, {batch, rows, b.index(shape[kColumns]),
                                   b.index(shape[kChannels])});
  return b.transpose(pixels, {0, 3, 1, 2});
}

/// Returns these rows of the task's own image.
static Value cutRows(TileBuilder &b, Value images, Span rows) {
  return toImages(b, b.cut(toMatrices(b, images), rows), b.index(1), rows.count,
                  images);
}

/// Returns a copy of `op` that makes `rows` of one image from `x`.
static ConvOp applyToBand(PrimBuilder &b, ConvOp op, Value x, int64_t rows) {
  SmallVector<int64_t> shape(op.getType().getShape());
  shape[kBatch] = 1;
  shape[kRows] = rows;
  auto copy = cast<ConvOp>(b.builder.clone(*op));
  copy.getInputMutable().assign(x);
  copy.getResult().setType(op.getType().clone(shape));
  return copy;
}

/// Returns the rows that the depthwise step reads for `band`, with its padding.
/// All bands widen equally many, so those at the edges reach further in.
Value Chain::buildInput(TileBuilder &b, Span band, int64_t rows) {
  Value input = getInput();
  int64_t given = getTensorType(input).getDimSize(kRows);
  int64_t reach = getReach(rows), read = std::min(reach, given);
  int64_t padding = depthwise.getPadding()[0];
  OpFoldResult start =
      b.compute<arith::MulIOp>(band.first, b.index(getStride()));
  OpFoldResult first = b.compute<arith::MinSIOp>(
      b.compute<arith::MaxSIOp>(
          b.compute<arith::SubIOp>(start, b.index(padding)), b.index(0)),
      b.index(given - read));
  Value x = cutRows(b, input, {first, b.index(read)});
  if (before)
    x = applyToBand(b, before, x, read);
  x = padLastAxes(b, x, getElementAttr(getElementTypeOrSelf(x), 0),
                  {padding, 0}, {padding, 0});
  Sizes offsets(4, b.index(0)), sizes = b.sizes(x);
  offsets[kRows] = b.compute<arith::SubIOp>(start, first);
  sizes[kRows] = b.index(reach);
  return b.create<SliceOp>(x, offsets, sizes, SmallVector<int64_t>(4, 1));
}

void Chain::tile(RewriterBase &rewriter, int64_t rows) {
  ConvOp last = after ? after : depthwise;
  insertSizeChecks(last);
  rewriter.setInsertionPoint(last);
  TileBuilder b(rewriter, depthwise.getLoc());
  ArrayRef<int64_t> shape = last.getType().getShape();
  OpFoldResult batch = b.sizes(getInput())[kBatch], all = b.index(shape[kRows]);
  Value zeros =
      b.full(last.getType().getElementType(), 0,
             {batch, all, b.index(shape[kColumns] * shape[kChannels])});
  Tiling tiling = b.tile(all, rows);
  scf::ForallOp tasks = b.beginTasks(zeros, tiling.count, zeros);
  Span band = b.getTile(tiling, tasks.getInductionVars().back());

  Value residual =
      last.getResidual() ? cutRows(b, last.getResidual(), band) : Value();
  ConvOp result = applyToBand(b, depthwise, buildInput(b, band, rows), rows);
  result.setPadding({0, depthwise.getPadding()[1]});
  if (after)
    result = applyToBand(b, after, result, rows);
  if (residual)
    result.getResidualMutable().assign(residual);
  b.endTasks(tasks, toMatrices(b, result), band);

  replaceWithCast(rewriter, last,
                  toImages(b, tasks.getResult(0), batch, all, last));
  for (ConvOp op : {after ? depthwise : nullptr, before})
    if (op)
      rewriter.eraseOp(op);
}

namespace {
struct TileConvs : nvprims::impl::TileConvsPassBase<TileConvs> {
  void runOnOperation() override {
    Constants constants;
    IRRewriter rewriter(&getContext(), &constants);
    SmallVector<ConvOp> found;
    getOperation()->walk([&](ConvOp op) {
      if (!op->getParentOfType<scf::ForallOp>() &&
          getConvForm(constants, op) == ConvForm::Depthwise)
        found.push_back(op);
    });
    for (ConvOp depthwise : found)
      if (std::optional<Chain> chain = Chain::find(constants, depthwise))
        if (std::optional<int64_t> rows = chain->chooseRows())
          chain->tile(rewriter, *rows);
  }
};
} // namespace
