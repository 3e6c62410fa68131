//===- NVKernelBase.td - The dialect, its types and interfaces ------------===//

#ifndef NVPRIMS_DIALECT_NVKERNEL_IR_NVKERNELBASE_TD
#define NVPRIMS_DIALECT_NVKERNEL_IR_NVKERNELBASE_TD

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/EnumAttr.td"
include "mlir/IR/OpAsmInterface.td"
include "mlir/IR/OpBase.td"
include "mlir/IR/SymbolInterfaces.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def NVKernel_Dialect : Dialect {
  let name = "nvkernel";
  let cppNamespace = "::mlir::nvkernel";
  let summary = "Kernels, and the host programs that launch them";
  let description = [{
    What lies between fusions and generated code. It prints, parses and runs,
    but may change with any release: store `nvprims` and `nvtensor` instead.
    Its addresses are not checked, so edits can crash a program as in C.

    A kernel is a graph of ops on single elements, which says nothing of loops,
    vectors or threads. A host program allocates memory, launches kernels and
    calls libraries. Its scalars and branches are `arith` and `scf` ops, and all
    of its sizes are `i64`. After one of its ops fails, the rest do nothing.

    | Attribute | On | Meaning |
    |---|---|---|
    | `nvkernel.target = "cuda"` | module | `cpu`, the default, or `cuda` |
    | `nvkernel.layouts = [...]` | op on tensors | for each result, the order of its axes in memory, as in `nvprims.layout` |
  }];
  let dependentDialects = ["::mlir::func::FuncDialect",
                           "::mlir::nvprims::NVPrimsDialect"];
  let hasOperationAttrVerify = 1;
  let useDefaultTypePrinterParser = 1;
  let extraClassDeclaration = [{
    static constexpr ::llvm::StringLiteral kTargetAttrName = "nvkernel.target";
    static constexpr ::llvm::StringLiteral kLayoutsAttrName =
        "nvkernel.layouts";
  }];
}

class NVKernel_Op<string mnemonic, list<Trait> traits = []>
    : Op<NVKernel_Dialect, mnemonic, traits>;

def NVKernel_Memory : TypeDef<NVKernel_Dialect, "Memory"> {
  let mnemonic = "memory";
  let summary = "address on the device";
}

def NVKernel_View : TypeDef<NVKernel_Dialect, "View"> {
  let mnemonic = "view";
  let summary = "result of `nvkernel.view`";
}

class NVKernel_Enum<string name, string summary, list<string> cases>
    : I32EnumAttr<name, summary, !foreach(i, !range(!size(cases)),
        I32EnumAttrCase<cases[i], i, !tolower(cases[i])>)> {
  let cppNamespace = "::mlir::nvkernel";
}

def NVKernel_AxisKind : NVKernel_Enum<"AxisKind",
    "`parallel`, `reduced` or `serial`", ["Parallel", "Reduced", "Serial"]>;
def NVKernel_Per : NVKernel_Enum<"Per",
    "`element`, `row` or `column`", ["Element", "Row", "Column"]>;

def NVKernel_Routine : I32EnumAttr<"Routine",
    "`matmul`, `conv`, `conv_backward_input` or `conv_backward_weight`", [
  I32EnumAttrCase<"Matmul", 0, "matmul">,
  I32EnumAttrCase<"Conv", 1, "conv">,
  I32EnumAttrCase<"ConvBackwardInput", 2, "conv_backward_input">,
  I32EnumAttrCase<"ConvBackwardWeight", 3, "conv_backward_weight">,
]> {
  let cppNamespace = "::mlir::nvkernel";
}

def NVKernel_IndexedOpInterface : OpInterface<"IndexedOpInterface"> {
  let cppNamespace = "::mlir::nvkernel";
  let description = [{
    An op with polynomials in a kernel's axes, checked indices and symbols.
  }];
  let methods = [
    InterfaceMethod<"", "::mlir::AffineMap", "getMap">,
    InterfaceMethod<"", "void", "setMap", (ins "::mlir::AffineMap":$map)>,
    InterfaceMethod<"", "::mlir::OperandRange", "getMapOperands">,
    InterfaceMethod<"", "::mlir::MutableOperandRange", "getMapOperandsMutable">,
  ];
  let verify = [{ return ::mlir::nvkernel::detail::verifyIndices($_op); }];
}

def NVKernel_CombiningOpInterface : OpInterface<"CombiningOpInterface"> {
  let cppNamespace = "::mlir::nvkernel";
  let description = [{ An op that combines tuples along some axes. }];
  let methods = [
    InterfaceMethod<"", "::mlir::OperandRange", "getInputs">,
    InterfaceMethod<"", "::mlir::OperandRange", "getAxes">,
    InterfaceMethod<"", "::mlir::MutableOperandRange", "getAxesMutable">,
    InterfaceMethod<"", "::mlir::ArrayAttr", "getIdentity">,
    InterfaceMethod<"", "::mlir::Region &", "getCombiner">,
  ];
  let verify = [{ return ::mlir::nvkernel::detail::verifyCombiner($_op); }];
  let verifyWithRegions = 1;
}

#endif // NVPRIMS_DIALECT_NVKERNEL_IR_NVKERNELBASE_TD
