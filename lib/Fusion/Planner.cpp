//===- Planner.cpp - Groups the ops of a block into kernels ---------------===//
//
// There are two ways to fuse. Groups *merge* when they walk the same elements
// in the same order, so each element is computed once and may also be stored.
// Failing that, a group without reductions is *inlined*: its users compute the
// elements that they need, at whatever index, where that adds little work.
//
//===----------------------------------------------------------------------===//

#include "Analysis/Cost.h"
#include "Analysis/ReductionShape.h"
#include "Dialect/NVPrims/IR/Combiners.h"
#include "Dialect/NVTensor/IR/LibraryOps.h"
#include "Fusion/DependenceGraph.h"
#include "Fusion/FusionPlan.h"
#include "mlir/Interfaces/FunctionInterfaces.h"
#include "mlir/Transforms/RegionUtils.h"
#include "nvprims/Dialect/NVPrims/IR/NVPrims.h"
#include "llvm/ADT/MapVector.h"

using namespace mlir;
using namespace mlir::nvprims;

/// Past this many ops a kernel gains little more, and LLVM's time grows faster
/// than its size.
constexpr int64_t kMaxKernelOps = 160;
/// A longer chain of shape ops is cut, which bounds the work for one operand.
constexpr unsigned kMaxChain = 32;
/// A cat of more pieces is left to its producers, which write it in place.
constexpr size_t kMaxFusedPieces = 4;
/// A group of at most this cost is quicker to compute again than to store and
/// load.
constexpr int64_t kCheapCost = 4;
/// A dot computes a right operand of up to this cost itself, as it does
/// quantised weights. That then takes less than a tenth of its time.
constexpr int64_t kMaxFactorCost = 32;
/// A formula of only an index this short folds, once its loop is written out.
constexpr double kMaxTableElements = 8;
/// Each round can lift the obstacle to another merge.
constexpr unsigned kMaxRounds = 6;

namespace {

/// An operand of a fusible op, followed back through shape ops.
struct Edge {
  enum class Kind {
    /// Element for element, in row-major order.
    Aligned,
    /// Each element is repeated along the reduced runs of `shape`.
    Broadcast,
    /// At any other index.
    Indexed,
    /// The operand must lie in memory.
    Stored,
  };
  Value source;
  Operation *user;
  Kind kind;
  ReductionShape shape = {};
  /// How many elements the user reads, and in how many places of its code.
  double reads = 0;
  int64_t copies = 1;
  /// Whether only reshapes, transposes and slices of one run lie between the
  /// two ends.
  bool isPermuted = true;
  /// Why the two ends last failed to fuse.
  StringRef refusal = "";
};

/// A summary of the ops that are one node of the graph.
struct Group {
  SmallVector<Operation *, 1> ops;
  bool isFusible = false;
  /// The points of its loops.
  Poly elements = 0;
  /// What its reductions reduce, and how many results each has.
  std::optional<ReductionShape> shape = {};
  Poly rows = 0;
  /// It ends in a scan or a scatter.
  bool isSerial = false;
  /// All that it computes for each row are sums that it does not use itself, so
  /// they can be the column sums of a kernel with other rows.
  bool onlySums = true;
  /// Some user is no kernel, so results must reach memory.
  bool isStored = false;
  bool isInlined = false;
  /// One of its dots, if its reductions are those.
  DotOp dot = {};
  int64_t size = 1, cost = 0;
  /// The edges that come from outside, and those that leave.
  SmallVector<unsigned, 2> inputs = {}, outputs = {};
  /// For an inlined group: how often each element is computed, in how many
  /// places, and by which kernels.
  double repeats = 1;
  int64_t copies = 1;
  SmallVector<unsigned, 1> hosts = {};
};

class Planner {
public:
  Planner(Block &block, SizeAnalysis &sizes) : block(block), sizes(sizes) {}

