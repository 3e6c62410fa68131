//===- Kernel.h - What follows from the ops of a kernel -------------------===//

#ifndef NVPRIMS_LIB_KERNELGEN_KERNEL_H
#define NVPRIMS_LIB_KERNELGEN_KERNEL_H

#include "KernelGen/Indices.h"

namespace mlir::nvprims {

/// A set of a kernel's axes, one bit each.
using AxisSet = uint64_t;
using Combinings = SmallVector<nvkernel::CombiningOpInterface>;
using Stores = SmallVector<nvkernel::StoreOp>;

struct Axis {
  /// The Axis atom, whose number is the position in Kernel::axes.
  const Atom *atom;
  /// Whether it is reduced or serial.
  bool reduced;

  const Poly &getExtent() const { return atom->lhs; }
};

struct KernelBuffer {
  Type elementType;
  /// How many elements lie from its first to its last.
  Poly span;
};

/// An analysis of an nvkernel.kernel: its indices as polynomials, the axes that
/// each value depends on, and the passes over a row that it needs.
class Kernel {
public:
  explicit Kernel(nvkernel::KernelOp op);

  /// Says why no schedule can run the kernel, or returns an empty string.
  StringRef findObstacle() const;

  /// Returns the positions of the other or of the parallel axes, in order.
  SmallVector<unsigned> getAxes(bool reduced) const;
  AxisSet getAxisSet(bool reduced) const;
  Poly getExtent(ArrayRef<unsigned> someAxes) const;
  Poly getNumRows() const { return getExtent(getAxes(/*reduced=*/false)); }
  Poly getRowLength() const { return getExtent(getAxes(/*reduced=*/true)); }
  AxisSet getAxesOf(const Poly &index) const;
  AxisSet getAxesOf(Value value) const { return get(value).axes; }
  /// Returns how far `index` moves for one step along `axis`, if that is the
  /// same for all steps.
  std::optional<Poly> getStride(const Poly &index, unsigned axis) const;

  template <typename Op>
  auto getOps() const {
    return op->getRegion(0).getOps<Op>();
  }
  template <typename Op>
  bool has() const {
    return !getOps<Op>().empty();
  }
  /// The results of all ops but the axes. Inputs come before their users.
  ArrayRef<Value> getValues() const { return values; }
  /// Returns the position of `value` among those.
  unsigned getId(Value value) const {
    return get(value).firstId + cast<OpResult>(value).getResultNumber();
  }
  /// Returns the operands of its op that are among those.
  ArrayRef<Value> getInputs(Value value) const { return get(value).inputs; }
  SmallVector<Value> getInputs(const Stores &stores) const;
  /// Return the first and the last polynomial of an op.
  const Poly &getIndex(Operation *user) const { return get(user).polys[0]; }
  const Poly &getLimit(Operation *user) const { return get(user).polys.back(); }
  /// How many passes over a row must end before `value` is known.
  unsigned getStage(Value value) const { return get(value).stage; }

  /// The number of passes over a row that its reductions need.
  unsigned getNumStages() const { return numStages; }
  /// Returns the reductions along the row that the pass `stage` computes.
  Combinings getReductions(unsigned stage) const;
  /// Returns the reductions down the columns, or those that `stage` feeds.
  Combinings getColumnReductions(std::optional<unsigned> stage = {}) const;
  Combinings getScans() const;
  /// Returns the stores of elements that are due in the pass `stage`. Those of
  /// getNumStages() need a pass of their own.
  Stores getStores(unsigned stage) const;
  Stores getStores(nvkernel::Per per) const;
  /// Returns what the pass `stage` computes for each element.
  SmallVector<Value> getRoots(unsigned stage) const;
  /// Returns `roots` and what they are computed from, inputs first. The search
  /// goes no further than a value for which `isLeaf` holds.
  SmallVector<Value> getNeeded(ArrayRef<Value> roots,
                               function_ref<bool(Value)> isLeaf) const;
  /// Returns the values that are worth keeping from one pass for a later one,
  /// each with the pass that first computes it. With `loads`, loads are too.
  SmallVector<std::pair<Value, unsigned>> getCarriedValues(bool loads) const;
  /// Returns the ops that may raise a fault.
  ArrayRef<Operation *> getChecks() const { return checks; }

  /// A rough count of the instructions for one element.
  int64_t getCost() const;
  /// Whether all sizes are static and every index fits in 31 bits.
  bool hasSmallIndices() const;

  nvkernel::KernelOp op;
  KernelIndices indices;
  SmallVector<Axis> axes;
  SmallVector<KernelBuffer> buffers;
  unsigned numSymbols = 0;
  SmallVector<Poly> bounds;
  bool serial = false;

private:
  struct Facts {
    SmallVector<Value, 3> inputs;
    SmallVector<Poly, 1> polys;
    unsigned firstId = 0, stage = 0;
    AxisSet axes = 0;
    /// Whether it is, or needs, a reduction down the columns.
    bool needsAllRows = false;
  };

  void visit(Operation *inner);
  const Facts &get(Operation *inner) const { return facts.at(inner); }
  const Facts &get(Value value) const { return get(value.getDefiningOp()); }
  AxisSet getCombinedAxes(nvkernel::CombiningOpInterface combining) const;

  DenseMap<Operation *, Facts> facts;
  SmallVector<Value> values;
  SmallVector<Operation *> checks;
  unsigned numStages = 0;
};

/// Whether the kernel's schedule is pointwise, and it cannot fault.
bool canShareGrid(const Kernel &kernel);

/// Returns a rough count for one element of an op of a kernel.
int64_t countInstructions(Operation *op);

/// Returns the number of the buffer of a load or a store.
unsigned getBufferNumber(Operation *access);

/// Returns the results of all `ops`, as one tuple.
SmallVector<Value> getResults(ArrayRef<nvkernel::CombiningOpInterface> ops);

} // namespace mlir::nvprims

#endif // NVPRIMS_LIB_KERNELGEN_KERNEL_H
