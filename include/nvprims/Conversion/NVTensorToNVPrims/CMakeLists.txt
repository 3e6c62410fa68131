nvprims_tablegen(NVTensorToNVPrimsIncGen Passes.td
  Passes.h.inc "-gen-pass-decls -name NVTensorToNVPrims")
