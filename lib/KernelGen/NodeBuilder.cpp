//===- NodeBuilder.cpp - One element of a tensor as kernel nodes ----------===//

#include "KernelGen/NodeBuilder.h"

#include "Analysis/ReductionShape.h"
#include "Dialect/NVPrims/IR/Builders.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "nvprims/Dialect/NVPrims/IR/NVPrims.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::nvprims;
using Kind = Node::Kind;

Poly KernelSizes::import(const Poly &poly) {
  if (poly.getConstant())
    return poly;
  Poly known = assume(analysis.getContext(), poly, assumed);
  return bound.kernel.context.substitute(known, [&](const Atom *atom) {
    Poly outside(atom);
    size_t number = llvm::find(bound.symbols, outside) - bound.symbols.begin();
    if (number == bound.symbols.size())
      bound.symbols.push_back(outside);
    bound.kernel.numSymbols = bound.symbols.size();
    return Poly(bound.kernel.context.getAtom(
        outside.isNonNegative() ? Atom::Kind::Size : Atom::Kind::Integer,
        number));
  });
}

SmallVector<Poly> KernelSizes::import(ArrayRef<Poly> polys) {
  return llvm::map_to_vector(polys, [&](const Poly &p) { return import(p); });
}

//===----------------------------------------------------------------------===//
// Nodes
//===----------------------------------------------------------------------===//

const Node *NodeBuilder::create(Node node) {
  Pointers pointers = {node.type.getAsOpaquePointer(), node.guard,
                       node.constant.getAsOpaquePointer(),
                       node.op ? node.op->getAsOpaquePointer() : nullptr};
  llvm::append_range(pointers, node.operands);
  const Node *&unique =
      nodes[{pointers,
             {static_cast<int>(node.kind), static_cast<int>(node.combiner),
              node.buffer, node.offset, node.index, node.limit}}];
  if (!unique) {
    node.id = kernel.nodes.size();
    kernel.update(node);
    unique = kernel.nodes.emplace_back(std::make_unique<Node>(node)).get();
  }
  return unique;
}

template <typename OpTy>
const Node *NodeBuilder::apply(ArrayRef<const Node *> operands, Type type) {
  Node node{Kind::Elementwise, type ? type : operands.back()->type};
  node.operands.assign(operands);
  node.op = OperationName(OpTy::getOperationName(), context);
  return create(node);
}

const Node *NodeBuilder::convert(const Node *node, Type type) {
  return node->type == type ? node : apply<ConvertElementTypeOp>(node, type);
}

const Node *NodeBuilder::getConstant(Type type, double value) {
  return create({.kind = Kind::Constant,
                 .type = type,
                 .constant = getElementAttr(type, value)});
}

const Node *NodeBuilder::getInRange(const Poly &index, const Poly &limit) {
  if (index.isBelow(limit))
    return nullptr;
  return create({.kind = Kind::InRange,
                 .type = IntegerType::get(context, 1),
                 .index = index,
                 .limit = limit});
}

const Node *NodeBuilder::conjoin(const Node *lhs, const Node *rhs) {
  if (!lhs || !rhs)
    return lhs ? lhs : rhs;
  return apply<BitwiseAndOp>({lhs, rhs});
}

std::pair<Poly, const Node *> NodeBuilder::check(Operation *op,
                                                 const Node *node,
                                                 const Poly &limit,
                                                 const Node *guard) {
  if (node->kind == Kind::Index && node->index.isBelow(limit))
    return {node->index, guard};
  const Node *checked = create({.kind = Kind::Checked,
                                .type = IntegerType::get(context, 64),
                                .operands = {node},
                                .guard = guard,
                                .limit = limit,
                                .checks = op});
  // A bad index becomes 0, which an empty axis does not have either.
  return {Poly(kernel.context.getAtom(Atom::Kind::Data, checked->id, limit)),
          conjoin(guard, getInRange(0, limit))};
}

const Node *NodeBuilder::unlessFaulted(const Node *guard) {
  Type i1 = IntegerType::get(context, 1);
  for (const Node *check : kernel.getChecks()) {
    // A bad index has become 0, and a bad divisor is 0.
    const Node *operand = check->operands.back();
    const Node *passes =
        check->kind == Kind::Checked
            ? apply<EqOp>({check, convert(operand, check->type)}, i1)
            : apply<NeOp>({operand, getConstant(operand->type, 0)}, i1);
    if (check->guard)
      passes = apply<BitwiseOrOp>({apply<BitwiseNotOp>(check->guard), passes});
    guard = conjoin(guard, passes);
  }
  return guard;
}

