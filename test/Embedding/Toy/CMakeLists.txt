cmake_minimum_required(VERSION 3.25)
project(Toy LANGUAGES C CXX)

find_package(NVPrims 0.1 REQUIRED)

set(includes ${MLIR_INCLUDE_DIRS} ${NVPRIMS_INCLUDE_DIRS})
list(TRANSFORM includes PREPEND -I)
foreach(part dialect-decls dialect-defs op-decls op-defs)
  add_custom_command(
    OUTPUT ${part}.inc
    COMMAND mlir-tblgen -gen-${part} -dialect=toy ${includes}
            ${PROJECT_SOURCE_DIR}/Toy.td -o ${part}.inc
    DEPENDS Toy.td)
  list(APPEND generated ${part}.inc)
endforeach()

add_executable(toy-opt toy-opt.cpp ${generated})
target_include_directories(toy-opt PRIVATE ${PROJECT_BINARY_DIR})
target_link_libraries(toy-opt PRIVATE NVPrims::NVPrimsPipelines)

add_custom_target(check-toy
  COMMAND ${LLVM_TOOLS_BINARY_DIR}/lit -sv ${PROJECT_SOURCE_DIR}/test
          -Dbuild=${PROJECT_BINARY_DIR} -Dllvm=${LLVM_TOOLS_BINARY_DIR}
          -Dnvprims=$<TARGET_FILE_DIR:NVPrims::nvprims-run>
  DEPENDS toy-opt
  VERBATIM)
