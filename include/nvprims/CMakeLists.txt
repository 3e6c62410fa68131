add_subdirectory(Dialect/NVPrims/IR)
add_subdirectory(Dialect/NVTensor/IR)
add_subdirectory(Dialect/NVTensor/Transforms)
add_subdirectory(Conversion/NVTensorToNVPrims)
