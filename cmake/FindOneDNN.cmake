# Defines OneDNN::OneDNN from the copy that `make` puts in .deps, from
# OneDNN_ROOT, or from the system.

set(hints ${OneDNN_ROOT} $ENV{OneDNN_ROOT} ${PROJECT_SOURCE_DIR}/.deps/onednn)
find_path(OneDNN_INCLUDE_DIR oneapi/dnnl/dnnl.hpp HINTS ${hints}
          PATH_SUFFIXES include)
find_library(OneDNN_LIBRARY NAMES libdnnl.so.3 HINTS ${hints} PATH_SUFFIXES lib)
if(NOT OneDNN_INCLUDE_DIR OR NOT OneDNN_LIBRARY)
  message(FATAL_ERROR
    "The runtime needs oneDNN 3. Run `make onednn` in ${PROJECT_SOURCE_DIR}, "
    "set OneDNN_ROOT, or leave the runtime out with NVPRIMS_ENABLE_COMPILER=OFF.")
endif()

file(STRINGS ${OneDNN_INCLUDE_DIR}/oneapi/dnnl/dnnl_config.h threading
     REGEX "define DNNL_CPU_RUNTIME DNNL_RUNTIME_OMP")
if(NOT threading)
  message(FATAL_ERROR "The oneDNN in ${OneDNN_INCLUDE_DIR} must be built for "
                      "OpenMP, so that it shares the kernels' threads.")
endif()

add_library(OneDNN::OneDNN SHARED IMPORTED GLOBAL)
set_target_properties(OneDNN::OneDNN PROPERTIES
  IMPORTED_LOCATION ${OneDNN_LIBRARY}
  INTERFACE_INCLUDE_DIRECTORIES ${OneDNN_INCLUDE_DIR})
