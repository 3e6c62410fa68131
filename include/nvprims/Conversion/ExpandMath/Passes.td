//===- Passes.td - Math functions as inline code --------------------------===//

include "mlir/Pass/PassBase.td"

def ExpandMathPass : Pass<"nvprims-expand-math", "::mlir::ModuleOp"> {
  let summary = "Replace transcendental math ops by accurate inline code";
  let description = [{
    Works on f32 and f64 scalars and 1-d vectors, and gives each lane the same
    bits at every width. f32 functions become polynomials without branches,
    except that a huge argument of sin, cos or tan goes to libm. In f64, exp and
    log are inline and the rest call libm. Run it before `scf` and `vector` are
    lowered. docs/numerics.md lists the errors.
  }];
  let dependentDialects = [
    "::mlir::LLVM::LLVMDialect",
    "::mlir::arith::ArithDialect",
    "::mlir::scf::SCFDialect",
    "::mlir::vector::VectorDialect",
  ];
}
