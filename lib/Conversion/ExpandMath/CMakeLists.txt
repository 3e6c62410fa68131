nvprims_library(NVPrimsExpandMath
  Approximations.cpp
  ExpandMath.cpp
  DEPENDS NVPrimsExpandMathIncGen
  LINK NVPrimsElementwise)
