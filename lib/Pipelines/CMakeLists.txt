nvprims_library(NVPrimsPipelines
  Pipelines.cpp
  Registration.cpp
  LINK
  NVTensorToNVPrims
  NVTensorDialect)
