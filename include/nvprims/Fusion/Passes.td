//===- Passes.td - Groups primitives into kernels -------------------------===//

include "mlir/Pass/PassBase.td"

def FusePass : Pass<"nvprims-fuse"> {
  let summary = "Group primitives into nvprims.fusion regions";
  let description = [{
    Each region becomes one kernel. Shape ops are copied into the regions that
    read them, and stay outside only for library ops and results.
  }];
  let options = [
    Option<"explain", "explain", "bool", "false",
           "Say in remarks why neighbouring kernels are not fused">,
  ];
  let dependentDialects = ["::mlir::nvprims::NVPrimsDialect",
                           "::mlir::scf::SCFDialect"];
}
