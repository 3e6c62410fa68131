//===- Passes.td - Passes on primitives -----------------------------------===//

include "mlir/Pass/PassBase.td"

def SplitConstantsPass : Pass<"nvprims-split-constants", "::mlir::ModuleOp"> {
  let summary = "Move what depends on weights alone into a function run once";
  let dependentDialects = ["::mlir::nvprims::NVPrimsDialect"];
}

def ComputePickedPass : Pass<"nvprims-compute-picked"> {
  let summary = "Compute only the elements that a gather or a one-hot row picks";
  let description = [{
    A gather of few elements moves before the pointwise ops that make its input,
    and the sum of a one-hot row becomes its one element. So a cross entropy
    stores no log-softmax, and its gradient takes one pass.
  }];
  let dependentDialects = ["::mlir::nvprims::NVPrimsDialect"];
}

def PartitionPass : Pass<"nvprims-partition", "::mlir::ModuleOp"> {
  let summary = "Split joint functions into forward and backward by minimum cut";
  let description = [{
    Replaces each function that has `nvprims.joint` by two, between which the
    fewest bytes pass. docs/training.md lists the attributes that guide it.
  }];
  let options = [
    Option<"memoryBudget", "memory-budget", "double", "1",
           "From 0, which recomputes every pure op that saves memory, to 1, "
           "which recomputes only those that are free once fused">,
    Option<"dynamicSize", "dynamic-size", "int64_t", "64",
           "The size assumed for a dynamic axis">,
  ];
}
