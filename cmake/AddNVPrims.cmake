# The functions that declare this project's targets.

set(NVPRIMS_WARNINGS -Wall -Wextra -Wno-unused-parameter)

# nvprims_tablegen(<target> <file.td> <output> "<flags>" [<output> "<flags>"]...)
#
# Runs mlir-tblgen once per output. An output that comes out the same keeps its
# time stamp, so that nothing is compiled again.
function(nvprims_tablegen target source)
  set(includes ${PROJECT_SOURCE_DIR}/include ${MLIR_INCLUDE_DIRS})
  list(TRANSFORM includes PREPEND -I)
  set(outputs)
  while(ARGN)
    list(POP_FRONT ARGN output flags)
    separate_arguments(flags)
    set(output ${CMAKE_CURRENT_BINARY_DIR}/${output})
    add_custom_command(
      OUTPUT ${output}
      COMMAND mlir-tblgen ${flags} ${includes} --write-if-changed
              ${CMAKE_CURRENT_SOURCE_DIR}/${source} -o ${output} -d ${output}.d
      DEPENDS ${source}
      DEPFILE ${output}.d)
    list(APPEND outputs ${output})
  endwhile()
  add_custom_target(${target} DEPENDS ${outputs})
endfunction()

# Makes <target> see this project's headers and those of MLIR. Private headers
# are named from lib/, as in "KernelGen/Kernel.h".
function(nvprims_use_mlir target)
  target_include_directories(
    ${target} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                     $<BUILD_INTERFACE:${PROJECT_BINARY_DIR}/include>
              PRIVATE ${PROJECT_SOURCE_DIR}/lib)
  target_include_directories(${target} SYSTEM PUBLIC ${MLIR_INCLUDE_DIRS}
                                                     ${LLVM_INCLUDE_DIRS})
  target_compile_options(${target} PRIVATE ${NVPRIMS_WARNINGS} -fno-exceptions)
  target_link_libraries(${target} PUBLIC MLIR LLVM)
endfunction()

# Makes <target> NVPrims::<target>, both in the build tree and when installed.
function(nvprims_export target)
  get_target_property(type ${target} TYPE)
  if(type STREQUAL EXECUTABLE)
    add_executable(NVPrims::${target} ALIAS ${target})
  else()
    add_library(NVPrims::${target} ALIAS ${target})
    target_compile_features(${target} INTERFACE cxx_std_20)
  endif()
  if(NOT type STREQUAL STATIC_LIBRARY)
    # RPATH, unlike RUNPATH, also finds what the wheel's own libraries need.
    set_target_properties(${target} PROPERTIES
                          INSTALL_RPATH "$ORIGIN/../lib;${LLVM_LIBRARY_DIR}")
    target_link_options(${target} PRIVATE LINKER:--disable-new-dtags)
  endif()
  install(TARGETS ${target} EXPORT NVPrimsTargets
          ARCHIVE DESTINATION lib COMPONENT Development
          LIBRARY DESTINATION lib COMPONENT Programs
          RUNTIME DESTINATION bin COMPONENT Programs
          INCLUDES DESTINATION include)
endfunction()

# Parsing MLIR's headers takes most of the time of a small file.
file(CONFIGURE OUTPUT Precompiled.cpp CONTENT "")
add_library(NVPrimsPrecompiled OBJECT ${PROJECT_BINARY_DIR}/Precompiled.cpp)
nvprims_use_mlir(NVPrimsPrecompiled)
target_precompile_headers(NVPrimsPrecompiled PRIVATE cmake/Precompiled.h)
# A system upgrade gives headers older times, which clang sees and Ninja does not.
target_compile_options(NVPrimsPrecompiled PRIVATE "SHELL:-Xclang -fno-pch-timestamp")

# nvprims_library(<name> <source>... [INTERNAL] [DEPENDS <tablegen target>...]
#                 [LINK <library>...])
#
# An INTERNAL library is not installed.
function(nvprims_library name)
  cmake_parse_arguments(ARG "INTERNAL" "" "DEPENDS;LINK" ${ARGN})
  add_library(${name} STATIC ${ARG_UNPARSED_ARGUMENTS})
  nvprims_use_mlir(${name})
  target_link_libraries(${name} PUBLIC ${ARG_LINK})
  if(ARG_DEPENDS)
    add_dependencies(${name} ${ARG_DEPENDS})
  endif()
  target_precompile_headers(${name} REUSE_FROM NVPrimsPrecompiled)
  if(NOT ARG_INTERNAL)
    nvprims_export(${name})
  endif()
endfunction()

# nvprims_tool(<name> <source>... [LINK <library>...])
function(nvprims_tool name)
  cmake_parse_arguments(ARG "" "" "LINK" ${ARGN})
  add_executable(${name} ${ARG_UNPARSED_ARGUMENTS})
  nvprims_use_mlir(${name})
  target_link_libraries(${name} PRIVATE ${ARG_LINK})
  nvprims_export(${name})
endfunction()
