nvprims_library(NVTensorToNVPrims
  Attention.cpp
  Contractions.cpp
  Dots.cpp
  ExpandFewRows.cpp
  ExpandWinograd.cpp
  GenerateByteMatmuls.cpp
  GenerateMatmuls.cpp
  GeneratedConvs.cpp
  HiddenKeys.cpp
  Layers.cpp
  NVTensorToNVPrims.cpp
  Nibbles.cpp
  Norms.cpp
  PackWeights.cpp
  Pooling.cpp
  SizeChecks.cpp
  SplitActivations.cpp
  TileAttention.cpp
  TileBuilder.cpp
  TileConvs.cpp
  TileScores.cpp
  UnfoldConvs.cpp
  WidenLibraryCalls.cpp
  Winograd.cpp
  DEPENDS NVTensorToNVPrimsIncGen
  LINK NVPrimsAnalysis NVTensorTransforms)
