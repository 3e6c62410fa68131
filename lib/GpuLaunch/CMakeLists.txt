nvprims_library(NVPrimsGpuLaunch ConvertNVKernelToGpu.cpp Launches.cpp Views.cpp
                    DEPENDS NVPrimsGpuLaunchPassesIncGen LINK NVPrimsKernelGen)
