!t = tensor<12x1000xf32>
!row = tensor<12xf32>
func.func @main(%a: !t) -> !t {
  %r = nvprims.fusion(%a) {nvprims.schedule = #nvprims.schedule<SCHEDULE>} : (!t) -> !t {
  ^bb0(%x: !t):
    %max = nvprims.amax %x dims [1] : !t -> !row
    %0 = nvprims.broadcast_in_dim %max dims [0] : !row -> !t
    %1 = nvprims.sub %x, %0 : !t
    %2 = nvprims.exp %1 : !t
    %sum = nvprims.sum %2 dims [1] : !t -> !row
    %3 = nvprims.broadcast_in_dim %sum dims [0] : !row -> !t
    %4 = nvprims.div %2, %3 : !t
    nvprims.yield %4 : !t
  }
  return %r : !t
}
