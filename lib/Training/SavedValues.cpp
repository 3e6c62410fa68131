//===- SavedValues.cpp - The cheapest values to keep for backward ---------===//

#include "Analysis/ReductionShape.h"
#include "Dialect/NVPrims/IR/FunctionAttributes.h"
#include "FlowNetwork.h"
#include "JointGraph.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "nvprims/Dialect/NVTensor/IR/NVTensor.h"
#include "llvm/ADT/MapVector.h"

#include <cmath>
#include <numeric>

using namespace mlir;
using namespace mlir::nvprims;
using Capacity = FlowNetwork::Capacity;
using Placement = JointGraph::Placement;

// A capacity holds three criteria, each of which only breaks the ties of the
// one before: values to avoid, bytes, and the work of storing a value.
constexpr Capacity kPerAvoided = Capacity{1} << 100;
constexpr Capacity kPerByte = Capacity{1} << 24;
constexpr double kMaxBytes = 0x1p52;

/// The bytes of a value that forward would not otherwise store count this much
/// more. A norm then keeps its input and two statistics, and does not write a
/// tensor of that size to spare one of them.
constexpr double kExtraStore = 1.125;
/// So do those of arithmetic on sizes, whose relations backward should know.
constexpr double kDerivedSize = 64;

namespace {
/// The network has an edge for each value, which is cut if the value is saved.
/// An op on the sink's side runs in backward.
class Cutter {
public:
  Cutter(const JointGraph &graph, SizeAnalysis &sizes, int64_t dynamicSize)
      : graph(graph), sizes(sizes),
        dynamicSize(static_cast<double>(dynamicSize)) {
    unsigned calls = 0;
    for (const JointGraph::Node &node : graph.nodes) {
      if (node.placement == Placement::Backward)
        continue;
      early[node.op] = calls;
      calls +=
          isa_and_present<nvtensor::NVTensorDialect>(node.op->getDialect()) &&
          !isa<RecomputableOpInterface>(node.op);
    }
  }

  /// Recomputing a costly op counts as `bytesPerOperation` for each arithmetic
  /// operation in it. Without a price, none is recomputed.
  SmallVector<Value> cut(std::optional<double> bytesPerOperation) const;

  double getBytes(ArrayRef<Value> values) const {
    double bytes = 0;
    for (Value value : values)
      bytes += getBytes(value);
    return bytes;
  }

private:
  double getElements(Value value) const;
  double getBytes(Value value) const;
  double getOperations(const JointGraph::Node &node) const;
  bool isReadWhole(Value value) const;
  bool outlivesCall(Value value) const;
  Capacity getCapacity(Value value, Operation *producer) const;

  const JointGraph &graph;
  SizeAnalysis &sizes;
  double dynamicSize;
  /// The ops that may run in forward, by how many library calls precede them.
  DenseMap<Operation *, unsigned> early;
};
} // namespace

double Cutter::getElements(Value value) const {
  return std::min(kMaxBytes, sizes.getLikelyElements(value, dynamicSize));
}

double Cutter::getBytes(Value value) const {
  auto argument = dyn_cast<BlockArgument>(value);
  if (argument && !graph.overwritten.contains(value) &&
      (isConstantArgument(argument) ||
       func::FuncOp(graph.function)
           .getArgAttr(argument.getArgNumber(), kWeightAttrName)))
    return 0;
  return std::min(kMaxBytes, sizes.getLikelyBytes(value, dynamicSize));
}

/// The square root of the product of its tensors' sizes is exactly the M * N *
/// K of a matrix product, and near enough for a conv. Other ops read each
/// element once.
double Cutter::getOperations(const JointGraph::Node &node) const {
  Operation *op = node.op;
  double read = 1;
  for (Value input : node.inputs)
    read += getElements(input);
  if (op->getNumOperands() < 2 || op->getNumResults() != 1)
    return read;
  return std::max(read, std::sqrt(getElements(op->getOperand(0)) *
                                  getElements(op->getOperand(1)) *
                                  getElements(op->getResult(0))));
}

/// Whether forward's result, or an op that is not recomputed, reads `value`.
bool Cutter::isReadWhole(Value value) const {
  return llvm::any_of(value.getUsers(),
                      [&](Operation *user) {
                        if (user->hasTrait<Rearranges>())
                          return isReadWhole(user->getResult(0));
                        return early.contains(user) &&
                               !isa<RecomputableOpInterface>(user);
                      }) ||
         llvm::is_contained(graph.getForwardResults(), value);
}

