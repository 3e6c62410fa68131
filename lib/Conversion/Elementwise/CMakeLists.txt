nvprims_library(NVPrimsElementwise
  Elementwise.cpp
  Lanes.cpp
  Lgamma.cpp
  NarrowFloats.cpp
  Philox.cpp
  ShortForms.cpp)
