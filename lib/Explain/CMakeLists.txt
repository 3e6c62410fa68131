include_directories(${PROJECT_SOURCE_DIR}/lib)

nvprims_library(NVPrimsExplain
  Observer.cpp
  Picture.cpp
  Text.cpp
  INTERNAL
  LINK
  NVPrimsPipelines)
