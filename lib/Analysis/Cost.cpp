//===- Cost.cpp - What a primitive costs for each element -----------------===//

#include "Analysis/Cost.h"

#include "llvm/ADT/StringSwitch.h"

int64_t mlir::nvprims::getInstructionCost(OperationName op) {
  return llvm::StringSwitch<int64_t>(op.stripDialect())
      .Cases({"div", "reciprocal", "sqrt", "rsqrt"}, 10)
      .Cases({"exp", "expm1", "erf", "erfc", "tanh"}, 20)
      .Cases({"log", "log10", "log1p", "log2", "fmod", "remainder"}, 25)
      .Cases({"sin", "cos", "tan", "sinh", "cosh", "philox_rand_like"}, 30)
      .Cases({"asin", "acos", "atan", "atan2", "atanh"}, 30)
      .Cases({"pow", "lgamma"}, 60)
      .Default(1);
}
