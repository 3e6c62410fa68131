configure_file(lit.site.cfg.py.in lit.site.cfg.py @ONLY)

find_program(NVPRIMS_LIT lit HINTS ${LLVM_TOOLS_BINARY_DIR} REQUIRED)
add_custom_target(check-nvprims
  COMMAND ${NVPRIMS_LIT} -sv ${CMAKE_CURRENT_BINARY_DIR}
  DEPENDS NVPrimsPlugin nvprims-compile nvprims-lsp-server nvprims-opt nvprims-run
  USES_TERMINAL)

add_subdirectory(Fuzz)
