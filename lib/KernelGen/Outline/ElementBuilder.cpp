//===- ElementBuilder.cpp - One element of a tensor as kernel ops ---------===//

#include "KernelGen/Outline/ElementBuilder.h"

#include "Analysis/ReductionShape.h"
#include "Dialect/NVPrims/IR/Combiners.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::nvkernel;
using namespace mlir::nvprims;

ElementBuilder::ElementBuilder(BoundKernel &bound, SizeAnalysis &sizes,
                               StrideLookup getStrides)
    : ScalarBuilder(bound.kernel->getLoc(), bound.kernel->getBody()),
      bound(bound), sizes(sizes), getStrides(getStrides),
      indices(*bound.kernel) {}

LogicalResult ElementBuilder::finish() {
  if (rejected)
    return rejected->emitOpError(reason);
  indices.writeSignature(spans, bounds);
  return success();
}

Value ElementBuilder::reject(OpResult result, StringRef why) {
  if (!rejected) {
    rejected = result.getOwner();
    reason = why;
  }
  Type type = getRealType(getElementTypeOrSelf(result));
  return getConstant(isFloat8(type) ? b.getI8Type() : type, 0);
}

//===----------------------------------------------------------------------===//
// Sizes and indices
//===----------------------------------------------------------------------===//

Poly ElementBuilder::import(const Poly &poly) {
  return indices.context.substitute(poly, [&](const Atom *atom) {
    Poly outside(atom);
    size_t number = llvm::find(bound.symbols, outside) - bound.symbols.begin();
    if (number < bound.symbols.size())
      return indices.getAtom(b.getBlock()->getArgument(spans.size() + number));
    bound.symbols.push_back(outside);
    return indices.addSymbol(
        b.getBlock()->addArgument(b.getIndexType(), b.getLoc()),
        /*mayBeNegative=*/!outside.isNonNegative());
  });
}

SmallVector<Poly> ElementBuilder::getSizes(Value tensor) {
  return llvm::map_to_vector(sizes.getSizes(tensor),
                             [&](const Poly &size) { return import(size); });
}

void ElementBuilder::addAxis(AxisKind kind, const Poly &extent) {
  auto [map, operands] = indices.write(extent);
  Value axis = AxisOp::create(b, map, operands, kind);
  axes.push_back(
      {indices.addAxis(axis, extent).getAtom(), kind != AxisKind::Parallel});
  serial |= kind == AxisKind::Serial;
}

SmallVector<Value> ElementBuilder::getAxes(bool reduced) const {
  SmallVector<Value> values;
  for (const Axis &axis : axes)
    if (axis.reduced == reduced)
      values.push_back(indices.getValue(axis.atom));
  return values;
}

Poly ElementBuilder::getExtent(bool reduced) const {
  Poly extent = 1;
  for (const Axis &axis : axes)
    if (axis.reduced == reduced)
      extent = extent * axis.getExtent();
  return extent;
}

ElementBuilder::Index ElementBuilder::getIndex(Value tensor, bool parallel,
                                               bool reduced) {
  Poly linear;
  for (const Axis &axis : axes)
    if ((axis.reduced ? reduced : parallel) && axis.getExtent() != 1)
      linear = linear * axis.getExtent() + Poly(axis.atom);
  return indices.context.delinearize(linear, getSizes(tensor));
}

Value ElementBuilder::getNumber(const Poly &value, Type type) {
  auto [map, operands] = indices.write(value);
  return create<IndexOp>(type, map, operands);
}

//===----------------------------------------------------------------------===//
// Guards and checks
//===----------------------------------------------------------------------===//

Value ElementBuilder::getInRange(const Poly &index, const Poly &limit) {
  if (index.isBelow(limit))
    return nullptr;
  auto [map, operands] = indices.write({index, limit});
  return create<InRangeOp>(map, operands);
}

