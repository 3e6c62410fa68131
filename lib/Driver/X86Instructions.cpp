//===- X86Instructions.cpp - Instructions that LLVM does not find ---------===//
//
// The passes emit portable code. Only here is the CPU known for certain.
//
//===----------------------------------------------------------------------===//

#include "ObjectCode.h"
#include "llvm/Analysis/VectorUtils.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicsX86.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/PatternMatch.h"
#include "llvm/MC/MCSubtargetInfo.h"
#include "llvm/Target/TargetMachine.h"

using namespace llvm;
using namespace llvm::PatternMatch;

constexpr unsigned kLanes = 16;

/// The end of `exp`, which scales by two powers of two: half of the integer in
/// the low bits of `sum`, and the rest. Each is biased by 127.
static void useScaling(Instruction &product) {
  auto *type = dyn_cast<FixedVectorType>(product.getType());
  Value *x, *sum, *bits, *half;
  auto power = [](auto exponent) {
    return m_BitCast(m_Shl(exponent, m_SpecificInt(23)));
  };
  if (!type || !type->getElementType()->isFloatTy() ||
      type->getNumElements() % kLanes != 0 ||
      !match(&product, m_FMul(m_FMul(m_Value(x), power(m_Value(half))),
                              power(m_Sub(m_Value(bits), m_Deferred(half))))) ||
      !match(half, m_LShr(m_Specific(bits), m_One())) ||
      !match(bits, m_BitCast(m_Value(sum))) ||
      !match(sum, m_Intrinsic<Intrinsic::fma>()))
    return;

  IRBuilder<> b(&product);
  Value *exponent = b.CreateFSub(sum, ConstantFP::get(type, 0x1.8p23 + 254));
  SmallVector<Value *> registers;
  for (unsigned first = 0; first < type->getNumElements(); first += kLanes) {
    SmallVector<int, kLanes> lanes = createSequentialMask(first, kLanes, 0);
    Value *own = b.CreateShuffleVector(exponent, lanes);
    // The lowest exponent gives zero, without the slow path of an underflow.
    Value *isAbove =
        b.CreateFCmpUGT(own, ConstantFP::get(own->getType(), -254));
    registers.push_back(
        b.CreateIntrinsic(Intrinsic::x86_avx512_mask_scalef_ps_512,
                          {b.CreateShuffleVector(x, lanes), own,
                           Constant::getNullValue(own->getType()),
                           b.CreateBitCast(isAbove, b.getInt16Ty()),
                           /*the current rounding mode*/ b.getInt32(4)}));
  }
  product.replaceAllUsesWith(
      registers.size() == 1 ? registers[0] : concatenateVectors(b, registers));
}

/// Returns the f32 that `bits` are the nearest bf16 to, or null.
static Value *matchRounded(Value *bits) {
  Value *word, *x;
  auto nearest =
      m_Add(m_Add(m_Value(word), m_SpecificInt(0x7fff)),
            m_And(m_LShr(m_Deferred(word), m_SpecificInt(16)), m_One()));
  auto orNan = m_CombineOr(nearest, m_Select(m_Value(), m_Constant(), nearest));
  match(bits, m_BitCast(m_BitCast(m_Value(bits))));
  return match(bits, m_And(orNan, m_SpecificInt(0xffff0000))) &&
                 match(word, m_BitCast(m_Value(x)))
             ? x
             : nullptr;
}

