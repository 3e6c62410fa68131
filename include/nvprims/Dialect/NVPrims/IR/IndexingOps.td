//===- IndexingOps.td - Ops whose accesses depend on data -----------------===//

#ifndef NVPRIMS_INDEXING_OPS_TD
#define NVPRIMS_INDEXING_OPS_TD

include "nvprims/Dialect/NVPrims/IR/NVPrimsBase.td"

def NVPrims_GatherOp : NVPrims_Op<"gather", [NoMemoryEffect,
    NVPrims_RecomputableOpInterface, NVPrims_InferredType]> {
  let summary = "Elements picked along one axis";
  let description = [{
    For `dim 0`, `result[i, j] = input[index[i, j], j]`. The index agrees with
    the input in every other axis. An index that is negative or past the end is
    an error. A broadcast index picks whole rows at no extra cost.

    ```mlir
    %r = nvprims.gather %a[%i] dim 0 : tensor<9x4xf32>, tensor<2x4xi64> -> tensor<2x4xf32>
    ```
  }];
  let arguments = (ins NVPrims_Tensor:$input, NVPrims_IndexTensor:$index,
                       I64Attr:$dim);
  let results = (outs NVPrims_Tensor:$result);
  let assemblyFormat = [{
    $input `[` $index `]` `dim` $dim attr-dict
    `:` type($input) `,` type($index) `->` type($result)
  }];
}

def NVPrims_ScatterOp : NVPrims_Op<"scatter", [NoMemoryEffect,
    NVPrims_InferredSizes, AllTypesMatch<["input", "result"]>]> {
  let summary = "The input, with elements set or added along one axis";
  let description = [{
    For `dim 0`, `result[index[i, j], j] = updates[i, j]`, or `+=` with
    `accumulate`, in the order of `i`. The index has the shape of the updates,
    and both agree with the input in every other axis. An index that is negative
    or past the end is an error.

    ```mlir
    %r = nvprims.scatter %a[%i], %u dim 0 accumulate
        : tensor<9x4xf32>, tensor<2x4xi64>, tensor<2x4xf32>
    ```
  }];
  let arguments = (ins NVPrims_Tensor:$input, NVPrims_IndexTensor:$index,
                       NVPrims_Tensor:$updates, I64Attr:$dim,
                       UnitAttr:$accumulate);
  let results = (outs NVPrims_Tensor:$result);
  let assemblyFormat = [{
    $input `[` $index `]` `,` $updates `dim` $dim (`accumulate` $accumulate^)?
    attr-dict `:` type($input) `,` type($index) `,` type($updates)
  }];
}

#endif // NVPRIMS_INDEXING_OPS_TD
