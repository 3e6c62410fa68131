// RUN: nvprims-run %s --dynamic-size=1 --check
// RUN: nvprims-run %s --dynamic-size=3 --check
// RUN: nvprims-run %s --dynamic-size=37 --check
// RUN: nvprims-run %s --dynamic-size=3 --check --target=cuda-sim
// RUN: nvprims-run %s --dynamic-size=37 --check --target=cuda-sim

func.func @short_rows(%x: tensor<?x?xf32> {nvprims.likely_sizes = array<i64: 9000, 3>})
    -> tensor<?xf32> {
  %sum = nvprims.sum %x dims [1] : tensor<?x?xf32> -> tensor<?xf32>
  return %sum : tensor<?xf32>
}

func.func @joined_axes(%x: tensor<?x?xf32> {nvprims.likely_sizes = array<i64: 9000, 3>})
    -> tensor<?x?xf32> {
  %y = nvprims.exp %x : tensor<?x?xf32>
  return %y : tensor<?x?xf32>
}

func.func @few_long_rows(%x: tensor<?x?xf32> {nvprims.likely_sizes = array<i64: 3, 900000>})
    -> tensor<?xf32> {
  %max = nvprims.amax %x dims [1] : tensor<?x?xf32> -> tensor<?xf32>
  return %max : tensor<?xf32>
}

func.func @rows_of_one_element_are_still_reduced(%x: tensor<4x?xf32> {nvprims.likely_sizes = array<i64: 4, 1>})
    -> tensor<4xf32> {
  %sum = nvprims.sum %x dims [1] : tensor<4x?xf32> -> tensor<4xf32>
  return %sum : tensor<4xf32>
}
