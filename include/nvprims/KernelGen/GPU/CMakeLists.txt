nvprims_tablegen(NVPrimsGpuPassesIncGen Passes.td
  Passes.h.inc "-gen-pass-decls -name GpuKernelGen")
