nvprims_tablegen(NVPrimsPassesIncGen Passes.td
  Passes.h.inc "-gen-pass-decls -name NVPrimsTransforms")
