//===- NVKernelDialect.cpp - The dialect and its syntax -------------------===//

#include "mlir/IR/DialectImplementation.h"
#include "nvprims/Dialect/NVKernel/IR/NVKernel.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::nvkernel;
using Operands = SmallVectorImpl<OpAsmParser::UnresolvedOperand>;

static ParseResult parseIndex(OpAsmParser &parser, AffineMapAttr &map,
                              Operands &operands) {
  NamedAttrList unused;
  return parser.parseAffineMapOfSSAIds(operands, map, "map", unused);
}

static void printIndex(OpAsmPrinter &p, Operation *, AffineMapAttr map,
                       ValueRange operands) {
  p << '[';
  p.printAffineMapOfSSAIds(map, operands);
  p << ']';
}

static ParseResult parseKeyword(OpAsmParser &parser, StringAttr &attr) {
  StringRef word;
  ParseResult result = parser.parseKeyword(&word);
  attr = parser.getBuilder().getStringAttr(word);
  return result;
}

static void printKeyword(OpAsmPrinter &p, Operation *, StringAttr attr) {
  p << attr.getValue();
}

/// A function type, or the one type of all inputs and the result.
static ParseResult parseTypes(OpAsmParser &parser, const Operands &inputs,
                              SmallVectorImpl<Type> &types, Type &result) {
  if (parser.parseType(result))
    return failure();
  types.assign(inputs.size(), result);
  if (auto function = dyn_cast<FunctionType>(result);
      function && function.getNumResults() == 1) {
    types.assign(function.getInputs().begin(), function.getInputs().end());
    result = function.getResult(0);
  }
  return success();
}

static void printTypes(OpAsmPrinter &p, Operation *, ValueRange,
                       TypeRange types, Type result) {
  if (llvm::all_of(types, [&](Type type) { return type == result; }))
    p << result;
  else
    p.printFunctionalType(types, TypeRange(result));
}

/// `private`? @name(%argument: type, ...) (`attributes` {...})? { ... }
static ParseResult parseDefinition(OpAsmParser &parser, OperationState &state) {
  StringAttr name;
  SmallVector<OpAsmParser::Argument> arguments;
  (void)impl::parseOptionalVisibilityKeyword(parser, state.attributes);
  return failure(parser.parseSymbolName(name, "sym_name", state.attributes) ||
                 parser.parseArgumentList(arguments,
                                          AsmParser::Delimiter::Paren,
                                          /*allowType=*/true) ||
                 parser.parseOptionalAttrDictWithKeyword(state.attributes) ||
                 parser.parseRegion(*state.addRegion(), arguments));
}

static void printDefinition(OpAsmPrinter &p, Operation *op) {
  p << ' ';
  if (auto visibility = op->getAttrOfType<StringAttr>("sym_visibility"))
    p << visibility.getValue() << ' ';
  p.printSymbolName(SymbolTable::getSymbolName(op));
  p << '(';
  llvm::interleaveComma(op->getRegion(0).getArguments(), p,
                        [&](BlockArgument a) { p.printRegionArgument(a); });
  p << ')';
  auto stated = llvm::filter_to_vector(op->getAttrs(), [](NamedAttribute attr) {
    auto list = dyn_cast<DenseI64ArrayAttr>(attr.getValue());
    return !list || !list.empty();
  });
  p.printOptionalAttrDictWithKeyword(stated, {"sym_name", "sym_visibility"});
  p << ' ';
  p.printRegion(op->getRegion(0), /*printEntryBlockArgs=*/false);
}

ParseResult KernelOp::parse(OpAsmParser &parser, OperationState &state) {
  return parseDefinition(parser, state);
}
ParseResult HostOp::parse(OpAsmParser &parser, OperationState &state) {
  return parseDefinition(parser, state);
}
void KernelOp::print(OpAsmPrinter &p) { printDefinition(p, *this); }
void HostOp::print(OpAsmPrinter &p) { printDefinition(p, *this); }

void AxisOp::getAsmResultNames(OpAsmSetValueNameFn setName) {
  setName(getResult(), getKind() == AxisKind::Parallel ? "i" : "r");
}

#include "nvprims/Dialect/NVKernel/IR/NVKernelDialect.cpp.inc"
#include "nvprims/Dialect/NVKernel/IR/NVKernelEnums.cpp.inc"
#include "nvprims/Dialect/NVKernel/IR/NVKernelInterfaces.cpp.inc"

#define GET_TYPEDEF_CLASSES
#include "nvprims/Dialect/NVKernel/IR/NVKernelTypes.cpp.inc"
#define GET_OP_CLASSES
#include "nvprims/Dialect/NVKernel/IR/NVKernelOps.cpp.inc"

void NVKernelDialect::initialize() {
  addTypes<MemoryType, ViewType>();
  addOperations<
#define GET_OP_LIST
#include "nvprims/Dialect/NVKernel/IR/NVKernelOps.cpp.inc"
      >();
}

bool nvkernel::targetsCuda(ModuleOp module) {
  auto target =
      module->getAttrOfType<StringAttr>(NVKernelDialect::kTargetAttrName);
  return target && target == "cuda";
}

LogicalResult NVKernelDialect::verifyOperationAttribute(Operation *op,
                                                        NamedAttribute attr) {
  if (attr.getName() == kTargetAttrName) {
    auto target = dyn_cast<StringAttr>(attr.getValue());
    if (!target || (target != "cpu" && target != "cuda"))
      return op->emitOpError("needs \"cpu\" or \"cuda\" as its target");
    return success();
  }
  if (attr.getName() != kLayoutsAttrName)
    return op->emitOpError("has the unknown attribute ") << attr.getName();
  if (!mayHaveLayouts(op))
    return op->emitOpError("has layouts of its own, and takes no others");
  auto layouts = dyn_cast<ArrayAttr>(attr.getValue());
  if (!layouts || !fitLayouts(layouts, op->getResultTypes()))
    return op->emitOpError("needs a permutation of the axes of each result");
  return success();
}

bool nvkernel::fitLayouts(ArrayAttr layouts, TypeRange types) {
  return llvm::equal(layouts, types, [](Attribute layout, Type type) {
    auto map = dyn_cast<AffineMapAttr>(layout);
    auto tensor = dyn_cast<RankedTensorType>(type);
    return map && map.getValue().isPermutation() &&
           map.getValue().getNumDims() == (tensor ? tensor.getRank() : 0);
  });
}

bool nvkernel::mayHaveLayouts(Operation *op) {
  return isa<nvtensor::MatmulOp>(op) ||
         (isa_and_nonnull<nvprims::NVPrimsDialect>(op->getDialect()) &&
          !isa<nvprims::ConstantOp, nvprims::CallOnceOp>(op));
}
