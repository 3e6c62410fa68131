//===- SplitConstants.cpp - Work on weights, done once --------------------===//

#include "Dialect/NVPrims/IR/Faults.h"
#include "Dialect/NVPrims/IR/FunctionAttributes.h"
#include "Dialect/NVPrims/IR/SizeRule.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/Transforms/WalkPatternRewriteDriver.h"
#include "nvprims/Dialect/NVPrims/Transforms/Passes.h"

namespace mlir::nvprims {
#define GEN_PASS_DEF_SPLITCONSTANTSPASS
#include "nvprims/Dialect/NVPrims/Transforms/Passes.h.inc"
} // namespace mlir::nvprims

using namespace mlir;
using namespace mlir::nvprims;

/// A value that holds more elements than it is made from is stored only up to
/// this size: a table of sines, but no outer product that a kernel can form.
constexpr int64_t kMaxExpandedElements = int64_t{1} << 14;

static int64_t getElements(Value value) {
  return getTensorType(value).getNumElements();
}

/// Bounds the search for a dot.
constexpr int64_t kMaxFormulaOps = 32;

static bool hasStaticShape(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  return tensor && tensor.hasStaticShape();
}

/// Whether some op reads `value` that cannot compute it in its own kernel.
static bool mustReachMemory(Value value) {
  return llvm::any_of(value.getUsers(), [](Operation *user) {
    return user->hasTrait<Rearranges>()
               ? mustReachMemory(user->getResult(0))
               : !isa_and_nonnull<NVPrimsDialect>(user->getDialect());
  });
}

/// Whether `value` is, or goes into, the operand that a dot computes itself.
static bool feedsDot(Value value) {
  SetVector<Value> reached;
  reached.insert(value);
  for (size_t next = 0; next < reached.size(); ++next)
    for (OpOperand &use : reached[next].getUses()) {
      Operation *user = use.getOwner();
      if (user->hasTrait<Rearranges>() || user->hasTrait<Pointwise>())
        reached.insert(user->getResult(0));
      else if (!isa<DotOp>(user) || use.getOperandNumber() != 1)
        return false;
      if (std::ssize(reached) > kMaxFormulaOps)
        return false;
    }
  return true;
}

namespace {
/// The ops of a function that depend on constants alone.
class ConstantOps {
public:
  explicit ConstantOps(func::FuncOp function) {
    for (BlockArgument argument : function.getArguments())
      if (isConstantArgument(argument) && hasStaticShape(argument.getType()))
        addStored(argument);
    function.walk<WalkOrder::PreOrder>([&](Operation *op) {
      // What a branch guards against must not fail before the branch.
      if (op->getParentOp() == function || !mayFail(op))
        visit(op);
      return op != function && op->hasTrait<OpTrait::IsIsolatedFromAbove>()
                 ? WalkResult::skip()
                 : WalkResult::advance();
    });
  }

  bool contains(Operation *op) const { return ops.contains(op); }
  ArrayRef<Operation *> getOps() const { return ops.getArrayRef(); }

  /// Whether reading `value` from memory beats computing it in each call.
  bool isWorthStoring(Value value) const {
    Operation *op = value.getDefiningOp();
    if (isa<ConstantOp>(op) || op->hasTrait<Rearranges>())
      return false;
    int64_t read = reads.at(value), elements = getElements(value);
    if (elements <= kMaxExpandedElements && !feedsDot(value))
      return read > 0;
    return read == elements && (!isWidened(value) || mustReachMemory(value));
  }

private:
  /// Whether its elements are wider than those of each whole tensor that it is
  /// computed from.
  bool isWidened(Value value) const {
    return getByteWidth(getElementTypeOrSelf(value)) > widths.at(value);
  }

  void visit(Operation *op) {
    if (!isa<SizeRuleOpInterface>(op) || !isMemoryEffectFree(op) ||
        !llvm::all_of(op->getResultTypes(), hasStaticShape) ||
        !llvm::all_of(op->getOperands(),
                      [&](Value operand) { return reads.contains(operand); }))
      return;
    ops.insert(op);
    int64_t read = 0;
    for (Value operand : op->getOperands())
      read = std::min(read + reads.at(operand), int64_t{1} << kMaxElementsLog2);
    bool isStoredAnyway =
        isa<ConstantOp>(op) || !isa<RecomputableOpInterface>(op) ||
        (isa<PadOp>(op) && read >= getElements(op->getOperand(0)));
    for (Value result : op->getResults()) {
      addStored(result);
      if (isStoredAnyway)
        continue;
      reads[result] = std::min(read, getElements(result));
      int64_t width = 0;
      for (Value operand : op->getOperands())
        if (reads.at(operand) >= getElements(result))
          width = std::max(width, widths.at(operand));
      if (width != 0)
        widths[result] = std::min(width, widths[result]);
    }
  }

