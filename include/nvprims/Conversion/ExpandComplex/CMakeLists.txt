nvprims_tablegen(NVPrimsExpandComplexIncGen Passes.td
  Passes.h.inc "-gen-pass-decls -name ExpandComplex")