  FusionPlan run();

private:
  SmallVector<Operation *> getFusibleReaders(Operation *op);
  bool isFusedCat(CatOp cat);
  bool isRepeatedWidening(Operation *op);
  void addOp(Operation *op);
  void addDependences(Value value, unsigned node);
  void addEdge(OpOperand &operand, unsigned node);
  void finishReadsBefore(Value value, unsigned writer);
  Value getSource(Value value);
  std::optional<unsigned> getNode(Value value);

  StringRef checkEdges(unsigned from, unsigned to,
                       const std::optional<ReductionShape> &shape);
  bool suitsTiles(DotOp dot, const Group &group, bool isPerRow);
  StringRef tryMerge(unsigned lhs, unsigned rhs);
  void mergeEdges(bool isLate);
  void mergeSiblings();
  void mergePieces(CatOp cat);
  StringRef tryInline(unsigned node);

  Block &block;
  SizeAnalysis &sizes;
  DependenceGraph graph;
  SmallVector<Group, 0> groups;
  SmallVector<Edge, 0> edges;
  DenseMap<Operation *, unsigned> nodes;
  /// The ops that only stand for an index, a constant or a wider type, by their
  /// chain's length.
  DenseMap<Operation *, unsigned> free;
  std::optional<unsigned> lastEffect;
};

} // namespace

//===----------------------------------------------------------------------===//
// The graph
//===----------------------------------------------------------------------===//

/// Whether `op` is a slice of elements that follow each other.
static bool takesOneRun(Operation *op) {
  auto slice = dyn_cast<SliceOp>(op);
  if (!slice || !slice.getType().hasStaticShape())
    return false;
  ArrayRef<int64_t> taken = slice.getType().getShape().drop_while(
      [](int64_t size) { return size == 1; });
  return !taken.empty() &&
         slice.getSteps().take_back(taken.size()).front() == 1 &&
         taken.drop_front() ==
             slice.getInput().getType().getShape().take_back(taken.size() - 1);
}

static bool isReal(Operation *op) {
  auto isComplex = [](Type type) {
    return isa<ComplexType>(getElementTypeOrSelf(type));
  };
  return llvm::none_of(op->getOperandTypes(), isComplex) &&
         llvm::none_of(op->getResultTypes(), isComplex);
}

static bool computesElements(Operation *op) {
  return isa_and_nonnull<NVPrimsDialect>(op->getDialect()) && isReal(op) &&
         (op->hasTrait<Pointwise>() || getReducedAxes(op) ||
          isa<GatherOp, ScatterOp, PadOp, CumsumOp, ScanOp, MaterializeOp,
              PhiloxRandLikeOp>(op));
}

/// Returns the ops that read `op` through shape ops, if all are in kernels, and
/// else none.
SmallVector<Operation *> Planner::getFusibleReaders(Operation *op) {
  SmallVector<Operation *> users(op->getUsers()), readers;
  for (size_t i = 0; i < users.size(); ++i) {
    if (users[i]->hasTrait<Rearranges>() && users.size() < kMaxChain)
      llvm::append_range(users, users[i]->getUsers());
    else if (!computesElements(users[i]) || users[i]->getBlock() != &block)
      return {};
    else
      readers.push_back(users[i]);
  }
  return readers;
}

bool Planner::isFusedCat(CatOp cat) {
  return cat->getNumOperands() <= kMaxFusedPieces && isReal(cat) &&
         !getFusibleReaders(cat).empty();
}

/// Each kernel widens a tensor for itself, so that it is stored narrow.
bool Planner::isRepeatedWidening(Operation *op) {
  if (!isa<ConvertElementTypeOp>(op) ||
      getByteWidth(getElementTypeOrSelf(op->getOperand(0))) >=
          getByteWidth(getElementTypeOrSelf(op->getResult(0))))
    return false;
  SmallVector<Operation *> readers = getFusibleReaders(op);
  return readers.size() > 1 &&
         llvm::none_of(readers, llvm::IsaPred<ScatterOp, DotOp>);
}

