//===- DependenceGraph.cpp - A graph whose nodes merge without a cycle ----===//

#include "Fusion/DependenceGraph.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/SetVector.h"

using namespace mlir;
using namespace mlir::nvprims;

/// Bounds the work for one merge, which keeps fusion linear in the ops.
constexpr size_t kMaxSearch = 256;

unsigned DependenceGraph::addNode() {
  unsigned node = nodes.size();
  nodes.push_back({node, node, {}});
  return node;
}

void DependenceGraph::addEdge(unsigned from, unsigned to) {
  nodes[from].neighbours[Forward].push_back(to);
  nodes[to].neighbours[Backward].push_back(from);
}

unsigned DependenceGraph::find(unsigned node) {
  while (nodes[node].parent != node)
    node = nodes[node].parent = nodes[nodes[node].parent].parent;
  return node;
}

/// Returns, in order, the nodes between `from` and `to` that `from` reaches.
/// Returns nothing if one of them leads to `to`.
std::optional<SmallVector<unsigned>>
DependenceGraph::reach(unsigned from, unsigned to, Direction direction) {
  llvm::SmallSetVector<unsigned, 16> reached;
  reached.insert(from);
  for (size_t i = 0; i < reached.size(); ++i) {
    for (unsigned &neighbour : nodes[reached[i]].neighbours[direction]) {
      neighbour = find(neighbour);
      if ((neighbour == to && i != 0) || reached.size() > kMaxSearch)
        return std::nullopt;
      bool isBefore = nodes[neighbour].position < nodes[to].position;
      if (neighbour != to && isBefore == (direction == Forward))
        reached.insert(neighbour);
    }
  }
  SmallVector<unsigned> between(llvm::drop_begin(reached));
  llvm::sort(between, [&](unsigned lhs, unsigned rhs) {
    return nodes[lhs].position < nodes[rhs].position;
  });
  return between;
}

bool DependenceGraph::tryMerge(unsigned node, unsigned other) {
  unsigned first = node, last = other;
  if (nodes[first].position > nodes[last].position)
    std::swap(first, last);
  auto after = reach(first, last, Forward);
  auto before = after ? reach(last, first, Backward) : std::nullopt;
  if (!after || !before)
    return false;

  // The nodes involved share out their positions anew, leaving one unused.
  SmallVector<unsigned> positions = {nodes[first].position,
                                     nodes[last].position};
  for (unsigned moved : llvm::concat<unsigned>(*before, *after))
    positions.push_back(nodes[moved].position);
  llvm::sort(positions);
  for (auto [moved, position] : llvm::zip(*before, positions))
    nodes[moved].position = position;
  after->insert(after->begin(), node);
  for (auto [moved, position] :
       llvm::zip(*after, ArrayRef(positions).take_back(after->size())))
    nodes[moved].position = position;

  nodes[other].parent = node;
  for (auto [kept, taken] :
       llvm::zip(nodes[node].neighbours, nodes[other].neighbours)) {
    kept.append(std::exchange(taken, {}));
    llvm::erase_if(kept, [&](unsigned next) { return find(next) == node; });
  }
  return true;
}

SmallVector<unsigned> DependenceGraph::getOrder() {
  SmallVector<unsigned> order;
  for (unsigned node = 0; node < nodes.size(); ++node)
    if (find(node) == node)
      order.push_back(node);
  llvm::sort(order, [&](unsigned lhs, unsigned rhs) {
    return nodes[lhs].position < nodes[rhs].position;
  });
  return order;
}