Value ElementBuilder::conjoin(Value lhs, Value rhs) {
  if (!lhs || !rhs)
    return lhs ? lhs : rhs;
  return apply<BitwiseAndOp>(lhs, rhs);
}

bool ElementBuilder::addCheck(Operation *checker, Operation *op) {
  if (llvm::is_contained(checks, checker))
    return false;
  checks.push_back(checker);
  bound.blamed.push_back(op);
  return true;
}

std::pair<Poly, Value> ElementBuilder::check(Operation *op, Value element,
                                             const Poly &limit, Value guard) {
  if (auto number = element.getDefiningOp<IndexOp>()) {
    Poly index = indices.read(number.getMap(), number.getMapOperands())[0];
    if (index.isBelow(limit))
      return {index, guard};
  }
  auto [map, operands] = indices.write(limit);
  auto checked = create<CheckedIndexOp>(map, operands, element, guard);
  if (addCheck(checked, op))
    indices.addChecked(checked.getPosition(), limit);
  // A bad index becomes 0, which an empty axis does not have either.
  return {indices.getAtom(checked.getPosition()),
          conjoin(guard, getInRange(0, limit))};
}

Value ElementBuilder::isBelow(Value element, const Poly &limit) {
  Type type = b.getIntegerType(64, /*isSigned=*/false);
  Value index = convert(element, type);
  return apply<LtOp>(index, convert(getNumber(limit, b.getI64Type()), type));
}

Value ElementBuilder::unlessFaulted(Value guard) {
  for (Operation *check : checks) {
    Value passes, applies;
    if (auto index = dyn_cast<CheckedIndexOp>(check)) {
      passes = index.getValid();
      applies = index.getGuard();
    } else {
      Value divisor = cast<ApplyOp>(check).getInputs().back();
      passes = apply<NeOp>(divisor, getConstant(divisor.getType(), 0));
      applies = cast<ApplyOp>(check).getGuard();
    }
    if (applies)
      passes = apply<BitwiseOrOp>(apply<BitwiseNotOp>(applies), passes);
    guard = conjoin(guard, passes);
  }
  return guard;
}

//===----------------------------------------------------------------------===//
// Memory
//===----------------------------------------------------------------------===//

/// A kernel can only copy complex numbers and 8-bit floats, which it does as
/// integers.
Type ElementBuilder::getStoredType(Value tensor) {
  Type type = getElementTypeOrSelf(tensor);
  return isa<ComplexType>(type) || isFloat8(type)
             ? IntegerType::get(type.getContext(), 8 * getByteWidth(type))
             : type;
}

Poly ElementBuilder::getPosition(const Index &index, ArrayRef<Poly> strides) {
  Poly offset;
  for (auto [position, stride] : llvm::zip_equal(index, strides))
    if (position != 0)
      offset = offset + position * import(stride);
  return offset;
}

KernelIndices::Map ElementBuilder::getOffset(const Index &index,
                                             ArrayRef<Poly> strides) {
  return indices.write(getPosition(index, strides));
}

Value ElementBuilder::addBuffer(Value tensor, ArrayRef<Poly> strides) {
  Index last = getSizes(tensor);
  for (Poly &size : last)
    size = size - 1;
  spans.push_back(getPosition(last, strides) + 1);
  return b.getBlock()->insertArgument(
      spans.size() - 1,
      MemRefType::get(ShapedType::kDynamic, getStoredType(tensor)),
      tensor.getLoc());
}

Value ElementBuilder::buildLoad(Value tensor, ArrayRef<Poly> strides,
                                const Index &index, Value guard) {
  if (!buffers.contains(tensor)) {
    buffers[tensor] = addBuffer(tensor, strides);
    bound.inputs.push_back(tensor);
  }
  auto [map, operands] = getOffset(index, strides);
  return create<LoadOp>(buffers[tensor], map, operands, guard);
}

//===----------------------------------------------------------------------===//
// Ops
//===----------------------------------------------------------------------===//