Value Planner::getSource(Value value) {
  while (free.contains(value.getDefiningOp()) &&
         !isa<FullOp, IotaOp, FromIndexOp>(value.getDefiningOp()))
    value = value.getDefiningOp()->getOperand(0);
  return value;
}

std::optional<unsigned> Planner::getNode(Value value) {
  auto found = nodes.find(value.getDefiningOp());
  return found == nodes.end() ? std::nullopt
                              : std::optional(graph.find(found->second));
}

void Planner::addDependences(Value value, unsigned node) {
  if (std::optional<unsigned> producer = getNode(value))
    graph.addEdge(*producer, node);
  else if (free.contains(value.getDefiningOp()))
    for (Value operand : value.getDefiningOp()->getOperands())
      addDependences(operand, node);
}

/// Returns the axes along which `op` repeats its operand.
static SmallVector<int64_t> getRepeatedAxes(BroadcastInDimOp op) {
  SmallVector<int64_t> kept;
  for (auto [axis, size] :
       llvm::zip(op.getDims(), op.getInput().getType().getShape()))
    if (size != 1)
      kept.push_back(axis);
  return getOtherAxes(kept, op.getType().getRank());
}

void Planner::addEdge(OpOperand &operand, unsigned node) {
  Operation *op = operand.getOwner();
  unsigned number = operand.getOperandNumber();
  Value value = operand.get();
  Edge edge{getSource(value), op, Edge::Kind::Aligned};
  edge.reads = groups[node].elements.estimate();
  if ((isa<ScatterOp, DotOp>(op) && number == 0) ||
      edge.source.getDefiningOp<MaterializeOp>()) {
    edge.kind = Edge::Kind::Stored;
  } else if (isa<DotOp>(op) && !isUnrolledReduction(op)) {
    edge.kind = Edge::Kind::Indexed;
  } else if (isa<PadOp, CatOp, PhiloxRandLikeOp>(op) ||
             (isa<GatherOp>(op) && number == 0) ||
             (isa<ReduceOp>(op) && number >= op->getNumResults())) {
    edge.kind = Edge::Kind::Indexed;
  } else if (isUnrolledReduction(op)) {
    edge.kind = Edge::Kind::Indexed;
    edge.copies = std::llround(sizes.getNumElements(value).estimate() /
                               std::max(edge.reads, 1.0));
    edge.reads = sizes.getNumElements(value).estimate();
  }

  for (; value != edge.source; value = value.getDefiningOp()->getOperand(0)) {
    Operation *shapeOp = value.getDefiningOp();
    auto broadcast = dyn_cast<BroadcastInDimOp>(shapeOp);
    if (isa<ViewOp, ViewOfOp, SqueezeOp, BroadcastInDimOp,
            ConvertElementTypeOp>(shapeOp) &&
        sizes.getNumElements(value) ==
            sizes.getNumElements(shapeOp->getOperand(0)))
      continue;
    edge.isPermuted &= isa<TransposeOp>(shapeOp) || takesOneRun(shapeOp);
    if (broadcast && edge.kind == Edge::Kind::Aligned) {
      edge.kind = Edge::Kind::Broadcast;
      edge.shape = ReductionShape::get(sizes.getSizes(value),
                                       getRepeatedAxes(broadcast));
    } else {
      edge.kind = std::max(edge.kind, Edge::Kind::Indexed);
    }
  }
  groups[node].inputs.push_back(edges.size());
  if (std::optional<unsigned> producer = getNode(edge.source))
    groups[*producer].outputs.push_back(edges.size());
  edges.push_back(edge);
}

/// Keeps what has read `value` so far before `writer`, which can then change it
/// in place.
void Planner::finishReadsBefore(Value value, unsigned writer) {
  for (Operation *user : value.getUsers()) {
    if (free.contains(user)) {
      finishReadsBefore(user->getResult(0), writer);
    } else if (auto reader = nodes.find(user);
               reader != nodes.end() && reader->second != writer) {
      graph.addEdge(reader->second, writer);
      groups[reader->second].isStored = true;
    }
  }
}

