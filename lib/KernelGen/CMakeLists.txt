nvprims_library(NVPrimsModuleInterface
  ModuleInterface.cpp
  LINK NVPrimsABI NVPrimsDialect)

nvprims_library(NVPrimsKernelGen
  AxisOrder.cpp
  BodyEmitter.cpp
  BodyEmitterMemory.cpp
  CPU/ConvertToVector.cpp
  CPU/KernelEmitter.cpp
  CPU/MemoryHints.cpp
  CPU/Reductions.cpp
  CPU/Schedule.cpp
  Host/Arena.cpp
  Host/Buffers.cpp
  Host/Calls.cpp
  Host/ControlFlow.cpp
  Host/HostFunction.cpp
  Host/Launches.cpp
  Host/Layouts.cpp
  Host/LikelySizes.cpp
  Host/Scalars.cpp
  Host/Strides.cpp
  Integers.cpp
  Kernel.cpp
  KernelBuilder.cpp
  LowerToLLVM.cpp
  NodeBuilder.cpp
  DEPENDS NVPrimsKernelGenPassesIncGen
  LINK NVPrimsAnalysis NVPrimsElementwise NVPrimsModuleInterface NVTensorDialect)
add_subdirectory(GPU)
