//===- PointwiseOps.td - Ops that work element by element -----------------===//

#ifndef NVPRIMS_POINTWISE_OPS_TD
#define NVPRIMS_POINTWISE_OPS_TD

include "nvprims/Dialect/NVPrims/IR/NVPrimsBase.td"

class NVPrims_PointwiseOp<string mnemonic, string what, string details,
                          string example, list<Trait> traits>
    : NVPrims_Op<mnemonic, traits # [Pure, NVPrims_Pointwise]> {
  let summary = what;
  let description = "\n    " # details # "\n\n    ```mlir\n    %r = nvprims." #
      mnemonic # " " # example # "\n    ```\n";
}

// A type for the examples of ops that take `type`.
class NVPrims_Example<Type type> {
  string value = !cond(
    !eq(type, NVPrims_BitsTensor) : "tensor<8xi32>",
    !eq(type, NVPrims_IntegerTensor) : "tensor<8xi32>",
    !eq(type, NVPrims_ComplexTensor) : "tensor<8xcomplex<f32>>",
    true : "tensor<8xf32>");
}

class NVPrims_ResultIs<string what, string from, string function>
    : TypesMatchWith<"the result is " # what, from, "result",
                     "::mlir::nvprims::" # function # "($_self)">;

//===----------------------------------------------------------------------===//
// Unary ops
//===----------------------------------------------------------------------===//

class NVPrims_UnaryOp<string mnemonic, Type type, string what,
                      string details = "",
                      Trait resultRule = AllTypesMatch<["input", "result"]>>
    : NVPrims_PointwiseOp<mnemonic, what, details,
                          "%a : " # NVPrims_Example<type>.value, [resultRule]> {
  let arguments = (ins type:$input);
  let results = (outs NVPrims_Tensor:$result);
  let assemblyFormat = "$input attr-dict `:` type($input)";
  let hasFolder = 1;
}

defvar NVPrims_RealResult = NVPrims_ResultIs<"real", "input", "getRealType">;

def NVPrims_AbsOp : NVPrims_UnaryOp<"abs", NVPrims_NumericTensor,
    "Magnitude", "A complex operand gives a real result.", NVPrims_RealResult>;
def NVPrims_ImagOp : NVPrims_UnaryOp<"imag", NVPrims_ComplexTensor,
    "Imaginary part", "", NVPrims_RealResult>;
def NVPrims_RealOp : NVPrims_UnaryOp<"real", NVPrims_ComplexTensor,
    "Real part", "", NVPrims_RealResult>;
def NVPrims_IsFiniteOp : NVPrims_UnaryOp<"isfinite", NVPrims_Tensor,
    "Whether an element is neither infinite nor NaN", "",
    NVPrims_ResultIs<"bool", "input", "getBoolType">>;
def NVPrims_AcosOp : NVPrims_UnaryOp<"acos", NVPrims_InexactTensor,
    "Inverse cosine">;
def NVPrims_AsinOp : NVPrims_UnaryOp<"asin", NVPrims_InexactTensor,
    "Inverse sine">;
def NVPrims_AtanOp : NVPrims_UnaryOp<"atan", NVPrims_InexactTensor,
    "Inverse tangent">;
def NVPrims_AtanhOp : NVPrims_UnaryOp<"atanh", NVPrims_InexactTensor,
    "Inverse hyperbolic tangent">;
def NVPrims_BitwiseNotOp : NVPrims_UnaryOp<"bitwise_not", NVPrims_BitsTensor,
    "Bitwise complement",
    "On bool this is the logical negation.">;
def NVPrims_CeilOp : NVPrims_UnaryOp<"ceil", NVPrims_RealTensor,
    "Rounding towards positive infinity">;
def NVPrims_CloneOp : NVPrims_UnaryOp<"clone", NVPrims_Tensor,
    "Copy",
    "Tensors are values, so this gives its operand.">;
def NVPrims_CosOp : NVPrims_UnaryOp<"cos", NVPrims_InexactTensor,
    "Cosine">;
def NVPrims_CoshOp : NVPrims_UnaryOp<"cosh", NVPrims_InexactTensor,
    "Hyperbolic cosine">;
def NVPrims_ErfOp : NVPrims_UnaryOp<"erf", NVPrims_FloatTensor,
    "Error function">;
def NVPrims_ErfcOp : NVPrims_UnaryOp<"erfc", NVPrims_FloatTensor,
    "Complementary error function">;
def NVPrims_ExpOp : NVPrims_UnaryOp<"exp", NVPrims_InexactTensor,
    "Natural exponential">;
def NVPrims_Expm1Op : NVPrims_UnaryOp<"expm1", NVPrims_InexactTensor,
    "exp(x) - 1, accurate near zero">;
