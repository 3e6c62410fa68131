nvprims_library(NVPrimsAnalysis
  Cost.cpp
  Polynomial.cpp
  ReductionShape.cpp
  SizeAnalysis.cpp
  LINK NVPrimsDialect NVTensorDialect)
