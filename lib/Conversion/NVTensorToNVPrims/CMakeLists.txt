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
  SizeChecks.cpp
  TileAttention.cpp
  TileBuilder.cpp
  TileScores.cpp
  UnfoldConvs.cpp
  WidenLibraryCalls.cpp
  DEPENDS NVTensorToNVPrimsIncGen
  LINK NVPrimsAnalysis NVTensorTransforms)
