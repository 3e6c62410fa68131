nvprims_library(NVPrimsPipelines
  Pipelines.cpp
  Registration.cpp
  LINK
  NVPrimsExpandMath
  NVPrimsReference
  NVTensorToNVPrims
  NVTensorDialect)
