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

def NVTensor_GroupNormOp : NVTensor_Op<"group_norm", [Pure,
    NVPrims_InferredType, AttrSizedOperandSegments]> {
  let summary = "Normalisation of each sample's groups of channels";
  let description = [{
    The input is `[batch, channels, spatial...]`, and `groups` divides the
    channels. The weight and the bias have an element for each channel. The mean
    and the inverse deviation are `[batch, groups]`, in f32 or, for an f64 input,
    f64. `channels_last` changes no value: it says how the input will lie.

    ```mlir
    %y, %mean, %invstd = nvtensor.group_norm %x weight(%w : tensor<6xf32>)
        groups 2 eps 1.0e-5 : tensor<4x6x8xf32>
    ```
  }];
  let arguments = (ins NVPrims_FloatTensor:$input,
                       Optional<NVPrims_FloatTensor>:$weight,
                       Optional<NVPrims_FloatTensor>:$bias, I64Attr:$groups,
                       F64Attr:$eps, UnitAttr:$channels_last);
  let results = (outs NVPrims_FloatTensor:$output, NVPrims_PartTensor:$mean,
                      NVPrims_PartTensor:$invstd);
  let assemblyFormat = [{
    $input (`weight` `(` $weight^ `:` type($weight) `)`)?
    (`bias` `(` $bias^ `:` type($bias) `)`)? `groups` $groups `eps` $eps
    (`channels_last` $channels_last^)? attr-dict `:` type($input)
  }];
}

