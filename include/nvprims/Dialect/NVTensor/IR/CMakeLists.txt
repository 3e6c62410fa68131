nvprims_tablegen(NVTensorOpsIncGen NVTensorOps.td
  NVTensorDialect.h.inc "-gen-dialect-decls -dialect=nvtensor"
  NVTensorDialect.cpp.inc "-gen-dialect-defs -dialect=nvtensor"
  NVTensorEnums.h.inc -gen-enum-decls
  NVTensorEnums.cpp.inc -gen-enum-defs
  NVTensorOps.h.inc -gen-op-decls
  NVTensorOps.cpp.inc -gen-op-defs)
