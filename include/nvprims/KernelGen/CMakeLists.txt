nvprims_tablegen(NVPrimsKernelGenPassesIncGen Passes.td
  Passes.h.inc "-gen-pass-decls -name KernelGen")
