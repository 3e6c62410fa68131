//===- MakeReductionsOnline.cpp - Two passes over a row as one ------------===//
//
// The second pass of a softmax or a variance measures each element from what
// the first found. A tuple that measures from its own maximum or mean, and is
// corrected whenever two tuples meet, gives the same sums in the first pass.
//
//===----------------------------------------------------------------------===//

#include "Dialect/NVPrims/IR/Builders.h"
#include "KernelGen/ScalarBuilder.h"
#include "KernelGen/Transforms/Online.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "nvprims/KernelGen/Passes.h"

#include <cmath>

namespace mlir::nvprims {
#define GEN_PASS_DEF_MAKEREDUCTIONSONLINEPASS
#include "nvprims/KernelGen/Passes.h.inc"
} // namespace mlir::nvprims

using namespace mlir;
using namespace mlir::nvkernel;
using namespace mlir::nvprims;
using Tuple = ScalarBuilder::Tuple;

namespace {
/// sum(f(element - reference)), where `reference` follows from `first`: the
/// maximum of the elements for an exponential, and else their sum.
struct RelativeSum {
  enum { Exponential, Linear, Square } f;
  ReductionOp sum, first;
  Value element, reference;
};
} // namespace

template <typename Primitive>
static bool reducesBy(ReductionOp reduce) {
  ApplyOp combiner = reduce ? getSoleCombiner(reduce) : nullptr;
  return combiner && combiner.applies<Primitive>();
}

static std::optional<RelativeSum> match(const Kernel &kernel, ReductionOp sum) {
  Value term = sum.getInputs()[0];
  if (!reducesBy<AddOp>(sum) || !isa<FloatType>(term.getType()))
    return std::nullopt;
  RelativeSum found{RelativeSum::Linear, sum, {}, {}, {}};
  if (ApplyOp outer = matchApply<ExpOp, MulOp>(term);
      outer && llvm::all_equal(outer.getInputs())) {
    found.f =
        outer.applies<ExpOp>() ? RelativeSum::Exponential : RelativeSum::Square;
    term = outer.getInputs()[0];
  }
  ApplyOp difference = matchApply<SubOp>(term);
  if (!difference)
    return std::nullopt;
  found.element = difference.getInputs()[0];
  Value source = found.reference = difference.getInputs()[1];
  bool isExp = found.f == RelativeSum::Exponential;
  // A masked softmax replaces a maximum of minus infinity.
  if (ApplyOp step =
          isExp ? matchApply<WhereOp>(source) : matchApply<DivOp>(source))
    source = isExp ? step.getInputs().back() : step.getInputs().front();
  else if (!isExp)
    return std::nullopt;
  found.first = source.getDefiningOp<ReductionOp>();
  if (!(isExp ? reducesBy<MaximumOp> : reducesBy<AddOp>)(found.first) ||
      found.first.getInputs()[0] != found.element ||
      kernel.getStage(found.element) != 0 ||
      kernel.getAxesOf(found.reference) != kernel.getAxesOf(source))
    return std::nullopt;
  return found;
}

/// Returns the reductions of the second pass if all can go, and else none.
static SmallVector<RelativeSum> findSums(const Kernel &kernel) {
  SmallVector<RelativeSum> sums;
  for (Operation *sum : kernel.getReductions(/*stage=*/1)) {
    std::optional<RelativeSum> found = match(kernel, cast<ReductionOp>(sum));
    if (!found)
      return {};
    sums.push_back(*found);
  }
  return sums;
}

bool nvprims::canMakeOnline(const Kernel &kernel) {
  return !findSums(kernel).empty();
}

/// (maximum, sum of exp(element - maximum)). Only the lesser side is scaled.
static Tuple combineExponentials(ScalarBuilder &s, ValueRange a, ValueRange b,
                                 bool approximate) {
  Value distance = s.apply<AbsOp>(s.apply<SubOp>(a[0], b[0]));
  Type type = distance.getType();
  Value scale =
      s.apply(ExpOp::getOperationName(), s.apply<NegOp>(distance), type,
              /*checked=*/false, /*guard=*/{}, approximate);
  // Equal infinities have no distance.
  scale = s.apply<WhereOp>(s.apply<EqOp>(a[0], b[0]), s.getConstant(type, 1),
                           scale);
  Value leads = s.apply<GeOp>(a[0], b[0]);
  Value greater = s.apply<WhereOp>(leads, a[1], b[1]);
  Value lesser = s.apply<WhereOp>(leads, b[1], a[1]);
  return {s.apply<MaximumOp>(a[0], b[0]),
          s.apply<AddOp>(greater, s.apply<MulOp>(lesser, scale))};
}

