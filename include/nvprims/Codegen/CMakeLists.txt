nvprims_tablegen(NVPrimsCodegenPassesIncGen Passes.td
  Passes.h.inc "-gen-pass-decls -name Codegen")