Value ElementBuilder::get(Value tensor, const Index &index, Value guard) {
  const SmallVector<Poly> *strides = getStrides(tensor);
  if (Value through = lookThroughFusion(tensor); !strides && through != tensor)
    return get(through, index, guard);

  Value &element = elements[{tensor.getAsOpaquePointer(),
                             guard.getAsOpaquePointer(),
                             {index.begin(), index.end()}}];
  if (element)
    return element;
  Poly count = getProduct(getSizes(tensor));
  if (!llvm::is_contained(bounds, count))
    bounds.push_back(count);
  if (strides)
    return element = buildLoad(tensor, *strides, index, guard);
  llvm::scope_exit restore([this, loc = b.getLoc()] { b.setLoc(loc); });
  b.setLoc(tensor.getLoc());
  return element = build(cast<OpResult>(tensor), index, guard);
}

Value ElementBuilder::buildPointwise(Operation *op, const Index &index,
                                     Value guard) {
  Type type = getElementTypeOrSelf(op->getResult(0));
  SmallVector<Value> operands = llvm::map_to_vector(
      op->getOperands(), [&](Value input) { return get(input, index, guard); });
  bool mayFault = isa<DivOp, FmodOp, RemainderOp>(op) && type.isInteger();
  if (auto divisor = operands.back().getDefiningOp<LiteralOp>();
      mayFault && divisor)
    mayFault = cast<IntegerAttr>(divisor.getValue()).getValue().isZero();
  bool approximate = op->hasAttr(kApproximateAttrName) ||
                     (isa<TanhOp>(op) && getComputeType(type) != type);
  Value result = apply(op->getName().getStringRef(), operands, type, mayFault,
                       mayFault ? guard : Value(), approximate);
  if (mayFault)
    addCheck(result.getDefiningOp(), op);
  return result;
}

Value ElementBuilder::build(OpResult result, const Index &index, Value guard) {
  Operation *op = result.getOwner();
  Type type = getElementTypeOrSelf(result);
  if (op->hasTrait<Rearranges>())
    return get(op->getOperand(0), getOperandIndex(op, index), guard);
  if (isa<MaterializeOp>(op))
    return get(op->getOperand(0), index, guard);
  if (isa<ComplexType>(type) ||
      llvm::any_of(op->getOperands(), [](Value operand) {
        return isa<ComplexType>(getElementTypeOrSelf(operand));
      }))
    return reject(result, "is complex: run --nvprims-expand-complex first");
  if (llvm::any_of(ValueRange(op->getOperands()).getTypes(),
                   [](Type operand) {
                     return isFloat8(getElementTypeOrSelf(operand));
                   }) ||
      isFloat8(type)) {
    if (auto full = dyn_cast<FullOp>(op))
      return getConstant(IntegerAttr::get(
          b.getI8Type(),
          cast<FloatAttr>(full.getValue()).getValue().bitcastToAPInt()));
    if (!isa<BitcastOp>(op))
      return reject(result,
                    "has 8-bit floats: run --nvprims-expand-float8 first");
    return convert(get(op->getOperand(0), index, guard), getStoredType(result));
  }
  if (getReducedAxes(op))
    return buildReduction(result, index, guard);
  if (op->hasTrait<Pointwise>() && isa<NVPrimsDialect>(op->getDialect()))
    return buildPointwise(op, index, guard);

  return TypeSwitch<Operation *, Value>(op)
      .Case([&](FullOp full) { return getConstant(full.getValue()); })
      .Case([&](IotaOp iota) { return getNumber(index[iota.getDim()], type); })
      .Case([&](FromIndexOp from) {
        return getNumber(import(from.getInput()), type);
      })
      .Case([&](PhiloxRandLikeOp random) {
        Value seed = get(random.getSeed(), {});
        auto [map, operands] =
            indices.write(linearize(index, getSizes(result)));
        return create<RandomOp>(type, map, operands, seed, random.getOffset());
      })
      .Case([&](GatherOp gather) {
        Index from = index;
        auto [position, valid] =
            check(op, get(gather.getIndex(), index, guard),
                  getSizes(gather.getInput())[gather.getDim()], guard);
        from[gather.getDim()] = position;
        return get(gather.getInput(), from, valid);
      })
      .Case([&](PadOp pad) { return buildPad(pad, index, guard); })
      .Case([&](CatOp cat) { return buildCat(cat, index, guard); })
      .Default([&](Operation *) {
        return reject(result, "cannot be part of this kernel");
      });
}

