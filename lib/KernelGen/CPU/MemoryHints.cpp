//===- MemoryHints.cpp - Prefetches, and stores that bypass the caches ----===//

#include "KernelGen/CPU/KernelEmitter.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "nvprims/Dialect/NVPrims/IR/NVPrims.h"
#include "llvm/ADT/SetVector.h"

using namespace mlir;
using namespace mlir::nvprims;
using namespace mlir::nvprims::cpu;

/// A smaller tensor is likely to be in the L2 cache already.
constexpr int64_t kLeastPrefetchedBytes = 512 << 10;
/// Prefetching this far ahead halved the time of `var_mean` over the columns of
/// a 4096 x 1000 matrix.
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

static Poly getBytes(const KernelBuffer &buffer) {
  return buffer.span * getByteWidth(buffer.elementType);
}

static bool isSmall(const KernelBuffer &buffer) {
  return getBytes(buffer).getConstant().value_or(INT64_MAX) <
         kLeastPrefetchedBytes;
}

void KernelEmitter::prefetch(unsigned buffer, const Poly &index, int64_t count,
                             Prefetch kind) {
  Type type = kernel.buffers[buffer].elementType;
  Value first = emitIndex(index);
  for (int64_t i = 0; i < count; i += kCacheLineBytes / getByteWidth(type))
    LLVM::Prefetch::create(
        b, getAddress(buffers[buffer], type, integers.add(first, i)),
        kind == Prefetch::ForWriting, /*hint=*/kind == Prefetch::IntoL2 ? 2 : 3,
        /*cache=*/1);
}

SmallVector<const Node *> KernelEmitter::getStreamedLoads(unsigned stage) {
  SmallVector<const Node *> loads;
  llvm::SetVector<const Node *> needed(llvm::from_range,
                                       kernel.getRoots(stage));
  for (size_t i = 0; i < needed.size(); ++i) {
    const Node *node = needed[i];
    if (llvm::any_of(schedule.carried, [&](auto kept) {
          return kept.first == node && kept.second < stage;
        }))
      continue;
    if (node->kind == Node::Kind::Load && node->inputs.empty() &&
        kernel.getStride(node->index, schedule.laneAxis) == 1)
      loads.push_back(node);
    else if (node->kind != Node::Kind::Reduce)
      needed.insert_range(node->inputs);
  }
  return loads;
}

/// The hardware stops at the end of each page.
void KernelEmitter::prefetchAhead(unsigned stage) {
  for (const Node *load : getStreamedLoads(stage))
    if (!isSmall(kernel.buffers[load->buffer]))
      prefetch(load->buffer,
               load->index + kBytesAhead / getByteWidth(load->type),
               schedule.lanes, Prefetch::IntoL1);
}

/// A gather along the lanes reads its row in no order, so each vector fetches
/// its share of the next row.
void KernelEmitter::prefetchGatheredRows() {
  if (kernel.axes.size() < 2)
    return;
  Poly lane(kernel.axes.back().atom);
  for (const auto &node : kernel.nodes) {
    if (node->kind != Node::Kind::Load || isSmall(kernel.buffers[node->buffer]))
      continue;
    for (const Term &term : node->index.getTerms()) {
      const Atom *data = Poly(term).getAtom();
      if (!data || data->kind != Atom::Kind::Data ||
          data->lhs != kernel.axes.back().getExtent())
        continue;
      Poly start = node->index - Poly(data);
      if (auto step = kernel.getStride(start, kernel.axes.size() - 2);
          step && *step != 0 && kernel.getStride(start, schedule.laneAxis) == 0)
        prefetch(node->buffer, start + *step + lane, schedule.lanes,
                 Prefetch::IntoL1);
    }
  }
}

