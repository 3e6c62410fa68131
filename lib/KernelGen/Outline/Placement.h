//===- Placement.h - Where each tensor of a function lies -----------------===//

#ifndef NVPRIMS_LIB_KERNELGEN_OUTLINE_PLACEMENT_H
#define NVPRIMS_LIB_KERNELGEN_OUTLINE_PLACEMENT_H

#include "KernelGen/Outline/Layouts.h"
#include "KernelGen/Outline/Scalars.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::nvprims {

/// A block of device memory. It is allocated when its address is first needed.
struct Storage {
  enum class Kind {
    /// An argument or a constant.
    Borrowed,
    /// Freed at the end of its block.
    Temporary,
    /// Leaves its region through the terminator.
    Yielded,
    /// A result of the function.
    Result,
  };
  Kind kind;
  Poly bytes = 0;
  Value address = {};
  /// The block that it belongs to, and the last op there to read from it.
  Block *block = nullptr;
  Operation *lastReader = nullptr;
  unsigned resultNumber = 0;
  bool isConstant = false;
  /// The argument that it holds, if a result overwrites that.
  Value overwritten = {};
  /// A temporary that the host owns, and so can keep or take for a result.
  bool isShared = false;
  /// The host may have kept it, so its elements must stay as they are.
  bool isKept = false;
  /// The result of an extern call.
  bool isLent = false;
};

struct Buffer {
  Storage *storage;
  Strided layout;
};

/// Knows where each tensor lies, and where later ops would like it to.
class Placement {
public:
  Placement(func::FuncOp function, SizeAnalysis &sizes, Scalars &scalars,
            ImplicitLocOpBuilder &b)
      : function(function), sizes(sizes), scalars(scalars), b(b) {}

  /// Call this before binding any tensor of `block`.
  void findLastUses(Block &block);
  /// `destinations` says where the block's `results` go. That of a scalar has
  /// no storage.
  void findPlaces(Block &block, ValueRange results,
                  ArrayRef<Buffer> destinations);
  /// Returns the place that a later op would like `tensor` to be computed in.
  std::optional<Buffer> getPlace(Value tensor);
  Buffer getPlaceOrTemporary(Value tensor);

  Buffer createBuffer(Storage::Kind kind, Value tensor,
                      ArrayRef<int64_t> order);
  Buffer createTemporary(Value tensor);
  /// Memory for an operand of an extern call, in the layout that it states.
  Buffer createShared(OpOperand &operand);
  /// Describes memory that exists already.
  Buffer adopt(Storage::Kind kind, Value tensor, Value address,
               ArrayRef<int64_t> order);
  /// Has the host told, in the end, that an argument is no longer needed.
  void release(Value address, unsigned argument);
  /// Frees the temporaries of the builder's block, at its end.
  void freeTemporaries();

  void bind(Value tensor, const Buffer &buffer);
  /// Returns null for a tensor that lies nowhere.
  const Buffer *lookup(Value tensor) const;
  /// Returns the storage that `tensor` is, or would be, read from.
  Storage *getStorage(Value tensor) const;
  bool liesAt(Value tensor, const Buffer &place) const;
  Value getAddress(const Buffer &buffer);
  /// Makes the host's own memory a result, if `tensor` fills it as `result`
  /// wants.
  bool handOver(Value tensor, const Buffer &result);

private:
  Value getReturned(unsigned number);
  void allocate(Storage &storage, Value adopted = {});

  func::FuncOp function;
  SizeAnalysis &sizes;
  Scalars &scalars;
  ImplicitLocOpBuilder &b;
  std::deque<Storage> storages;
  DenseMap<Value, Buffer> buffers, places;
  DenseMap<Value, Operation *> lastUses;
  /// What each host block frees, with its number if it is an argument.
  DenseMap<Block *, SmallVector<std::pair<Value, IntegerAttr>>> owned;
};

/// Returns the input of the scatter that `op` is or ends in, if any.
Value getScatterInput(Operation *op);
/// Whether that scatter's index and updates do not read its input.
bool readsScatterInputOnce(Operation *op);

} // namespace mlir::nvprims

#endif // NVPRIMS_LIB_KERNELGEN_OUTLINE_PLACEMENT_H