/// (count, mean, sum of (element - mean)^2), after Welford and Chan.
static Tuple combineMoments(ScalarBuilder &s, ValueRange a, ValueRange b) {
  Value count = s.apply<AddOp>(a[0], b[0]);
  Value share = s.apply<DivOp>(
      b[0], s.apply<MaximumOp>(count, s.getConstant(count.getType(), 1)));
  Value distance = s.apply<SubOp>(b[1], a[1]);
  auto addProduct = [&](Value sum, Value factor) {
    auto roughly = [&](StringRef primitive, ValueRange inputs) {
      return s.apply(primitive, inputs, sum.getType(), /*checked=*/false,
                     /*guard=*/{}, /*approximate=*/true);
    };
    return roughly(
        AddOp::getOperationName(),
        {sum, roughly(MulOp::getOperationName(), {distance, factor})});
  };
  Value mean = addProduct(a[1], share);
  Value weighed = s.apply<MulOp>(distance, s.apply<MulOp>(share, a[0]));
  return {count, mean, addProduct(s.apply<AddOp>(a[2], b[2]), weighed)};
}

/// Returns the tuple that now gives the sum.
static ValueRange makeOnline(ScalarBuilder &s, RelativeSum found) {
  auto [f, sum, first, element, reference] = found;
  Type type = element.getType();
  s.b.setInsertionPoint(first);
  s.b.setLoc(s.b.getFusedLoc({first.getLoc(), sum.getLoc()}));
  Value zero = s.getConstant(type, 0), one = s.getConstant(type, 1);
  Attribute nothing = getElementAttr(type, 0);
  bool isExp = f == RelativeSum::Exponential;
  // Only a sum with a negative zero folds away.
  ValueRange tuple =
      isExp
          ? s.combine(/*scan=*/false, {element, one}, sum.getAxes(),
                      {getElementAttr(type, -HUGE_VAL), nothing},
                      [&](ScalarBuilder &inside, ValueRange a, ValueRange b) {
                        auto term =
                            found.sum.getInputs()[0].getDefiningOp<ApplyOp>();
                        return combineExponentials(inside, a, b,
                                                   term.getApproximate());
                      })
          : s.combine(/*scan=*/false, {one, element, s.getConstant(type, -0.0)},
                      sum.getAxes(), {nothing, nothing, nothing},
                      combineMoments);

  // Now measure from the reference instead. An empty row has none.
  s.b.setInsertionPoint(sum);
  Value weight = tuple[isExp ? 1 : 0], centre = tuple[isExp ? 0 : 1];
  Value shift = s.apply<WhereOp>(s.apply<EqOp>(weight, zero), zero,
                                 s.apply<SubOp>(centre, reference));
  Value total = s.apply<MulOp>(weight, isExp ? s.apply<ExpOp>(shift) : shift);
  if (f == RelativeSum::Square)
    total = s.apply<AddOp>(tuple[2], s.apply<MulOp>(total, shift));
  sum->replaceAllUsesWith(ValueRange(total));
  return tuple;
}

namespace {
struct MakeReductionsOnlinePass
    : nvprims::impl::MakeReductionsOnlinePassBase<MakeReductionsOnlinePass> {
  void runOnOperation() override {
    for (KernelOp op : getOperation().getOps<KernelOp>()) {
      if (!op.getSchedule() || !op.getScheduleAttr().getOnline())
        continue;
      // Sums with one first reduction share their tuple.
      std::map<Operation *, ScalarBuilder> builders;
      DenseMap<Value, Value> maxima;
      for (RelativeSum sum : findSums(Kernel(op))) {
        auto entry = builders.try_emplace(sum.first, op.getLoc(), op.getBody());
        ValueRange tuple = makeOnline(entry.first->second, sum);
        if (sum.f == RelativeSum::Exponential)
          maxima[sum.first.getResult(0)] = tuple[0];
      }
      for (auto [maximum, replacement] : maxima)
        maximum.replaceAllUsesWith(replacement);
      eraseDeadOps(op);
    }
  }
};
} // namespace
