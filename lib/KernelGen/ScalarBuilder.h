//===- ScalarBuilder.h - Builds the ops of a kernel -----------------------===//

#ifndef NVPRIMS_LIB_KERNELGEN_SCALARBUILDER_H
#define NVPRIMS_LIB_KERNELGEN_SCALARBUILDER_H

#include "nvprims/Dialect/NVKernel/IR/NVKernel.h"

namespace mlir::nvprims {

/// Builds ops in one block, and makes equal ones once.
class ScalarBuilder {
public:
  using Tuple = SmallVector<Value>;
  using Combiner =
      function_ref<Tuple(ScalarBuilder &, ValueRange lhs, ValueRange rhs)>;

  ScalarBuilder(Location loc, Block *block)
      : b(ImplicitLocOpBuilder::atBlockEnd(loc, block)) {}

  template <typename Op, typename... Arguments>
  Op create(Arguments &&...arguments) {
    return cast<Op>(keep(Op::create(b, std::forward<Arguments>(arguments)...)));
  }

  /// Applies a pointwise primitive whose result is a bool or like its last
  /// operand.
  template <typename Primitive, typename... Operands>
  Value apply(Operands... operands) {
    constexpr bool isTest = llvm::is_one_of<Primitive, EqOp, NeOp, GeOp, GtOp,
                                            LtOp, IsFiniteOp>::value;
    Tuple inputs = {operands...};
    return apply(Primitive::getOperationName(), inputs,
                 isTest ? b.getI1Type() : inputs.back().getType());
  }
  /// A division that is `checked` is a fault where `guard` holds.
  Value apply(StringRef primitive, ValueRange inputs, Type type,
              bool checked = false, Value guard = {}, bool approximate = false);
  Value getConstant(TypedAttr value);
  Value getConstant(Type type, double value);
  Value convert(Value value, Type type);

  /// Builds a reduction or a scan of tuples.
  ValueRange combine(bool scan, ValueRange inputs, ValueRange axes,
                     ArrayRef<Attribute> identity, Combiner combiner);
  /// Builds one of single elements, by add, mul, maximum or minimum.
  Value combine(bool scan, StringRef primitive, Value input, ValueRange axes);
  /// Returns the element that one of those four ignores.
  static TypedAttr getIdentity(StringRef primitive, Type type);

  ImplicitLocOpBuilder b;

private:
  /// Returns the older op that equals `op`, which it then erases, or `op`.
  Operation *keep(Operation *op);

  DenseMap<size_t, SmallVector<Operation *, 1>> byHash;
};

void eraseDeadOps(nvkernel::KernelOp kernel);

} // namespace mlir::nvprims

#endif // NVPRIMS_LIB_KERNELGEN_SCALARBUILDER_H
