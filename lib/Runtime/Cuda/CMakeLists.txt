add_library(NVPrimsCudaRuntime OBJECT
  CudaDevice.cpp
  CudaLibrary.cpp
  DeviceTensor.cpp
  Driver.cpp
  Faults.cpp
  SimulatedGrid.cpp
  SimulatedStream.cpp
  Simulator.cpp
  Traffic.cpp)
set_target_properties(NVPrimsCudaRuntime PROPERTIES CXX_VISIBILITY_PRESET hidden
                                                    VISIBILITY_INLINES_HIDDEN ON)
target_compile_options(NVPrimsCudaRuntime PRIVATE ${NVPRIMS_WARNINGS} -O2)
target_include_directories(NVPrimsCudaRuntime PRIVATE ${PROJECT_SOURCE_DIR}/lib
                                                      ${PROJECT_SOURCE_DIR}/include
                                                      ${CMAKE_CURRENT_BINARY_DIR})

find_library(NVPRIMS_BOOST_CONTEXT libboost_context.a REQUIRED)
target_link_libraries(NVPrimsCudaRuntime
                      PRIVATE NVPrimsABI ${NVPRIMS_BOOST_CONTEXT} ${CMAKE_DL_LIBS})
target_link_libraries(NVPrimsRuntime PRIVATE NVPrimsCudaRuntime)

file(READ StridedCopy.ptx ptx)
file(CONFIGURE OUTPUT StridedCopy.ptx.inc CONTENT "R\"ptx(@ptx@)ptx\"\n" @ONLY)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS StridedCopy.ptx)

# NVIDIA's libraries are loaded at run time, so the build needs only headers.
function(nvprims_use_cuda_header header source name loss)
  find_path(NVPRIMS_${name}_INCLUDE_DIR ${header}
            HINTS ENV CUDA_HOME ENV CUDA_PATH /usr/local/cuda
            PATH_SUFFIXES include)
  if(NOT NVPRIMS_${name}_INCLUDE_DIR OR NOT NVPRIMS_CUDA_INCLUDE_DIR)
    message(STATUS "${header} was not found: ${loss} is off")
    return()
  endif()
  target_sources(NVPrimsCudaRuntime PRIVATE ${source})
  target_include_directories(NVPrimsCudaRuntime SYSTEM
                             PRIVATE ${NVPRIMS_${name}_INCLUDE_DIR})
  target_compile_definitions(NVPrimsCudaRuntime PRIVATE NVPRIMS_HAS_${name})
endfunction()

nvprims_use_cuda_header(cuda.h DriverCheck.cpp CUDA
                        "the check of the driver's declarations")
nvprims_use_cuda_header(cublasLt.h Cublas.cpp CUBLAS
                        "matmul on a GPU without PyTorch")
nvprims_use_cuda_header(cudnn.h Cudnn.cpp CUDNN
                        "convolution on a GPU without PyTorch")
