//===- ReductionOps.td - Ops that combine elements along axes -------------===//

#ifndef NVPRIMS_REDUCTION_OPS_TD
#define NVPRIMS_REDUCTION_OPS_TD

include "nvprims/Dialect/NVPrims/IR/NVPrimsBase.td"

class NVPrims_ReductionOp<string mnemonic, Type type, string what,
                          string details>
    : NVPrims_Op<mnemonic, [Pure, NVPrims_InferredType]> {
  let summary = what;
  let description = "\n    " # details # [{ The ascending `dims` are removed.

    ```mlir
    %r = nvprims.}] # mnemonic # [{ %a dims [1] : tensor<4x8xf32> -> tensor<4xf32>
    ```
  }];
  let arguments = (ins type:$input, DenseI64ArrayAttr:$dims);
  let results = (outs type:$result);
  let assemblyFormat = [{
    $input `dims` $dims attr-dict `:` type($input) `->` type($result)
  }];
  let hasFolder = 1;
}

def NVPrims_AmaxOp : NVPrims_ReductionOp<"amax", NVPrims_OrderedTensor,
    "Largest element", "Any NaN gives NaN. No reduced axis may be empty.">;
def NVPrims_AminOp : NVPrims_ReductionOp<"amin", NVPrims_OrderedTensor,
    "Smallest element", "Any NaN gives NaN. No reduced axis may be empty.">;
def NVPrims_SumOp : NVPrims_ReductionOp<"sum", NVPrims_Tensor,
    "Sum of elements", "16-bit floats accumulate in f32.">;
def NVPrims_ProdOp : NVPrims_ReductionOp<"prod", NVPrims_Tensor,
    "Product of elements", "16-bit floats accumulate in f32.">;

def NVPrims_DotOp : NVPrims_Op<"dot", [Pure, NVPrims_InferredType]> {
  let summary = "Sum of products along the last axis, in f32 or i32";
  let description = [{
    The operands have one shape and one element type, f16, bf16 or f32. The
    products are not rounded, and denormal bf16 operands and their sums may count
    as zero. Or `lhs` is ui8 and `rhs` is i8, and their sum wraps in i32. With
    operands that are broadcast, this is any matrix product.

    Fusion keeps `lhs` in memory, and computes `rhs` and what follows in the
    product's kernel.

    ```mlir
    %r = nvprims.dot %a, %b : tensor<4x32xbf16>, tensor<4x32xbf16> -> tensor<4xf32>
    ```
  }];
  let arguments = (ins NVPrims_RealTensor:$lhs, NVPrims_RealTensor:$rhs);
  let results = (outs NVPrims_RealTensor:$result);
  let assemblyFormat = [{
    $lhs `,` $rhs attr-dict `:` type($lhs) `,` type($rhs) `->` type($result)
  }];
}

class NVPrims_VarianceOp<string mnemonic>
    : NVPrims_Op<mnemonic, [Pure, NVPrims_InferredType]> {
  let arguments = (ins NVPrims_InexactTensor:$input, DenseI64ArrayAttr:$dims,
                       F64Attr:$correction);
  let assemblyFormat = [{
    $input `dims` $dims `correction` $correction attr-dict
    `:` type($input) `->` type(results)
  }];
}

def NVPrims_VarOp : NVPrims_VarianceOp<"var"> {
  let summary = "Variance";
  let description = [{
    Divides the squared deviations of `n` elements by `max(0, n - correction)`.
    The ascending `dims` are removed. A complex operand gives a real result.

    ```mlir
    %r = nvprims.var %a dims [1] correction 1.0 : tensor<4x8xf32> -> tensor<4xf32>
    ```
  }];
  let results = (outs NVPrims_FloatTensor:$result);
}

def NVPrims_VarMeanOp : NVPrims_VarianceOp<"var_mean"> {
  let summary = "Variance, as `nvprims.var` gives it, and mean";
  let description = [{
    ```mlir
    %var, %mean = nvprims.var_mean %a dims [1] correction 0.0
        : tensor<4x8xf32> -> tensor<4xf32>, tensor<4xf32>
    ```
  }];
  let results = (outs NVPrims_FloatTensor:$var, NVPrims_InexactTensor:$mean);
}

def NVPrims_ArgmaxOp : NVPrims_Op<"argmax", [Pure, NVPrims_InferredType]> {
  let summary = "Position of the largest element";
  let description = [{
    Gives the first NaN, or else the first maximum. The axis may not be empty.

    ```mlir
    %r = nvprims.argmax %a dim 1 : tensor<4x8xf32> -> tensor<4xi64>
    ```
  }];
  let arguments = (ins NVPrims_OrderedTensor:$input, I64Attr:$dim);
  let results = (outs NVPrims_IndexTensor:$result);
  let assemblyFormat = [{
    $input `dim` $dim attr-dict `:` type($input) `->` type($result)
  }];
}

