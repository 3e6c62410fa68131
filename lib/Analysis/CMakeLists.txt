nvprims_library(NVPrimsAnalysis
  Cost.cpp
  Polynomial.cpp
  ReductionShape.cpp
  SizeAnalysis.cpp
  LINK NVPrimsDialect)
target_include_directories(NVPrimsAnalysis
                           PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/lib>)
