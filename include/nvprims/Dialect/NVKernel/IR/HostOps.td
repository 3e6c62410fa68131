//===- HostOps.td - A host program, and the ops in it ---------------------===//

#ifndef NVPRIMS_DIALECT_NVKERNEL_IR_HOSTOPS_TD
#define NVPRIMS_DIALECT_NVKERNEL_IR_HOSTOPS_TD

include "nvprims/Dialect/NVKernel/IR/NVKernelBase.td"
include "nvprims/Dialect/NVTensor/IR/NVTensorBase.td"

def NVKernel_HostOp : NVKernel_Op<"host", [HasParent<"ModuleOp">,
    IsolatedFromAbove, SingleBlock, Symbol]> {
  let summary = "What a function on tensors has become";
  let description = [{
    `signature`, `arg_attrs` and `res_attrs` are those of the function. A scalar
    argument is an `i64`, and a tensor is its memory, its dynamic sizes and its
    dynamic strides. `likely` has a likely value, or 0, for each of these.

    ```mlir
    nvkernel.host @main(%x: !nvkernel.memory, %n: i64)
        attributes {signature = (tensor<?x512xf32>) -> tensor<?xf32>} {
      %out = nvkernel.result 0 sizes(%n)
      nvkernel.launch @sum(%out, %x) symbols(%n)
      nvkernel.return
    }
    ```
  }];
  let arguments = (ins SymbolNameAttr:$sym_name,
                       OptionalAttr<StrAttr>:$sym_visibility,
                       TypeAttrOf<FunctionType>:$signature,
                       OptionalAttr<DictArrayAttr>:$arg_attrs,
                       OptionalAttr<DictArrayAttr>:$res_attrs,
                       OptionalAttr<DenseI64ArrayAttr>:$likely);
  let regions = (region SizedRegion<1>:$region);
  let hasCustomAssemblyFormat = 1;
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    /// Declares the function on tensors, outside any module.
    OwningOpRef<func::FuncOp> declare();
  }];
}

def NVKernel_ReturnOp : NVKernel_Op<"return", [HasParent<"HostOp">, Terminator]> {
  let summary = "Ends a host program, and gives its scalar results";
  let arguments = (ins Variadic<I64>:$values);
  let assemblyFormat = "$values attr-dict";
}

//===----------------------------------------------------------------------===//
// Memory
//===----------------------------------------------------------------------===//

class NVKernel_MemoryOp<string mnemonic, list<Trait> traits = []>
    : NVKernel_Op<mnemonic, traits> {
  let results = (outs NVKernel_Memory:$result);
}

def NVKernel_AllocOp : NVKernel_MemoryOp<"alloc"> {
  let summary = "Temporary memory";
  let description = [{
    The host framework owns `shared` memory, and may keep it after its `free`.
  }];
  let arguments = (ins I64:$bytes, UnitAttr:$shared);
  let assemblyFormat = "$bytes (`shared` $shared^)? attr-dict";
}

def NVKernel_FreeOp : NVKernel_Op<"free"> {
  let summary = "Gives back what was allocated or lent, or releases an argument";
  let arguments = (ins NVKernel_Memory:$memory, OptionalAttr<I64Attr>:$argument);
  let assemblyFormat = "$memory (`argument` $argument^)? attr-dict";
}

def NVKernel_ResultOp : NVKernel_MemoryOp<"result", [AttrSizedOperandSegments]> {
  let summary = "The memory of a tensor that the function returns";
  let description = [{
    `sizes` are the dynamic ones. `adopted` is shared or lent memory that holds
    the elements already.
  }];
  let arguments = (ins I64Attr:$number, Variadic<I64>:$sizes,
                       Optional<NVKernel_Memory>:$adopted);
  let assemblyFormat = [{
    $number (`sizes` `(` $sizes^ `)`)? (`adopting` $adopted^)? attr-dict
  }];
  let hasVerifier = 1;
}

def NVKernel_DataOp : NVKernel_MemoryOp<"data", [Pure]> {
  let summary = "The row-major elements of a constant, on the device";
  let arguments = (ins ElementsAttr:$value);
  let assemblyFormat = "attr-dict $value";
}

def NVKernel_OffsetOp : NVKernel_MemoryOp<"offset", [Pure]> {
  let summary = "The memory that lies some bytes further on";
  let arguments = (ins NVKernel_Memory:$memory, I64:$bytes);
  let assemblyFormat = "$memory `by` $bytes attr-dict";
}

