add_library(NVPrimsABI STATIC ABI.cpp)
target_include_directories(
  NVPrimsABI PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
             PRIVATE ${PROJECT_SOURCE_DIR}/lib)
target_compile_options(NVPrimsABI PRIVATE ${NVPRIMS_WARNINGS})
nvprims_export(NVPrimsABI)