/// Whether `op` starts from an argument that its function overwrites, or from
/// an update of one.
static bool updatesArgument(ScatterOp op) {
  Value value = op.getInput();
  while (Operation *producer = value.getDefiningOp()) {
    auto insert = dyn_cast<tensor::InsertSliceOp>(producer);
    if (!insert && !isa<ScatterOp>(producer) &&
        !producer->hasTrait<Rearranges>())
      return false;
    value = insert ? insert.getDest() : producer->getOperand(0);
  }
  auto function =
      dyn_cast<FunctionOpInterface>(value.getParentBlock()->getParentOp());
  return function &&
         llvm::any_of(
             llvm::seq(function.getNumResults()), [&](unsigned result) {
               auto argument = function.getResultAttrOfType<IntegerAttr>(
                   result, NVPrimsDialect::kOverwritesAttrName);
               return argument && argument.getInt() ==
                                      cast<BlockArgument>(value).getArgNumber();
             });
}

void Planner::addOp(Operation *op) {
  if (bool isLeaf = isa<FullOp, IotaOp, FromIndexOp>(op);
      isLeaf || op->hasTrait<Rearranges>() || isRepeatedWidening(op)) {
    unsigned chain =
        isLeaf ? 1 : free.lookup(op->getOperand(0).getDefiningOp()) + 1;
    if (chain <= kMaxChain && isReal(op)) {
      free[op] = chain;
      return;
    }
  }

  unsigned node = graph.addNode();
  Group &group = groups.emplace_back(Group{{op}});
  auto cat = dyn_cast<CatOp>(op);
  group.isFusible = cat ? isFusedCat(cat) : computesElements(op);
  SetVector<Value> operands(op->operand_begin(), op->operand_end());
  getUsedValuesDefinedAbove(op->getRegions(), operands);
  for (Value operand : operands) {
    addDependences(operand, node);
    if (std::optional<unsigned> producer = getNode(getSource(operand)))
      groups[*producer].isStored |= !group.isFusible;
  }
  nodes[op] = node;
  for (int64_t operand : nvtensor::getOverwrittenOperands(op))
    if (operand >= 0)
      finishReadsBefore(op->getOperand(operand), node);
  if (auto scatter = dyn_cast<ScatterOp>(op);
      scatter && updatesArgument(scatter))
    finishReadsBefore(getSource(scatter.getInput()), node);

  if (!group.isFusible) {
    if (!isMemoryEffectFree(op) && lastEffect)
      graph.addEdge(*lastEffect, node);
    if (!isMemoryEffectFree(op))
      lastEffect = node;
    return;
  }
  group.cost = getInstructionCost(op->getName());
  if (Block *combiner = getCombiner(op))
    for (Operation &inner : combiner->without_terminator())
      group.cost += getInstructionCost(inner.getName());
  group.isSerial = isa<CumsumOp, ScanOp, ScatterOp>(op);
  group.isStored = isa<MaterializeOp>(op);
  group.shape = getReductionShape(op, sizes);
  group.dot = group.shape ? dyn_cast<DotOp>(op) : nullptr;
  group.onlySums = !group.shape || isa<SumOp>(op);
  group.rows = sizes.getNumElements(op->getResult(0));
  group.elements =
      group.shape || group.isSerial
          ? sizes.getNumElements(op->getOperand(isa<ScatterOp>(op) ? 1 : 0))
          : group.rows;
  for (OpOperand &operand : op->getOpOperands())
    if (isa<RankedTensorType>(operand.get().getType()))
      addEdge(operand, node);
}

//===----------------------------------------------------------------------===//
// Merging
//===----------------------------------------------------------------------===//

