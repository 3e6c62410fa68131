//===- Partition.cpp - A joint function into forward and backward ---------===//

#include "Dialect/NVPrims/IR/NestedModules.h"
#include "JointGraph.h"
#include "mlir/IR/IRMapping.h"
#include "nvprims/Dialect/NVPrims/IR/NVPrims.h"
#include "nvprims/Dialect/NVPrims/Transforms/Passes.h"

#include <cmath>

namespace mlir::nvprims {
#define GEN_PASS_DEF_PARTITIONPASS
#include "nvprims/Dialect/NVPrims/Transforms/Passes.h.inc"
} // namespace mlir::nvprims

using namespace mlir;
using namespace mlir::nvprims;
using Node = JointGraph::Node;

/// On backward: the number, in the joint function, of each value that it takes
/// from forward. Arguments are counted first, and then the results of each op.
constexpr StringLiteral kSavedAttrName = "nvprims.saved";

namespace {
/// Builds a function from some of a joint function's ops.
class HalfBuilder {
public:
  HalfBuilder(const JointGraph &graph, StringRef name, ValueRange arguments)
      : joint(graph.function), builder(joint) {
    for (const Node &node : graph.nodes)
      nodes[node.op] = &node;
    function =
        func::FuncOp::create(builder, joint.getLoc(), name,
                             builder.getFunctionType(arguments.getTypes(), {}));
    function.setVisibility(joint.getVisibility());
    builder.setInsertionPointToStart(function.addEntryBlock());
    mapping.map(arguments, function.getArguments());
    for (auto [index, value] : llvm::enumerate(arguments))
      if (auto argument = dyn_cast<BlockArgument>(value))
        function.setArgAttrs(index,
                             joint.getArgAttrDict(argument.getArgNumber()));
  }

  /// Copies `node`, after whatever it needs that is not there yet.
  void add(const Node &node) {
    SmallVector<const Node *> stack = {&node};
    while (!stack.empty()) {
      const Node *top = stack.back();
      size_t depth = stack.size();
      for (Value input : llvm::reverse(top->inputs))
        if (!mapping.contains(input))
          stack.push_back(nodes.at(input.getDefiningOp()));
      if (stack.size() > depth)
        continue;
      stack.pop_back();
      if (mapping.contains(top->op))
        continue;
      Operation *copy = builder.clone(*top->op, mapping);
      for (StringRef name :
           {kRecomputeAttrName, kPhaseAttrName, kTransientAttrName})
        copy->removeAttr(name);
    }
  }

  /// Returns `results`, of which the first `count` are those of the joint
  /// function from `first` on.
  func::FuncOp finish(ValueRange results, unsigned first, unsigned count) {
    SmallVector<Value> values;
    for (Value result : results) {
      if (!mapping.contains(result))
        add(*nodes.at(result.getDefiningOp()));
      values.push_back(mapping.lookup(result));
    }
    func::ReturnOp::create(builder, joint.front().back().getLoc(), values);
    function.setType(builder.getFunctionType(function.getArgumentTypes(),
                                             results.getTypes()));
    for (unsigned index : llvm::seq(count))
      function.setResultAttrs(index, joint.getResultAttrDict(first + index));
    return function;
  }

private:
  func::FuncOp joint, function;
  OpBuilder builder;
  IRMapping mapping;
  DenseMap<Operation *, const Node *> nodes;
};
} // namespace

static void buildForward(const JointGraph &graph, StringRef name,
                         ArrayRef<Value> extraResults) {
  SmallVector<Value> results = graph.getForwardResults();
  llvm::append_range(results, extraResults);
  DenseSet<Value> needed(llvm::from_range, results);
  SmallVector<const Node *> nodes;
  for (const Node &node : llvm::reverse(graph.nodes)) {
    if (node.placement == JointGraph::Placement::Backward ||
        (!node.hasEffects &&
         llvm::none_of(node.op->getResults(),
                       [&](Value result) { return needed.contains(result); })))
      continue;
    nodes.push_back(&node);
    needed.insert_range(node.inputs);
  }
  HalfBuilder forward(graph, name, graph.getForwardArguments());
  for (const Node *node : llvm::reverse(nodes))
    forward.add(*node);
  forward.finish(results, 0, graph.forwardResults);
}

/// Each recomputation comes as late as it can, so that it lives briefly.
static func::FuncOp buildBackward(const JointGraph &graph, StringRef name,
                                  ArrayRef<Value> saved) {
  SmallVector<Value> arguments(saved);
  llvm::append_range(arguments, graph.getTangents());
  HalfBuilder backward(graph, name, arguments);
  for (const Node &node : graph.nodes)
    if (node.placement == JointGraph::Placement::Backward)
      backward.add(node);
  ValueRange results = graph.getBackwardResults();
  return backward.finish(results, graph.forwardResults, results.size());
}

static SmallVector<int64_t> getNumbers(Block &body, ArrayRef<Value> values) {
  DenseMap<Value, int64_t> numbers;
  for (Value argument : body.getArguments())
    numbers.try_emplace(argument, numbers.size());
  for (Operation &op : body)
    for (Value result : op.getResults())
      numbers.try_emplace(result, numbers.size());
  return llvm::map_to_vector(values,
                             [&](Value value) { return numbers.at(value); });
}

namespace {
struct Partition : nvprims::impl::PartitionPassBase<Partition> {
  using Base::Base;

  LogicalResult split(func::FuncOp joint) {
    ModuleOp module = getOperation();
    std::string forwardName = (joint.getName() + "_forward").str();
    std::string backwardName = (joint.getName() + "_backward").str();
    if (module.lookupSymbol(forwardName) || module.lookupSymbol(backwardName))
      return joint.emitOpError("cannot be split: the names are taken");
    if (!SymbolTable::symbolKnownUseEmpty(joint, module))
      return joint.emitOpError("cannot be split: it is called");
    FailureOr<JointGraph> graph = JointGraph::get(joint);
    if (failed(graph))
      return failure();

    // The caller still has the arguments that forward leaves alone, so forward
    // returns only the rest.
    SmallVector<Value> saved, returned;
    for (Value value : chooseSavedValues(*graph, memoryBudget, dynamicSize)) {
      bool isKept =
          isa<BlockArgument>(value) && !graph->overwritten.contains(value);
      (isKept ? saved : returned).push_back(value);
    }
    llvm::append_range(saved, returned);
    buildForward(*graph, forwardName, returned);
    func::FuncOp backward = buildBackward(*graph, backwardName, saved);
    for (size_t index : llvm::seq(saved.size() - returned.size(), saved.size()))
      backward.setArgAttrs(index, DictionaryAttr());
    backward->setAttr(kSavedAttrName,
                      DenseI64ArrayAttr::get(&getContext(),
                                             getNumbers(joint.front(), saved)));
    joint.erase();
    return success();
  }

  void runOnOperation() override {
    if (std::isnan(memoryBudget) || memoryBudget < 0 || memoryBudget > 1 ||
        dynamicSize < 1) {
      emitError(getOperation().getLoc(),
                "--nvprims-partition needs a memory-budget from 0 to 1 and a "
                "positive dynamic-size");
      return signalPassFailure();
    }
    if (failed(refuseNestedModules(getOperation())))
      return signalPassFailure();
    for (auto function : llvm::to_vector(getOperation().getOps<func::FuncOp>()))
      if (function->hasAttr(kJointAttrName) && failed(split(function)))
        return signalPassFailure();
  }
};
} // namespace
