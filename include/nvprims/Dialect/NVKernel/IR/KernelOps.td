//===- KernelOps.td - A kernel, and the ops in it -------------------------===//

#ifndef NVPRIMS_DIALECT_NVKERNEL_IR_KERNELOPS_TD
#define NVPRIMS_DIALECT_NVKERNEL_IR_KERNELOPS_TD

include "mlir/IR/BuiltinAttributeInterfaces.td"
include "nvprims/Dialect/NVKernel/IR/NVKernelBase.td"
include "nvprims/Dialect/NVPrims/IR/NVPrimsAttrs.td"

def NVKernel_KernelOp : NVKernel_Op<"kernel", [HasParent<"ModuleOp">,
    IsolatedFromAbove, NoTerminator, SingleBlock, Symbol]> {
  let summary = "Ops on single elements, for each point of some axes";
  let description = [{
    The arguments are buffers, and then *symbols*: integers that each launch
    gives, none negative but for those in `signed_symbols`. `spans` has the
    length of each dynamic buffer. No part of an index exceeds the greatest of
    the lengths, the number of rows or columns, and the `bounds`.

    The axes come first, from the outermost in memory to the innermost. A *row*
    is one point of the parallel axes, and a *column* one of the others. A value
    depends on the axes that its operands do, and is computed wherever the
    `schedule` needs it. So a kernel may load an element that it stores only at
    the point that stores it.

    ```mlir
    nvkernel.kernel @sum(%out: memref<?xf32>, %x: memref<?xf32>, %n: index)
        attributes {spans = affine_map<()[n] -> (n, n * 512)>} {
      %i = nvkernel.axis parallel [symbol(%n)]
      %r = nvkernel.axis reduced [512]
      %0 = nvkernel.load %x[%i * 512 + %r] : memref<?xf32>
      %1 = nvkernel.reduce(%0) over(%r) from [0.0 : f32] : f32 {
      ^bb0(%a: f32, %b: f32):
        %2 = nvkernel.apply add(%a, %b) : f32
        nvkernel.yield %2 : f32
      }
      nvkernel.store %1, %out[%i] per row : memref<?xf32>
    }
    ```
  }];
  let arguments = (ins SymbolNameAttr:$sym_name,
                       OptionalAttr<NVPrims_ScheduleAttr>:$schedule,
                       OptionalAttr<AffineMapAttr>:$spans,
                       OptionalAttr<AffineMapAttr>:$bounds,
                       DefaultValuedAttr<DenseI64ArrayAttr, "{}">:$signed_symbols);
  let regions = (region SizedRegion<1>:$region);
  let hasCustomAssemblyFormat = 1;
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    Block::BlockArgListType getBuffers();
    Block::BlockArgListType getSymbols();
  }];
}

// Complex numbers and 8-bit floats are only copied, as integers.
def NVKernel_Scalar : AnyTypeOf<[I1, I8, I16, I32, I64, I128, UI8, UI16, UI32,
                                 UI64, F16, BF16, F32, F64], "element">;
def NVKernel_Buffer : MemRefRankOf<[NVKernel_Scalar], [1]>;
class NVKernel_IsElement<string name> : TypesMatchWith<
    name # " is an element of the buffer", "buffer", name,
    "::llvm::cast<::mlir::MemRefType>($_self).getElementType()">;

class NVKernel_IndexedOp<string mnemonic, list<Trait> traits, dag others,
                         dag first = (ins)>
    : NVKernel_Op<mnemonic, traits # [HasParent<"KernelOp">,
                                      NVKernel_IndexedOpInterface]> {
  let arguments = !con(
      first, (ins AffineMapAttr:$map, Variadic<Index>:$map_operands), others);
}
defvar NVKernel_Index = " custom<Index>($map, $map_operands) ";
defvar NVKernel_Guard = " (`if` $guard^)? ";

