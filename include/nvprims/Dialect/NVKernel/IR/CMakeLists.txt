nvprims_tablegen(NVKernelOpsIncGen NVKernelOps.td
  NVKernelDialect.h.inc "-gen-dialect-decls -dialect=nvkernel"
  NVKernelDialect.cpp.inc "-gen-dialect-defs -dialect=nvkernel"
  NVKernelOps.h.inc -gen-op-decls
  NVKernelOps.cpp.inc -gen-op-defs)
nvprims_tablegen(NVKernelBaseIncGen NVKernelBase.td
  NVKernelEnums.h.inc -gen-enum-decls
  NVKernelEnums.cpp.inc -gen-enum-defs
  NVKernelInterfaces.h.inc -gen-op-interface-decls
  NVKernelInterfaces.cpp.inc -gen-op-interface-defs
  NVKernelTypes.h.inc "-gen-typedef-decls -typedefs-dialect=nvkernel"
  NVKernelTypes.cpp.inc "-gen-typedef-defs -typedefs-dialect=nvkernel")
