//===- ThreadEmitterTeams.cpp - How GPU threads exchange values -----------===//

#include "KernelGen/GPU/ThreadEmitter.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "nvprims/Dialect/NVPrims/IR/NVPrims.h"
#include "llvm/Support/NVPTXAddrSpace.h"

using namespace mlir;
using namespace mlir::nvkernel;
using namespace mlir::nvprims;

/// One access reads the results of so many warps. More meet by shuffles.
constexpr int64_t kMaxWarpsReadInTurn = 4;

gpu::GPUFuncOp ThreadEmitter::getFunction() {
  return b.getBlock()->getParent()->getParentOfType<gpu::GPUFuncOp>();
}

LLVM::GlobalOp ThreadEmitter::createShared(int64_t bytes) {
  gpu::GPUFuncOp function = getFunction();
  OpBuilder outside(function);
  return LLVM::GlobalOp::create(
      outside, b.getLoc(), LLVM::LLVMArrayType::get(b.getI8Type(), bytes),
      /*isConstant=*/false,
      bytes == 0 ? LLVM::Linkage::External : LLVM::Linkage::Internal,
      (function.getName() + "_shared" + Twine(numShared++)).str(), Attribute(),
      kMaxAccessBytes, llvm::NVPTXAS::ADDRESS_SPACE_SHARED);
}

Value ThreadEmitter::allocateShared(int64_t bytes) {
  return LLVM::AddressOfOp::create(b, createShared(bytes));
}

void ThreadEmitter::emitBarrier() { gpu::BarrierOp::create(b); }

/// Memory holds a byte for a bool.
static Type getStoredType(Type type) {
  if (!getElementTypeOrSelf(type).isInteger(1))
    return type;
  Type byte = IntegerType::get(type.getContext(), 8);
  auto vector = dyn_cast<VectorType>(type);
  return vector ? vector.clone(byte) : byte;
}

static int64_t getStoredBytes(Type type) {
  auto vector = dyn_cast<VectorType>(type);
  return (vector ? vector.getNumElements() : 1) *
         getByteWidth(getElementTypeOrSelf(type));
}

Value ThreadEmitter::loadVector(Value base, Value index, Type type) {
  Type stored = getStoredType(type);
  Value address =
      LLVM::GEPOp::create(b, base.getType(), stored, base, ValueRange(index));
  Value value = LLVM::LoadOp::create(
      b, stored, address, std::min(getStoredBytes(type), kMaxAccessBytes));
  return stored == type ? value : arith::TruncIOp::create(b, type, value);
}

void ThreadEmitter::storeVector(Value base, Value index, Value value) {
  Type stored = getStoredType(value.getType());
  if (stored != value.getType())
    value = arith::ExtUIOp::create(b, stored, value);
  Value address =
      LLVM::GEPOp::create(b, base.getType(), stored, base, ValueRange(index));
  LLVM::StoreOp::create(b, value, address,
                        std::min(getStoredBytes(stored), kMaxAccessBytes));
}

static Value shuffleWords(ImplicitLocOpBuilder &b, Value value,
                          function_ref<Value(Value)> shuffleWord) {
  Type type = value.getType(), word = b.getI32Type();
  if (auto vector = dyn_cast<VectorType>(type)) {
    SmallVector<Value> elements;
    for (int64_t lane : llvm::seq(vector.getNumElements()))
      elements.push_back(shuffleWords(
          b, vector::ExtractOp::create(b, value, lane), shuffleWord));
    return vector::FromElementsOp::create(b, vector, elements);
  }
  unsigned width = type.getIntOrFloatBitWidth();
  if (width == 32)
    return shuffleWord(value);
  if (width < 32)
    return arith::TruncIOp::create(
        b, type, shuffleWord(arith::ExtUIOp::create(b, word, value)));
  Value words =
      LLVM::BitcastOp::create(b, VectorType::get(width / 32, word), value);
  return LLVM::BitcastOp::create(b, type, shuffleWords(b, words, shuffleWord));
}

BodyEmitter::Values
ThreadEmitter::shuffle(ValueRange tuple, gpu::ShuffleMode mode, Value operand) {
  Integers words(b, b.getI32Type());
  return llvm::map_to_vector(tuple, [&](Value value) {
    return shuffleWords(b, value, [&](Value word) {
      return gpu::ShuffleOp::create(b, word, words.get(operand),
                                    words.get(kWarpSize), mode)
          .getShuffleResult();
    });
  });
}

Value ThreadEmitter::getExchange(int64_t bytes) {
  if (!exchange)
    exchange = createShared(bytes);
  if (cast<LLVM::LLVMArrayType>(exchange.getType()).getNumElements() <
      uint64_t(bytes))
    exchange.setGlobalType(LLVM::LLVMArrayType::get(b.getI8Type(), bytes));
  return LLVM::AddressOfOp::create(b, exchange);
}

