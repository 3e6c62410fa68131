nvprims_library(NVPrimsCudaBinary
  Chip.cpp
  EmbedBinary.cpp
  KernelsToBinary.cpp
  KernelsToNVVM.cpp
  Ptx.cpp
  SimulateKernels.cpp
  Toolkit.cpp
  DEPENDS NVPrimsCudaPassesIncGen
  LINK NVPrimsElementwise)
