//===- SpecializeKernels.cpp - Kernels for likely sizes -------------------===//

#include "KernelGen/GPU/GpuSchedule.h"
#include "KernelGen/Integers.h"
#include "KernelGen/Kernel.h"
#include "KernelGen/ScalarBuilder.h"
#include "KernelGen/Transforms/OrderAxes.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "nvprims/KernelGen/Passes.h"
#include "llvm/ADT/MapVector.h"

namespace mlir::nvprims {
#define GEN_PASS_DEF_SPECIALIZEKERNELSPASS
#include "nvprims/KernelGen/Passes.h.inc"
} // namespace mlir::nvprims

using namespace mlir;
using namespace mlir::nvkernel;
using namespace mlir::nvprims;

/// A dynamic axis is scheduled as a long one. Innermost axes of 3 to 64
/// elements then took two to seven times as long as static ones, and softmax
/// over 256 took a quarter longer.
constexpr int64_t kShortAxis = 256;
/// Rows of a dynamic number are not split, so this few would leave cores idle.
constexpr int64_t kFewRows = 7;
/// The CPU splits columns of dynamic height, which costs one more write and
/// read of each result.
constexpr int64_t kShortColumn = 32;

namespace {

/// Folds a host program's scalars, given values for some of its arguments.
class Assumptions {
public:
  /// Returns the values of the symbols of `launch`, where they are known.
  SmallVector<std::optional<int64_t>> getSymbols(LaunchOp launch) {
    return llvm::map_to_vector(launch.getSymbols(), [&](Value symbol) {
      auto number = dyn_cast_or_null<IntegerAttr>(fold(symbol));
      return number ? std::optional(number.getInt()) : std::nullopt;
    });
  }

  /// Takes from `all` the arguments that `value` is computed from.
  void take(Value value, const Assumptions &all) {
    SetVector<Value> sources(llvm::from_range, ValueRange(value));
    for (size_t i = 0; i < sources.size(); ++i) {
      if (Operation *op = sources[i].getDefiningOp())
        sources.insert_range(op->getOperands());
      else if (Attribute known = all.arguments.lookup(sources[i]))
        arguments.insert({sources[i], known});
    }
  }

  llvm::MapVector<Value, Attribute> arguments;

private:
  Attribute fold(Value value) {
    Operation *op = value.getDefiningOp();
    if (!op || !isa<arith::ArithDialect>(op->getDialect()))
      return arguments.lookup(value);
    if (auto found = folded.find(value); found != folded.end())
      return found->second;
    auto operands = llvm::map_to_vector(
        op->getOperands(), [&](Value operand) { return fold(operand); });
    SmallVector<OpFoldResult> results;
    Attribute result;
    if (!llvm::is_contained(operands, nullptr) &&
        succeeded(op->fold(operands, results)) && results.size() == 1)
      result = isa<Value>(results[0]) ? fold(cast<Value>(results[0]))
                                      : cast<Attribute>(results[0]);
    return folded[value] = result;
  }

  DenseMap<Value, Attribute> folded;
};

} // namespace

static bool isSymbol(const Atom *atom) {
  return atom->kind == Atom::Kind::Size || atom->kind == Atom::Kind::Integer;
}

static auto replaceSymbols(ArrayRef<std::optional<int64_t>> values) {
  return [=](const Atom *atom) -> std::optional<Poly> {
    return isSymbol(atom) ? values[atom->number] : std::nullopt;
  };
}

/// Returns the likely values for which the kernel would be scheduled much
/// better, if there are any.
static Assumptions choose(LaunchOp launch, KernelOp op, Assumptions &likely) {
  Kernel kernel(op);
  SmallVector<std::optional<int64_t>> values = likely.getSymbols(launch);
  Assumptions chosen;
  auto getLikely = [&](const Poly &extent) {
    return kernel.indices.context.substitute(extent, replaceSymbols(values))
        .getConstant();
  };
  auto assumeIfAtMost = [&](const Poly &extent, int64_t limit) {
    if (getLikely(extent).value_or(INT64_MAX) <= limit)
      extent.walk([&](const Atom *atom) {
        if (isSymbol(atom))
          chosen.take(launch.getSymbols()[atom->number], likely);
      });
  };
  assumeIfAtMost(kernel.axes.back().getExtent(), kShortAxis);
  if (kernel.getNumStages() > 0)
    assumeIfAtMost(kernel.getNumRows(), kFewRows);
  if (kernel.getNumStages() > 0 && !kernel.getRoots(1).empty())
    assumeIfAtMost(kernel.getRowLength(), kMaxCachedRow);
  if (targetsCuda(op->getParentOfType<ModuleOp>())) {
    const Poly &width = kernel.axes.back().getExtent();
    if (kernel.axes.size() > 1 && getLikely(width).value_or(0) % kMaxLanes != 0)
      assumeIfAtMost(width, INT64_MAX);
  } else if (kernel.getNumStages() > 0) {
    assumeIfAtMost(kernel.getRowLength(), kShortColumn);
  }
  // An axis of one element would stay, and be taken for the innermost.
  for (std::optional<int64_t> value : chosen.getSymbols(launch))
    if (value.value_or(2) <= 1)
      return {};
  return chosen;
}