/// Two numbers that are rounded into one word for a dot product. The
/// instruction takes denormals for zero, as the product will.
static void useRounding(Instruction &word) {
  auto *type = dyn_cast<FixedVectorType>(word.getType());
  Value *low, *high;
  if (!type || type->getNumElements() != kLanes ||
      !match(&word, m_Or(m_LShr(m_Value(low), m_SpecificInt(16)),
                         m_And(m_Value(high), m_SpecificInt(0xffff0000)))))
    return;
  low = matchRounded(low);
  high = matchRounded(high);
  if (!low || !high)
    return;
  IRBuilder<> b(&word);
  Value *halves = b.CreateBitCast(
      b.CreateIntrinsic(Intrinsic::x86_avx512bf16_cvtne2ps2bf16_512,
                        {high, low}),
      FixedVectorType::get(b.getInt16Ty(), 2 * kLanes));
  word.replaceAllUsesWith(b.CreateBitCast(
      b.CreateShuffleVector(halves, createInterleaveMask(kLanes, 2)), type));
}

/// sum + x.high * y.high + x.low * y.low, on words that hold two bf16s. The
/// instruction takes denormals for zero.
static void useDotProduct(Instruction &total) {
  auto *type = dyn_cast<FixedVectorType>(total.getType());
  Value *x, *y, *sum;
  auto low = [](auto word) {
    return m_BitCast(m_Shl(word, m_SpecificInt(16)));
  };
  auto high = [](auto word) {
    return m_BitCast(m_And(word, m_SpecificInt(0xffff0000)));
  };
  if (!type || !type->getElementType()->isFloatTy() ||
      type->getNumElements() != kLanes ||
      !match(&total,
             m_Intrinsic<Intrinsic::fma>(
                 low(m_Value(x)), low(m_Value(y)),
                 m_Intrinsic<Intrinsic::fma>(
                     high(m_Deferred(x)), high(m_Deferred(y)), m_Value(sum)))))
    return;
  IRBuilder<> b(&total);
  auto *pairs = FixedVectorType::get(b.getBFloatTy(), 2 * kLanes);
  total.replaceAllUsesWith(b.CreateIntrinsic(
      Intrinsic::x86_avx512bf16_dpbf16ps_512,
      {sum, b.CreateBitCast(y, pairs), b.CreateBitCast(x, pairs)}));
}

namespace {
/// sum + the products of the four unsigned bytes of `x` with the signed ones of
/// `y`, from the lowest to the highest.
struct ByteProducts {
  Value *sum, *x = nullptr, *y = nullptr;
};
} // namespace

static std::optional<ByteProducts> matchByteProducts(Instruction &total) {
  ByteProducts found{&total};
  for (uint64_t place : {24, 16, 8, 0}) {
    Value *x, *y;
    if (!match(found.sum,
               m_Add(m_Value(found.sum),
                     m_Mul(m_And(m_Value(x), m_SpecificInt(0xff)),
                           m_AShr(m_Value(y), m_SpecificInt(24))))) ||
        (place != 0 && !match(x, m_LShr(m_Value(x), m_SpecificInt(place)))) ||
        (place != 24 &&
         (!match(y, m_Shl(m_Value(y), m_SpecificInt(24 - place))) ||
          x != found.x || y != found.y)))
      return std::nullopt;
    found.x = x;
    found.y = y;
  }
  return found;
}

