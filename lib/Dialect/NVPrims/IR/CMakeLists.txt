nvprims_library(NVPrimsDialect
  Builders.cpp
  Folders.cpp
  NVPrimsAttrs.cpp
  NVPrimsDialect.cpp
  NVPrimsOps.cpp
  OpSizes.cpp
  PrimBuilder.cpp
  SizeRule.cpp
  DEPENDS NVPrimsAttrsIncGen NVPrimsInterfacesIncGen NVPrimsOpsIncGen)