/// The hardware does not foresee a walk down columns, a few lines to a page.
void KernelEmitter::prefetchColumns(unsigned stage) {
  unsigned axis = kernel.getAxes(/*reduced=*/true).back();
  auto prefetchBelow = [&](unsigned buffer, const Poly &index, Prefetch kind) {
    Poly step = kernel.getStride(index, axis).value_or(0);
    if (step.getConstant().value_or(INT64_MAX) > 2 * schedule.lanes)
      prefetch(buffer, index + step * kRowsAhead, schedule.lanes, kind);
  };
  for (const Node *load : getStreamedLoads(stage))
    prefetchBelow(load->buffer, load->index, Prefetch::IntoL1);
  for (const Store *store : kernel.getStores(stage))
    if (!kernel.serial &&
        kernel.getStride(store->index, schedule.laneAxis) == 1)
      prefetchBelow(store->buffer, store->index, Prefetch::ForWriting);
}

/// Each line of a transposed tile lies in another page.
void KernelEmitter::prefetchSquare(const Node *load) {
  std::optional<Poly> step = kernel.getStride(load->index, schedule.laneAxis);
  if (step && load->inputs.empty() && !isSmall(kernel.buffers[load->buffer]))
    prefetch(load->buffer,
             load->index + *step * (kSquaresAhead * schedule.registerLanes),
             schedule.registerLanes, Prefetch::IntoL1);
}

/// Only a row's first pass waits for memory, so the others share the fetching
/// of the next row.
void KernelEmitter::prefetchRow(unsigned stage) {
  unsigned later = kernel.getNumStages();
  later -= kernel.getRoots(later).empty() ? 1 : 0;
  SmallVector<const Node *> loads = getStreamedLoads(0);
  llvm::erase_if(loads, [&](const Node *load) {
    return isSmall(kernel.buffers[load->buffer]);
  });
  double bytes = 0;
  for (const Node *load : loads)
    bytes += kernel.getExtent(kernel.getAxes(/*reduced=*/true)).estimate() *
             static_cast<double>(getByteWidth(load->type));
  if (later == 0 || schedule.split || bytes > kMaxRowBytesInL2)
    return prefetchAhead(stage);

  unsigned rows = kernel.getAxes(/*reduced=*/false).back();
  for (auto [number, load] : llvm::enumerate(loads))
    if (auto step = kernel.getStride(load->index, rows);
        step && *step != 0 && stage == 1 + number % later)
      prefetch(load->buffer, load->index + *step, schedule.lanes,
               bytes <= kMaxRowBytesInL1 ? Prefetch::IntoL1 : Prefetch::IntoL2);
}

Value KernelEmitter::emitOverflowsCaches() {
  Poly bytes = 0;
  for (const KernelBuffer &buffer : kernel.buffers)
    bytes = bytes + getBytes(buffer);
  // A walk down columns writes too little of each page at a time.
  if (kernel.serial || schedule.kind == ScheduleKind::ColumnReduction ||
      bytes.getConstant().value_or(INT64_MAX) < kLeastStreamingBytes)
    return {};
  return integers.less(kLeastStreamingBytes - 1,
                       integers.evaluate(bytes, symbols));
}

void KernelEmitter::storeLanes(Value bits, Value address, unsigned alignment) {
  auto type = dyn_cast<VectorType>(bits.getType());
  if (!overflowsCaches || !type ||
      type.getNumElements() * getByteWidth(type.getElementType()) %
          kCacheLineBytes)
    return BodyEmitter::storeLanes(bits, address, alignment);
  Value number = LLVM::PtrToIntOp::create(b, b.getI64Type(), address);
  Value isAligned = integers.equal(integers.rem(number, kCacheLineBytes), 0);
  auto branch = scf::IfOp::create(
      b, b.createOrFold<arith::AndIOp>(overflowsCaches, isAligned),
      /*withElseRegion=*/true);
  OpBuilder::InsertionGuard restore(b);
  b.setInsertionPointToStart(branch.thenBlock());
  // Volatile, or LLVM would merge the two stores into a plain one.
  LLVM::StoreOp::create(b, bits, address, kCacheLineBytes, /*isVolatile=*/true,
                        /*isNonTemporal=*/true);
  b.setInsertionPointToStart(branch.elseBlock());
  BodyEmitter::storeLanes(bits, address, alignment);
}
