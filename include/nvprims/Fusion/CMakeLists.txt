nvprims_tablegen(NVPrimsFusionPassesIncGen Passes.td
  Passes.h.inc "-gen-pass-decls -name Fusion")
