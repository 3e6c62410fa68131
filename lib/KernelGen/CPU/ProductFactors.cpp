//===- ProductFactors.cpp - The operands of a contraction -----------------===//

#include "KernelGen/CPU/ProductEmitter.h"

#include "Conversion/Elementwise/Lanes.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "nvprims/Dialect/NVPrims/IR/NVPrims.h"

using namespace mlir;
using namespace mlir::nvprims;
using namespace mlir::nvkernel;

/// Returns the product in f32(bytes * scale), where both factors are bf16 and
/// many steps share the scale: the form of quantised weights.
static ApplyOp matchScaledBytes(const Kernel &kernel, Value factor) {
  ApplyOp wide = matchApply<ConvertElementTypeOp>(factor);
  ApplyOp scaled = wide && wide.getType().isF32()
                       ? matchApply<MulOp>(wide.getInputs()[0])
                       : nullptr;
  unsigned step = kernel.getAxes(/*reduced=*/true).back();
  return scaled && scaled.getType().isBF16() &&
                 hasEightBits(scaled.getInputs()[0]) &&
                 (kernel.getAxesOf(scaled.getInputs()[1]) >> step & 1) == 0
             ? scaled
             : nullptr;
}

/// Rounds bytes * scale to bf16 in two instructions, where integer ops take
/// six. The product p has at most 16 bits, so adding 2^16 p to it in f32 keeps
/// eight of them, with ties to even. Where that could overflow, all stay.
static Value roundScaledBytes(Lanes bytes, Lanes scale) {
  Lanes shifted = select(scale.abs() < 0x1p103, scale * -0x1p16, 0);
  return bytes.fma(shifted, bytes * (scale - shifted));
}

Value ProductEmitter::joinSteps(function_ref<Value(int64_t)> emitStep) {
  auto getBits = [&](int64_t step) {
    Lanes factor(b, emitStep(step));
    return factor.isFloat() ? factor.asInteger()
                            : factor.toUnsigned(b.getI32Type());
  };
  Lanes words = getBits(0);
  if (terms == 2) {
    words = words >> 16;
    return words | (getBits(1) & kHighHalf);
  }
  for (int64_t step : llvm::seq<int64_t>(1, terms))
    words = words | getBits(step) << 8 * step;
  return words;
}

Value ProductEmitter::emitFactor(Value factor) {
  if (ApplyOp scaled = matchScaledBytes(kernel, factor)) {
    Lanes bytes(b, e.emitLanes(scaled.getInputs()[0]));
    return roundScaledBytes(bytes,
                            bytes.wrap(e.emitLanes(scaled.getInputs()[1])));
  }
  if (!product.isInWords())
    return e.emitLanes(factor);
  Type word = b.getI32Type();
  auto type = VectorType::get(lanes, word);
  if (LoadOp load = getLoadOfWords(kernel, factor, schedule.laneAxis)) {
    Value address =
        e.getAddress(e.buffers[getBufferNumber(load)], load.getType(),
                     e.emitIndex(kernel.getIndex(load)));
    if (factor == product.row)
      return vector::BroadcastOp::create(
          b, type, LLVM::LoadOp::create(b, word, address, /*alignment=*/1));
    if (Value mask = e.getState().mask)
      return LLVM::MaskedLoadOp::create(b, type, address, mask,
                                        Integers(b, type).get(0), 1);
    return LLVM::LoadOp::create(b, type, address, /*alignment=*/1);
  }
  Value step = e.getState().positions[reduced.back()];
  return joinSteps([&](int64_t later) {
    BodyEmitter::Scope scope(e);
    e.bindAxis(reduced.back(), integers.add(step, later));
    return e.emitLanes(factor);
  });
}

Value ProductEmitter::emitRow(Value row) {
  BodyEmitter::Scope scope(e);
  if (std::optional<unsigned> axis = schedule.contraction->rowAxis)
    e.bindAxis(*axis, row);
  e.bindLanes(schedule.laneAxis, firstColumn, lanes);
  return emitFactor(product.row);
}