def NVKernel_AxisOp : NVKernel_IndexedOp<"axis",
    [DeclareOpInterfaceMethods<OpAsmOpInterface, ["getAsmResultNames"]>],
    (ins NVKernel_AxisKind:$kind)> {
  let summary = "A position from zero up to an extent";
  let description = [{
    `serial` axes are walked in order, for a scan or a scatter. A kernel has a
    parallel axis, and not both of the other kinds.
  }];
  let results = (outs Index:$result);
  let assemblyFormat = !strconcat("$kind ` ` ``", NVKernel_Index, "attr-dict");
}

def NVKernel_LiteralOp : NVKernel_Op<"constant",
    [Pure, AllTypesMatch<["value", "result"]>]> {
  let summary = "A number";
  let arguments = (ins ConfinedAttr<TypedAttrInterface, [AttrConstraint<
      CPred<"::llvm::isa<::mlir::IntegerAttr, ::mlir::FloatAttr>($_self)">,
      "that is a number">]>:$value);
  let results = (outs NVKernel_Scalar:$result);
  let assemblyFormat = "attr-dict $value";
}

def NVKernel_IndexOp : NVKernel_IndexedOp<"index", [Pure], (ins)> {
  let summary = "The value of a polynomial, as an integer element";
  let results = (outs SignlessIntOfWidths<[8, 16, 32, 64]>:$result);
  let assemblyFormat = !strconcat(NVKernel_Index, "attr-dict `:` type($result)");
}

def NVKernel_InRangeOp : NVKernel_IndexedOp<"in_range", [Pure], (ins)> {
  let summary = "Whether 0 <= index < limit, given `[index, limit]`";
  let results = (outs I1:$result);
  let assemblyFormat = !strconcat(NVKernel_Index, "attr-dict");
}

def NVKernel_CheckedIndexOp : NVKernel_IndexedOp<"checked_index",
    [AttrSizedOperandSegments],
    (ins SignlessIntOfWidths<[8, 16, 32, 64]>:$input, Optional<I1>:$guard)> {
  let summary = "Makes an element into an index below a limit";
  let description = [{
    One out of range gives 0 and false, and is a fault where the guard holds.
  }];
  let results = (outs Index:$position, I1:$valid);
  let assemblyFormat = !strconcat("$input `below` ` ` ``", NVKernel_Index,
                       NVKernel_Guard, "attr-dict `:` type($input)");
}

def NVKernel_LoadOp : NVKernel_IndexedOp<"load",
    [AttrSizedOperandSegments, NoMemoryEffect, NVKernel_IsElement<"result">],
    (ins Optional<I1>:$guard), (ins NVKernel_Buffer:$buffer)> {
  let summary = "An element of a buffer";
  let description = [{
    Where the guard is false, it reads nothing and gives any value.
  }];
  let results = (outs NVKernel_Scalar:$result);
  let assemblyFormat = !strconcat("$buffer ``", NVKernel_Index, NVKernel_Guard,
                       "attr-dict `:` type($buffer)");
}

def NVKernel_StoreOp : NVKernel_IndexedOp<"store",
    [AttrSizedOperandSegments, IsolatedFromAbove, NVKernel_IsElement<"value">],
    (ins NVKernel_Buffer:$buffer, NVKernel_Scalar:$value, Optional<I1>:$guard,
         DefaultValuedAttr<NVKernel_Per, "Per::Element">:$per,
         UnitAttr:$accumulate)> {
  let summary = "Sets an element of a buffer, or adds to it";
  let description = [{
    It happens at each point of the axes, or once `per` row or column, wherever
    the guard holds. Only a kernel with serial axes may `accumulate`. That adds,
    unless a region as in `nvkernel.reduce` combines the element and the value.
  }];
  let regions = (region MaxSizedRegion<1>:$combiner);
  let hasRegionVerifier = 1;
  let assemblyFormat = !strconcat("$value `,` $buffer ``", NVKernel_Index, [{
    (`per` $per^)? (`accumulate` $accumulate^)?
  }], NVKernel_Guard, "attr-dict `:` type($buffer) ($combiner^)?");
}