def NVKernel_AddressOp : NVKernel_Op<"address", [Pure]> {
  let summary = "An address as a number, by which to check its alignment";
  let arguments = (ins NVKernel_Memory:$memory);
  let results = (outs I64:$result);
  let assemblyFormat = "$memory attr-dict";
}

def NVKernel_StridedViewOp : NVKernel_Op<"view", [AttrSizedOperandSegments, Pure]> {
  let summary = "Describes a tensor to a call";
  let description = [{
    `sizes` and `strides` are those that `layout` leaves dynamic. A `constant`
    view has the same elements in every call of an instance. One without memory
    describes a result that a library allocates.
  }];
  let arguments = (ins Optional<NVKernel_Memory>:$memory, Variadic<I64>:$sizes,
                       Variadic<I64>:$strides, UnitAttr:$constant,
                       TypeAttrOf<AnyStridedMemRef>:$layout);
  let results = (outs NVKernel_View:$result);
  let assemblyFormat = [{
    ($memory^)? (`sizes` `(` $sizes^ `)`)? (`strides` `(` $strides^ `)`)?
    (`constant` $constant^)? attr-dict `:` $layout
  }];
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    MemRefType getMemRefType() { return cast<MemRefType>(getLayout()); }
  }];
}

def NVKernel_ReadOp : NVKernel_Op<"read"> {
  let summary = "Waits for the device, and reads a number's bits";
  let arguments = (ins NVKernel_Memory:$memory);
  let results = (outs SignlessIntOfWidths<[8, 16, 32, 64]>:$result);
  let assemblyFormat = "$memory attr-dict `:` type($result)";
}

def NVKernel_SeedOp : NVKernel_Op<"seed"> {
  let summary = "Draws a 64-bit seed into memory";
  let arguments = (ins NVKernel_Memory:$memory);
  let assemblyFormat = "$memory attr-dict";
}

//===----------------------------------------------------------------------===//
// Work
//===----------------------------------------------------------------------===//

defvar NVKernel_SymbolUser = DeclareOpInterfaceMethods<SymbolUserOpInterface>;
defvar NVKernel_Slots = Variadic<AnyTypeOf<[NVKernel_Memory, I64]>>;

def NVKernel_CheckOp : NVKernel_Op<"check"> {
  let summary = "Fails the call unless a condition holds";
  let description = [{ `{0}` and `{1}` in the message stand for the values. }];
  let arguments = (ins I1:$condition, StrAttr:$message, Variadic<I64>:$values);
  let assemblyFormat = "$condition `,` $message (`(` $values^ `)`)? attr-dict";
}

def NVKernel_LaunchOp : NVKernel_Op<"launch",
    [AttrSizedOperandSegments, NVKernel_SymbolUser]> {
  let summary = "Runs an `nvkernel.kernel`";
  let description = [{
    `blame` says for each op of the kernel that may fault where it came from. A
    launch that `joins` is independent of the one directly before it, and of all
    that this one joins. They run as one if they cannot fault, and are pointwise
    on a GPU or small contractions on the CPU.
  }];
  let arguments = (ins FlatSymbolRefAttr:$kernel,
                       Variadic<NVKernel_Memory>:$buffers, Variadic<I64>:$symbols,
                       OptionalAttr<StrArrayAttr>:$blame, UnitAttr:$joins);
  let assemblyFormat = [{
    $kernel `(` $buffers `)` (`symbols` `(` $symbols^ `)`)? (`joins` $joins^)?
    attr-dict
  }];
}

def NVKernel_RunOp : NVKernel_Op<"run",
    [AttrSizedOperandSegments, NVKernel_SymbolUser]> {
  let summary = "Runs emitted code";
  let description = [{
    On the CPU, runs `count` tasks of an `llvm.func`, which take about `cycles`
    in all. On the GPU, runs `count` blocks of a `gpu.func`, or of the `fallback`
    where the condition is false.
  }];
  let arguments = (ins SymbolRefAttr:$function, NVKernel_Slots:$arguments,
                       I64:$count, Optional<I64>:$cycles, Optional<I1>:$condition,
                       OptionalAttr<SymbolRefAttr>:$fallback,
                       OptionalAttr<StrArrayAttr>:$blame);
  let assemblyFormat = [{
    $function `(` $arguments `)` `count` $count (`cycles` $cycles^)?
    (`if` $condition^ `else` $fallback)? attr-dict `:` type($arguments)
  }];
}

