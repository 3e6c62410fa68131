nvprims_library(NVPrimsReference
  HostFunction.cpp
  ReferencePipeline.cpp
  UpstreamPipelines.cpp
  LINK NVPrimsModuleInterface NVPrimsToLinalg)
