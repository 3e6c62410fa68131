//===- LayerOps.td - Ops that decompose into primitives -------------------===//

#ifndef NVTENSOR_LAYER_OPS_TD
#define NVTENSOR_LAYER_OPS_TD

include "nvprims/Dialect/NVTensor/IR/NVTensorBase.td"

def NVTensor_IdentityOp : NVTensor_Op<"identity", [Pure, NVPrims_Pointwise,
    AllTypesMatch<["input", "result"]>]> {
  let summary = "Layer that gives its input";
  let description = [{
    ```mlir
    %r = nvtensor.identity %a : tensor<8xf32>
    ```
  }];
  let arguments = (ins NVPrims_Tensor:$input);
  let results = (outs NVPrims_Tensor:$result);
  let assemblyFormat = "$input attr-dict `:` type($input)";
}

def NVTensor_ActivationOp : NVTensor_Op<"activation", [Pure, NVPrims_Pointwise,
    AllTypesMatch<["input", "result"]>]> {
  let summary = "Activation function";
  let description = [{
    One of `relu`, `relu6`, `gelu`, `gelu_tanh`, `silu`, `sigmoid`, `tanh`,
    `hardswish`, `hardsigmoid` and `none`. Each passes NaN on.

    ```mlir
    %r = nvtensor.activation gelu %a : tensor<8xf32>
    ```
  }];
  let arguments = (ins NVTensor_Activation:$kind, NVPrims_FloatTensor:$input);
  let results = (outs NVPrims_FloatTensor:$result);
  let assemblyFormat = "$kind $input attr-dict `:` type($input)";
}

def NVTensor_DropoutOp : NVTensor_Op<"dropout", [NVPrims_Draws,
    NVPrims_InferredType, AllTypesMatch<["input", "output"]>]> {
  let summary = "Random zeroing of elements";
  let description = [{
    With `training`, keeps an element when its f32 uniform is at least `p`, and
    scales it by `1 / (1 - p)`. Without, keeps all. `p` lies in [0, 1]. The mask
    is true for the elements kept.

    ```mlir
    %y, %mask = nvtensor.dropout %x p 0.1 training : tensor<8xf32>
    ```
  }];
  let arguments = (ins NVPrims_FloatTensor:$input, F64Attr:$p,
                       UnitAttr:$training);
  let results = (outs NVPrims_FloatTensor:$output, NVPrims_BoolTensor:$mask);
  let assemblyFormat = [{
    $input `p` $p (`training` $training^)? attr-dict `:` type($input)
  }];
}

def NVTensor_SoftmaxOp : NVTensor_Op<"softmax", [Pure, NVPrims_InferredSizes,
    AllTypesMatch<["input", "result"]>]> {
  let summary = "Softmax along one axis, or with `log` its logarithm";
  let description = [{
    A row that is all minus infinity gives NaN.

    ```mlir
    %r = nvtensor.softmax %a dim 1 : tensor<4x8xf32>
    ```
  }];
  let arguments = (ins NVPrims_FloatTensor:$input, I64Attr:$dim, UnitAttr:$log);
  let results = (outs NVPrims_FloatTensor:$result);
  let assemblyFormat = [{
    $input `dim` $dim (`log` $log^)? attr-dict `:` type($input)
  }];
}

def NVTensor_LayerNormOp : NVTensor_Op<"layer_norm", [Pure,
    NVPrims_InferredType, AttrSizedOperandSegments]> {
  let summary = "Normalisation over the axes from `dim` on";
  let description = [{
    The weight and the bias have the shape of those axes. The mean and the
    inverse deviation have the shape of the axes before `dim`, and are f32 or,
    for an f64 input, f64.

    ```mlir
    %y, %mean, %invstd = nvtensor.layer_norm %x weight(%w : tensor<8xf32>)
        bias(%b : tensor<8xf32>) dim 1 eps 1.0e-5 : tensor<4x8xf32>
    ```
  }];
  let arguments = (ins NVPrims_FloatTensor:$input,
                       Optional<NVPrims_FloatTensor>:$weight,
                       Optional<NVPrims_FloatTensor>:$bias, I64Attr:$dim,
                       F64Attr:$eps);
  let results = (outs NVPrims_FloatTensor:$output, NVPrims_PartTensor:$mean,
                      NVPrims_PartTensor:$invstd);
  let assemblyFormat = [{
    $input (`weight` `(` $weight^ `:` type($weight) `)`)?
    (`bias` `(` $bias^ `:` type($bias) `)`)? `dim` $dim `eps` $eps attr-dict
    `:` type($input)
  }];
}