/// Checks the edges from `from` to `to` for one kernel that reduces `shape`.
StringRef Planner::checkEdges(unsigned from, unsigned to,
                              const std::optional<ReductionShape> &shape) {
  for (unsigned number : groups[to].inputs) {
    const Edge &edge = edges[number];
    if (getNode(edge.source) != from)
      continue;
    auto reduces = getReductionShape(edge.source.getDefiningOp(), sizes);
    if (reduces && reduces != shape)
      return "it is complete only after all rows of its user";
    if (edge.kind == Edge::Kind::Broadcast && edge.shape != shape)
      return "it is broadcast along axes that its kernel does not reduce";
    if (edge.kind >= Edge::Kind::Indexed)
      return "its user reads it in another order";
  }
  return "";
}

/// Whether `group` is a like dot, or an epilogue whose indices do not cut the
/// axes of `dot` into shorter ones.
bool Planner::suitsTiles(DotOp dot, const Group &group, bool isPerRow) {
  SmallVector<Poly> axes = sizes.getSizes(dot), bounds = {1};
  if (group.dot || !isPerRow)
    return group.dot && sizes.getSizes(DotOp(group.dot)) == axes;
  for (const Poly &size : llvm::reverse(axes))
    bounds.push_back(bounds.back() * size);
  return llvm::all_of(group.inputs, [&](unsigned number) {
    const Edge &edge = edges[number];
    if (edge.source.getDefiningOp<FullOp>())
      return true;
    if (edge.kind != Edge::Kind::Broadcast)
      return edge.isPermuted && !isa<GatherOp, PadOp, CatOp>(edge.user);
    Poly inner = 1;
    return llvm::all_of(llvm::reverse(edge.shape.runs), [&](const auto &run) {
      return llvm::is_contained(bounds, inner = inner * run.size);
    });
  });
}

/// Returns the reason why the two do not merge, or "" once they have.
StringRef Planner::tryMerge(unsigned lhs, unsigned rhs) {
  // The left one is to give the merged group its loops.
  if (groups[rhs].shape &&
      (!groups[lhs].shape || groups[lhs].shape->crosses(*groups[rhs].shape)))
    std::swap(lhs, rhs);
  Group &main = groups[lhs], &other = groups[rhs];
  if (main.isSerial || other.isSerial)
    return "a scan or scatter runs in an order of its own";
  if (main.size + other.size > kMaxKernelOps)
    return "the kernel would be too large";
  bool addsColumnSums = other.shape && other.shape != main.shape;
  if (addsColumnSums &&
      !(main.shape && other.onlySums && other.shape->crosses(*main.shape)))
    return "the two reduce different axes";
  bool isPerRow = other.elements != main.elements;
  if (isPerRow && (!main.shape || other.elements != main.rows))
    return "the two have different numbers of elements";
  if (main.dot && !suitsTiles(main.dot, other, isPerRow))
    return "it does not follow the tiles of the matrix product";
  if (other.dot && !main.dot)
    return "a matrix product has loops of its own";
  for (auto [from, to] : {std::pair(lhs, rhs), std::pair(rhs, lhs)})
    if (StringRef reason = checkEdges(from, to, main.shape); !reason.empty())
      return reason;
  if (!graph.tryMerge(lhs, rhs))
    return "another op must run between the two";

  main.ops.append(other.ops);
  main.size += other.size;
  main.cost += other.cost;
  main.isStored |= other.isStored;
  main.onlySums &= other.onlySums && !isPerRow && !addsColumnSums;
  main.inputs.append(other.inputs);
  main.outputs.append(other.outputs);
  auto isInside = [&](unsigned number) {
    const Edge &edge = edges[number];
    bool inside =
        getNode(edge.source) == lhs && graph.find(nodes.at(edge.user)) == lhs;
    main.onlySums &= !inside || edge.kind == Edge::Kind::Aligned;
    return inside;
  };
  llvm::erase_if(main.inputs, isInside);
  llvm::erase_if(main.outputs, isInside);
  other = {};
  return "";
}