def NVTensor_NormBackwardOp : NVTensor_Op<"norm_backward", [Pure,
    NVPrims_InferredType]> {
  let summary = "Gradients of a batch, layer or group norm";
  let description = [{
    The norm is `(input - mean) * invstd * weight + bias`. Its statistics lie
    along the ascending `statistic_dims`, and were taken over the other axes or,
    if they are `fixed`, from elsewhere. Its weight and bias lie along the
    ascending `weight_dims`. It gives the gradients of the input, the weight and
    the bias, all in f32 or, for an f64 input, f64.

    | Norm | Input | `statistic_dims` | `weight_dims` |
    |---|---|---|---|
    | batch | `[N, C, H, W]` | `[1]` | `[1]` |
    | layer | `[N, L, C]` | `[0, 1]` | `[2]` |
    | group | `[N, G, C / G, H, W]` | `[0, 1]` | `[1, 2]` |

    ```mlir
    %dx, %dw, %db = nvtensor.norm_backward %g, %x, %mean, %invstd
        weight(%w : tensor<8xf32>) statistic_dims [0] weight_dims [1]
        : tensor<4x8xf32>, tensor<4x8xf32>, tensor<4xf32>, tensor<4xf32>
    ```
  }];
  let arguments = (ins NVPrims_FloatTensor:$gradient, NVPrims_FloatTensor:$input,
                       NVPrims_FloatTensor:$mean, NVPrims_FloatTensor:$invstd,
                       Optional<NVPrims_FloatTensor>:$weight,
                       DenseI64ArrayAttr:$statistic_dims,
                       DenseI64ArrayAttr:$weight_dims, UnitAttr:$fixed);
  let results = (outs NVPrims_PartTensor:$input_gradient,
                      NVPrims_PartTensor:$weight_gradient,
                      NVPrims_PartTensor:$bias_gradient);
  let assemblyFormat = [{
    $gradient `,` $input `,` $mean `,` $invstd
    (`weight` `(` $weight^ `:` type($weight) `)`)?
    `statistic_dims` $statistic_dims `weight_dims` $weight_dims (`fixed` $fixed^)?
    attr-dict `:` type($gradient) `,` type($input) `,` type($mean) `,` type($invstd)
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

def NVTensor_AttentionBackwardOp : NVTensor_Op<"attention_backward",
    [Pure, NVPrims_InferredType]> {
  let summary = "Gradients of `nvtensor.attention` for its query, key and value";
  let description = [{
    It computes the scores again, so forward need not keep them.

    ```mlir
    %dq, %dk, %dv = nvtensor.attention_backward %g, %q, %k, %v scale 0.25 causal
        : tensor<2x4x8xf32>, tensor<2x4x16xf32>, tensor<2x6x16xf32>, tensor<2x6x8xf32>
    ```
  }];
  let arguments = (ins NVPrims_FloatTensor:$gradient, NVPrims_FloatTensor:$query,
                       NVPrims_FloatTensor:$key, NVPrims_FloatTensor:$value,
                       Optional<NVPrims_FloatTensor>:$mask, F64Attr:$scale,
                       UnitAttr:$causal);
  let results = (outs NVPrims_FloatTensor:$query_gradient,
                      NVPrims_FloatTensor:$key_gradient,
                      NVPrims_FloatTensor:$value_gradient);
  let assemblyFormat = [{
    $gradient `,` $query `,` $key `,` $value
    (`mask` `(` $mask^ `:` type($mask) `)`)? `scale` $scale (`causal` $causal^)?
    attr-dict `:` type($gradient) `,` type($query) `,` type($key) `,` type($value)
  }];
}

def NVTensor_DropoutAttentionOp : NVTensor_Op<"dropout_attention",
    [Pure, NVPrims_InferredType]> {
  let summary = "`nvtensor.attention` with dropout on its weights";
  let description = [{
    After the softmax, a weight is multiplied by `factor` where `keep` is true,
    and by zero elsewhere. `keep` has the sizes of a mask.

    ```mlir
    %r = nvtensor.dropout_attention %q, %k, %v, %keep factor 1.25 scale 0.25
        : tensor<4x16xf32>, tensor<6x16xf32>, tensor<6x8xf32>, tensor<4x6xi1> -> tensor<4x8xf32>
    ```
  }];
  let arguments = (ins NVPrims_FloatTensor:$query, NVPrims_FloatTensor:$key,
                       NVPrims_FloatTensor:$value, NVPrims_BoolTensor:$keep,
                       Optional<NVPrims_FloatTensor>:$mask, F64Attr:$factor,
                       F64Attr:$scale, UnitAttr:$causal);
  let results = (outs NVPrims_FloatTensor:$result);
  let assemblyFormat = [{
    $query `,` $key `,` $value `,` $keep
    (`mask` `(` $mask^ `:` type($mask) `)`)? `factor` $factor `scale` $scale
    (`causal` $causal^)? attr-dict `:` type($query) `,` type($key) `,`
    type($value) `,` type($keep) `->` type($result)
  }];
}

def NVTensor_DropoutAttentionBackwardOp :
    NVTensor_Op<"dropout_attention_backward", [Pure, NVPrims_InferredType]> {
  let summary = "Gradients of `nvtensor.dropout_attention`";
  let description = [{
    ```mlir
    %dq, %dk, %dv = nvtensor.dropout_attention_backward %g, %q, %k, %v, %keep factor 1.25 scale 0.25
        : tensor<4x8xf32>, tensor<4x16xf32>, tensor<6x16xf32>, tensor<6x8xf32>, tensor<4x6xi1>
    ```
  }];
  let arguments = (ins NVPrims_FloatTensor:$gradient, NVPrims_FloatTensor:$query,
                       NVPrims_FloatTensor:$key, NVPrims_FloatTensor:$value,
                       NVPrims_BoolTensor:$keep,
                       Optional<NVPrims_FloatTensor>:$mask, F64Attr:$factor,
                       F64Attr:$scale, UnitAttr:$causal);
  let results = (outs NVPrims_FloatTensor:$query_gradient,
                      NVPrims_FloatTensor:$key_gradient,
                      NVPrims_FloatTensor:$value_gradient);
  let assemblyFormat = [{
    $gradient `,` $query `,` $key `,` $value `,` $keep
    (`mask` `(` $mask^ `:` type($mask) `)`)? `factor` $factor `scale` $scale
    (`causal` $causal^)? attr-dict `:` type($gradient) `,` type($query) `,`
    type($key) `,` type($value) `,` type($keep)
  }];
}

def NVTensor_EitherOp : NVTensor_Op<"either", [Pure, NVPrims_Pointwise,
    AllTypesMatch<["own", "offered", "result"]>]> {
  let summary = "One of two ways to compute the same tensor";
  let description = [{
    A host that has a kernel of its own for a layer gives both the layer's result
    and that of an `nvtensor.extern`. `--nvtensor-choose-form` keeps the faster.

    ```mlir
    %r = nvtensor.either %a, %b : tensor<8xf32>
    ```
  }];
  let arguments = (ins NVPrims_Tensor:$own, NVPrims_Tensor:$offered);
  let results = (outs NVPrims_Tensor:$result);
  let assemblyFormat = "$own `,` $offered attr-dict `:` type($result)";
}

#endif // NVTENSOR_LAYER_OPS_TD