def NVPrims_FloorOp : NVPrims_UnaryOp<"floor", NVPrims_RealTensor,
    "Rounding towards negative infinity">;
def NVPrims_LgammaOp : NVPrims_UnaryOp<"lgamma", NVPrims_FloatTensor,
    "Logarithm of the gamma function's magnitude">;
def NVPrims_LogOp : NVPrims_UnaryOp<"log", NVPrims_InexactTensor,
    "Natural logarithm">;
def NVPrims_Log10Op : NVPrims_UnaryOp<"log10", NVPrims_InexactTensor,
    "Logarithm to base 10">;
def NVPrims_Log1pOp : NVPrims_UnaryOp<"log1p", NVPrims_InexactTensor,
    "log(1 + x), accurate near zero">;
def NVPrims_Log2Op : NVPrims_UnaryOp<"log2", NVPrims_InexactTensor,
    "Logarithm to base 2">;
def NVPrims_NegOp : NVPrims_UnaryOp<"neg", NVPrims_NumericTensor,
    "Negation",
    "Integers wrap around.">;
def NVPrims_ReciprocalOp : NVPrims_UnaryOp<"reciprocal", NVPrims_InexactTensor,
    "1 / x">;
def NVPrims_RoundOp : NVPrims_UnaryOp<"round", NVPrims_RealTensor,
    "Rounding to the nearest integer",
    "Ties go to the even integer.">;
def NVPrims_RsqrtOp : NVPrims_UnaryOp<"rsqrt", NVPrims_InexactTensor,
    "1 / sqrt(x)">;
def NVPrims_SignOp : NVPrims_UnaryOp<"sign", NVPrims_OrderedTensor,
    "-1, 0 or 1, by the sign",
    "NaN and both zeros give +0.">;
def NVPrims_SinOp : NVPrims_UnaryOp<"sin", NVPrims_InexactTensor,
    "Sine">;
def NVPrims_SinhOp : NVPrims_UnaryOp<"sinh", NVPrims_InexactTensor,
    "Hyperbolic sine">;
def NVPrims_SqrtOp : NVPrims_UnaryOp<"sqrt", NVPrims_InexactTensor,
    "Square root">;
def NVPrims_TanOp : NVPrims_UnaryOp<"tan", NVPrims_InexactTensor,
    "Tangent">;
def NVPrims_TanhOp : NVPrims_UnaryOp<"tanh", NVPrims_InexactTensor,
    "Hyperbolic tangent">;
def NVPrims_TruncOp : NVPrims_UnaryOp<"trunc", NVPrims_RealTensor,
    "Rounding towards zero">;

//===----------------------------------------------------------------------===//
// Binary ops
//===----------------------------------------------------------------------===//

class NVPrims_BinaryOp<string mnemonic, Type type, string what,
                       string details = "",
                       Trait resultRule = AllTypesMatch<["lhs", "result"]>>
    : NVPrims_PointwiseOp<mnemonic, what, details,
                          "%a, %b : " # NVPrims_Example<type>.value,
                          [AllTypesMatch<["lhs", "rhs"]>, resultRule]> {
  let arguments = (ins type:$lhs, type:$rhs);
  let results = (outs NVPrims_Tensor:$result);
  let assemblyFormat = "$lhs `,` $rhs attr-dict `:` type($lhs)";
  let hasFolder = 1;
}

class NVPrims_CompareOp<string mnemonic, Type type, string what>
    : NVPrims_BinaryOp<mnemonic, type, what,
                       "NaN is unordered, and unequal to everything.",
                       NVPrims_ResultIs<"bool", "lhs", "getBoolType">>;

def NVPrims_AddOp : NVPrims_BinaryOp<"add", NVPrims_Tensor,
    "Sum",
    "Integers wrap around. On bool this is the logical or.">;
def NVPrims_Atan2Op : NVPrims_BinaryOp<"atan2", NVPrims_FloatTensor,
    "Angle of the point (rhs, lhs)">;
def NVPrims_BitwiseAndOp : NVPrims_BinaryOp<"bitwise_and", NVPrims_BitsTensor,
    "Bitwise and">;
def NVPrims_BitwiseOrOp : NVPrims_BinaryOp<"bitwise_or", NVPrims_BitsTensor,
    "Bitwise or">;
def NVPrims_BitwiseXorOp : NVPrims_BinaryOp<"bitwise_xor", NVPrims_BitsTensor,
    "Bitwise exclusive or">;
def NVPrims_DivOp : NVPrims_BinaryOp<"div", NVPrims_NumericTensor,
    "Quotient",
    "Integers round towards zero, and an integer divisor of zero is an error.">;
def NVPrims_FmodOp : NVPrims_BinaryOp<"fmod", NVPrims_RealTensor,
    "Remainder with the sign of the dividend",
    "An integer divisor of zero is an error.">;