  void addStored(Value value) {
    reads[value] = getElements(value);
    widths[value] = getByteWidth(getElementTypeOrSelf(value));
  }

  SetVector<Operation *> ops;
  /// The stored elements that computing each value reads, at most its own.
  DenseMap<Value, int64_t> reads;
  /// The bytes of each of those elements, at most its own.
  DenseMap<Value, int64_t> widths;
};
} // namespace

/// Returns the values to compute once, and adds the ops that stay to `staying`.
static SmallVector<Value> chooseStored(const ConstantOps &constants,
                                       DenseSet<Operation *> &staying) {
  SmallVector<Value> stored;
  for (Operation *op : llvm::reverse(constants.getOps())) {
    for (Value result : llvm::reverse(op->getResults())) {
      if (llvm::none_of(result.getUsers(), [&](Operation *user) {
            return !constants.contains(user) || staying.contains(user);
          }))
        continue;
      if (constants.isWorthStoring(result))
        stored.push_back(result);
      else
        staying.insert(op);
    }
  }
  std::reverse(stored.begin(), stored.end());
  return stored;
}

static std::string getFreeName(func::FuncOp function) {
  std::string name = (function.getName() + "_constants").str();
  while (SymbolTable::lookupSymbolIn(function->getParentOp(), name))
    name += "_";
  return name;
}

static LogicalResult splitConstants(func::FuncOp function,
                                    PatternRewriter &rewriter) {
  if (!function.isPublic() || !function.getBody().hasOneBlock() ||
      !function->getParentOp()->hasTrait<OpTrait::SymbolTable>())
    return rewriter.notifyMatchFailure(function, "is no entry point");
  ConstantOps constants(function);
  DenseSet<Operation *> staying;
  SmallVector<Value> stored = chooseStored(constants, staying);
  if (stored.empty())
    return rewriter.notifyMatchFailure(function, "has nothing to do once");

  DenseSet<Value> needed(stored.begin(), stored.end());
  SmallVector<Operation *> moved;
  for (Operation *op : llvm::reverse(constants.getOps())) {
    if (llvm::none_of(op->getResults(),
                      [&](Value result) { return needed.contains(result); }))
      continue;
    moved.push_back(op);
    needed.insert_range(op->getOperands());
  }
  SmallVector<Value> inputs;
  SmallVector<DictionaryAttr> attributes;
  for (BlockArgument argument : function.getArguments()) {
    if (!needed.contains(argument))
      continue;
    inputs.push_back(argument);
    attributes.push_back(function.getArgAttrDict(argument.getArgNumber()));
  }

  Location loc = function.getLoc();
  rewriter.setInsertionPoint(function);
  auto callee = func::FuncOp::create(
      rewriter, loc, getFreeName(function),
      rewriter.getFunctionType(TypeRange(ValueRange(inputs)),
                               TypeRange(ValueRange(stored))),
      ArrayRef<NamedAttribute>(), attributes);
  callee.setPrivate();
  rewriter.setInsertionPointToStart(callee.addEntryBlock());
  IRMapping mapping;
  mapping.map(inputs, callee.getArguments());
  for (Operation *op : llvm::reverse(moved))
    rewriter.clone(*op, mapping);
  func::ReturnOp::create(rewriter, loc,
                         llvm::map_to_vector(stored, [&](Value value) {
                           return mapping.lookup(value);
                         }));
  rewriter.moveOpAfter(callee, function);

  rewriter.setInsertionPointToStart(&function.front());
  auto call = CallOnceOp::create(rewriter, loc, callee.getResultTypes(),
                                 callee.getName(), inputs);
  rewriter.replaceAllUsesWith(stored, call.getResults());
  for (Operation *op : llvm::reverse(constants.getOps()))
    if (op->use_empty())
      rewriter.eraseOp(op);
  return success();
}

void nvprims::populateSplitConstantsPatterns(RewritePatternSet &patterns) {
  patterns.add(splitConstants);
}

namespace {
struct SplitConstants : nvprims::impl::SplitConstantsPassBase<SplitConstants> {
  void runOnOperation() override {
    RewritePatternSet patterns(&getContext());
    populateSplitConstantsPatterns(patterns);
    walkAndApplyPatterns(getOperation(), std::move(patterns));
  }
};
} // namespace
