add_subdirectory(Dialect/NVPrims/IR)
add_subdirectory(Dialect/NVTensor/IR)
add_subdirectory(Pipelines)
add_subdirectory(Runtime)