const Node *NodeBuilder::reject(OpResult result, StringRef why) {
  if (!rejected) {
    rejected = result.getOwner();
    reason = why;
  }
  return getConstant(getRealType(getElementTypeOrSelf(result)), 0);
}

//===----------------------------------------------------------------------===//
// Memory
//===----------------------------------------------------------------------===//

/// A kernel can only copy complex numbers, which it does as integers.
static Type getStoredType(Value tensor) {
  Type type = getElementTypeOrSelf(tensor);
  return isa<ComplexType>(type)
             ? IntegerType::get(type.getContext(), 8 * getByteWidth(type))
             : type;
}

NodeBuilder::Index NodeBuilder::getIndex(Value tensor, bool parallel,
                                         bool reduced) {
  Poly linear;
  for (const Axis &axis : kernel.axes)
    if (axis.reduced ? reduced : parallel)
      linear = linear * axis.getExtent() + Poly(axis.atom);
  return kernel.context.delinearize(linear, sizes.getSizes(tensor));
}

Poly NodeBuilder::getOffset(const Index &index, ArrayRef<Poly> strides) {
  Poly offset;
  for (auto [position, stride] : llvm::zip_equal(index, strides))
    if (position != 0)
      offset = offset + position * sizes.import(stride);
  return offset;
}

unsigned NodeBuilder::addBuffer(Value tensor, ArrayRef<Poly> strides) {
  Index last = sizes.getSizes(tensor);
  for (Poly &size : last)
    size = size - 1;
  kernel.buffers.push_back(
      {getStoredType(tensor), getOffset(last, strides) + 1});
  return kernel.buffers.size() - 1;
}

const Node *NodeBuilder::buildLoad(Value tensor, ArrayRef<Poly> strides,
                                   const Index &index, const Node *guard) {
  if (!buffers.contains(tensor)) {
    buffers[tensor] = addBuffer(tensor, strides);
    bound.inputs.push_back(tensor);
  }
  return create({.kind = Kind::Load,
                 .type = getStoredType(tensor),
                 .guard = guard,
                 .index = getOffset(index, strides),
                 .buffer = buffers[tensor]});
}

//===----------------------------------------------------------------------===//
// Ops
//===----------------------------------------------------------------------===//

const Node *NodeBuilder::get(Value tensor, const Index &index,
                             const Node *guard) {
  context = tensor.getContext();
  const SmallVector<Poly> *strides = getStrides(tensor);
  if (Value through = lookThroughFusion(tensor); !strides && through != tensor)
    return get(through, index, guard);

  const Node *&node = elements[{{tensor.getAsOpaquePointer(), guard},
                                {index.begin(), index.end()}}];
  if (node)
    return node;
  Poly count = getProduct(sizes.getSizes(tensor));
  if (!llvm::is_contained(kernel.tensorSizes, count))
    kernel.tensorSizes.push_back(count);
  node = strides ? buildLoad(tensor, *strides, index, guard)
                 : build(cast<OpResult>(tensor), index, guard);
  return node;
}

