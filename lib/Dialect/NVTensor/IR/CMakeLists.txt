nvprims_library(NVTensorDialect
  NVTensorDialect.cpp
  OpSizes.cpp
  DEPENDS NVTensorOpsIncGen
  LINK NVPrimsDialect)
