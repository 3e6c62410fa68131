nvprims_library(NVPrimsGpuCodegen
  Accumulators.cpp
  ConvertToGpu.cpp
  GpuSchedule.cpp
  PointwiseMappings.cpp
  ReductionMapping.cpp
  SplitEpilogues.cpp
  ThreadEmitter.cpp
  DEPENDS NVPrimsGpuPassesIncGen
  LINK NVPrimsCodegen)