def NVPrims_CumsumOp : NVPrims_Op<"cumsum", [Pure, NVPrims_InferredSizes,
                                             AllTypesMatch<["input", "result"]>]> {
  let summary = "Running sum along one axis";
  let description = [{
    ```mlir
    %r = nvprims.cumsum %a dim 1 : tensor<4x8xf32>
    ```
  }];
  let arguments = (ins NVPrims_NumericTensor:$input, I64Attr:$dim);
  let results = (outs NVPrims_NumericTensor:$result);
  let assemblyFormat = "$input `dim` $dim attr-dict `:` type($input)";
}

def NVPrims_ReduceOp : NVPrims_Op<"reduce", [Pure, NVPrims_Combines,
    NVPrims_InferredType, SameVariadicOperandSize]> {
  let summary = "Tuples of elements, combined along some axes";
  let description = [{
    The inputs have one shape, and each has a 0-d initial value, which is
    combined once into each result. The order is the compiler's choice, so the
    combiner must be associative and commutative but for rounding. The ascending
    `dims` are removed. After `nvprims.window`, this reduces sliding windows.

    ```mlir
    %r = nvprims.reduce %a from %z dims [1] : tensor<4x8xi32> from tensor<i32> -> tensor<4xi32> {
    ^bb0(%x: tensor<i32>, %y: tensor<i32>):
      %s = nvprims.bitwise_xor %x, %y : tensor<i32>
      nvprims.yield %s : tensor<i32>
    }
    ```
  }];
  let arguments = (ins Variadic<NVPrims_Tensor>:$inputs,
                       Variadic<NVPrims_Tensor>:$inits, DenseI64ArrayAttr:$dims);
  let results = (outs Variadic<NVPrims_Tensor>:$results);
  let regions = (region SizedRegion<1>:$combiner);
  let assemblyFormat = [{
    $inputs `from` $inits `dims` $dims attr-dict
    `:` type($inputs) `from` type($inits) `->` type($results) $combiner
  }];
  let hasRegionVerifier = 1;
  let hasCanonicalizer = 1;
}

def NVPrims_ScanOp : NVPrims_Op<"scan", [Pure, NVPrims_Combines,
                                         NVPrims_InferredType]> {
  let summary = "Tuples of elements, each combined with all before it";
  let description = [{
    The inputs have one shape. The combiner must be associative but for
    rounding, and its left tuple comes from earlier positions. A plain product
    of f32 is carried in f64.

    ```mlir
    %r = nvprims.scan %a dim 1 : tensor<4x8xf32> -> tensor<4x8xf32> {
    ^bb0(%x: tensor<f32>, %y: tensor<f32>):
      %p = nvprims.mul %x, %y : tensor<f32>
      nvprims.yield %p : tensor<f32>
    }
    ```
  }];
  let arguments = (ins Variadic<NVPrims_Tensor>:$inputs, I64Attr:$dim);
  let results = (outs Variadic<NVPrims_Tensor>:$results);
  let regions = (region SizedRegion<1>:$combiner);
  let assemblyFormat = [{
    $inputs `dim` $dim attr-dict `:` type($inputs) `->` type($results) $combiner
  }];
  let hasRegionVerifier = 1;
  let hasCanonicalizer = 1;
}

def NVPrims_NativeBatchNormOp : NVPrims_Op<"native_batch_norm",
    [Pure, NVPrims_InferredType, AttrSizedOperandSegments]> {
  let summary = "Normalisation of each channel, which is axis 1";
  let description = [{
    With `training` it uses the batch's mean and biased variance. Without, it
    uses the running statistics, which are then required. It gives the output,
    and the mean and inverse deviation that it used, in f32 or, for an f64
    input, in f64. Tensors are values, so it updates no statistics: `momentum`
    is kept for the front end that does.

    ```mlir
    %y, %mean, %invstd = nvprims.native_batch_norm %x
        weight(%w : tensor<3xf32>) bias(%b : tensor<3xf32>)
        running_mean(%m : tensor<3xf32>) running_var(%v : tensor<3xf32>)
        eps 1.0e-5 : tensor<2x3x8xf32>
    ```
  }];
  let arguments = (ins NVPrims_FloatTensor:$input,
                       Optional<NVPrims_FloatTensor>:$weight,
                       Optional<NVPrims_FloatTensor>:$bias,
                       Optional<NVPrims_FloatTensor>:$running_mean,
                       Optional<NVPrims_FloatTensor>:$running_var,
                       UnitAttr:$training, F64Attr:$eps,
                       DefaultValuedAttr<F64Attr, "0.1">:$momentum);
  let results = (outs NVPrims_FloatTensor:$output, NVPrims_PartTensor:$mean,
                      NVPrims_PartTensor:$invstd);
  let assemblyFormat = [{
    $input (`weight` `(` $weight^ `:` type($weight) `)`)?
    (`bias` `(` $bias^ `:` type($bias) `)`)?
    (`running_mean` `(` $running_mean^ `:` type($running_mean) `)`)?
    (`running_var` `(` $running_var^ `:` type($running_var) `)`)?
    (`training` $training^)? `eps` $eps attr-dict `:` type($input)
  }];
}

#endif // NVPRIMS_REDUCTION_OPS_TD
