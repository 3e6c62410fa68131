//===- Kernel.h - A fused group as scalar operations over a loop nest -----===//
//
// A Kernel is what remains of a fusion once its shape ops have become index
// arithmetic: axes to loop over, and a graph of operations on single elements.
// It says nothing of threads or vectors, and is what every schedule starts
// from.
//
//===----------------------------------------------------------------------===//

#ifndef NVPRIMS_LIB_KERNELGEN_KERNEL_H
#define NVPRIMS_LIB_KERNELGEN_KERNEL_H

#include "Analysis/Polynomial.h"
#include "mlir/IR/BuiltinAttributes.h"
#include "mlir/IR/OperationSupport.h"

#include <memory>

namespace mlir::nvprims {

/// A set of a kernel's axes, one bit each.
using AxisSet = uint64_t;

enum class Combiner { Sum, Prod, Max, Min };

struct Node {
  enum class Kind {
    /// `constant`.
    Constant,
    /// The value of `index`.
    Index,
    /// Whether 0 <= `index` < `limit`.
    InRange,
    /// operands[0], an index. One outside [0, `limit`) is a fault and gives 0.
    /// The Data atom with this node's id stands for it.
    Checked,
    /// Element `index` of `buffer`.
    Load,
    /// The pointwise primitive `op`.
    Elementwise,
    /// The uniform number at `index` of stream `offset`, with seed operands[0].
    Random,
    /// operands[0] combined over all reduction axes. Never a 16-bit float.
    Reduce,
    /// operands[0] summed along the reduction axes up to the current position.
    Scan,
  };

  Kind kind;
  /// An element type of the dialect, other than complex.
  Type type;
  SmallVector<const Node *, 3> operands = {};
  /// Where this is false, the node reads nothing, raises no fault and has no
  /// meaningful value. Null stands for true.
  const Node *guard = nullptr;
  Poly index = 0, limit = 0;
  unsigned buffer = 0;
  int64_t offset = 0;
  TypedAttr constant = {};
  std::optional<OperationName> op = {};
  Combiner combiner = Combiner::Sum;
  /// For a node that may raise a fault, the op to blame. Kernels that differ
  /// only in this share their code.
  Operation *checks = nullptr;

  /// The position in Kernel::nodes. Inputs come before their users.
  unsigned id = 0;
  /// The operands, the guard, and the Checked nodes in `index`.
  SmallVector<const Node *, 3> inputs = {};
  /// The axes that the value depends on.
  AxisSet axes = 0;
  /// How many passes over the reduction axes must end before it is known.
  unsigned stage = 0;

  /// A rough count of the instructions that it takes.
  int64_t getCost() const;

  template <typename... OpTys>
  bool applies() const {
    return op && ((op->getTypeID() == TypeID::get<OpTys>()) || ...);
  }
};

struct Store {
  enum class Mode {
    Set,
    /// Adds to what the buffer holds, as a scatter does.
    Add,
    /// Stores the sum of `value` over all parallel axes. `index` depends on
    /// reduction axes alone.
    SumOverRows,
  };
  Mode mode;
  unsigned buffer;
  Poly index;
  /// Has the buffer's element type, and may be wider for SumOverRows.
  const Node *value;
  /// Whether it happens at each point of the reduction axes, or once for all.
  bool perElement;
  const Node *guard = nullptr;
  /// The value, the guard, and the Checked nodes in `index`.
  SmallVector<const Node *, 2> inputs = {};
  unsigned stage = 0;
};

struct Axis {
  /// The Axis atom, whose number is the position in Kernel::axes.
  const Atom *atom;
  bool reduced;

  const Poly &getExtent() const { return atom->lhs; }
};

/// A tensor in memory. Its address is a parameter of the kernel.
struct KernelBuffer {
  Type elementType;
  /// How many elements lie from its first to its last.
  Poly span;
};

struct Kernel {
  /// Holds every atom of the kernel. A Size or Integer atom is the symbol of
  /// that number.
  PolyContext context;
  /// From the outermost in memory to the innermost. At least one is parallel,
  /// and a parallel axis of extent 1 comes first.
  SmallVector<Axis> axes;
  SmallVector<KernelBuffer> buffers;
  unsigned numSymbols = 0;
  std::vector<std::unique_ptr<Node>> nodes;
  SmallVector<Store> stores;
  /// Whether the reduction axes must be walked in order by one thread, for a
  /// scan or a scatter. Such a kernel has no Reduce node.
  bool serial = false;
  /// The element counts of its tensors. If these and the spans fit in 31 bits,
  /// so does every index.
  SmallVector<Poly> tensorSizes;
  /// Names its main ops, as in "add_var_mean_mul".
  std::string name;

  /// Returns the positions of the reduction or of the parallel axes, in order.
  SmallVector<unsigned> getAxes(bool reduced) const;
  AxisSet getAxisSet(bool reduced) const;
  Poly getExtent(ArrayRef<unsigned> someAxes) const;
  AxisSet getAxesOf(const Poly &index) const;
  /// Returns how far `index` moves for one step along `axis`, if that is the
  /// same for all steps.
  std::optional<Poly> getStride(const Poly &index, unsigned axis) const;

  /// The number of passes over the reduction axes that its reductions need.
  unsigned getNumStages() const;
  /// Returns the Reduce nodes that the pass `stage` computes.
  SmallVector<const Node *> getReductions(unsigned stage) const;
  /// Returns the per-element stores that are due in the pass `stage`. Those of
  /// getNumStages() need a pass of their own.
  SmallVector<const Store *> getStores(unsigned stage) const;
  /// Returns what the pass `stage` computes for each element.
  SmallVector<const Node *> getRoots(unsigned stage) const;
  /// Returns the nodes that are worth keeping from one pass for a later one,
  /// each with the pass that first computes it. With `loads`, loads are too.
  SmallVector<std::pair<const Node *, unsigned>>
  getCarriedNodes(bool loads) const;

  /// Returns the nodes that may raise a fault.
  SmallVector<const Node *> getChecks() const;

  bool has(Node::Kind kind) const;
  bool has(Store::Mode mode) const;
  /// A rough count of the instructions for one element.
  int64_t getCost() const;
  /// Whether all sizes are static and every index fits in 31 bits.
  bool hasSmallIndices() const;

  /// Recomputes what nodes and stores say of their inputs, axes and stage.
  void update(Node &node) const;
  void update(Store &store) const;

  /// Prints the whole kernel but for its name, so that kernels that print alike
  /// can share their code.
  void print(llvm::raw_ostream &os) const;
};

} // namespace mlir::nvprims

#endif // NVPRIMS_LIB_KERNELGEN_KERNEL_H