/// Each warp holds one tuple for each team that it takes part in.
BodyEmitter::Values ThreadEmitter::combineWarps(Combined op, ValueRange tuple,
                                                int64_t warps, int64_t stride) {
  int64_t warpStride = std::max<int64_t>(stride / kWarpSize, 1);
  int64_t teams = std::min(stride, kWarpSize), bytes = 0;
  SmallVector<int64_t> offsets;
  for (Type type : tuple.getTypes()) {
    offsets.push_back(llvm::alignTo(bytes, kMaxAccessBytes));
    bytes = offsets.back() +
            threadsPerBlock / kWarpSize * teams * getStoredBytes(type);
  }
  // A row's few values get memory of their own, which spares a barrier.
  if (loopDepth || (stride > 1 && exchange))
    emitBarrier();
  const Integers &integers = getIntegers();
  Value base = stride == 1 ? allocateShared(bytes) : getExchange(bytes);
  Values arrays = llvm::map_to_vector(offsets, [&](int64_t offset) {
    return offset == 0 ? base
                       : getAddress(base, b.getI8Type(), integers.get(offset));
  });
  Value warp = integers.div(getThreadId(), kWarpSize);
  Value lane = integers.rem(getThreadId(), kWarpSize);
  auto getIndex = [&](Value someWarp) {
    return integers.add(integers.mul(someWarp, teams),
                        integers.rem(lane, teams));
  };
  {
    OpBuilder::InsertionGuard restore(b);
    if (teams < kWarpSize)
      b.setInsertionPointToStart(
          scf::IfOp::create(b, integers.less(lane, teams)).thenBlock());
    for (auto [array, value] : llvm::zip(arrays, tuple))
      storeVector(array, getIndex(warp), value);
  }
  emitBarrier();

  Value rank = integers.rem(integers.div(warp, warpStride), warps);
  Value firstWarp = integers.sub(warp, integers.mul(rank, warpStride));
  auto load = [&](Integers::Operand i) {
    Value index =
        getIndex(integers.add(firstWarp, integers.mul(i, warpStride)));
    Values part;
    for (auto [array, type] : llvm::zip(arrays, tuple.getTypes()))
      part.push_back(loadVector(array, index, type));
    return part;
  };
  if (stride == 1 && warps > kMaxWarpsReadInTurn)
    return combineTeam(op, load(integers.rem(lane, warps)), warps, stride);
  Values result = load(0);
  // Written out, tuples would all be loaded at once, into too many registers.
  if (stride > 1 && tuple.size() > 1) {
    emitLoop(
        integers.get(1), integers.get(warps), integers.get(1), result,
        [&](Value i, Values &total) { total = combine(op, total, load(i)); });
    return result;
  }
  for (int64_t i : llvm::seq<int64_t>(1, warps))
    result = combine(op, result, load(i));
  return result;
}

BodyEmitter::Values ThreadEmitter::combineTeam(Combined ops, ValueRange tuple,
                                               int64_t team, int64_t stride) {
  const Integers &integers = getIntegers();
  int64_t reach = std::min(stride * team, kWarpSize);
  int64_t warps = stride * team / std::max(stride, kWarpSize);
  Values results;
  for (CombiningOpInterface op : ops) {
    Values part(tuple.slice(results.size(), op->getNumResults()));
    for (int64_t distance = stride; distance < reach; distance *= 2)
      part =
          combine(op, part,
                  shuffle(part, gpu::ShuffleMode::XOR, integers.get(distance)));
    if (warps > 1 && stride > 1) {
      part = combineWarps(op, part, warps, stride);
    } else if (warps == 1 && stride < reach && !getSoleCombiner(op)) {
      // Rounding may depend on the order, so all take the first one's result.
      Value first = arith::AndIOp::create(
          b, getThreadId(), integers.get((kWarpSize - 1) & ~(reach - stride)));
      part = shuffle(part, gpu::ShuffleMode::IDX, first);
    }
    results.append(part);
  }
  // Columns meet for one reduction at a time, as they need much more memory.
  return warps > 1 && stride == 1 && !ops.empty()
             ? combineWarps(ops, results, warps, stride)
             : results;
}

void ThreadEmitter::announceBlock() {
  NVVM::ClusterArriveRelaxedOp::create(b, b.getUnitAttr());
}

/// Each block writes into all the others, so none needs a peer after the
/// barrier, and any may end.
BodyEmitter::Values
ThreadEmitter::combineCluster(Combined ops, ValueRange tuple, int64_t blocks) {
  if (tuple.empty())
    return {};
  const Integers &integers = getIntegers();
  Values arrays = llvm::map_to_vector(tuple.getTypes(), [&](Type type) {
    return allocateShared(blocks * getStoredBytes(type));
  });
  if (!std::exchange(knowsPeersStarted, true))
    NVVM::ClusterWaitOp::create(b, b.getUnitAttr());
  {
    OpBuilder::InsertionGuard restore(b);
    b.setInsertionPointToStart(
        scf::IfOp::create(b, integers.less(getThreadId(), blocks)).thenBlock());
    Value peer = Integers(b, b.getI32Type()).get(getThreadId());
    auto remote = b.getType<LLVM::LLVMPointerType>(
        llvm::NVPTXAS::ADDRESS_SPACE_SHARED_CLUSTER);
    for (auto [array, value] : llvm::zip(arrays, tuple))
      storeVector(NVVM::MapaOp::create(b, remote, array, peer),
                  integers.rem(getBlockId(), blocks), value);
  }
  NVVM::ClusterArriveOp::create(b, b.getUnitAttr());
  NVVM::ClusterWaitOp::create(b, b.getUnitAttr());
  Values result;
  for (int64_t rank : llvm::seq(blocks)) {
    Values part;
    for (auto [array, type] : llvm::zip(arrays, tuple.getTypes()))
      part.push_back(loadVector(array, integers.get(rank), type));
    result = rank == 0 ? part : combine(ops, result, part);
  }
  return result;
}