const Node *NodeBuilder::build(OpResult result, const Index &index,
                               const Node *guard) {
  Operation *op = result.getOwner();
  Type type = getElementTypeOrSelf(result);
  if (op->hasTrait<Rearranges>())
    return get(op->getOperand(0), getOperandIndex(op, index), guard);
  if (isa<ComplexType>(type) ||
      llvm::any_of(op->getOperands(), [](Value operand) {
        return isa<ComplexType>(getElementTypeOrSelf(operand));
      }))
    return reject(result, "is complex: run --nvprims-expand-complex first");
  if (getReducedAxes(op))
    return buildReduction(result, index, guard);
  if (op->hasTrait<Pointwise>() && isa<NVPrimsDialect>(op->getDialect())) {
    Node node{.kind = Kind::Elementwise, .type = type, .op = op->getName()};
    for (Value operand : op->getOperands())
      node.operands.push_back(get(operand, index, guard));
    if (isa<DivOp, FmodOp, RemainderOp>(op) && type.isInteger()) {
      node.guard = guard;
      auto divisor = dyn_cast_or_null<IntegerAttr>(node.operands[1]->constant);
      if (!divisor || divisor.getValue().isZero())
        node.checks = op;
    }
    return create(node);
  }

  return TypeSwitch<Operation *, const Node *>(op)
      .Case([&](FullOp full) {
        return create({.kind = Kind::Constant,
                       .type = type,
                       .constant = full.getValue()});
      })
      .Case([&](IotaOp iota) {
        return create(
            {.kind = Kind::Index, .type = type, .index = index[iota.getDim()]});
      })
      .Case([&](FromIndexOp from) {
        return create({.kind = Kind::Index,
                       .type = type,
                       .index = sizes.getIndex(from.getInput())});
      })
      .Case([&](PhiloxRandLikeOp random) {
        return create({.kind = Kind::Random,
                       .type = type,
                       .operands = {get(random.getSeed(), {})},
                       .index = linearize(index, sizes.getSizes(result)),
                       .offset = random.getOffsetAttr().getInt()});
      })
      .Case([&](GatherOp gather) {
        Index from = index;
        auto [position, valid] =
            check(op, get(gather.getIndex(), index, guard),
                  sizes.getSizes(gather.getInput())[gather.getDim()], guard);
        from[gather.getDim()] = position;
        return get(gather.getInput(), from, valid);
      })
      .Case([&](PadOp) { return buildPad(op, index, guard); })
      .Case([&](CatOp) { return buildCat(op, index, guard); })
      .Default([&](Operation *) {
        return reject(result, "cannot be part of this kernel");
      });
}

NodeBuilder::Index NodeBuilder::getOperandIndex(Operation *op, Index index) {
  Index from = sizes.getSizes(op->getOperand(0));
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
          position = position * step + sizes.getIndex(offset);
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
        // The others keep the row-major order.
        return kernel.context.delinearize(
            linearize(index, sizes.getSizes(op->getResult(0))), from);
      });
}

const Node *NodeBuilder::buildPad(Operation *op, Index index,
                                  const Node *guard) {
  auto pad = cast<PadOp>(op);
  Index from = sizes.getSizes(pad.getInput()), to = sizes.getSizes(pad);
  const Node *fill = get(pad.getValue(), {}, guard);
  if (getProduct(from) == 0)
    return fill;
  const Node *inside = nullptr;
  for (auto [position, size, padded, low, interior] :
       llvm::zip(index, from, to, pad.getMixedLow(), pad.getInterior())) {
    if (size == padded)
      continue;
    Poly shifted = position - sizes.getIndex(low);
    position = kernel.context.floorDiv(shifted, interior + 1);
    inside = conjoin(inside, getInRange(position, size));
    inside =
        conjoin(inside, getInRange(shifted - position * (interior + 1), 1));
  }
  const Node *value = get(pad.getInput(), index, conjoin(guard, inside));
  return inside ? apply<WhereOp>({inside, value, fill}) : value;
}

const Node *NodeBuilder::buildCat(Operation *op, Index index,
                                  const Node *guard) {
  auto cat = cast<CatOp>(op);
  Poly &position = index[cat.getDim()];
  const Node *value = nullptr;
  for (Value input : cat.getInputs()) {
    Poly size = sizes.getSizes(input)[cat.getDim()];
    bool isMissed = size == 0 || (position - size).isNonNegative() ||
                    (-1 - position).isNonNegative();
    if (!isMissed) {
      const Node *inside = getInRange(position, size);
      const Node *piece = get(input, index, conjoin(guard, inside));
      value = value && inside ? apply<WhereOp>({inside, piece, value}) : piece;
    }
    position = position - size;
  }
  return value ? value : getConstant(getElementTypeOrSelf(cat.getType()), 0);
}

