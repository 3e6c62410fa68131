nvprims_tablegen(NVPrimsGpuLaunchPassesIncGen Passes.td
  Passes.h.inc "-gen-pass-decls -name GpuLaunch")
