//===- BodyEmitter.h - Emits a kernel's ops at one point of its loops -----===//

#ifndef NVPRIMS_LIB_KERNELGEN_BODYEMITTER_H
#define NVPRIMS_LIB_KERNELGEN_BODYEMITTER_H

#include "ABI/ABI.h"
#include "Conversion/Elementwise/Elementwise.h"
#include "KernelGen/Integers.h"
#include "KernelGen/Kernel.h"
#include "llvm/ADT/BitVector.h"

namespace mlir::nvprims {

/// Whether `value` is a converted byte, or the difference of two like ones.
bool hasEightBits(Value value);

/// The part of code generation that all schedules and targets share. A schedule
/// builds loops and says where each axis stands. This turns its ops into arith,
/// math and vector ops and LLVM loads and stores there.
///
/// One axis may have *lanes*: consecutive positions computed at once. Values
/// that differ between lanes are vectors, and all others are scalars. They
/// have the types of getRegisterType().
class BodyEmitter {
public:
  using Values = SmallVector<Value>;
  /// Reductions or scans, whose results count as one tuple.
  using Combined = ArrayRef<nvkernel::CombiningOpInterface>;

  /// What is known at the current point.
  struct State {
    SmallVector<Value> positions;
    AxisSet bound = 0;
    /// The axis with lanes, as a set of one or none.
    AxisSet laneAxis = 0;
    int64_t lanes = 1;
    Value mask;
    /// The first lane's position, plus this, is a multiple of `lanes`.
    Poly laneOffset;
    /// By Kernel::getId.
    SmallVector<Value> values;
    /// The 16-bit floats among `values` before rounding, or as loaded bits.
    SmallVector<Value> unrounded;
  };

  /// `buffers` are pointers and `symbols` are integers.
  BodyEmitter(ImplicitLocOpBuilder &b, const Kernel &kernel, ValueRange buffers,
              ValueRange symbols, Type indexType);
  virtual ~BodyEmitter() = default;

  /// Forgets, at its end, all that was bound or emitted since its start. Open
  /// one for each region, and to visit another point.
  class Scope {
  public:
    explicit Scope(BodyEmitter &emitter)
        : emitter(emitter), saved(emitter.state) {}
    ~Scope() { emitter.state = std::move(saved); }

  private:
    BodyEmitter &emitter;
    State saved;
  };

  const Integers &getIntegers() const { return integers; }
  /// Leaves a point and returns to it, where its values still dominate.
  const State &getState() const { return state; }
  void setState(State saved) { state = std::move(saved); }

  void bindAxis(unsigned axis, Value position);
  /// Binds `axes` to the point whose row-major position among them is `linear`.
  void bindAxes(ArrayRef<unsigned> axes, Value linear);
  /// Binds `axis` to `lanes` positions from `first`, where `first + offset` is
  /// a multiple of `lanes`. Lanes where the i1 vector `mask` is false touch no
  /// memory and raise no fault. With one lane all values stay scalars, and
  /// there is no mask.
  void bindLanes(unsigned axis, Value first, int64_t lanes, Value mask = {},
                 const Poly &offset = 0);
  /// Returns the mask of the lanes from `first` that lie before `end`.
  Value createMask(Value first, Value end, int64_t lanes);
  /// Says what stands for a value of the kernel. The schedule does so for
  /// reductions and scans, and for what it has kept.
  void bind(Value source, Value emitted);
  void bind(Combined ops, ValueRange tuple);

  /// Emits the parts of `roots` that can be computed here already.
  void hoist(ArrayRef<Value> roots);
  Value emit(Value source);
  /// As emit(), but a vector wherever there are lanes.
  Value emitLanes(Value source);
  /// Evaluates `index` for the first lane.
  Value emitIndex(const Poly &index);
  /// All values are computed before the first is stored.
  void emitStores(const Stores &stores);

  /// Returns the tuple that the combiners ignore, in `lanes` lanes.
  Values getIdentity(Combined ops, int64_t lanes);
  /// Returns their inputs at this point.
  Values emitTerms(Combined ops);
  Values combine(Combined ops, ValueRange lhs, ValueRange rhs);
  /// Combines their inputs into `tuple`. An approximate product is added to its
  /// sum unrounded.
  Values combineTerms(nvkernel::CombiningOpInterface op, ValueRange tuple);
  /// As that, in the lanes that are not masked.
  Values accumulate(Combined ops, ValueRange tuple);
  /// Combines the lanes of `tuple` into scalars.
  Values combineLanes(Combined ops, Values tuple);
  /// Chooses between two tuples. A null `condition` is true.
  Values select(Value condition, ValueRange onTrue, ValueRange onFalse);