/// Without VNNI, the even bytes and the odd ones are each multiplied as halves.
static void useByteProducts(Instruction &total, const MCSubtargetInfo &cpu) {
  struct Form {
    unsigned lanes;
    StringLiteral withVnni, without;
    Intrinsic::ID ofBytes, ofHalves;
  };
  static constexpr Form kForms[] = {
      {16, "+avx512vnni", "+avx512bw", Intrinsic::x86_avx512_vpdpbusd_512,
       Intrinsic::x86_avx512_pmaddw_d_512},
      {8, "+avxvnni", "+avx2", Intrinsic::x86_avx512_vpdpbusd_256,
       Intrinsic::x86_avx2_pmadd_wd},
      {4, "+avxvnni", "+sse2", Intrinsic::x86_avx512_vpdpbusd_128,
       Intrinsic::x86_sse2_pmadd_wd}};
  IRBuilder<> b(&total);
  const Form *form = find_if(kForms, [&](const Form &form) {
    return total.getType() == FixedVectorType::get(b.getInt32Ty(), form.lanes);
  });
  std::optional<ByteProducts> found = matchByteProducts(total);
  if (form == std::end(kForms) || !found || !cpu.checkFeatures(form->without))
    return;
  auto split = [&](Value *words, unsigned parts) {
    return b.CreateBitCast(words, FixedVectorType::get(b.getIntNTy(32 / parts),
                                                       parts * form->lanes));
  };
  if (cpu.checkFeatures(form->withVnni))
    return total.replaceAllUsesWith(b.CreateIntrinsic(
        form->ofBytes, {found->sum, split(found->x, 4), split(found->y, 4)}));
  Value *x = split(found->x, 2), *y = split(found->y, 2);
  Value *even =
      b.CreateIntrinsic(form->ofHalves, {b.CreateAnd(x, 0xff),
                                         b.CreateAShr(b.CreateShl(y, 8), 8)});
  Value *odd = b.CreateIntrinsic(form->ofHalves,
                                 {b.CreateLShr(x, 8), b.CreateAShr(y, 8)});
  total.replaceAllUsesWith(b.CreateAdd(found->sum, b.CreateAdd(even, odd)));
}

/// Replaces a non-temporal prefetch, as a contraction has for weights that it
/// reads once. Intel's pass by L2, and L1 has no room for a block ahead. Only
/// Zen 5 keeps them, where they took 3 to 5% off a model with 16 rows.
static void prefetchIntoL2(Instruction &prefetch) {
  if (match(&prefetch,
            m_Intrinsic<Intrinsic::prefetch>(m_Value(), m_Value(), m_Zero())))
    prefetch.setOperand(2, IRBuilder<>(&prefetch).getInt32(2));
}

void mlir::nvprims::useX86Instructions(Module &module,
                                       const TargetMachine &machine) {
  const MCSubtargetInfo &cpu = *machine.getMCSubtargetInfo();
  bool hasAvx512 = cpu.checkFeatures("+avx512bw");
  bool hasBf16 = cpu.checkFeatures("+avx512bf16");
  for (Function &function : module) {
    for (Instruction &instruction : instructions(function)) {
      if (instruction.getOpcode() == Instruction::Add)
        useByteProducts(instruction, cpu);
      if (cpu.getCPU() != "znver5")
        prefetchIntoL2(instruction);
      if (hasAvx512)
        useScaling(instruction);
      if (hasBf16) {
        useRounding(instruction);
        useDotProduct(instruction);
      }
    }
  }
}

static void useExtremum(Instruction &result) {
  Value *x, *y, *isNan, *isBeyond;
  if (!match(&result, m_Select(m_LogicalOr(m_Value(isNan), m_Value(isBeyond)),
                               m_Value(y), m_Value(x))) ||
      !match(isBeyond, m_FCmp(m_Specific(y), m_Specific(x))))
    return;
  IRBuilder<> b(&result);
  result.replaceAllUsesWith(
      b.CreateSelect(isNan, y, b.CreateSelect(isBeyond, y, x)));
}

void mlir::nvprims::useX86Extrema(Module &module) {
  for (Function &function : module)
    for (Instruction &instruction : instructions(function))
      useExtremum(instruction);
}

