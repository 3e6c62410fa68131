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
  I32EnumCase<"Contraction", 6, "contraction">,
]> {
  let cppNamespace = "::mlir::nvprims";
}

def NVPrims_ScheduleAttr : AttrDef<NVPrims_Dialect, "Schedule"> {
  let mnemonic = "schedule";
  let summary = "How a generated kernel walks its elements";
  let description = [{
    As `nvprims.schedule` on an `nvprims.fusion`, or on an `nvkernel.kernel`, it
    is honoured or refused. A flag that is left out is false, and `threads` is
    1. Any other number that is left out is chosen. docs/schedules.md explains
    each field.

    ```mlir
    #nvprims.schedule<row_reduction, lanes = 4, threads = 32, cached = true>
    ```
  }];
  let parameters = (ins
    EnumParameter<NVPrims_ScheduleKind>:$kind,
    DefaultValuedParameter<"int64_t", "0">:$lanes,
    DefaultValuedParameter<"int64_t", "1">:$threads,
    DefaultValuedParameter<"bool", "false">:$cached,
    DefaultValuedParameter<"bool", "false">:$split,
    DefaultValuedParameter<"bool", "false">:$online,
    DefaultValuedParameter<"bool", "false">:$peeled,
    DefaultValuedParameter<"bool", "false">:$staged,
    DefaultValuedParameter<"int64_t", "1">:$splits,
    DefaultValuedParameter<"int64_t", "1">:$cluster,
    DefaultValuedParameter<"int64_t", "0">:$unroll,
    DefaultValuedParameter<"int64_t", "0">:$block,
    DefaultValuedParameter<"int64_t", "0">:$register_lanes,
    DefaultValuedParameter<"int64_t", "0">:$tile_rows,
    DefaultValuedParameter<"int64_t", "0">:$tile_columns);
  let assemblyFormat = [{
    `<` $kind (`,` struct($lanes, $threads, $cached, $split, $online, $peeled,
        $staged, $splits, $cluster, $unroll, $block, $register_lanes,
        $tile_rows, $tile_columns)^)? `>`
  }];
  let genVerifyDecl = 1;
}

#endif // NVPRIMS_ATTRS_TD
