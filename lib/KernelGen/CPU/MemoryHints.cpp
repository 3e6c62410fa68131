//===- MemoryHints.cpp - Prefetches, and stores that bypass the caches ----===//

#include "KernelGen/CPU/KernelEmitter.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "nvprims/Dialect/NVPrims/IR/NVPrims.h"
#include "llvm/ADT/SetVector.h"

using namespace mlir;
using namespace mlir::nvprims;
using namespace mlir::nvkernel;

/// A smaller tensor is likely to be in the L2 cache already.
constexpr int64_t kLeastPrefetchedBytes = 512 << 10;
/// A walk down so many rows fetches the next strip of columns into the L2
/// cache, which made sums and softmaxes up to 2.5 times as fast as fetching
/// rows ahead. A longer one would evict that strip, and so fetches its own
/// later rows.
constexpr double kMaxRowsForNextStrip = 1024;
constexpr int64_t kRowsAhead = 10;
/// This took a fifth off `x + y.t()`, and one square ahead half as much.
constexpr int64_t kSquaresAhead = 2;
/// From 1 to 4 KiB made no difference that could be measured.
constexpr int64_t kBytesAhead = 2048;
/// A row of up to this size waits in the L1 cache, and up to the next in L2.
constexpr double kMaxRowBytesInL1 = 16 << 10;
constexpr double kMaxRowBytesInL2 = 256 << 10;
/// A kernel that moves this much pushes its own results out of a core's share
/// of the last cache. Streaming them spares the read before each write, which
/// made kernels of 17 to 28 MB up to twice as fast beside a cache of 32 MB.
constexpr int64_t kLeastStreamingBytes = 16 << 20;
/// Up to this size only the last result is streamed, as the cache has room for
/// the others. Writes to memory are slow: streaming two of three results took
/// half as long again as streaming one.
constexpr int64_t kLeastBytesToStreamAll = 32 << 20;

static Poly getBytes(const KernelBuffer &buffer) {
  return buffer.span * getByteWidth(buffer.elementType);
}

static bool isSmall(const KernelBuffer &buffer) {
  return getBytes(buffer).getConstant().value_or(INT64_MAX) <
         kLeastPrefetchedBytes;
}

void KernelEmitter::prefetchLine(Value address, Prefetch kind) {
  int locality = kind == Prefetch::ForOneUse ? 0
                 : kind == Prefetch::IntoL2  ? 2
                                             : 3;
  LLVM::Prefetch::create(b, address, kind == Prefetch::ForWriting, locality,
                         /*cache=*/1);
}

void KernelEmitter::prefetch(unsigned buffer, const Poly &index, int64_t count,
                             Prefetch kind) {
  prefetch(buffer, emitIndex(index), count, kind);
}

void KernelEmitter::prefetch(unsigned buffer, Value first, int64_t count,
                             Prefetch kind) {
  Type type = kernel.buffers[buffer].elementType;
  for (int64_t i = 0; i < count; i += kCacheLineBytes / getByteWidth(type))
    prefetchLine(getAddress(buffers[buffer], type, integers.add(first, i)),
                 kind);
}

/// Whether `load` is one of a window, any of which may meet the padding. The
/// guard of a lone load, as of the piece of a cat, mostly says no.
static bool isInPaddedWindow(const Kernel &kernel, LoadOp load) {
  Value buffer = load.getBuffer();
  return !buffer.hasOneUse() && !kernel.getIndex(load).dependsOnData() &&
         llvm::all_of(buffer.getUsers(), [](Operation *user) {
           return isa<LoadOp>(user) && cast<LoadOp>(user).getGuard();
         });
}

SmallVector<LoadOp> KernelEmitter::getStreamedLoads(unsigned stage) {
  SmallVector<LoadOp> loads;
  llvm::SetVector<Value> needed(llvm::from_range, kernel.getRoots(stage));
  for (size_t i = 0; i < needed.size(); ++i) {
    Value value = needed[i];
    if (llvm::any_of(schedule.carried, [&](auto kept) {
          return kept.first == value && kept.second < stage;
        }))
      continue;
    auto load = value.getDefiningOp<LoadOp>();
    if (load &&
        (kernel.getInputs(value).empty() || isInPaddedWindow(kernel, load)) &&
        kernel.getStride(kernel.getIndex(load), schedule.laneAxis) == 1)
      loads.push_back(load);
    else if (!value.getDefiningOp<ReductionOp>())
      needed.insert_range(kernel.getInputs(value));
  }
  return loads;
}