ElementBuilder::Index ElementBuilder::getOperandIndex(Operation *op,
                                                      Index index) {
  Index from = getSizes(op->getOperand(0));
  return TypeSwitch<Operation *, Index>(op)
      .Case([&](BroadcastInDimOp broadcast) {
        for (auto [size, axis] : llvm::zip(from, broadcast.getDims()))
          size = size == 1 ? Poly(0) : index[axis];
        return from;
      })
      .Case([&](TransposeOp transpose) {
        return applyPermutation(
            index, invertPermutationVector(transpose.getPermutation()));
      })
      .Case([&](SliceOp slice) {
        for (auto [position, offset, step] :
             llvm::zip(index, slice.getMixedOffsets(), slice.getSteps()))
          position = position * step + import(offset);
        return index;
      })
      .Case([&](ReverseOp reverse) {
        for (int64_t axis : reverse.getDims())
          index[axis] = from[axis] - 1 - index[axis];
        return index;
      })
      .Case([&](WindowOp window) {
        for (auto [axis, step, dilation, within] :
             llvm::zip(window.getDims(), window.getSteps(),
                       window.getDilations(), drop_begin(index, from.size())))
          index[axis] = index[axis] * step + within * dilation;
        index.truncate(from.size());
        return index;
      })
      .Default([&](Operation *) {
        // The others keep the row-major order. Last axes that stay as they are
        // need no division, which a dynamic offset along them would leave.
        Index to = getSizes(op->getResult(0)), kept;
        while (!from.empty() && !to.empty() && from.back() == to.back()) {
          from.pop_back();
          to.pop_back();
          kept.push_back(index.pop_back_val());
        }
        index = indices.context.delinearize(linearize(index, to), from);
        llvm::append_range(index, llvm::reverse(kept));
        return index;
      });
}

Value ElementBuilder::buildPad(PadOp pad, Index index, Value guard) {
  Index from = getSizes(pad.getInput()), to = getSizes(pad);
  Value fill = get(pad.getValue(), {}, guard);
  if (getProduct(from) == 0)
    return fill;
  Value inside = nullptr;
  for (auto [position, size, padded, low, interior] :
       llvm::zip(index, from, to, pad.getMixedLow(), pad.getInterior())) {
    if (size == padded)
      continue;
    Poly shifted = position - import(low);
    position = indices.context.floorDiv(shifted, interior + 1);
    inside = conjoin(inside, getInRange(position, size));
    inside =
        conjoin(inside, getInRange(shifted - position * (interior + 1), 1));
  }
  Value value = get(pad.getInput(), index, conjoin(guard, inside));
  return inside ? apply<WhereOp>(inside, value, fill) : value;
}

Value ElementBuilder::buildCat(CatOp cat, Index index, Value guard) {
  Poly &position = index[cat.getDim()];
  Value value = nullptr;
  for (Value input : cat.getInputs()) {
    Poly size = getSizes(input)[cat.getDim()];
    bool isMissed = size == 0 || (position - size).isNonNegative() ||
                    (-1 - position).isNonNegative();
    if (!isMissed) {
      Value inside = getInRange(position, size);
      Value piece = get(input, index, conjoin(guard, inside));
      value = value && inside ? apply<WhereOp>(inside, piece, value) : piece;
    }
    position = position - size;
  }
  return value ? value : getConstant(getElementTypeOrSelf(cat.getType()), 0);
}
