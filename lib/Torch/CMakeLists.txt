# The Python package's extension module. It uses Python's stable ABI and finds
# PyTorch's with dlsym, so one build serves every version of both.
find_package(Python3 3.10 REQUIRED COMPONENTS Interpreter Development.Module)

Python3_add_library(NVPrimsTorch MODULE
  Aten.cpp
  Call.cpp
  Extension.cpp
  Externs.cpp
  Item.cpp
  Libraries.cpp
  Plan.cpp
  PythonTensor.cpp
  Stream.cpp
  Watch.cpp)
set_target_properties(NVPrimsTorch PROPERTIES
  OUTPUT_NAME _nvprims_torch
  CXX_VISIBILITY_PRESET hidden
  VISIBILITY_INLINES_HIDDEN ON
  INSTALL_RPATH $ORIGIN)
target_compile_definitions(NVPrimsTorch PRIVATE Py_LIMITED_API=0x030A0000)
target_compile_options(NVPrimsTorch PRIVATE ${NVPRIMS_WARNINGS} -O2)
target_include_directories(NVPrimsTorch PRIVATE ${PROJECT_SOURCE_DIR}/lib)
target_link_libraries(NVPrimsTorch PRIVATE NVPrimsRuntime NVPrimsABI ${CMAKE_DL_LIBS})
target_link_options(NVPrimsTorch PRIVATE LINKER:--disable-new-dtags)
install(TARGETS NVPrimsTorch LIBRARY DESTINATION lib COMPONENT Programs)
if(SKBUILD)
  install(FILES ${PROJECT_SOURCE_DIR}/python/_nvprims_tools.py
          DESTINATION ${SKBUILD_PLATLIB_DIR} COMPONENT Programs)
endif()