/// Merges along edges, those that save the most bytes first. Two kinds of edge
/// wait until it `isLate`. A sum over the leading axes that took in its users
/// could no longer join a kernel that reduces the rows. A dot that took in one
/// of several users of a value might have to store both.
void Planner::mergeEdges(bool isLate) {
  SmallVector<std::pair<double, unsigned>> queue;
  DenseMap<Value, unsigned> uses;
  for (auto [number, edge] : llvm::enumerate(edges)) {
    ++uses[edge.source];
    std::optional<unsigned> producer = getNode(edge.source);
    if (!producer || !groups[*producer].isFusible)
      continue;
    Operation *op = edge.source.getDefiningOp();
    auto shape = isa<SumOp>(op) ? getReductionShape(op, sizes) : std::nullopt;
    if (!isLate && shape && shape->runs.size() == 2 && shape->runs[0].reduced)
      continue;
    auto width = getByteWidth(getElementTypeOrSelf(edge.source));
    queue.emplace_back(-sizes.getNumElements(edge.source).estimate() *
                           static_cast<double>(width),
                       number);
  }
  llvm::sort(queue);

  bool merged = true;
  for (unsigned round = 0; merged && round < kMaxRounds; ++round) {
    merged = false;
    for (auto [bytes, number] : queue) {
      Edge &edge = edges[number];
      unsigned from = graph.find(nodes.at(edge.source.getDefiningOp()));
      unsigned to = graph.find(nodes.at(edge.user));
      if (from == to || (!isLate && groups[from].dot && uses[edge.source] > 1))
        continue;
      edge.refusal = tryMerge(from, to);
      merged |= edge.refusal.empty();
    }
  }
}

/// Merges groups that read all of one tensor, which is then read once.
void Planner::mergeSiblings() {
  DenseMap<Value, Operation *> lastReaders;
  for (const Edge &edge : edges) {
    if (edge.kind != Edge::Kind::Aligned ||
        free.contains(edge.source.getDefiningOp()))
      continue;
    Operation *previous = std::exchange(lastReaders[edge.source], edge.user);
    if (!previous)
      continue;
    unsigned lhs = graph.find(nodes.at(previous));
    unsigned rhs = graph.find(nodes.at(edge.user));
    if (lhs != rhs && groups[lhs].elements == groups[rhs].elements)
      tryMerge(lhs, rhs);
  }
}

/// Merges like pieces of a cat that are made from parts of one tensor, as of
/// its even and odd elements. Those parts share their cache lines, or overlap.
void Planner::mergePieces(CatOp cat) {
  auto getGroup = [&](Value piece) -> std::optional<unsigned> {
    std::optional<unsigned> node = getNode(getSource(piece));
    bool suits = node && groups[*node].isFusible && !groups[*node].shape &&
                 groups[*node].elements == sizes.getNumElements(piece);
    return suits ? node : std::nullopt;
  };
  auto readsPartOf = [&](unsigned node, Value source) {
    return llvm::any_of(groups[node].inputs, [&](unsigned number) {
      const Edge &edge = edges[number];
      return edge.source == source && edge.kind == Edge::Kind::Indexed &&
             !free.contains(source.getDefiningOp()) &&
             sizes.getNumElements(source).estimate() > edge.reads;
    });
  };
  for (auto [first, second] :
       llvm::zip(cat.getInputs(), cat.getInputs().drop_front())) {
    std::optional<unsigned> lhs = getGroup(first), rhs = getGroup(second);
    if (lhs && rhs && lhs != rhs &&
        sizes.getSizes(first) == sizes.getSizes(second) &&
        llvm::any_of(groups[*lhs].inputs, [&](unsigned number) {
          return readsPartOf(*rhs, edges[number].source);
        }))
      tryMerge(*lhs, *rhs);
  }
}

//===----------------------------------------------------------------------===//
// Inlining
//===----------------------------------------------------------------------===//