const Node *NodeBuilder::buildReduction(OpResult result, const Index &index,
                                        const Node *guard) {
  Operation *op = result.getOwner();
  Value input = op->getOperand(0);
  Type type = getComputeType(getElementTypeOrSelf(input));
  Index inputSizes = sizes.getSizes(input);
  SmallVector<int64_t> reduced =
      getReducedAxes(op).value_or(SmallVector<int64_t>());
  Index rowSizes = llvm::map_to_vector(
      reduced, [&](int64_t axis) { return inputSizes[axis]; });
  Poly count = getProduct(rowSizes);

  // An unrolled reduction visits each of its points. Any other has one, which
  // the loops move along the current row.
  bool unrolled = isUnrolledReduction(op);
  SmallVector<Index> points;
  if (unrolled) {
    for (int64_t i : llvm::seq(count.getConstant().value_or(0))) {
      Index &point = points.emplace_back(index);
      for (auto [axis, position] :
           llvm::zip(reduced, kernel.context.delinearize(i, rowSizes)))
        point.insert(point.begin() + axis, position);
    }
  } else {
    Index resultSizes = sizes.getSizes(result);
    if (kernel.serial || kernel.getExtent(kernel.getAxes(true)) != count ||
        linearize(index, resultSizes) !=
            linearize(getIndex(result, true, false), resultSizes))
      return reject(result, "is used outside the row that it reduces");
    points.push_back(getIndex(input, true, true));
    guard = nullptr;
  }

  using Element = function_ref<const Node *(const Node *, const Index &)>;
  auto reduce = [&](Combiner combiner, Element element = nullptr) {
    const Node *total = nullptr;
    if (unrolled && (combiner == Combiner::Sum || combiner == Combiner::Prod))
      total = getConstant(type, combiner == Combiner::Prod ? 1 : 0);
    for (const Index &point : points) {
      const Node *x = convert(get(input, point, guard), type);
      x = element ? element(x, point) : x;
      if (!unrolled)
        return create({.kind = Kind::Reduce,
                       .type = x->type,
                       .operands = {x},
                       .combiner = combiner});
      total = !total                       ? x
              : combiner == Combiner::Sum  ? apply<AddOp>({total, x})
              : combiner == Combiner::Prod ? apply<MulOp>({total, x})
              : combiner == Combiner::Max  ? apply<MaximumOp>({total, x})
                                           : apply<MinimumOp>({total, x});
    }
    return total;
  };
  Type i1 = IntegerType::get(context, 1), i64 = IntegerType::get(context, 64);
  auto getNumber = [&](const Poly &value, Type width) {
    return create({.kind = Kind::Index, .type = width, .index = value});
  };

  // The first position that holds the maximum. If that is NaN, it equals none.
  auto buildArgmax = [&] {
    const Node *greatest = reduce(Combiner::Max);
    Type width = count.getConstant().value_or(INT64_MAX) < INT32_MAX
                     ? IntegerType::get(context, 32)
                     : i64;
    return reduce(Combiner::Min, [&](const Node *x, const Index &point) {
      const Node *found = apply<BitwiseOrOp>(
          {apply<EqOp>({x, greatest}, i1), apply<NeOp>({x, x}, i1)});
      return apply<WhereOp>({found, getNumber(point[reduced[0]], width),
                             getNumber(count, width)});
    });
  };

  // Two passes. The deviations from the first pass's mean sum to its rounding
  // error, which corrects both results.
  auto buildMoment = [&](double correction) {
    const Node *n = convert(getNumber(count, i64), type);
    const Node *mean = apply<DivOp>({reduce(Combiner::Sum), n});
    auto deviate = [&](const Node *x, const Index &) {
      return apply<SubOp>({x, mean});
    };
    const Node *residue = reduce(Combiner::Sum, deviate);
    const Node *error = apply<DivOp>({residue, n});
    if (result.getResultNumber() == 1)
      return apply<WhereOp>(
          {apply<IsFiniteOp>(error, i1), apply<AddOp>({mean, error}), mean});
    const Node *squares =
        reduce(Combiner::Sum, [&](const Node *x, const Index &point) {
          return apply<MulOp>({deviate(x, point), deviate(x, point)});
        });
    const Node *zero = getConstant(type, 0);
    squares = apply<WhereOp>(
        {apply<IsFiniteOp>(squares, i1),
         apply<SubOp>({squares, apply<MulOp>({residue, error})}), squares});
    const Node *freedom = apply<SubOp>({n, getConstant(type, correction)});
    return apply<DivOp>(
        {apply<MaximumOp>({squares, zero}), apply<MaximumOp>({freedom, zero})});
  };

  const Node *value =
      TypeSwitch<Operation *, const Node *>(op)
          .Case([&](SumOp) { return reduce(Combiner::Sum); })
          .Case([&](ProdOp) { return reduce(Combiner::Prod); })
          .Case([&](AmaxOp) { return reduce(Combiner::Max); })
          .Case([&](AminOp) { return reduce(Combiner::Min); })
          .Case<VarOp, VarMeanOp>([&](auto variance) {
            return buildMoment(variance.getCorrection().convertToDouble());
          })
          .Default([&](Operation *) { return buildArgmax(); });
  return convert(value, getElementTypeOrSelf(result));
}
