//===- NVPrimsAttrs.td - Attributes ---------------------------------------===//

#ifndef NVPRIMS_ATTRS_TD
#define NVPRIMS_ATTRS_TD

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/EnumAttr.td"
include "nvprims/Dialect/NVPrims/IR/NVPrimsBase.td"

def NVPrims_ScheduleKind : I32Enum<"ScheduleKind", "a kernel's loop structure", [
  I32EnumCase<"Pointwise", 0, "pointwise">,
  I32EnumCase<"Transpose", 1, "transpose">,
  I32EnumCase<"RowReduction", 2, "row_reduction">,
  I32EnumCase<"ColumnReduction", 3, "column_reduction">,
  I32EnumCase<"RowAndColumn", 4, "row_and_column">,
  I32EnumCase<"Serial", 5, "serial">,
]> {
  let cppNamespace = "::mlir::nvprims";
}

def NVPrims_ScheduleAttr : AttrDef<NVPrims_Dialect, "Schedule"> {
  let mnemonic = "schedule";
  let summary = "How a generated kernel walks its elements";
  let description = [{
    `lanes` elements are computed at once. On a GPU, `threads` share one row or
    column. `cached` rows stay in registers or on the stack between stages.
    A `split` reduction spreads each row over several tasks and launches.

    ```mlir
    #nvprims.schedule<row_reduction, lanes = 4, threads = 32, cached = true>
    ```
  }];
  let parameters = (ins
    EnumParameter<NVPrims_ScheduleKind>:$kind,
    "int64_t":$lanes,
    DefaultValuedParameter<"int64_t", "1">:$threads,
    DefaultValuedParameter<"bool", "false">:$cached,
    DefaultValuedParameter<"bool", "false">:$split);
  let assemblyFormat = "`<` $kind `,` struct($lanes, $threads, $cached, $split) `>`";
}

#endif // NVPRIMS_ATTRS_TD
