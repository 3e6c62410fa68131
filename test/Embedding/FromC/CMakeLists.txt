cmake_minimum_required(VERSION 3.25)
project(Square LANGUAGES C CXX)

find_package(NVPrims 0.1 REQUIRED)
add_executable(square square.c)
target_link_libraries(square PRIVATE NVPrims::nvprims)