  /// Returns `element` for one lane, else a vector of it.
  static Type getLaneType(Type element, int64_t lanes);
  /// Returns the type of an element's bits in memory.
  static Type getMemoryType(Type element);
  /// Returns the address of element `index` of an array of `element`.
  Value getAddress(Value base, Type element, Value index);
  /// Reads and writes scratch memory that holds values in their register type,
  /// with a byte for a bool. It is aligned for one element.
  Value loadScratch(Value base, Value index, Type element, int64_t lanes);
  void storeScratch(Value base, Value index, Value value);

protected:
  /// Records `fault`, as abi::Fault spells it. It is called within a branch
  /// that is rarely taken.
  virtual void emitFault(int64_t fault) = 0;
  /// Whether arithmetic makes no NaN with low bits set out of ones without.
  virtual bool keepsNanPayloads() const { return false; }
  /// Returns the alignment in bytes that an access of consecutive lanes at
  /// `index` may assume. By default it is that of one element.
  virtual unsigned getAlignment(unsigned buffer, const Poly &index,
                                int64_t lanes);
  /// These take over the accesses whose bits a schedule moves by itself, and
  /// give null or false for all others.
  virtual Value loadStaged(nvkernel::LoadOp load) { return {}; }
  virtual bool storeStaged(nvkernel::StoreOp store, Value bits) {
    return false;
  }
  /// Whether loading elements between the wanted ones is cheaper than a mask.
  virtual bool prefersWholeLoads() const { return false; }
  /// Stores one element, or consecutive lanes of which none is masked.
  virtual void storeLanes(unsigned buffer, Value bits, Value address,
                          unsigned alignment);
  /// Returns a maximum that may be either of two zeros, and any NaN for a NaN,
  /// or null unless that is cheaper.
  virtual Value emitGreater(Value lhs, Value rhs) { return {}; }
  /// As emitWiden, emitNarrow and emitRound, for a target with instructions of
  /// its own.
  virtual Value widen(Value bits, Type element);
  virtual Value narrow(Value f32, Type element, NanBits nans);
  virtual Value round(Value f32, Type element, NanBits nans);

  ImplicitLocOpBuilder &b;
  const Kernel &kernel;

private:
  bool hasLanes(AxisSet axes) const { return (axes & state.laneAxis) != 0; }
  std::optional<Poly> getLaneStride(const Poly &index) const;
  /// Whether the first lane of a consecutive `index` is a multiple of `factor`.
  bool startsAtMultiple(const Poly &index, int64_t factor) const;
  Value spread(Value value);
  Value createSteps(Type element, int64_t lanes);
  Value getAtomValue(const Atom *atom);
  Value emitLaneIndices(const Poly &index);
  Value getActiveLanes(Value guard, bool lanes);
  void emitFaultIf(Value condition, Operation *check, Value guard,
                   abi::Fault fault);

  Value emitUnrounded(Value source);
  Value emitConstant(TypedAttr value, int64_t lanes);
  Value emitNumber(nvkernel::IndexOp number);
  Value emitPointwise(nvkernel::ApplyOp apply);
  // BodyEmitterIdioms.cpp: each gives null unless the op is its idiom.
  static nvkernel::ApplyOp matchMultiplyAdd(nvkernel::ApplyOp apply);
  Value emitMultiplyAdd(nvkernel::ApplyOp apply);
  Value emitLogistic(nvkernel::ApplyOp apply);
  Value emitPositionTest(nvkernel::ApplyOp apply);
  Value emitPaddedLoad(nvkernel::ApplyOp apply);
  TypedAttr getPadding(nvkernel::LoadOp load) const;
  Value emitPaddingBits(nvkernel::LoadOp load);
  Value emitApply(nvkernel::ApplyOp apply, ValueRange operands);
  /// Binds a scan whose lanes are its own steps. Takes the total before them in
  /// every lane, and returns the total after them likewise.
  Values scanLanes(nvkernel::CombiningOpInterface op, ValueRange before);
  /// Returns the scan of the terms in the lanes, and then that total.
  Values scanTerms(nvkernel::CombiningOpInterface op, ValueRange before,
                   Values prefixes);
  /// Emits the region of a reduction, a scan or a store.
  Values emitCombiner(Block &body, ValueRange lhs, ValueRange rhs);
  Value emitInRange(nvkernel::InRangeOp test);
  void emitChecked(nvkernel::CheckedIndexOp check);
  Value emitWords(Value seed, int64_t offset, Value first, int64_t blocks);
  Value emitRandom(nvkernel::RandomOp random);
  /// A guard that is the same in all lanes gives `otherwise`, if it is not
  /// null.
  Value emitLoad(unsigned buffer, const Poly &index, Value guard,
                 Value otherwise = {});
  Value loadLanes(unsigned buffer, const Poly &index, Value mask);
  Value loadStrided(unsigned buffer, const Poly &index, int64_t stride,
                    Value mask);
  void storeBits(nvkernel::StoreOp store, Value bits);
  Value fromBits(Value bits, Type element);
  Value toBits(Value value, Type element, NanBits nans = NanBits::Any);
  NanBits getNanBits(Value source) const;

  SmallVector<Value> buffers, symbols;
  Integers integers;
  /// The element type of vectors of indices.
  Type laneIndexType;
  /// The values, by id, whose NaNs can only have come from bf16.
  llvm::BitVector hasShortNans;
  State state;
};

} // namespace mlir::nvprims

#endif // NVPRIMS_LIB_KERNELGEN_BODYEMITTER_H