def NVKernel_TasksOp : NVKernel_Op<"tasks", [NoTerminator, SingleBlock]> {
  let summary = "Runs its region for each number below `count`, on the CPU's threads";
  let description = [{
    The runs are independent. Each launches its kernels on its own thread, and
    has temporary memory of its own. It cannot call a library or the host.

    ```mlir
    nvkernel.tasks %heads {
    ^bb0(%head: i64):
      nvkernel.launch @softmax(%out, %x) symbols(%head)
    }
    ```
  }];
  let arguments = (ins I64:$count);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = "$count attr-dict-with-keyword $region";
  let hasVerifier = 1;
}

def NVKernel_LibraryOp : NVKernel_Op<"library", [AttrSizedOperandSegments]> {
  let summary = "The `nvtensor` op of the same name, on views";
  let description = [{
    A matmul's operands are `[batch..., M, K]` and `[batch..., K, N]`, with any
    transposition or sharing in their strides. If `output` has no memory, the
    library lends its own.
  }];
  let arguments = (ins NVKernel_Routine:$routine, NVKernel_View:$lhs,
      NVKernel_View:$rhs, Optional<NVKernel_View>:$bias,
      Optional<NVKernel_View>:$residual, NVKernel_View:$output,
      DefaultValuedAttr<NVTensor_Activation, "nvtensor::Activation::None">:$activation,
      DefaultValuedAttr<DenseI64ArrayAttr, "{}">:$stride,
      DefaultValuedAttr<DenseI64ArrayAttr, "{}">:$padding,
      DefaultValuedAttr<DenseI64ArrayAttr, "{}">:$dilation,
      DefaultValuedAttr<I64Attr, "1">:$groups, UnitAttr:$transposed);
  let results = (outs Optional<NVKernel_Memory>:$lent);
  let assemblyFormat = [{
    $routine `(` $lhs `,` $rhs `)` (`bias` `(` $bias^ `)`)?
    (`residual` `(` $residual^ `)`)? (`activation` $activation^)?
    `into` $output attr-dict (`->` qualified(type($lent))^)?
  }];
  let hasVerifier = 1;
}

def NVKernel_SortRowsOp : NVKernel_Op<"argsort"> {
  let summary = "The runtime's stable sort of rows of integers, on the CPU";
  let description = [{
    `keys` has `rows` rows of `length` signed integers of `width` bytes. Each
    row of `positions` gets the `i64` positions of its `count` least keys, in
    order. Both are dense.
  }];
  let arguments = (ins NVKernel_Memory:$keys, NVKernel_Memory:$positions,
                       I64:$rows, I64:$length, I64:$count,
                       ConfinedAttr<I64Attr, [AttrConstraint<CPred<[{
                         ::llvm::is_contained({4, 8},
                             ::llvm::cast<::mlir::IntegerAttr>($_self).getInt())
                       }]>, "that is 4 or 8">]>:$width);
  let assemblyFormat = [{
    $keys `into` $positions `rows` $rows `length` $length `count` $count
    `width` $width attr-dict
  }];
}

def NVKernel_HostCallOp : NVKernel_Op<"extern"> {
  let summary = "An `nvtensor.extern`, on views";
  let description = [{
    It gives the memory, which is lent, and the dynamic sizes of each tensor in
    `returns`, and each index as an `i64`. What `overwrites` an operand gives
    nothing.
  }];
  let arguments = (ins StrAttr:$target,
                       Variadic<AnyTypeOf<[NVKernel_View, I64]>>:$inputs,
                       TypeArrayAttr:$returns,
                       OptionalAttr<AffineMapArrayAttr>:$layouts,
                       DenseI64ArrayAttr:$overwrites);
  let results = (outs NVKernel_Slots:$results);
  let assemblyFormat = [{
    $target `(` $inputs `)` attr-dict `:` functional-type($inputs, $results)
  }];
  let hasVerifier = 1;
}

def NVKernel_OnceOp : NVKernel_Op<"call_once", [NVKernel_SymbolUser]> {
  let summary = "An `nvprims.call_once` of another host program";
  let arguments = (ins FlatSymbolRefAttr:$callee, NVKernel_Slots:$arguments);
  let results = (outs Variadic<NVKernel_Memory>:$results);
  let assemblyFormat = [{
    $callee `(` $arguments `)` attr-dict `:` functional-type($arguments, $results)
  }];
}

#endif // NVPRIMS_DIALECT_NVKERNEL_IR_HOSTOPS_TD
