//===- NVPrimsAttrs.cpp - Attributes of the nvprims dialect ---------------===//

#include "nvprims/Dialect/NVPrims/IR/NVPrimsAttrs.h"

#include "mlir/IR/Builders.h"
#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

#include "nvprims/Dialect/NVPrims/IR/NVPrimsDialect.h.inc"
#include "nvprims/Dialect/NVPrims/IR/NVPrimsEnums.cpp.inc"

#define GET_ATTRDEF_CLASSES
#include "nvprims/Dialect/NVPrims/IR/NVPrimsAttrs.cpp.inc"

void mlir::nvprims::NVPrimsDialect::registerAttributes() {
  addAttributes<
#define GET_ATTRDEF_LIST
#include "nvprims/Dialect/NVPrims/IR/NVPrimsAttrs.cpp.inc"
      >();
}

mlir::LogicalResult mlir::nvprims::ScheduleAttr::verify(
    function_ref<InFlightDiagnostic()> emitError, ScheduleKind kind,
    int64_t lanes, int64_t threads, bool cached, bool split, bool online,
    bool peeled, bool staged, int64_t splits, int64_t cluster, int64_t unroll,
    int64_t block, int64_t registerLanes, int64_t tileRows,
    int64_t tileColumns) {
  const struct {
    StringRef name;
    int64_t value, open, most;
    bool isPower;
  } numbers[] = {{"lanes", lanes, 0, 128, true},
                 {"threads", threads, 1, 1024, true},
                 {"splits", splits, 1, 1 << 16, false},
                 {"cluster", cluster, 1, 8, false},
                 {"unroll", unroll, 0, 64, false},
                 {"block", block, 0, 1024, true},
                 {"register_lanes", registerLanes, 0, 16, true},
                 {"tile_rows", tileRows, 0, 1 << 20, false},
                 {"tile_columns", tileColumns, 0, 1 << 20, false}};
  for (auto [name, value, open, most, isPower] : numbers)
    if (value != open &&
        (value < 1 || value > most || (isPower && !llvm::isPowerOf2_64(value))))
      return emitError() << name << " must be "
                         << (isPower ? "a power of two " : "") << "from 1 to "
                         << most;

  using enum ScheduleKind;
  bool isTiled = kind == Pointwise || kind == Transpose;
  if ((isTiled || kind == Serial) && (cached || online))
    return emitError() << "cached and online are for reductions";
  if (isTiled && threads != 1)
    return emitError() << "threads is for reductions and scans";
  if (peeled && kind != Pointwise && kind != RowReduction)
    return emitError() << "peeled is for pointwise and row_reduction";
  if (staged && kind != (cached ? RowAndColumn : RowReduction))
    return emitError() << "staged is for a row_reduction that is not cached, "
                          "and a row_and_column that is";
  if (cluster != 1 && (kind != RowReduction || (!cached && !staged)))
    return emitError() << "a cluster is for a cached or staged row_reduction";
  if (!isTiled && kind != Contraction && (tileRows != 0 || tileColumns != 0))
    return emitError() << "tiles are for pointwise, transpose and contraction";
  if (kind == Contraction && online)
    return emitError() << "a contraction has one pass";
  if (split && kind != RowReduction && kind != ColumnReduction &&
      (kind != Serial || threads == 1))
    return emitError() << "split is for row_reduction, column_reduction and a "
                          "scan or a scatter by several threads";
  if ((cached || staged) && (split || online))
    return emitError() << "a cached or staged row is neither split nor online";
  if (splits != 1 && !split)
    return emitError() << "splits needs split = true";
  return success();
}
