nvprims_library(NVPrimsDialect
  BroadcastPatterns.cpp
  Builders.cpp
  BytecodeVersion.cpp
  Evaluate.cpp
  FillPatterns.cpp
  NVPrimsAttrs.cpp
  NVPrimsDialect.cpp
  NVPrimsOps.cpp
  OpSizes.cpp
  PointwiseFolders.cpp
  PrimBuilder.cpp
  ShapeFolders.cpp
  SizeOrigin.cpp
  SizeRule.cpp
  TensorDialectPatterns.cpp
  DEPENDS NVPrimsAttrsIncGen NVPrimsInterfacesIncGen NVPrimsOpsIncGen)