/// The hardware stops at the end of each page. With AVX-512, fetching only as
/// far as the L2 cache took up to a sixth less.
void KernelEmitter::prefetchAhead(unsigned buffer, const Poly &index,
                                  int64_t count) {
  const KernelBuffer &source = kernel.buffers[buffer];
  if (!isSmall(source))
    prefetch(
        buffer, index + kBytesAhead / getByteWidth(source.elementType), count,
        schedule.registerLanes >= 16 ? Prefetch::IntoL2 : Prefetch::IntoL1);
}

void KernelEmitter::prefetchAhead(unsigned stage) {
  for (LoadOp load : getStreamedLoads(stage))
    prefetchAhead(getBufferNumber(load), kernel.getIndex(load), schedule.lanes);
}

/// A gather along the lanes reads its row in no order, so each vector fetches
/// its share of the next row.
void KernelEmitter::prefetchGatheredRows() {
  if (kernel.axes.size() < 2)
    return;
  Poly lane(kernel.axes.back().atom);
  for (LoadOp load : kernel.getOps<LoadOp>()) {
    if (isSmall(kernel.buffers[getBufferNumber(load)]))
      continue;
    for (const Term &term : kernel.getIndex(load).getTerms()) {
      const Atom *data = Poly(term).getAtom();
      if (!data || data->kind != Atom::Kind::Data ||
          data->lhs != kernel.axes.back().getExtent())
        continue;
      Poly start = kernel.getIndex(load) - Poly(data);
      if (auto step = kernel.getStride(start, kernel.axes.size() - 2);
          step && *step != 0 && kernel.getStride(start, schedule.laneAxis) == 0)
        prefetch(getBufferNumber(load), start + *step + lane, schedule.lanes,
                 Prefetch::IntoL1);
    }
  }
}

/// The hardware does not foresee a walk down columns, a few lines to a page.
void KernelEmitter::prefetchColumns(unsigned stage) {
  unsigned axis = kernel.getAxes(/*reduced=*/true).back();
  double rows =
      kernel.getRowLength().estimate() / (schedule.split ? kMaxSegments : 1);
  auto prefetchNext = [&](unsigned buffer, const Poly &index, Prefetch kind) {
    Poly step = kernel.getStride(index, axis).value_or(0);
    // An unaligned strip ends in a line that the one before it did not touch.
    int64_t rest =
        kCacheLineBytes / getByteWidth(kernel.buffers[buffer].elementType) - 1;
    if (step.getConstant().value_or(INT64_MAX) <= 2 * schedule.lanes) {
      if (step != 0 && kind != Prefetch::ForWriting)
        prefetchAhead(buffer, index, schedule.lanes);
    } else if (rows <= kMaxRowsForNextStrip && !kernel.serial) {
      prefetch(buffer, index + schedule.lanes + rest, schedule.lanes,
               Prefetch::IntoL2);
    } else {
      prefetch(buffer, index + step * kRowsAhead, schedule.lanes, kind);
    }
  };
  for (LoadOp load : getStreamedLoads(stage))
    prefetchNext(getBufferNumber(load), kernel.getIndex(load),
                 Prefetch::IntoL1);
  for (StoreOp store : kernel.getStores(stage))
    if (!kernel.serial &&
        kernel.getStride(kernel.getIndex(store), schedule.laneAxis) == 1)
      prefetchNext(getBufferNumber(store), kernel.getIndex(store),
                   Prefetch::ForWriting);
}

/// Each line of a transposed tile lies in another page.
void KernelEmitter::prefetchSquare(LoadOp load) {
  std::optional<Poly> step =
      kernel.getStride(kernel.getIndex(load), schedule.laneAxis);
  if (step && kernel.getInputs(load).empty() &&
      !isSmall(kernel.buffers[getBufferNumber(load)]))
    prefetch(getBufferNumber(load),
             kernel.getIndex(load) +
                 *step * (kSquaresAhead * schedule.registerLanes),
             schedule.registerLanes, Prefetch::IntoL1);
}

