//===- Passes.td - Complex numbers as pairs of reals ----------------------===//

include "mlir/Pass/PassBase.td"

def ExpandComplexPass : Pass<"nvprims-expand-complex"> {
  let summary = "Rewrite complex computation on pairs of real tensors";
  let description = [{
    Afterwards complex tensors are only stored and passed on. `nvprims.real` and
    `nvprims.imag` read arguments, resources and the results of calls and
    regions. `nvprims.complex` feeds terminators, calls and regions.
  }];
  let dependentDialects = ["::mlir::nvprims::NVPrimsDialect"];
}
