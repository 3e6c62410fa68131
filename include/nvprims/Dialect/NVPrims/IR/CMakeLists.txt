nvprims_tablegen(NVPrimsOpsIncGen NVPrimsOps.td
  NVPrimsDialect.h.inc "-gen-dialect-decls -dialect=nvprims"
  NVPrimsDialect.cpp.inc "-gen-dialect-defs -dialect=nvprims"
  NVPrimsOps.h.inc -gen-op-decls
  NVPrimsOps.cpp.inc -gen-op-defs)
nvprims_tablegen(NVPrimsInterfacesIncGen NVPrimsInterfaces.td
  NVPrimsInterfaces.h.inc -gen-op-interface-decls
  NVPrimsInterfaces.cpp.inc -gen-op-interface-defs)
nvprims_tablegen(NVPrimsAttrsIncGen NVPrimsAttrs.td
  NVPrimsAttrs.h.inc "-gen-attrdef-decls -attrdefs-dialect=nvprims"
  NVPrimsAttrs.cpp.inc "-gen-attrdef-defs -attrdefs-dialect=nvprims"
  NVPrimsEnums.h.inc -gen-enum-decls
  NVPrimsEnums.cpp.inc -gen-enum-defs)
