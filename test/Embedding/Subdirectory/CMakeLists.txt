cmake_minimum_required(VERSION 3.25)
project(Subdirectory LANGUAGES C CXX)

set(NVPRIMS_ENABLE_COMPILER OFF CACHE BOOL "")
add_subdirectory(${NVPRIMS_SOURCE} nvprims)

add_executable(remove-identity remove-identity.cpp)
target_link_libraries(remove-identity PRIVATE NVPrims::NVTensorTransforms)
