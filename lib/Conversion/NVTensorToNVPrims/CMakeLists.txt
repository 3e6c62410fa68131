nvprims_library(NVTensorToNVPrims
  Contractions.cpp
  Layers.cpp
  NVTensorToNVPrims.cpp
  Pooling.cpp
  DEPENDS NVTensorToNVPrimsIncGen
  LINK NVTensorTransforms)