static void useByteShuffle(ShuffleVectorInst &wide) {
  constexpr unsigned kBytes = 16, kHalves = kBytes / 2;
  auto *load = dyn_cast<LoadInst>(wide.getOperand(1));
  unsigned halves = wide.getShuffleMask().size() / 2;
  if (!load || !load->isSimple() || !load->hasOneUse() ||
      load->getType() !=
          FixedVectorType::get(Type::getInt16Ty(wide.getContext()), halves) ||
      halves % kHalves != 0 || !match(wide.getOperand(0), m_Zero()) ||
      !equal(wide.getShuffleMask(), createInterleaveMask(halves, 2)))
    return;

  SmallVector<int> twice = createSequentialMask(0, kBytes, 0);
  append_range(twice, createSequentialMask(0, kBytes, 0));
  constexpr uint8_t kZero = 0x80;
  SmallVector<uint8_t> sources;
  for (uint8_t byte = 0; byte < kBytes; byte += 2)
    sources.append({kZero, kZero, byte, uint8_t(byte + 1)});
  IRBuilder<> b(load);
  SmallVector<Value *> registers;
  for (unsigned first = 0; first < halves; first += kHalves) {
    Value *bytes = b.CreateAlignedLoad(
        FixedVectorType::get(b.getInt8Ty(), kBytes),
        b.CreateConstGEP1_32(b.getInt16Ty(), load->getPointerOperand(), first),
        Align(2));
    registers.push_back(
        b.CreateIntrinsic(Intrinsic::x86_avx2_pshuf_b,
                          {b.CreateShuffleVector(bytes, twice),
                           ConstantDataVector::get(b.getContext(), sources)}));
  }
  wide.replaceAllUsesWith(b.CreateBitCast(
      registers.size() == 1 ? registers[0] : concatenateVectors(b, registers),
      wide.getType()));
}

void mlir::nvprims::useX86Widening(Module &module,
                                   const TargetMachine &machine) {
  if (!machine.getMCSubtargetInfo()->checkFeatures("+avx2") ||
      machine.getMCSubtargetInfo()->checkFeatures("+avx512bw"))
    return;
  for (Function &function : module)
    for (Instruction &instruction : instructions(function))
      if (auto *shuffle = dyn_cast<ShuffleVectorInst>(&instruction))
        useByteShuffle(*shuffle);
}

/// Returns the words of which `bits` are a signed field of five bits as an f32,
/// and the lowest bit of that field.
static std::pair<Value *, uint64_t> matchField(Value *bits) {
  Value *words;
  uint64_t shift = 0;
  auto field =
      m_AShr(m_Shl(m_Value(words), m_ConstantInt(shift)), m_SpecificInt(27));
  if (!match(bits,
             m_BitCast(m_SIToFP(m_CombineOr(m_NSWTrunc(field), field)))) ||
      words->getType() != bits->getType())
    return {};
  return {words, 27 - shift};
}

/// Two such fields, one from each half of a word, as a pair of bf16. A
/// permutation of 32 halves takes the low five bits of each as its index.
static void useLookUp(Instruction &pair) {
  Value *low, *high;
  if (pair.getType() !=
          FixedVectorType::get(Type::getInt32Ty(pair.getContext()), kLanes) ||
      !match(&pair, m_c_Or(m_LShr(m_Value(low), m_SpecificInt(16)),
                           m_And(m_Value(high), m_SpecificInt(0xffff0000)))))
    return;
  auto [words, place] = matchField(low);
  if (!words || place > 11 || matchField(high) != std::pair(words, place + 16))
    return;
  IRBuilder<> b(&pair);
  SmallVector<uint16_t, 2 * kLanes> numbers;
  for (unsigned field = 0; field < 2 * kLanes; ++field)
    numbers.push_back(
        bit_cast<uint32_t>(static_cast<float>(SignExtend32<5>(field))) >> 16);
  Value *table = ConstantDataVector::get(b.getContext(), numbers);
  Value *indices =
      b.CreateBitCast(b.CreateLShr(words, place), table->getType());
  pair.replaceAllUsesWith(b.CreateBitCast(
      b.CreateIntrinsic(Intrinsic::x86_avx512_permvar_hi_512, {table, indices}),
      pair.getType()));
}

void mlir::nvprims::useX86LookUps(Module &module,
                                  const TargetMachine &machine) {
  if (machine.getMCSubtargetInfo()->checkFeatures("+avx512bw"))
    for (Function &function : module)
      for (Instruction &instruction : instructions(function))
        useLookUp(instruction);
}
