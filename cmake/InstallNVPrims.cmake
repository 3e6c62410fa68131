# The headers, and the package that find_package(NVPrims) reads. The component
# Programs is what running needs, and Development is the rest.

include(CMakePackageConfigHelpers)

install(DIRECTORY include/nvprims-c DESTINATION include COMPONENT Programs)
install(DIRECTORY include/nvprims ${PROJECT_BINARY_DIR}/include/nvprims
        DESTINATION include COMPONENT Development
        FILES_MATCHING PATTERN *.h PATTERN *.h.inc PATTERN *.td
                       PATTERN CMakeFiles EXCLUDE)

set(package lib/cmake/NVPrims)
set(includes include)
configure_package_config_file(cmake/NVPrimsConfig.cmake.in NVPrimsConfig.cmake
                              INSTALL_DESTINATION ${package} PATH_VARS includes)
write_basic_package_version_file(NVPrimsConfigVersion.cmake
                                 COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/NVPrimsConfig.cmake
              ${PROJECT_BINARY_DIR}/NVPrimsConfigVersion.cmake
        DESTINATION ${package} COMPONENT Development)
install(EXPORT NVPrimsTargets NAMESPACE NVPrims:: DESTINATION ${package}
        COMPONENT Development)
