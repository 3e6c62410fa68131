include(${PROJECT_SOURCE_DIR}/cmake/FindOneDNN.cmake)

add_library(NVPrimsRuntime SHARED
  Artifact.cpp
  Context.cpp
  Describe.cpp
  Error.cpp
  Module.cpp
  Profile.cpp
  Run.cpp
  Team.cpp
  Tensor.cpp
  Threads.cpp
  Cpu/Arena.cpp
  Cpu/ConstantMemory.cpp
  Cpu/Conv.cpp
  Cpu/CpuDevice.cpp
  Cpu/Epilogue.cpp
  Cpu/Float16.cpp
  Cpu/Matmul.cpp
  Cpu/OneDnn.cpp
  Cpu/Plan.cpp
  Cpu/Problem.cpp
  Cpu/SharedConstants.cpp
  Cpu/Sort.cpp)
set_target_properties(NVPrimsRuntime PROPERTIES CXX_VISIBILITY_PRESET hidden
                                                VISIBILITY_INLINES_HIDDEN ON)
target_include_directories(
  NVPrimsRuntime PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                 PRIVATE ${PROJECT_SOURCE_DIR}/lib)
target_compile_options(NVPrimsRuntime PRIVATE ${NVPRIMS_WARNINGS} -O2)
target_link_libraries(NVPrimsRuntime PRIVATE NVPrimsABI DNNL::dnnl
                                             -l:libgomp.so.1 ${CMAKE_DL_LIBS})
# Threads keep arenas whose destructors live here, so it is never unloaded.
target_link_options(NVPrimsRuntime PRIVATE LINKER:--exclude-libs,ALL
                                           LINKER:-z,nodelete)
add_subdirectory(Cuda)
nvprims_export(NVPrimsRuntime)

# A oneDNN that make or pip fetched will not be there for the installed runtime.
cmake_path(IS_PREFIX PROJECT_SOURCE_DIR ${dnnl_DIR} is_in_checkout)
if(is_in_checkout OR SKBUILD)
  option(NVPRIMS_INSTALL_ONEDNN "Install oneDNN beside the runtime" ON)
  if(NVPRIMS_INSTALL_ONEDNN)
    install(FILES $<TARGET_FILE:DNNL::dnnl> RENAME libdnnl.so.3
            DESTINATION lib COMPONENT Programs)
  endif()
  install(DIRECTORY ${dnnl_DIR}/../../../share/doc/onednn
          DESTINATION share/licenses COMPONENT Programs)
endif()
