add_subdirectory(Dialect/NVPrims/IR)
add_subdirectory(Dialect/NVTensor/IR)
