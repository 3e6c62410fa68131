//===- ShapeOps.td - Ops that rearrange elements --------------------------===//

#ifndef NVPRIMS_SHAPE_OPS_TD
#define NVPRIMS_SHAPE_OPS_TD

include "nvprims/Dialect/NVPrims/IR/NVPrimsBase.td"

class NVPrims_ShapeOp<string mnemonic, Trait typeRule, list<Trait> traits = []>
    : NVPrims_Op<mnemonic, traits # [Pure, NVPrims_Rearranges, typeRule]> {
  let results = (outs NVPrims_Tensor:$result);
  let hasFolder = 1;
  let hasCanonicalizer = 1;
}

def NVPrims_BroadcastInDimOp
    : NVPrims_ShapeOp<"broadcast_in_dim", NVPrims_ExplicitType> {
  let summary = "Repetition along new axes and axes of size 1";
  let description = [{
    Axis `i` of the operand becomes axis `dims[i]` of the result. `dims`
    ascends. Only an axis whose size is statically 1 may grow. `sizes` gives
    each dynamic size of the result.

    ```mlir
    %r = nvprims.broadcast_in_dim %a dims [1] sizes(%n) : tensor<8xf32> -> tensor<?x8xf32>
    ```
  }];
  let arguments = (ins NVPrims_Tensor:$input, DenseI64ArrayAttr:$dims,
                       Variadic<Index>:$sizes);
  let assemblyFormat = [{
    $input `dims` $dims (`sizes` `(` $sizes^ `)`)? attr-dict
    `:` type($input) `->` type($result)
  }];
}

def NVPrims_SqueezeOp : NVPrims_ShapeOp<"squeeze", NVPrims_InferredType> {
  let summary = "Removal of axes of size 1";
  let description = [{
    `dims` ascends.

    ```mlir
    %r = nvprims.squeeze %a dims [0, 2] : tensor<1x8x1xf32> -> tensor<8xf32>
    ```
  }];
  let arguments = (ins NVPrims_Tensor:$input, DenseI64ArrayAttr:$dims);
  let assemblyFormat = [{
    $input `dims` $dims attr-dict `:` type($input) `->` type($result)
  }];
}

def NVPrims_TransposeOp : NVPrims_ShapeOp<"transpose", NVPrims_InferredType> {
  let summary = "Permutation of axes";
  let description = [{
    Axis `i` of the result is axis `permutation[i]` of the operand.

    ```mlir
    %r = nvprims.transpose %a [2, 0, 1] : tensor<2x3x4xf32> -> tensor<4x2x3xf32>
    ```
  }];
  let arguments = (ins NVPrims_Tensor:$input, DenseI64ArrayAttr:$permutation);
  let assemblyFormat = [{
    $input ` ` $permutation attr-dict `:` type($input) `->` type($result)
  }];
}

def NVPrims_ViewOp : NVPrims_ShapeOp<"view", NVPrims_ExplicitType> {
  let summary = "The same elements in row-major order, in another shape";
  let description = [{
    Works on any layout. `sizes` gives each dynamic size of the result.

    ```mlir
    %r = nvprims.view %a sizes(%n) : tensor<?x2x4xf32> -> tensor<?x8xf32>
    ```
  }];
  let arguments = (ins NVPrims_Tensor:$input, Variadic<Index>:$sizes);
  let assemblyFormat = [{
    $input (`sizes` `(` $sizes^ `)`)? attr-dict
    `:` type($input) `->` type($result)
  }];
}

def NVPrims_ViewOfOp : NVPrims_ShapeOp<"view_of", NVPrims_InferredSizes,
                                       [AllTypesMatch<["input", "result"]>]> {
  let summary = "The operand itself";
  let description = [{
    ```mlir
    %r = nvprims.view_of %a : tensor<8xf32>
    ```
  }];
  let arguments = (ins NVPrims_Tensor:$input);
  let assemblyFormat = "$input attr-dict `:` type($input)";
  let hasCanonicalizer = 0;
}

def NVPrims_SliceOp : NVPrims_ShapeOp<"slice", NVPrims_InferredType,
                                      [AttrSizedOperandSegments]> {
  let summary = "Evenly spaced elements";
  let description = [{
    The three lists give each axis's offset, size and step. Steps are positive,
    and the slice lies within the operand.

    ```mlir
    %r = nvprims.slice %a[%i, 0] [2, 4] [1, 2] : tensor<8x8xf32> -> tensor<2x4xf32>
    ```
  }];
  let arguments = (ins NVPrims_Tensor:$input, Variadic<Index>:$offsets,
                       Variadic<Index>:$sizes, DenseI64ArrayAttr:$static_offsets,
                       DenseI64ArrayAttr:$static_sizes, DenseI64ArrayAttr:$steps);
  let assemblyFormat = [{
    $input `` custom<DynamicIndexList>($offsets, $static_offsets)
    custom<DynamicIndexList>($sizes, $static_sizes) $steps attr-dict
    `:` type($input) `->` type($result)
  }];
  let builders = [
    OpBuilder<(ins "::mlir::Value":$input,
                   "::llvm::ArrayRef<::mlir::OpFoldResult>":$offsets,
                   "::llvm::ArrayRef<::mlir::OpFoldResult>":$sizes,
                   "::llvm::ArrayRef<int64_t>":$steps)>,
  ];
  let extraClassDeclaration = [{
    ::llvm::SmallVector<::mlir::OpFoldResult> getMixedOffsets();
    ::llvm::SmallVector<::mlir::OpFoldResult> getMixedSizes();
  }];
}

