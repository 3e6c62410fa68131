nvprims_tablegen(NVPrimsCudaPassesIncGen Passes.td
  Passes.h.inc "-gen-pass-decls -name CudaBinary")
