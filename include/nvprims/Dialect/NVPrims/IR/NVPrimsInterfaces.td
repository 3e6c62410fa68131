//===- NVPrimsInterfaces.td - Interfaces of both dialects -----------------===//

#ifndef NVPRIMS_INTERFACES_TD
#define NVPRIMS_INTERFACES_TD

include "mlir/IR/OpBase.td"

def NVPrims_SizeRuleOpInterface : OpInterface<"SizeRuleOpInterface"> {
  let cppNamespace = "::mlir::nvprims";
  let description = [{
    States an op's result sizes and the constraints on its operands, once. Type
    inference, verification, shape reification and the checks made at run time
    all follow from it.
  }];
  let methods = [
    InterfaceMethod<"Fills in `rule`, or fails if the op is malformed.",
      "::llvm::LogicalResult", "defineSizes",
      (ins "::mlir::nvprims::SizeRule &":$rule)>,
  ];
  let verify = [{ return ::mlir::nvprims::detail::verifySizes($_op); }];
}

def NVPrims_RecomputableOpInterface : OpInterface<"RecomputableOpInterface"> {
  let cppNamespace = "::mlir::nvprims";
  let description = [{
    Marks an op that backward may compute again instead of saving its results:
    it is pure, and free once fused into its users.
  }];
}

#endif // NVPRIMS_INTERFACES_TD