void ProductEmitter::bindColumns(int64_t number) {
  const Poly &extent = kernel.axes[schedule.laneAxis].getExtent();
  int64_t end = (number + 1) * lanes, known = extent.getConstant().value_or(1);
  bool fits = extent.divideExactly(schedule.tileColumns) ||
              (extent.getConstant() && end <= known % schedule.tileColumns);
  Value first = integers.add(firstColumn, number * lanes);
  e.bindLanes(schedule.laneAxis, first, lanes,
              fits
                  ? Value()
                  : e.createMask(first, e.getExtent(schedule.laneAxis), lanes));
}

Value ProductEmitter::emitColumns(Value factor, int64_t number) {
  BodyEmitter::Scope scope(e);
  bindColumns(number);
  return factor == product.scale ? e.emitLanes(factor) : emitFactor(factor);
}

/// Returns the load that the columns are or widen, if its steps are consecutive
/// and can be transposed as words.
static LoadOp getWordLoad(const Kernel &kernel, const Product &product) {
  Value factor = product.column;
  if (ApplyOp wide = matchApply<ConvertElementTypeOp>(factor);
      wide && factor.getType().isF32())
    factor = wide.getInputs()[0];
  auto load = factor.getDefiningOp<LoadOp>();
  unsigned step = kernel.getAxes(/*reduced=*/true).back();
  return load && (load.getType().isBF16() || product.terms == 4) &&
                 !load.getGuard() && kernel.getInputs(load).empty() &&
                 kernel.getStride(kernel.getIndex(load), step) == 1
             ? load
             : nullptr;
}

int64_t ProductEmitter::getSquareLength() const {
  return lanes * (getWordLoad(kernel, product) && terms == 1 ? 2 : terms);
}

ProductEmitter::Values ProductEmitter::emitSquare(Value offset,
                                                  Value position) {
  LoadOp words = getWordLoad(kernel, product);
  // Columns past the end repeat earlier ones, and their sums are not used.
  const Poly &extent = kernel.axes[schedule.laneAxis].getExtent();
  bool isWhole = extent.divideExactly(lanes).has_value();
  Value end = e.getExtent(schedule.laneAxis);
  Value first = integers.add(firstColumn, offset);
  if (isWhole && !extent.divideExactly(schedule.tileColumns))
    first = integers.min(first, integers.sub(end, lanes));
  prefetchSquare(first, position);

  Values square;
  for (int64_t i : llvm::seq(lanes)) {
    BodyEmitter::Scope scope(e);
    Value column = integers.add(first, i);
    e.bindAxis(schedule.laneAxis,
               isWhole ? column : integers.min(column, integers.sub(end, 1)));
    e.bindLanes(reduced.back(), position, getSquareLength());
    if (words) {
      square.push_back(LLVM::LoadOp::create(
          b, VectorType::get(lanes, b.getI32Type()),
          e.getAddress(e.buffers[getBufferNumber(words)], words.getType(),
                       e.emitIndex(kernel.getIndex(words))),
          /*alignment=*/1));
    } else if (product.isInWords()) {
      Value run = e.emitLanes(product.column);
      square.push_back(joinSteps([&](int64_t step) -> Value {
        return vector::ShuffleOp::create(
            b, run, run,
            llvm::map_to_vector(llvm::seq(lanes), [&](int64_t lane) {
              return lane * terms + step;
            }));
      }));
    } else {
      square.push_back(emitFactor(product.column));
    }
  }
  e.transposeVectors(square);
  if (!words || product.isInWords())
    return square;
  Values widened;
  for (Value pair : square) {
    widened.push_back((Lanes(b, pair) << 16).asFloat());
    widened.push_back((Lanes(b, pair) & kHighHalf).asFloat());
  }
  return widened;
}
