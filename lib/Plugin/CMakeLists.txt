add_library(NVPrimsPlugin MODULE Plugin.cpp)
nvprims_use_mlir(NVPrimsPlugin)
set_target_properties(NVPrimsPlugin PROPERTIES PREFIX "")
target_compile_definitions(NVPrimsPlugin
                           PRIVATE NVPRIMS_VERSION="${PROJECT_VERSION}")
target_link_libraries(NVPrimsPlugin PRIVATE NVPrimsPipelines)
nvprims_export(NVPrimsPlugin)
