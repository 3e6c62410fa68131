//===- Interleaving.cpp - Lanes across many short rows --------------------===//
//
// A row of a few elements would leave most lanes idle, so each lane takes a row
// of its own. Those rows lie one after another in memory. They are read whole
// and shuffled into a tile on the stack, with a vector for each position of a
// row, and results take the opposite way.
//
//===----------------------------------------------------------------------===//

#include "KernelGen/CPU/KernelEmitter.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "nvprims/Dialect/NVPrims/IR/NVPrims.h"
#include "llvm/ADT/SetVector.h"

#include <numeric>

using namespace mlir;
using namespace mlir::nvprims;
using namespace mlir::nvkernel;

using Vectors = SmallVector<Value>;

/// Returns vectors in which element `i` of all is element `source(i)` of all
/// `vectors`. LLVM would move single elements for a shuffle of all at once.
static Vectors permute(ImplicitLocOpBuilder &b, ArrayRef<Value> vectors,
                       function_ref<int64_t(int64_t)> source) {
  int64_t lanes = cast<VectorType>(vectors[0].getType()).getNumElements();
  return llvm::map_to_vector(llvm::seq(std::ssize(vectors)), [&](int64_t n) {
    auto wanted =
        llvm::map_to_vector(llvm::seq(n * lanes, (n + 1) * lanes), source);
    llvm::SetVector<int64_t> holders;
    for (int64_t position : wanted)
      holders.insert(position / lanes);
    // Each shuffle adds the elements of one more vector to those that it has.
    Value result = vectors[holders[0]];
    SmallVector<int64_t> mask;
    for (int64_t position : wanted)
      mask.push_back(position % lanes);
    for (int64_t holder :
         holders.getArrayRef().drop_front(holders.size() > 1)) {
      for (auto [lane, position] : llvm::zip(mask, wanted))
        if (position / lanes == holder)
          lane = lanes + position % lanes;
      result = vector::ShuffleOp::create(b, result, vectors[holder], mask);
      std::iota(mask.begin(), mask.end(), 0);
    }
    return result;
  });
}

/// Turns rows that follow each other into a vector for each of their positions,
/// or `back`. That multiplies each index by the lanes, modulo the last index.
/// Doubling it takes one shuffle for each vector, so long rows go by doublings.
static Vectors transpose(ImplicitLocOpBuilder &b, Vectors vectors, bool back) {
  int64_t lanes = cast<VectorType>(vectors[0].getType()).getNumElements();
  int64_t length = std::ssize(vectors), size = length * lanes;
  int64_t factor = length <= llvm::Log2_64(lanes) + 1 ? lanes : 2;
  int64_t rows = back ? size / factor : factor;
  for (int64_t done = 1; done < lanes; done *= factor)
    vectors = permute(b, vectors, [&](int64_t i) {
      return i % rows * (size / rows) + i / rows;
    });
  return vectors;
}

void KernelEmitter::allocateInterleaved() {
  for (Operation *access : schedule.interleaved) {
    Type element = kernel.buffers[getBufferNumber(access)].elementType;
    interleavedTiles[access] =
        allocate(getMemoryType(element),
                 integers.get(schedule.lanes * schedule.shortRow));
  }
}

Value KernelEmitter::getInterleavedLanes(Operation *access) {
  return getAddress(interleavedTiles.at(access),
                    kernel.buffers[getBufferNumber(access)].elementType,
                    integers.mul(getState().positions.back(), schedule.lanes));
}

Value KernelEmitter::loadStaged(LoadOp load) {
  if (!interleavedTiles.contains(load))
    return {};
  return LLVM::LoadOp::create(
      b, VectorType::get(schedule.lanes, getMemoryType(load.getType())),
      getInterleavedLanes(load), getByteWidth(load.getType()));
}

bool KernelEmitter::storeStaged(StoreOp store, Value bits) {
  if (!interleavedTiles.contains(store))
    return false;
  LLVM::StoreOp::create(b, bits, getInterleavedLanes(store),
                        getByteWidth(store.getValue().getType()));
  return true;
}

void KernelEmitter::moveInterleaved(Operation *access) {
  unsigned buffer = getBufferNumber(access);
  Type element = kernel.buffers[buffer].elementType;
  unsigned width = getByteWidth(element);
  int64_t lanes = schedule.lanes, length = schedule.shortRow;
  auto type = VectorType::get(lanes, getMemoryType(element));
  Poly first = kernel.getIndex(access) - Poly(kernel.axes.back().atom);
  Value rows = getAddress(buffers[buffer], element, emitIndex(first));
  Value tile = interleavedTiles.at(access);
  auto locate = [&](Value base, int64_t n) {
    return getAddress(base, element, integers.get(n * lanes));
  };
  auto getMask = [&](Value base, int64_t n) -> Value {
    if (base == tile || !getState().mask)
      return {};
    Value start = integers.mul(getState().positions[schedule.laneAxis], length);
    return createMask(integers.add(start, n * lanes),
                      integers.mul(getExtent(schedule.laneAxis), length),
                      lanes);
  };

  bool stores = isa<StoreOp>(access);
  Value from = stores ? tile : rows, to = stores ? rows : tile;
  if (!stores)
    prefetchAhead(buffer, first, lanes * length);
  Vectors vectors;
  for (int64_t n : llvm::seq(length)) {
    if (Value mask = getMask(from, n))
      vectors.push_back(LLVM::MaskedLoadOp::create(
          b, type, locate(from, n), mask,
          arith::ConstantOp::create(b, b.getZeroAttr(type)), width));
    else
      vectors.push_back(LLVM::LoadOp::create(b, type, locate(from, n), width));
  }
  vectors = transpose(b, vectors, /*back=*/stores);
  for (int64_t n : llvm::seq(length)) {
    if (Value mask = getMask(to, n))
      LLVM::MaskedStoreOp::create(b, vectors[n], locate(to, n), mask, width);
    else if (stores)
      storeLanes(getBufferNumber(access), vectors[n], locate(to, n), width);
    else
      LLVM::StoreOp::create(b, vectors[n], locate(to, n), width);
  }
}

void KernelEmitter::emitInterleaved(function_ref<void()> body) {
  auto move = [&](bool stores) {
    for (Operation *access : schedule.interleaved)
      if (isa<StoreOp>(access) == stores)
        moveInterleaved(access);
  };
  move(/*stores=*/false);
  body();
  move(/*stores=*/true);
}

void KernelEmitter::emitShortRows(Value item) {
  SmallVector<Range> ranges = bindItem(item);
  hoist(kernel.getRoots(0));
  emitLaneLoop(ranges[schedule.laneAxis], {}, [&](Value, ValueRange) {
    hoist(kernel.getRoots(0));
    emitInterleaved([&] {
      for (int64_t position : llvm::seq(schedule.shortRow)) {
        Scope scope(*this);
        bindAxis(kernel.axes.size() - 1, integers.get(position));
        emitStores(kernel.getStores(0));
      }
    });
    return Values();
  });
}