def NVPrims_ReverseOp : NVPrims_ShapeOp<"reverse", NVPrims_InferredSizes,
                                        [AllTypesMatch<["input", "result"]>]> {
  let summary = "Reversal of some axes";
  let description = [{
    `dims` ascends.

    ```mlir
    %r = nvprims.reverse %a dims [1] : tensor<2x8xf32>
    ```
  }];
  let arguments = (ins NVPrims_Tensor:$input, DenseI64ArrayAttr:$dims);
  let assemblyFormat = "$input `dims` $dims attr-dict `:` type($input)";
  let hasCanonicalizer = 0;
}

def NVPrims_WindowOp : NVPrims_ShapeOp<"window", NVPrims_InferredType> {
  let summary = "Sliding windows";
  let description = [{
    Each of the ascending `dims` comes to count the windows that fit along it,
    and a new last axis walks through one window: element `k` of window `w` is
    element `w * step + k * dilation`. At least one window must fit.

    ```mlir
    %r = nvprims.window %a dims [1] sizes [3] steps [2] dilations [1]
        : tensor<4x9xf32> -> tensor<4x4x3xf32>
    ```
  }];
  let arguments = (ins NVPrims_Tensor:$input, DenseI64ArrayAttr:$dims,
                       DenseI64ArrayAttr:$sizes, DenseI64ArrayAttr:$steps,
                       DenseI64ArrayAttr:$dilations);
  let assemblyFormat = [{
    $input `dims` $dims `sizes` $sizes `steps` $steps `dilations` $dilations
    attr-dict `:` type($input) `->` type($result)
  }];
  let hasFolder = 0;
  let hasCanonicalizer = 0;
}

def NVPrims_PadOp : NVPrims_Op<"pad", [Pure, NVPrims_RecomputableOpInterface,
    NVPrims_InferredType, AttrSizedOperandSegments]> {
  let summary = "Padding around and between elements";
  let description = [{
    Puts copies of the 0-d `value` before, after and between the elements of
    each axis. No amount is negative.

    ```mlir
    %r = nvprims.pad %a, %v low [1] high [2] interior [1]
        : tensor<4xf32>, tensor<f32> -> tensor<10xf32>
    ```
  }];
  let arguments = (ins NVPrims_Tensor:$input, NVPrims_Tensor:$value,
                       Variadic<Index>:$low, Variadic<Index>:$high,
                       DenseI64ArrayAttr:$static_low,
                       DenseI64ArrayAttr:$static_high,
                       DenseI64ArrayAttr:$interior);
  let results = (outs NVPrims_Tensor:$result);
  let assemblyFormat = [{
    $input `,` $value `low` custom<DynamicIndexList>($low, $static_low)
    `high` custom<DynamicIndexList>($high, $static_high) `interior` $interior
    attr-dict `:` type($input) `,` type($value) `->` type($result)
  }];
  let builders = [
    OpBuilder<(ins "::mlir::Value":$input, "::mlir::Value":$value,
                   "::llvm::ArrayRef<::mlir::OpFoldResult>":$low,
                   "::llvm::ArrayRef<::mlir::OpFoldResult>":$high,
                   "::llvm::ArrayRef<int64_t>":$interior)>,
  ];
  let extraClassDeclaration = [{
    ::llvm::SmallVector<::mlir::OpFoldResult> getMixedLow();
    ::llvm::SmallVector<::mlir::OpFoldResult> getMixedHigh();
  }];
  let hasFolder = 1;
}

def NVPrims_CatOp : NVPrims_Op<"cat", [Pure, NVPrims_RecomputableOpInterface,
                                       NVPrims_InferredType]> {
  let summary = "Concatenation";
  let description = [{
    There is at least one operand, and all agree in every axis but `dim`.

    ```mlir
    %r = nvprims.cat %a, %b dim 1 : tensor<2x3xf32>, tensor<2x5xf32> -> tensor<2x8xf32>
    ```
  }];
  let arguments = (ins Variadic<NVPrims_Tensor>:$inputs, I64Attr:$dim);
  let results = (outs NVPrims_Tensor:$result);
  let assemblyFormat = [{
    $inputs `dim` $dim attr-dict `:` type($inputs) `->` type($result)
  }];
  let hasFolder = 1;
  let hasCanonicalizer = 1;
}

#endif // NVPRIMS_SHAPE_OPS_TD
