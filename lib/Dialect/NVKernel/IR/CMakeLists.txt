nvprims_library(NVKernelDialect
  HostOps.cpp
  KernelOps.cpp
  NVKernelDialect.cpp
  DEPENDS NVKernelBaseIncGen NVKernelOpsIncGen
  LINK NVTensorDialect)
