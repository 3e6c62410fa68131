nvprims_library(NVPrimsExplain
  Observer.cpp
  Picture.cpp
  Text.cpp
  INTERNAL
  LINK
  NVPrimsPipelines)
