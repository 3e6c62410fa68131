//===- NVTensorDialect.cpp - The nvtensor dialect -------------------------===//

#include "Dialect/NVPrims/IR/BytecodeVersion.h"
#include "Dialect/NVPrims/IR/Inliner.h"
#include "Dialect/NVPrims/IR/SizeRule.h"
#include "nvprims/Dialect/NVTensor/IR/NVTensor.h"

using namespace mlir;
using namespace mlir::nvtensor;

#include "nvprims/Dialect/NVTensor/IR/NVTensorDialect.cpp.inc"
#include "nvprims/Dialect/NVTensor/IR/NVTensorEnums.cpp.inc"

#define GET_OP_CLASSES
#include "nvprims/Dialect/NVTensor/IR/NVTensorOps.cpp.inc"

void NVTensorDialect::initialize() {
  addOperations<
#define GET_OP_LIST
#include "nvprims/Dialect/NVTensor/IR/NVTensorOps.cpp.inc"
      >();
  addInterfaces<nvprims::Inliner, nvprims::VersionedBytecode>();
}

Operation *NVTensorDialect::materializeConstant(OpBuilder &builder,
                                                Attribute value, Type type,
                                                Location loc) {
  return getContext()
      ->getLoadedDialect<nvprims::NVPrimsDialect>()
      ->materializeConstant(builder, value, type, loc);
}

void ExternOp::getEffects(
    SmallVectorImpl<MemoryEffects::EffectInstance> &effects) {
  if (getPure())
    return;
  effects.emplace_back(MemoryEffects::Read::get());
  effects.emplace_back(MemoryEffects::Write::get());
}

LogicalResult ExternOp::verify() {
  ArrayAttr layouts = getResultLayoutsAttr();
  if (!layouts)
    return success();
  if (layouts.size() != getNumResults())
    return emitOpError("needs one layout for each result");
  for (auto [layout, type] :
       llvm::zip(layouts.getAsValueRange<AffineMapAttr>(), getResultTypes())) {
    auto tensor = dyn_cast<RankedTensorType>(type);
    if (!layout.isPermutation() ||
        layout.getNumDims() != (tensor ? tensor.getRank() : 0))
      return emitOpError("needs a permutation of the axes of ")
             << type << " as its layout";
  }
  return success();
}
