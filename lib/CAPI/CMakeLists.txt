add_library(nvprims SHARED Compiler.cpp Dialects.cpp Version.cpp)
nvprims_use_mlir(nvprims)
target_link_libraries(nvprims PUBLIC NVPrimsRuntime PRIVATE NVPrimsDriver)
# Its users need neither MLIR's libraries nor C++.
set_target_properties(nvprims PROPERTIES INTERFACE_LINK_LIBRARIES NVPrimsRuntime)
nvprims_export(nvprims)
set_source_files_properties(Version.cpp PROPERTIES
  COMPILE_DEFINITIONS NVPRIMS_VERSION="${PROJECT_VERSION}")
target_link_options(nvprims PRIVATE LINKER:--build-id=sha1 LINKER:-z,nodelete
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/Exports.map)
