nvprims_library(NVTensorToNVPrims
  Attention.cpp
  Contractions.cpp
  ExpandFewRows.cpp
  GenerateMatmuls.cpp
  PackWeights.cpp
  Layers.cpp
  NVTensorToNVPrims.cpp
  Norms.cpp
  Pooling.cpp
  TileAttention.cpp
  UnfoldConvs.cpp
  DEPENDS NVTensorToNVPrimsIncGen
  LINK NVTensorTransforms)
