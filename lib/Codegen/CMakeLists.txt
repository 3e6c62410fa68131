nvprims_library(NVPrimsModuleInterface
  ModuleInterface.cpp
  LINK NVPrimsABI NVPrimsDialect)
# Private headers are named from lib/, as in "Codegen/Kernel.h".
target_include_directories(NVPrimsModuleInterface
                           PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/lib>)

nvprims_library(NVPrimsCodegen
  AxisOrder.cpp
  BodyEmitter.cpp
  BodyEmitterMemory.cpp
  Integers.cpp
  Kernel.cpp
  KernelBuilder.cpp
  NodeBuilder.cpp
  LINK NVPrimsAnalysis NVPrimsElementwise NVPrimsModuleInterface NVTensorDialect)
