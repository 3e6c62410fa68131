nvprims_library(NVPrimsSource Source.cpp INTERNAL)
nvprims_library(NVPrimsOutputFile OutputFile.cpp INTERNAL)
nvprims_library(NVPrimsCacheFormat CacheFormat.cpp INTERNAL)

nvprims_library(NVPrimsDriver
  Backend.cpp
  Cache.cpp
  Compilation.cpp
  GpuObject.cpp
  Jit.cpp
  LibraryHeader.cpp
  Limits.cpp
  ObjectCode.cpp
  RemoteCache.cpp
  SharedLibrary.cpp
  Targets.cpp
  X86Instructions.cpp
  X86Workarounds.cpp
  INTERNAL
  LINK
  NVPrimsABI
  NVPrimsCacheFormat
  NVPrimsExplain
  NVPrimsOutputFile
  NVPrimsPipelines
  NVPrimsRuntime
  NVPrimsSource)
