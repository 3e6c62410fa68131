nvprims_tablegen(NVTensorPassesIncGen Passes.td
  Passes.h.inc "-gen-pass-decls -name NVTensor")
