nvprims_library(NVTensorTransforms
  LowerDropout.cpp
  RemoveIdentity.cpp
  DEPENDS NVTensorPassesIncGen
  LINK NVTensorDialect)
