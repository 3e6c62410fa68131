nvprims_library(NVPrimsExpandComplex
  ComplexFunctions.cpp
  ExpandComplex.cpp
  DEPENDS NVPrimsExpandComplexIncGen
  LINK NVTensorDialect)
