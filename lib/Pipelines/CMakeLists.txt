nvprims_library(NVPrimsPipelines
  Registration.cpp
  LINK
  NVTensorDialect)