def NVPrims_MaximumOp : NVPrims_BinaryOp<"maximum", NVPrims_OrderedTensor,
    "Larger operand",
    "NaN in either operand gives NaN.">;
def NVPrims_MinimumOp : NVPrims_BinaryOp<"minimum", NVPrims_OrderedTensor,
    "Smaller operand",
    "NaN in either operand gives NaN.">;
def NVPrims_MulOp : NVPrims_BinaryOp<"mul", NVPrims_Tensor,
    "Product",
    "Integers wrap around. On bool this is the logical and.">;
def NVPrims_PowOp : NVPrims_BinaryOp<"pow", NVPrims_NumericTensor,
    "lhs to the power rhs",
    "A negative integer exponent gives 0, unless the base is 1 or -1.">;
def NVPrims_RemainderOp : NVPrims_BinaryOp<"remainder", NVPrims_RealTensor,
    "Remainder with the sign of the divisor",
    "Matches Python's `%`. An integer divisor of zero is an error.">;
def NVPrims_ShiftLeftOp : NVPrims_BinaryOp<"shift_left", NVPrims_IntegerTensor,
    "Shift towards the high bits",
    "A count that is negative, or the bit width or more, gives 0.">;
def NVPrims_ShiftRightOp : NVPrims_BinaryOp<"shift_right", NVPrims_IntegerTensor,
    "Shift towards the low bits",
    [{Signed integers keep their sign. A count that is negative, or the bit width
    or more, shifts everything out.}]>;
def NVPrims_SubOp : NVPrims_BinaryOp<"sub", NVPrims_NumericTensor,
    "Difference",
    "Integers wrap around.">;
def NVPrims_ComplexOp : NVPrims_BinaryOp<"complex", NVPrims_PartTensor,
    "Complex number from its real and imaginary parts", "",
    NVPrims_ResultIs<"complex", "lhs", "getComplexType">>;

def NVPrims_EqOp : NVPrims_CompareOp<"eq", NVPrims_Tensor,
    "Whether lhs == rhs">;
def NVPrims_GeOp : NVPrims_CompareOp<"ge", NVPrims_OrderedTensor,
    "Whether lhs >= rhs">;
def NVPrims_GtOp : NVPrims_CompareOp<"gt", NVPrims_OrderedTensor,
    "Whether lhs > rhs">;
def NVPrims_LeOp : NVPrims_CompareOp<"le", NVPrims_OrderedTensor,
    "Whether lhs <= rhs">;
def NVPrims_LtOp : NVPrims_CompareOp<"lt", NVPrims_OrderedTensor,
    "Whether lhs < rhs">;
def NVPrims_NeOp : NVPrims_CompareOp<"ne", NVPrims_Tensor,
    "Whether lhs != rhs">;

//===----------------------------------------------------------------------===//
// Selection and casts
//===----------------------------------------------------------------------===//

def NVPrims_WhereOp : NVPrims_PointwiseOp<"where",
    "Choice between two tensors", "", "%c, %a, %b : tensor<8xf32>", [
    AllTypesMatch<["on_true", "on_false", "result"]>,
    TypesMatchWith<"the condition is bool", "result", "condition",
                   "::mlir::nvprims::getBoolType($_self)">]> {
  let arguments = (ins NVPrims_BoolTensor:$condition, NVPrims_Tensor:$on_true,
                       NVPrims_Tensor:$on_false);
  let results = (outs NVPrims_Tensor:$result);
  let assemblyFormat = [{
    $condition `,` $on_true `,` $on_false attr-dict `:` type($result)
  }];
  let hasFolder = 1;
}

class NVPrims_CastOp<string mnemonic, Type type, string what, string details>
    : NVPrims_PointwiseOp<mnemonic, what, details,
                          "%a : tensor<8xf32> -> tensor<8xi32>",
                          [AllShapesMatch<["input", "result"]>]> {
  let arguments = (ins type:$input);
  let results = (outs type:$result);
  let assemblyFormat = "$input attr-dict `:` type($input) `->` type($result)";
  let hasFolder = 1;
}

def NVPrims_ConvertElementTypeOp : NVPrims_CastOp<"convert_element_type",
    NVPrims_Tensor, "Conversion to another element type", [{Floats round to the
    nearest even value, and towards zero on the way to an integer. Integers wrap
    around. Anything but zero is true. A complex number loses its imaginary
    part.}]> {
  let hasCanonicalizer = 1;
}

def NVPrims_BitcastOp : NVPrims_CastOp<"bitcast", NVPrims_RealTensor,
    "The same bits as another element type",
    "Both types have the same width."> {
  let hasVerifier = 1;
}

#endif // NVPRIMS_POINTWISE_OPS_TD