/// Only a row's first pass waits for memory, so the others share the fetching
/// of the next row.
void KernelEmitter::prefetchRow(unsigned stage) {
  unsigned later = kernel.getNumStages();
  later -= kernel.getRoots(later).empty() ? 1 : 0;
  SmallVector<LoadOp> loads = getStreamedLoads(0);
  llvm::erase_if(loads, [&](LoadOp load) {
    return isSmall(kernel.buffers[getBufferNumber(load)]);
  });
  double bytes = 0;
  for (LoadOp load : loads)
    bytes += kernel.getRowLength().estimate() *
             static_cast<double>(getByteWidth(load.getType()));
  if (later == 0 || schedule.split || bytes > kMaxRowBytesInL2)
    return prefetchAhead(stage);

  unsigned rows = kernel.getAxes(/*reduced=*/false).back();
  for (auto [number, load] : llvm::enumerate(loads))
    if (auto step = kernel.getStride(kernel.getIndex(load), rows);
        step && *step != 0 && stage == 1 + number % later)
      prefetch(getBufferNumber(load), kernel.getIndex(load) + *step,
               schedule.lanes,
               bytes <= kMaxRowBytesInL1 ? Prefetch::IntoL1 : Prefetch::IntoL2);
}

void KernelEmitter::findStreamedResults() {
  Poly bytes = 0;
  for (const KernelBuffer &buffer : kernel.buffers)
    bytes = bytes + getBytes(buffer);
  // A walk down columns writes too little of each page at a time.
  bool skips = schedule.kind == ScheduleKind::ColumnReduction &&
               kernel.axes.back().getExtent().getConstant().value_or(
                   INT64_MAX) > schedule.lanes;
  if (kernel.serial || skips || schedule.contraction ||
      bytes.getConstant().value_or(INT64_MAX) < kLeastStreamingBytes)
    return;
  Value moved = integers.evaluate(bytes, symbols);
  unsigned last = 0;
  for (StoreOp store : kernel.getStores(Per::Element))
    last = getBufferNumber(store);
  // A kernel that works in place has the line already. Streaming it took up to
  // three times as long.
  for (StoreOp store : kernel.getOps<StoreOp>()) {
    if (store.getAccumulate())
      continue;
    unsigned result = getBufferNumber(store);
    Value &streams = streamsResult[result];
    int64_t least =
        result == last ? kLeastStreamingBytes : kLeastBytesToStreamAll;
    if (!streams)
      streams = integers.less(least - 1, moved);
    for (LoadOp load : kernel.getOps<LoadOp>())
      if (kernel.getIndex(load) == kernel.getIndex(store))
        streams = b.createOrFold<arith::AndIOp>(
            streams, LLVM::ICmpOp::create(b, LLVM::ICmpPredicate::ne,
                                          buffers[getBufferNumber(load)],
                                          buffers[result]));
  }
}

void KernelEmitter::storeLanes(unsigned buffer, Value bits, Value address,
                               unsigned alignment) {
  auto type = dyn_cast<VectorType>(bits.getType());
  Value streams = streamsResult.lookup(buffer);
  if (!streams || !type ||
      type.getNumElements() * getByteWidth(type.getElementType()) %
          kCacheLineBytes)
    return BodyEmitter::storeLanes(buffer, bits, address, alignment);
  Value number = LLVM::PtrToIntOp::create(b, b.getI64Type(), address);
  Value isAligned = integers.equal(integers.rem(number, kCacheLineBytes), 0);
  auto branch =
      scf::IfOp::create(b, b.createOrFold<arith::AndIOp>(streams, isAligned),
                        /*withElseRegion=*/true);
  OpBuilder::InsertionGuard restore(b);
  b.setInsertionPointToStart(branch.thenBlock());
  // Volatile, or LLVM would merge the two stores into a plain one.
  LLVM::StoreOp::create(b, bits, address, kCacheLineBytes, /*isVolatile=*/true,
                        /*isNonTemporal=*/true);
  b.setInsertionPointToStart(branch.elseBlock());
  BodyEmitter::storeLanes(buffer, bits, address, alignment);
}
