//===- X86Workarounds.cpp - Steers around faults in LLVM's backend --------===//

#include "ObjectCode.h"
#include "llvm/Analysis/VectorUtils.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/PatternMatch.h"
#include "llvm/MC/MCSubtargetInfo.h"
#include "llvm/Target/TargetMachine.h"

using namespace llvm;
using namespace llvm::PatternMatch;

/// Returns `mask` by way of a fence, which costs no instruction.
static Value *hideMask(IRBuilder<> &b, Value *mask, unsigned laneBits) {
  Type *integers = mask->getType()->getWithNewBitWidth(laneBits);
  Type *floats = integers->getWithNewType(laneBits == 32 ? b.getFloatTy()
                                                         : b.getDoubleTy());
  Value *lanes = b.CreateBitCast(b.CreateSExt(mask, integers), floats);
  lanes = b.CreateArithmeticFence(lanes, floats);
  return b.CreateIsNeg(b.CreateBitCast(lanes, integers));
}

/// With AVX but no AVX-512, LLVM 22 may find that part of a mask is constant
/// only after it has widened the mask's lanes. It then leaves junk below each
/// lane's sign bit, takes a lane that is not zero for an active one, and loads
/// the whole register. That gives wrong values, and reads past the buffer.
static void hideLoadMasks(Module &module, const TargetMachine &machine) {
  if (!machine.getMCSubtargetInfo()->checkFeatures("+avx") ||
      machine.getMCSubtargetInfo()->checkFeatures("+avx512f"))
    return;
  for (Function &function : module)
    for (Instruction &load : instructions(function)) {
      // Narrower elements are loaded one at a time.
      unsigned bits = load.getType()->getScalarSizeInBits();
      Value *mask;
      if ((bits != 32 && bits != 64) ||
          !match(&load, m_MaskedLoad(m_Value(), m_Value(mask), m_Value())) ||
          isa<Constant>(mask))
        continue;
      IRBuilder<> b(&load);
      load.replaceUsesOfWith(mask, hideMask(b, mask, bits));
    }
}

/// With AVX-512, LLVM 22 folds a truncation into a masked store. If it then
/// finds one lane active in a register, it stores that lane at its width before
/// the truncation, over whatever follows. A fence keeps the two apart.
static void hideStoredTruncations(Module &module,
                                  const TargetMachine &machine) {
  if (!machine.getMCSubtargetInfo()->checkFeatures("+avx512f"))
    return;
  for (Function &function : module)
    for (Instruction &store : instructions(function)) {
      Value *value;
      if (!match(&store, m_MaskedStore(m_Value(value), m_Value(), m_Value())) ||
          !value->getType()->isIntOrIntVectorTy())
        continue;
      IRBuilder<> b(&store);
      unsigned bits = value->getType()->getPrimitiveSizeInBits();
      Type *floats = bits == 16
                         ? b.getHalfTy()
                         : FixedVectorType::get(b.getFloatTy(), bits / 32);
      Value *fenced =
          b.CreateArithmeticFence(b.CreateBitCast(value, floats), floats);
      store.setOperand(0, b.CreateBitCast(fenced, value->getType()));
    }
}

/// Without optimisation, LLVM 22 folds the load of one float into the vector
/// blend that selects it, which reads 16 bytes. It leaves a volatile load
/// alone.
static void pinFloatLoads(Module &module) {
  for (Function &function : module)
    for (Instruction &instruction : instructions(function))
      if (auto *load = dyn_cast<LoadInst>(&instruction);
          load && load->getType()->isFloatingPointTy())
        load->setVolatile(true);
}

static bool reversesBytes(const Instruction &instruction) {
  const auto *shuffle = dyn_cast<ShuffleVectorInst>(&instruction);
  return shuffle && shuffle->getType()->getScalarSizeInBits() <= 8 &&
         shuffle->isReverse();
}

/// With AVX-512 VBMI, LLVM 22 never finishes lowering a reversal of 64 bytes of
/// which only some are used. A reversal is as fast without VBMI, but a strided
/// load of bytes takes twice as long, so other functions keep it.
static void reverseBytesWithoutVbmi(Module &module,
                                    const TargetMachine &machine) {
  if (!machine.getMCSubtargetInfo()->checkFeatures("+avx512vbmi"))
    return;
  for (Function &function : module)
    if (any_of(instructions(function), reversesBytes))
      function.addFnAttr(
          "target-features",
          (machine.getTargetFeatureString() + ",-avx512vbmi").str());
}

/// Where a CPU lacks a masked load, LLVM branches for each lane and copies the
/// whole vector there. For hundreds of lanes that took minutes.
static void splitWideLoads(Module &module, const TargetMachine &machine) {
  constexpr unsigned kMaxLanes = 64, kPiece = 16;
  if (machine.getMCSubtargetInfo()->checkFeatures("+avx512bw"))
    return;
  for (Function &function : module) {
    for (Instruction &load : make_early_inc_range(instructions(function))) {
      auto *type = dyn_cast<FixedVectorType>(load.getType());
      if (!match(&load, m_Intrinsic<Intrinsic::masked_load>()) ||
          type->getNumElements() <= kMaxLanes ||
          type->getNumElements() % kPiece != 0)
        continue;
      IRBuilder<> b(&load);
      Type *element = type->getElementType();
      SmallVector<Value *> pieces;
      for (unsigned first = 0; first < type->getNumElements();
           first += kPiece) {
        SmallVector<int, kPiece> lanes = createSequentialMask(first, kPiece, 0);
        pieces.push_back(b.CreateMaskedLoad(
            FixedVectorType::get(element, kPiece),
            b.CreateConstGEP1_32(element, load.getOperand(0), first), Align(),
            b.CreateShuffleVector(load.getOperand(1), lanes),
            b.CreateShuffleVector(load.getOperand(2), lanes)));
      }
      load.replaceAllUsesWith(concatenateVectors(b, pieces));
      load.eraseFromParent();
    }
  }
}

void mlir::nvprims::avoidX86Faults(Module &module,
                                   const TargetMachine &machine) {
  splitWideLoads(module, machine);
  hideLoadMasks(module, machine);
  hideStoredTruncations(module, machine);
  reverseBytesWithoutVbmi(module, machine);
  if (machine.getOptLevel() == CodeGenOptLevel::None)
    pinFloatLoads(module);
}