static void fixSymbols(KernelOp op, ArrayRef<std::optional<int64_t>> values) {
  Kernel kernel(op);
  auto replace = replaceSymbols(values);
  for (auto indexed : kernel.getOps<IndexedOpInterface>())
    kernel.indices.substitute(indexed, replace);
  auto fix = [&](const Poly &poly) {
    return kernel.indices.context.substitute(poly, replace);
  };
  llvm::BitVector removed(kernel.buffers.size());
  for (std::optional<int64_t> value : values)
    removed.push_back(value.has_value());
  kernel.indices.writeSignature(
      llvm::map_to_vector(kernel.buffers,
                          [&](auto &buffer) { return fix(buffer.span); }),
      llvm::map_to_vector(kernel.bounds, fix), removed);
}

/// Removes the tests that the fixed sizes have made true, as around padding.
static void dropTrueTests(KernelOp op) {
  Kernel kernel(op);
  DenseSet<Value> truths;
  for (Operation &inner : *op.getBody()) {
    if (auto test = dyn_cast<InRangeOp>(inner);
        test && kernel.getIndex(test).isBelow(kernel.getLimit(test)))
      truths.insert(test);
    if (auto load = dyn_cast<LoadOp>(inner);
        load && truths.contains(load.getGuard()))
      load.getGuardMutable().clear();
    auto apply = dyn_cast<ApplyOp>(inner);
    if (!apply || !apply.applies<BitwiseAndOp, WhereOp>())
      continue;
    ValueRange inputs = apply.getInputs();
    if (truths.contains(inputs[0]))
      apply.replaceAllUsesWith(inputs[1]);
    else if (inputs.size() == 2 && truths.contains(inputs[1]))
      apply.replaceAllUsesWith(inputs[0]);
  }
  eraseDeadOps(op);
}

static void specialize(LaunchOp launch, SymbolTable &table,
                       Assumptions &likely) {
  auto general = table.lookup<KernelOp>(launch.getKernel());
  if (launch.getSymbols().empty() || general.getSchedule())
    return;
  Assumptions chosen = choose(launch, general, likely);
  if (chosen.arguments.empty())
    return;
  SmallVector<std::optional<int64_t>> values = chosen.getSymbols(launch);
  KernelOp special = general.clone();
  special.setSymName((general.getSymName() + ".likely").str());
  table.insert(special, general->getIterator());
  fixSymbols(special, values);
  dropTrueTests(special);
  orderAxes(special);

  ImplicitLocOpBuilder b(launch.getLoc(), launch);
  Value holds = Integers(b, b.getI1Type()).get(1);
  for (auto [argument, value] : chosen.arguments)
    holds = b.createOrFold<arith::AndIOp>(
        holds, Integers(b, b.getI64Type())
                   .equal(argument, cast<IntegerAttr>(value).getInt()));
  auto branch = scf::IfOp::create(b, holds, /*withElseRegion=*/true);
  launch->moveBefore(branch.elseYield());
  SmallVector<Value> symbols;
  for (auto [symbol, value] : llvm::zip(launch.getSymbols(), values))
    if (!value)
      symbols.push_back(symbol);
  b.setInsertionPoint(branch.thenYield());
  LaunchOp::create(b, special.getSymName(), launch.getBuffers(), symbols,
                   launch.getBlameAttr());
}

namespace {
struct SpecializeKernelsPass
    : nvprims::impl::SpecializeKernelsPassBase<SpecializeKernelsPass> {
  void runOnOperation() override {
    SymbolTable table(getOperation());
    for (HostOp host : getOperation().getOps<HostOp>()) {
      if (!host.getLikely())
        continue;
      Assumptions likely;
      for (auto [argument, value] :
           llvm::zip(host.getBody()->getArguments(), *host.getLikely()))
        if (value > 0 && argument.getType().isInteger())
          likely.arguments[argument] =
              IntegerAttr::get(argument.getType(), value);
      host.removeLikelyAttr();
      host.walk([&](LaunchOp launch) { specialize(launch, table, likely); });
    }
  }
};
} // namespace
