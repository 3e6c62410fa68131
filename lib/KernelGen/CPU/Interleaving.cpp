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

using namespace mlir;
using namespace mlir::nvprims;
using namespace mlir::nvkernel;

/// Transposes the row-major matrix in `flat`, which has `rows` rows.
static Value transposeFlat(ImplicitLocOpBuilder &b, Value flat, int64_t rows) {
  int64_t size = cast<VectorType>(flat.getType()).getNumElements();
  auto mask = llvm::map_to_vector(llvm::seq(size), [&](int64_t i) {
    return i % rows * (size / rows) + i / rows;
  });
  return vector::ShuffleOp::create(b, flat, flat, mask);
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

/// `mask` is null if all lanes have a row.
void KernelEmitter::moveInterleaved(Operation *access, Value mask) {
  unsigned buffer = getBufferNumber(access);
  Type element = kernel.buffers[buffer].elementType;
  unsigned width = getByteWidth(element);
  int64_t count = schedule.lanes * schedule.shortRow;
  auto type = VectorType::get(count, getMemoryType(element));
  Poly first = kernel.getIndex(access) - Poly(kernel.axes.back().atom);
  Value address = getAddress(buffers[buffer], element, emitIndex(first));
  Value tile = interleavedTiles.at(access);
  if (isa<StoreOp>(access)) {
    Value rows = transposeFlat(b, LLVM::LoadOp::create(b, type, tile, width),
                               schedule.shortRow);
    if (mask)
      LLVM::MaskedStoreOp::create(b, rows, address, mask, width);
    else
      storeLanes(rows, address, width);
    return;
  }
  prefetchAhead(buffer, first, count);
  Value rows;
  if (mask)
    rows = LLVM::MaskedLoadOp::create(
        b, type, address, mask,
        arith::ConstantOp::create(b, b.getZeroAttr(type)), width);
  else
    rows = LLVM::LoadOp::create(b, type, address, width);
  LLVM::StoreOp::create(b, transposeFlat(b, rows, schedule.lanes), tile, width);
}

void KernelEmitter::emitInterleaved(function_ref<void()> body) {
  if (schedule.interleaved.empty())
    return body();
  Value mask;
  if (getState().mask)
    mask = createMask(
        integers.mul(getState().positions[schedule.laneAxis],
                     schedule.shortRow),
        integers.mul(getExtent(schedule.laneAxis), schedule.shortRow),
        schedule.lanes * schedule.shortRow);
  auto move = [&](bool stores) {
    for (Operation *access : schedule.interleaved)
      if (isa<StoreOp>(access) == stores)
        moveInterleaved(access, mask);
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
