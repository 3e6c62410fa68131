!t = tensor<50x50xf32>
func.func @main(%a: !t) -> !t {
  %r = nvprims.fusion(%a) {nvprims.schedule = #nvprims.schedule<SCHEDULE>} : (!t) -> !t {
  ^bb0(%x: !t):
    %0 = nvprims.transpose %x [1, 0] : !t -> !t
    %1 = nvprims.add %x, %0 : !t
    nvprims.yield %1 : !t
  }
  return %r : !t
}
