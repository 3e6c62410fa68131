nvprims_library(NVPrimsGpuKernelGen
  Accumulators.cpp
  ConvertToGpu.cpp
  GpuSchedule.cpp
  PointwiseMappings.cpp
  ReductionMapping.cpp
  SplitEpilogues.cpp
  ThreadEmitter.cpp
  DEPENDS NVPrimsGpuPassesIncGen
  LINK NVPrimsKernelGen)