def NVKernel_ApplyOp : NVKernel_Op<"apply", [AttrSizedOperandSegments,
    DeclareOpInterfaceMethods<MemoryEffectsOpInterface>]> {
  let summary = "A pointwise `nvprims` op, on elements";
  let description = [{
    A `checked` integer division by zero is a fault where the guard holds. An
    `approximate` op needs to be good only for a 16-bit result, and an
    `approximate` division only for divisors of at least 2^-124. An
    `approximate` product is exact, and a sum may take it unrounded.
  }];
  let arguments = (ins StrAttr:$function, Variadic<NVKernel_Scalar>:$inputs,
                       Optional<I1>:$guard, UnitAttr:$checked,
                       UnitAttr:$approximate);
  let results = (outs NVKernel_Scalar:$result);
  let assemblyFormat = !strconcat([{
    custom<Keyword>($function) `(` $inputs `)` (`checked` $checked^)?
    (`approximate` $approximate^)?
  }], NVKernel_Guard, [{
    attr-dict `:` custom<Types>(ref($inputs), type($inputs), type($result))
  }]);
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    OperationName getPrimitive();
    template <typename... Primitives>
    bool applies() {
      StringRef function = getFunction();
      return ((Primitives::getOperationName().split('.').second == function) ||
              ...);
    }
  }];
}

def NVKernel_RandomOp : NVKernel_IndexedOp<"random", [Pure],
    (ins I64:$seed, I64Attr:$offset)> {
  let summary = "One element of an `nvprims.philox_rand_like`";
  let results = (outs AnyTypeOf<[F16, BF16, F32, F64]>:$result);
  let assemblyFormat = !strconcat("$seed ``", NVKernel_Index,
                       "`offset` $offset attr-dict `:` type($result)");
}

class NVKernel_CombiningOp<string mnemonic, dag more = (ins)> : NVKernel_Op<mnemonic,
    [AttrSizedOperandSegments, HasParent<"KernelOp">, IsolatedFromAbove,
     NoMemoryEffect, NVKernel_CombiningOpInterface, SingleBlock,
     RangedTypesMatchWith<"there is an input for each result", "results",
                          "inputs", "$_self">]> {
  let arguments = !con((ins Variadic<NVKernel_Scalar>:$inputs,
                            Variadic<Index>:$axes, ArrayAttr:$identity), more);
  let results = (outs Variadic<NVKernel_Scalar>:$results);
  let regions = (region SizedRegion<1>:$combiner);
  let assemblyFormat = [{
    `(` $inputs `)` `over` `(` $axes `)` `from` $identity attr-dict
    `:` type($results) $combiner
  }];
}

def NVKernel_ReductionOp : NVKernel_CombiningOp<"reduce", (ins UnitAttr:$dot)> {
  let summary = "Combines a tuple over all points of some axes";
  let description = [{
    The region takes two tuples and yields one, with `apply` and `constant` ops.
    It rounds nothing to 16 bits, and the tuple has no such float. The schedule
    decides the order, so the region must be associative and commutative but for
    rounding, and ignore the `identity`.

    The emitters take reductions over all reduced axes, and reductions over all
    parallel axes whose results are only stored, per column.

    A `dot` comes from an `nvprims.dot`. Its axes keep their order, and a CPU
    makes it a contraction however its operands lie.
  }];
}

def NVKernel_PrefixOp : NVKernel_CombiningOp<"scan"> {
  let summary = "As `nvkernel.reduce`, up to the current point of the serial axes";
}

def NVKernel_CombinedOp : NVKernel_Op<"yield",
    [ParentOneOf<["ReductionOp", "PrefixOp", "StoreOp"]>, Pure, Terminator]> {
  let summary = "Gives the result of a combiner";
  let arguments = (ins Variadic<NVKernel_Scalar>:$values);
  let assemblyFormat = "$values attr-dict `:` type($values)";
}

#endif // NVPRIMS_DIALECT_NVKERNEL_IR_KERNELOPS_TD