/// Returns the reason why the group is not inlined, or "" once it is. Its users
/// have been decided.
StringRef Planner::tryInline(unsigned node) {
  Group &group = groups[node];
  if (group.shape || group.isSerial)
    return "a reduction cannot be computed again for each user";
  if (group.isStored)
    return "it must reach memory anyway";

  double reads = 0;
  llvm::SmallMapVector<unsigned, int64_t, 4> copies;
  // Aligned reads of one group are all of the same element.
  llvm::SmallDenseSet<unsigned> alignedUsers;
  for (unsigned number : group.outputs) {
    const Edge &edge = edges[number];
    if (edge.kind == Edge::Kind::Stored)
      return isa<DotOp>(edge.user) ? "a matrix product reads it from memory"
                                   : "a scatter changes it in memory";
    // A matrix product computes its right operand once for many rows.
    if (isa<DotOp>(edge.user) && !isUnrolledReduction(edge.user)) {
      if (group.cost > kMaxFactorCost)
        return "a matrix product would compute it for each block of rows";
      reads += group.elements.estimate();
      unsigned host = graph.find(nodes.at(edge.user));
      copies[host] += 1;
      continue;
    }
    unsigned userNode = graph.find(nodes.at(edge.user));
    if (edge.kind == Edge::Kind::Aligned &&
        !alignedUsers.insert(userNode).second)
      continue;
    const Group &user = groups[userNode];
    reads += edge.reads * user.repeats;
    for (unsigned host : user.isInlined ? user.hosts : ArrayRef(userNode))
      copies[host] += std::max<int64_t>(edge.copies, 1) * user.copies;
  }

  double elements = group.elements.estimate();
  llvm::SmallDenseSet<Value> tensors;
  for (unsigned number : group.inputs)
    if (const Edge &edge = edges[number];
        edge.kind != Edge::Kind::Broadcast &&
        !free.contains(edge.source.getDefiningOp()))
      tensors.insert(edge.source);
  bool isTable = group.elements.getConstant() &&
                 elements <= kMaxTableElements &&
                 group.cost <= kMaxFactorCost &&
                 llvm::all_of(group.inputs, [&](unsigned number) {
                   return free.contains(edges[number].source.getDefiningOp());
                 });
  // A single element is computed once, outside the loops.
  if (reads > elements && group.elements != 1 && !isTable &&
      (group.cost > kCheapCost || tensors.size() > 1))
    return "its users would compute each element more than once";
  for (auto [host, count] : copies)
    if (groups[host].size + count * group.size > kMaxKernelOps)
      return "the kernel would be too large";

  group.isInlined = true;
  group.repeats = reads / std::max(elements, 1.0);
  for (auto [host, count] : copies) {
    groups[host].size += count * group.size;
    group.copies = std::max(group.copies, count);
    group.hosts.push_back(host);
  }
  return "";
}

FusionPlan Planner::run() {
  for (Operation &op : block)
    addOp(&op);
  for (bool isLate : {false, true}) {
    mergeEdges(isLate);
    mergeSiblings();
  }
  for (CatOp cat : block.getOps<CatOp>())
    mergePieces(cat);

  FusionPlan plan;
  plan.copied.insert_range(llvm::make_first_range(free));
  SmallVector<unsigned> order = graph.getOrder();
  for (unsigned node : llvm::reverse(order)) {
    Group &group = groups[node];
    StringRef refusal = group.isFusible ? tryInline(node) : "";
    if (group.isInlined) {
      plan.copied.insert_range(group.ops);
      continue;
    }
    llvm::sort(group.ops, std::mem_fn(&Operation::isBeforeInBlock));
    if (group.ops.back() != block.getTerminator())
      plan.steps.push_back({group.ops, group.isFusible});
    for (unsigned number : group.outputs)
      if (const Edge &edge = edges[number]; group.isFusible)
        plan.refusals.push_back(
            {edge.source.getDefiningOp(), edge.user, edge.refusal, refusal});
  }
  std::ranges::reverse(plan.steps);
  return plan;
}

FusionPlan nvprims::planFusion(Block &block, SizeAnalysis &sizes) {
  return Planner(block, sizes).run();
}
