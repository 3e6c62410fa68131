nvprims_library(NVPrimsReference
  CallingConvention.cpp
  ReferencePipeline.cpp
  UpstreamPipelines.cpp
  LINK NVPrimsModuleInterface NVPrimsToLinalg)
