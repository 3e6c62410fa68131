include_directories(${PROJECT_SOURCE_DIR}/lib)

nvprims_library(NVPrimsSource Source.cpp)

nvprims_library(NVPrimsCompiler
  Backend.cpp
  Compilation.cpp
  Jit.cpp
  ObjectCode.cpp
  Targets.cpp
  LINK
  NVPrimsPipelines
  NVPrimsRuntime
  NVPrimsSource)
