nvprims_tablegen(NVPrimsToLinalgIncGen Passes.td
  Passes.h.inc "-gen-pass-decls -name NVPrimsToLinalg")