def NVTensor_MaxPoolOp : NVTensor_Op<"max_pool", [Pure, NVPrims_InferredType]> {
  let summary = "Maximum over windows of the last axes";
  let description = [{
    Pools as many axes as `kernel` lists. The padding is at most half a window.
    The indices give each maximum's row-major position within the pooled axes:
    the last NaN, or else the first maximum.

    ```mlir
    %y, %indices = nvtensor.max_pool %x kernel [3, 3] stride [2, 2]
        padding [1, 1] dilation [1, 1] : tensor<1x4x8x8xf32>
        -> tensor<1x4x4x4xf32>, tensor<1x4x4x4xi64>
    ```
  }];
  let arguments = (ins NVPrims_RealTensor:$input, DenseI64ArrayAttr:$kernel,
                       DenseI64ArrayAttr:$stride, DenseI64ArrayAttr:$padding,
                       DenseI64ArrayAttr:$dilation, UnitAttr:$ceil_mode);
  let results = (outs NVPrims_RealTensor:$output, NVPrims_IndexTensor:$indices);
  let assemblyFormat = [{
    $input `kernel` $kernel `stride` $stride `padding` $padding
    `dilation` $dilation (`ceil_mode` $ceil_mode^)? attr-dict
    `:` type($input) `->` type(results)
  }];
}

def NVTensor_AvgPoolOp : NVTensor_Op<"avg_pool", [Pure, NVPrims_InferredType]> {
  let summary = "Mean over windows of the last axes";
  let description = [{
    Pools as many axes as `kernel` lists. The padding is at most half a window.
    Each sum is divided by `divisor`, or else by the number of elements in its
    window, which counts the padding with `count_padding`.

    ```mlir
    %r = nvtensor.avg_pool %x kernel [2, 2] stride [2, 2] padding [0, 0]
        : tensor<1x4x8x8xf32> -> tensor<1x4x4x4xf32>
    ```
  }];
  let arguments = (ins NVPrims_FloatTensor:$input, DenseI64ArrayAttr:$kernel,
                       DenseI64ArrayAttr:$stride, DenseI64ArrayAttr:$padding,
                       UnitAttr:$ceil_mode, UnitAttr:$count_padding,
                       OptionalAttr<I64Attr>:$divisor);
  let results = (outs NVPrims_FloatTensor:$result);
  let assemblyFormat = [{
    $input `kernel` $kernel `stride` $stride `padding` $padding
    (`ceil_mode` $ceil_mode^)? (`count_padding` $count_padding^)?
    (`divisor` $divisor^)? attr-dict `:` type($input) `->` type($result)
  }];
}

def NVTensor_AttentionOp : NVTensor_Op<"attention", [Pure,
                                                     NVPrims_InferredType]> {
  let summary = "Scaled dot-product attention";
  let description = [{
    Computes `softmax(query * key^T * scale + mask) * value` on a query
    `[batch..., L, E]`, a key `[batch..., S, E]`, a value `[batch..., S, V]` and
    a mask `[batch..., L, S]`. With `causal`, row `i` sees the keys up to `i`. A
    row that sees no key gives zeros.

    ```mlir
    %r = nvtensor.attention %q, %k, %v scale 0.25 causal
        : tensor<2x4x16xf32>, tensor<2x6x16xf32>, tensor<2x6x8xf32> -> tensor<2x4x8xf32>
    ```
  }];
  let arguments = (ins NVPrims_FloatTensor:$query, NVPrims_FloatTensor:$key,
                       NVPrims_FloatTensor:$value,
                       Optional<NVPrims_FloatTensor>:$mask, F64Attr:$scale,
                       UnitAttr:$causal);
  let results = (outs NVPrims_FloatTensor:$result);
  let assemblyFormat = [{
    $query `,` $key `,` $value (`mask` `(` $mask^ `:` type($mask) `)`)?
    `scale` $scale (`causal` $causal^)? attr-dict
    `:` type($query) `,` type($key) `,` type($value) `->` type($result)
  }];
}

#endif // NVTENSOR_LAYER_OPS_TD
