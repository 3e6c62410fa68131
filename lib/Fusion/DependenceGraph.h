//===- DependenceGraph.h - A graph whose nodes merge without a cycle ------===//

#ifndef NVPRIMS_LIB_FUSION_DEPENDENCEGRAPH_H
#define NVPRIMS_LIB_FUSION_DEPENDENCEGRAPH_H

#include "mlir/Support/LLVM.h"
#include "llvm/ADT/SmallVector.h"

#include <array>
#include <optional>

namespace mlir::nvprims {

/// An acyclic graph that keeps a topological order while its nodes merge. A
/// merge looks only at the nodes between the two in that order, as in Pearce
/// and Kelly's algorithm.
class DependenceGraph {
public:
  /// The new node comes last in the order.
  unsigned addNode();
  /// `from` must come before `to`.
  void addEdge(unsigned from, unsigned to);

  /// Returns the node that `node` is now part of.
  unsigned find(unsigned node);
  /// Makes `other` part of `node`, unless a path through a third node joins the
  /// two, or too many nodes lie between them to tell.
  bool tryMerge(unsigned node, unsigned other);

  /// Returns the nodes that remain, in order.
  SmallVector<unsigned> getOrder();

private:
  enum Direction { Forward, Backward };
  struct Node {
    unsigned parent;
    unsigned position;
    /// By Direction. An entry may name a node that has since been merged.
    std::array<SmallVector<unsigned, 2>, 2> neighbours;
  };

  std::optional<SmallVector<unsigned>> reach(unsigned from, unsigned to,
                                             Direction direction);

  SmallVector<Node, 0> nodes;
};

} // namespace mlir::nvprims

#endif // NVPRIMS_LIB_FUSION_DEPENDENCEGRAPH_H