/// Whether forward reads `value` on both sides of a library call, as it does
/// the residual stream of a transformer.
bool Cutter::outlivesCall(Value value) const {
  llvm::SmallDenseSet<unsigned> places;
  for (Operation *user : value.getUsers())
    if (auto found = early.find(user); found != early.end())
      places.insert(found->second);
  return places.size() > 1;
}

Capacity Cutter::getCapacity(Value value, Operation *producer) const {
  if (producer && producer->hasAttr(kTransientAttrName))
    return FlowNetwork::kInfinite;
  double bytes = getBytes(value);
  // Forward stores the results of other ops anyway, and none of a view. A
  // reduction's kernel may as well store what follows from its result.
  // To recompute what outlives a call would make one chain through all layers.
  Capacity work = 2;
  if (producer &&
      (isa<RecomputableOpInterface>(producer) || getReducedAxes(producer))) {
    bool isView = producer->hasTrait<Rearranges>();
    bool isStored = !isView && outlivesCall(value);
    work = isView ? 4 : isStored ? 1 : 3;
    bytes *= isStored || isReadWhole(value) ? 1 : kExtraStore;
  }
  if (producer && !isa<TensorType>(value.getType()) &&
      isa<arith::ArithDialect, affine::AffineDialect>(producer->getDialect()))
    bytes *= kDerivedSize;
  return (graph.avoided.contains(value) ? kPerAvoided : 0) +
         static_cast<Capacity>(bytes) * kPerByte + work;
}

SmallVector<Value> Cutter::cut(std::optional<double> bytesPerOperation) const {
  FlowNetwork network;
  // A value is given at one node, and taken at the next.
  llvm::MapVector<Value, unsigned> given;
  auto addValue = [&](Value value, unsigned producer) {
    unsigned node = network.addNode();
    network.addEdge(producer, node);
    network.addEdge(node, network.addNode(),
                    getCapacity(value, value.getDefiningOp()));
    given[value] = node;
  };
  auto addUses = [&](ValueRange values, unsigned user) {
    for (Value value : values)
      if (const auto *found = given.find(value); found != given.end())
        network.addEdge(found->second + 1, user);
  };

  for (Value argument : graph.getForwardArguments())
    addValue(argument, FlowNetwork::kSource);
  for (const JointGraph::Node &node : graph.nodes) {
    if (node.placement == Placement::Backward) {
      addUses(node.inputs, FlowNetwork::kSink);
      continue;
    }
    unsigned op = network.addNode();
    addUses(node.inputs, op);
    if (node.placement == Placement::Costly && bytesPerOperation) {
      double bytes = *bytesPerOperation * getOperations(node);
      network.addEdge(FlowNetwork::kSource, op,
                      static_cast<Capacity>(std::min(bytes, kMaxBytes) *
                                            static_cast<double>(kPerByte)));
    } else if (node.placement != Placement::Free) {
      network.addEdge(FlowNetwork::kSource, op);
    }
    for (Value result : node.op->getResults())
      addValue(result, op);
  }
  addUses(graph.getBackwardResults(), FlowNetwork::kSink);

  llvm::BitVector backward = network.cut();
  SmallVector<Value> saved;
  for (auto [value, node] : given)
    if (!backward[node] && backward[node + 1])
      saved.push_back(value);
  return saved;
}

SmallVector<Value> nvprims::chooseSavedValues(const JointGraph &graph,
                                              SizeAnalysis &sizes,
                                              double memoryBudget,
                                              int64_t dynamicSize) {
  Cutter cutter(graph, sizes, dynamicSize);
  SmallVector<Value> most = cutter.cut(std::nullopt);
  if (memoryBudget == 1)
    return most;
  SmallVector<Value> best = cutter.cut(0.0);
  double budget =
      std::lerp(cutter.getBytes(best), cutter.getBytes(most), memoryBudget);

  // The dearer recomputation is, the more is saved. Bisect the exponent of the
  // highest price that meets the budget.
  constexpr double kPrecision = 1.0 / 64;
  for (double low = -32, high = 32; high - low > kPrecision;) {
    double middle = std::midpoint(low, high);
    SmallVector<Value> saved = cutter.cut(std::exp2(middle));
    if (cutter.getBytes(saved) > budget) {
      high = middle;
      continue;
    }
    low = middle;
    best = std::move(saved);
  }
  return best;
}
