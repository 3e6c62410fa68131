// A softmax down the columns of a matrix whose width will probably be 64.
!matrix = tensor<1000x?xf32>
func.func @main(%x: !matrix {nvprims.likely_sizes = array<i64: 1000, 64>}) -> !matrix {
  %y = nvtensor.softmax %x dim 0 : !matrix
  return %y : !matrix
}
