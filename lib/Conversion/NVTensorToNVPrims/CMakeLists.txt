nvprims_library(NVTensorToNVPrims
  Contractions.cpp
  ExpandFewRows.cpp
  GenerateMatmuls.cpp
  PackWeights.cpp
  Layers.cpp
  NVTensorToNVPrims.cpp
  Pooling.cpp
  DEPENDS NVTensorToNVPrimsIncGen
  LINK NVTensorTransforms)
