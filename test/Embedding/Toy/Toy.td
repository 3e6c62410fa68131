//===- Toy.td - Another compiler's dialect --------------------------------===//

include "mlir/Interfaces/InferTypeOpInterface.td"
include "nvprims/Dialect/NVPrims/IR/NVPrimsBase.td"

def Toy_Dialect : Dialect {
  let name = "toy";
  let cppNamespace = "::toy";
}

def Toy_HypotOp : Op<Toy_Dialect, "hypot", [SameOperandsAndResultType]> {
  let arguments = (ins NVPrims_FloatTensor:$lhs, NVPrims_FloatTensor:$rhs);
  let results = (outs NVPrims_FloatTensor:$result);
  let assemblyFormat = "operands attr-dict `:` type($result)";
}

// Has no lowering, so nvprims meets it as a foreign op.
def Toy_PrintOp : Op<Toy_Dialect, "print"> {
  let arguments = (ins AnyType:$value);
  let assemblyFormat = "$value attr-dict `:` type($value)";
}
