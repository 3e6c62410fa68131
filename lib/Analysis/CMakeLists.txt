nvprims_library(NVPrimsAnalysis
  Polynomial.cpp
  ReductionShape.cpp
  SizeAnalysis.cpp
  LINK NVPrimsDialect)
target_include_directories(NVPrimsAnalysis
                           PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/lib>)
