nvprims_tablegen(NVPrimsExpandMathIncGen Passes.td
  Passes.h.inc "-gen-pass-decls -name ExpandMath")
