nvprims_library(NVPrimsElementwise
  Elementwise.cpp
  Lanes.cpp
  Lgamma.cpp
  NarrowFloats.cpp
  Philox.cpp)
target_include_directories(NVPrimsElementwise
                           PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/lib>)
