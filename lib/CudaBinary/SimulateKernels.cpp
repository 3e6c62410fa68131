//===- SimulateKernels.cpp - Retargets NVVM kernels to the simulator ------===//
//
// The input is the LLVM IR that would go to NVPTX, before libdevice is linked.
// Whatever touches the hardware becomes a use of abi::SimulatedThread, and
// libdevice's functions become those of the host's libm.
//
//===----------------------------------------------------------------------===//

#include "ABI/CudaImage.h"
#include "CudaBinary/Embedding.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/Analysis/TargetTransformInfo.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/PassInstrumentation.h"
#include "llvm/Support/NVPTXAddrSpace.h"
#include "llvm/Transforms/Scalar/ScalarizeMaskedMemIntrin.h"

using namespace llvm;
using mlir::nvprims::abi::SimulatedThread;

/// Hardware has no masked access, so each lane becomes a branch and an access.
static void expandMaskedAccesses(Function &function) {
  FunctionAnalysisManager analyses;
  analyses.registerPass([] { return PassInstrumentationAnalysis(); });
  analyses.registerPass([] { return TargetIRAnalysis(); });
  analyses.registerPass([] { return DominatorTreeAnalysis(); });
  ScalarizeMaskedMemIntrinPass().run(function, analyses);
}

/// The host's conversion to bf16 is a library call or flushes denormals.
/// Kernels only take its bits, so those are computed here as the GPU gives
/// them.
static void expandBFloat16(Function &function) {
  for (Instruction &bits : make_early_inc_range(instructions(function))) {
    auto *narrow = isa<BitCastInst>(bits)
                       ? dyn_cast<FPTruncInst>(bits.getOperand(0))
                       : nullptr;
    if (!narrow || !narrow->getType()->getScalarType()->isBFloatTy())
      continue;
    IRBuilder<> b(&bits);
    Value *x = narrow->getOperand(0);
    Type *type = x->getType()->getWithNewType(b.getInt32Ty());
    Value *word = b.CreateBitCast(x, type);
    Value *odd = b.CreateAnd(b.CreateLShr(word, 16), 1);
    Value *rounded =
        b.CreateAdd(b.CreateAdd(word, odd), ConstantInt::get(type, 0x7fff));
    Value *high =
        b.CreateSelect(b.CreateFCmpUNO(x, x), ConstantInt::get(type, 0x7fff),
                       b.CreateLShr(rounded, 16));
    bits.replaceAllUsesWith(b.CreateTrunc(high, bits.getType()));
    bits.eraseFromParent();
    if (narrow->use_empty())
      narrow->eraseFromParent();
  }
}

namespace {
/// Moves one kernel's body into a SimulatedKernel's entry function.
class KernelRetargeter {
public:
  explicit KernelRetargeter(Function &kernel)
      : kernel(kernel), module(*kernel.getParent()), b(kernel.getContext()) {}

  /// Returns the kernel's abi::SimulatedKernel.
  Expected<Constant *> run() {
    expandMaskedAccesses(kernel);
    expandBFloat16(kernel);
    SmallVector<Instruction *> body(make_pointer_range(instructions(kernel)));
    for (Instruction *instruction : body)
      if (isa<LoadInst>(instruction) ||
          any_of(instruction->operand_values(),
                 [&](Value *operand) { return fromData.contains(operand); }))
        fromData.insert(instruction);
    Function *entry = createEntry();
    for (bool dynamic : {false, true})
      for (Instruction *instruction : body)
        placeSharedGlobals(*instruction, dynamic);
    for (Instruction *instruction : body) {
      b.SetInsertPoint(instruction);
      if (auto *load = dyn_cast<LoadInst>(instruction))
        checkAccess(*load, load->getType(), SimulatedThread::Read);
      else if (auto *store = dyn_cast<StoreInst>(instruction))
        checkAccess(*store, store->getValueOperand()->getType(),
                    SimulatedThread::Write);
      else if (auto *update = dyn_cast<AtomicRMWInst>(instruction))
        checkAtomic(*update, update->getType());
      else if (auto *exchange = dyn_cast<AtomicCmpXchgInst>(instruction))
        checkAtomic(*exchange, exchange->getNewValOperand()->getType());
      else if (auto *call = dyn_cast<CallInst>(instruction))
        if (Error error = replaceCall(*call))
          return error;
    }
    return ConstantStruct::getAnon(
        {b.CreateGlobalString(kernel.getName(), "", 0, &module), entry,
         b.getInt64(kernel.arg_size()), b.getInt64(sharedBytes),
         b.getInt64(getSize("nvvm.maxntid", INT64_MAX)), b.getInt32(numSites),
         b.getInt32(getSize("nvvm.cluster_dim", 0))});
  }

private:
  int64_t getSize(StringRef attribute, int64_t otherwise) {
    StringRef sizes = kernel.getFnAttribute(attribute).getValueAsString();
    (void)sizes.split(',').first.getAsInteger(10, otherwise);
    return otherwise;
  }

  Function *createEntry() {
    auto *type =
        FunctionType::get(b.getVoidTy(), {b.getPtrTy(), b.getPtrTy()}, false);
    Function *entry = Function::Create(type, GlobalValue::InternalLinkage,
                                       kernel.getName() + ".simulated", module);
    entry->splice(entry->end(), &kernel);
    thread = entry->getArg(0);
    b.SetInsertPoint(entry->getEntryBlock().begin());
    for (Argument &parameter : kernel.args()) {
      Value *slot = b.CreateConstGEP1_64(b.getPtrTy(), entry->getArg(1),
                                         parameter.getArgNo());
      parameter.replaceAllUsesWith(
          b.CreateLoad(parameter.getType(), b.CreateLoad(b.getPtrTy(), slot)));
    }
    return entry;
  }

  Value *loadMember(Type *type, size_t offset) {
    return b.CreateLoad(type, b.CreatePtrAdd(thread, b.getInt64(offset)));
  }

  Value *callMember(size_t offset, Type *result, ArrayRef<Value *> operands) {
    SmallVector<Value *> arguments = {thread};
    append_range(arguments, operands);
    auto types =
        map_to_vector(arguments, [](Value *v) { return v->getType(); });
    return b.CreateCall(FunctionType::get(result, types, false),
                        loadMember(b.getPtrTy(), offset), arguments);
  }

  /// An address in shared memory becomes an offset, as it is in hardware. The
  /// `dynamic` array is a declaration without elements.
  Constant *placeShared(Constant *constant, bool dynamic) {
    if (auto *expression = dyn_cast<ConstantExpr>(constant)) {
      SmallVector<Constant *> operands;
      for (Value *operand : expression->operand_values())
        operands.push_back(placeShared(cast<Constant>(operand), dynamic));
      return expression->getWithOperands(operands);
    }
    auto *global = dyn_cast<GlobalVariable>(constant);
    if (!global || global->getAddressSpace() != NVPTXAS::ADDRESS_SPACE_SHARED ||
        global->isDeclaration() != dynamic)
      return constant;
    auto [offset, isNew] = sharedOffsets.try_emplace(
        global, alignTo(sharedBytes, global->getAlign().valueOrOne()));
    if (isNew)
      sharedBytes = offset->second + module.getDataLayout().getTypeAllocSize(
                                         global->getValueType());
    return ConstantExpr::getIntToPtr(b.getInt64(offset->second),
                                     global->getType());
  }

  void placeSharedGlobals(Instruction &instruction, bool dynamic) {
    for (Use &operand : instruction.operands())
      if (auto *constant = dyn_cast<Constant>(operand))
        operand.set(placeShared(constant, dynamic));
    // An offset of zero is a null pointer, from which nothing is in bounds.
    if (auto *address = dyn_cast<GetElementPtrInst>(&instruction))
      address->setNoWrapFlags(GEPNoWrapFlags::none());
  }

  /// Returns the host's address for `pointer`.
  Value *checkAccess(Value *pointer, uint64_t bytes, Align alignment,
                     int64_t flags) {
    if (is_contained({NVPTXAS::ADDRESS_SPACE_SHARED,
                      NVPTXAS::ADDRESS_SPACE_SHARED_CLUSTER},
                     pointer->getType()->getPointerAddressSpace()))
      flags |= SimulatedThread::Shared;
    if (fromData.contains(pointer))
      flags |= SimulatedThread::FromData;
    flags |= numAccesses++ << SimulatedThread::kSiteShift;
    return callMember(offsetof(SimulatedThread, access), b.getPtrTy(),
                      {b.CreatePtrToInt(pointer, b.getInt64Ty()),
                       b.getInt64(bytes), b.getInt64(alignment.value()),
                       b.getInt64(flags)});
  }

  template <typename Access>
  void checkAccess(Access &access, Type *type, int64_t flags) {
    Use &pointer = access.getOperandUse(Access::getPointerOperandIndex());
    pointer.set(checkAccess(pointer,
                            module.getDataLayout().getTypeStoreSize(type),
                            access.getAlign(), flags));
  }

  void splitAtomic(AtomicRMWInst &update) {
    auto *type = cast<FixedVectorType>(update.getType());
    for (unsigned lane : seq(type->getNumElements()))
      b.CreateAtomicRMW(update.getOperation(),
                        b.CreateConstGEP1_32(type->getElementType(),
                                             update.getPointerOperand(), lane),
                        b.CreateExtractElement(update.getValOperand(), lane),
                        std::nullopt, update.getOrdering());
    update.eraseFromParent();
  }

  template <typename Access>
  void checkAtomic(Access &access, Type *type) {
    checkAccess(access, type, SimulatedThread::Write | SimulatedThread::Atomic);
    access.setSyncScopeID(SyncScope::System);
    // Only each lane of a vector is atomic.
    if constexpr (std::is_same_v<Access, AtomicRMWInst>)
      if (type->isVectorTy())
        splitAtomic(access);
  }

  Value *replaceRegister(StringRef name) {
    std::optional<size_t> member =
        StringSwitch<std::optional<size_t>>(name)
            .Case("tid.x", offsetof(SimulatedThread, threadId))
            .Case("ctaid.x", offsetof(SimulatedThread, blockId))
            .Case("ntid.x", offsetof(SimulatedThread, threadsPerBlock))
            .Case("nctaid.x", offsetof(SimulatedThread, blocks))
            .Default(std::nullopt);
    if (!member)
      return nullptr;
    return b.CreateTrunc(loadMember(b.getInt64Ty(), *member), b.getInt32Ty());
  }

  Value *replaceShuffle(CallInst &call, StringRef name) {
    int64_t mode = StringSwitch<int64_t>(name.split('.').first)
                       .Case("up", SimulatedThread::Up)
                       .Case("down", SimulatedThread::Down)
                       .Case("bfly", SimulatedThread::Butterfly)
                       .Default(SimulatedThread::Index);
    if (call.getType()->isStructTy())
      return nullptr;
    Value *bits = callMember(
        offsetof(SimulatedThread, shuffle), b.getInt32Ty(),
        {b.getInt64(numSites++), b.getInt64(mode), call.getArgOperand(0),
         b.CreateBitCast(call.getArgOperand(1), b.getInt32Ty()),
         call.getArgOperand(2), call.getArgOperand(3)});
    return b.CreateBitCast(bits, call.getType());
  }

  Value *replaceMath(CallInst &call, StringRef name) {
    Value *x = call.getArgOperand(0);
    Type *type = x->getType();
    auto test = [&](FPClassTest classes) {
      return b.CreateZExt(b.createIsFPClass(x, classes), call.getType());
    };
    if (name.starts_with("rsqrt"))
      return b.CreateFDiv(ConstantFP::get(type, 1),
                          b.CreateUnaryIntrinsic(Intrinsic::sqrt, x));
    if (name.starts_with("isnan"))
      return test(fcNan);
    if (name.starts_with("isinf"))
      return test(fcInf);
    if (name.starts_with("finite") || name.starts_with("isfinite"))
      return test(fcFinite);
    if (name == "abs")
      return b.CreateBinaryIntrinsic(Intrinsic::abs, x, b.getFalse());
    SmallVector<Value *> arguments(call.args());
    return b.CreateCall(
        module.getOrInsertFunction(name, call.getFunctionType()), arguments);
  }

  /// Flushes a denormal result and moves a normal one by up to `ulps`, as PTX
  /// lets an approximate instruction do. The result 1 stays exact.
  Value *approximate(Value *exact, int ulps) {
    Type *type = exact->getType();
    Value *bits = b.CreateBitCast(exact, b.getInt32Ty());
    Value *hash = b.CreateLShr(b.CreateMul(bits, b.getInt32(0x9e3779b1)), 16);
    Value *error = b.CreateSub(b.CreateURem(hash, b.getInt32(2 * ulps + 1)),
                               b.getInt32(ulps));
    Value *moved = b.CreateBitCast(b.CreateAdd(bits, error), type);
    Value *moves = b.CreateAnd(
        {b.createIsFPClass(exact, fcNormal), b.createIsFPClass(moved, fcNormal),
         b.CreateFCmpUNE(exact, ConstantFP::get(type, 1))});
    return b.CreateSelect(b.createIsFPClass(exact, fcSubnormal),
                          b.CreateFMul(exact, ConstantFP::getZero(type)),
                          b.CreateSelect(moves, moved, exact));
  }

  Value *replaceApproximation(CallInst &call, StringRef name) {
    Value *x = call.getArgOperand(0);
    if (name.starts_with("ex2"))
      return approximate(b.CreateUnaryIntrinsic(Intrinsic::exp2, x), 2);
    return approximate(b.CreateFDiv(ConstantFP::get(x->getType(), 1), x), 1);
  }

  Value *replaceClusterBarrier(StringRef name) {
    int64_t step =
        StringSwitch<int64_t>(name)
            .StartsWith("arrive.relaxed", SimulatedThread::ArriveRelaxed)
            .StartsWith("arrive", SimulatedThread::Arrive)
            .Default(SimulatedThread::Wait);
    return callMember(offsetof(SimulatedThread, clusterBarrier), b.getVoidTy(),
                      {b.getInt64(numSites++), b.getInt64(step)});
  }

  Value *replacePeerAddress(CallInst &call) {
    Value *rank = b.CreateZExt(call.getArgOperand(1), b.getInt64Ty());
    Value *peer = b.CreateShl(b.CreateAdd(rank, b.getInt64(1)),
                              SimulatedThread::kPeerShift);
    Value *offset = b.CreatePtrToInt(call.getArgOperand(0), b.getInt64Ty());
    return b.CreateIntToPtr(b.CreateAdd(offset, peer), call.getType());
  }

  Value *replaceAsyncCopy(CallInst &call, StringRef name) {
    Type *none = b.getVoidTy();
    if (name == "commit.group")
      return callMember(offsetof(SimulatedThread, commitCopies), none, {});
    if (name == "wait.group")
      return callMember(offsetof(SimulatedThread, awaitCopies), none,
                        b.CreateZExt(call.getArgOperand(0), b.getInt64Ty()));
    uint64_t bytes = 0;
    if (name.rsplit(".shared.global.").second.getAsInteger(10, bytes))
      return nullptr;
    Value *from = checkAccess(call.getArgOperand(1), bytes, Align(bytes),
                              SimulatedThread::Read);
    return callMember(offsetof(SimulatedThread, copyAsync), none,
                      {b.CreatePtrToInt(call.getArgOperand(0), b.getInt64Ty()),
                       from, b.getInt64(bytes)});
  }

  Error replaceCall(CallInst &call) {
    Function *callee = call.getCalledFunction();
    StringRef name = callee ? callee->getName() : "a function pointer";
    Value *replacement = nullptr;
    if (StringRef rest = name; rest.consume_front("llvm.nvvm.read.ptx.sreg."))
      replacement = replaceRegister(rest);
    else if (rest.consume_front("llvm.nvvm.shfl.sync."))
      replacement = replaceShuffle(call, rest);
    else if (rest == "llvm.nvvm.barrier.cta.sync.aligned.all")
      replacement = callMember(offsetof(SimulatedThread, barrier),
                               b.getVoidTy(), b.getInt64(numSites++));
    else if (rest.consume_front("llvm.nvvm.barrier.cluster."))
      replacement = replaceClusterBarrier(rest);
    else if (rest.consume_front("llvm.nvvm.cp.async."))
      replacement = replaceAsyncCopy(call, rest);
    else if (rest == "llvm.nvvm.mapa.shared.cluster")
      replacement = replacePeerAddress(call);
    else if (rest == "llvm.nvvm.ex2.approx.ftz.f32" ||
             rest == "llvm.nvvm.rcp.approx.ftz.f")
      replacement = replaceApproximation(call, rest.drop_front(10));
    else if (rest.consume_front("__nv_"))
      replacement = replaceMath(call, rest);
    else if (name.starts_with("llvm.") && !name.starts_with("llvm.nvvm."))
      return Error::success();
    if (!replacement)
      return createStringError("the simulator cannot call " + name);
    if (fromData.erase(&call))
      fromData.insert(replacement);
    call.replaceAllUsesWith(replacement);
    call.eraseFromParent();
    return Error::success();
  }

  Function &kernel;
  Module &module;
  IRBuilder<> b;
  Value *thread = nullptr;
  DenseMap<GlobalVariable *, uint64_t> sharedOffsets;
  uint64_t sharedBytes = 0;
  int64_t numSites = 0, numAccesses = 0;
  /// The values that depend on a load.
  DenseSet<Value *> fromData;
};
} // namespace

static Error retarget(Module &module) {
  SmallVector<Function *> kernels;
  for (Function &function : module)
    if (function.hasKernelCallingConv())
      kernels.push_back(&function);

  SmallVector<Constant *> table;
  for (Function *kernel : kernels) {
    Expected<Constant *> description = KernelRetargeter(*kernel).run();
    if (!description)
      return description.takeError();
    table.push_back(*description);
    kernel->eraseFromParent();
  }
  table.push_back(
      ConstantPointerNull::get(PointerType::getUnqual(module.getContext())));
  Constant *image = ConstantStruct::getAnon(table);
  module.insertGlobalVariable(new GlobalVariable(
      image->getType(), /*isConstant=*/true, GlobalValue::ExternalLinkage,
      image, mlir::nvprims::abi::kSimulatedImageSymbol));

  for (GlobalVariable &global : make_early_inc_range(module.globals())) {
    global.removeDeadConstantUsers();
    if (global.getAddressSpace() == NVPTXAS::ADDRESS_SPACE_SHARED)
      global.eraseFromParent();
  }
  for (Function &function : make_early_inc_range(module))
    if (function.isDeclaration() && function.use_empty())
      function.eraseFromParent();
  return Error::success();
}

std::unique_ptr<Module>
mlir::nvprims::extractSimulatedKernels(ModuleOp module, LLVMContext &context) {
  auto modules = module.getOps<gpu::GPUModuleOp>();
  if (!hasSingleElement(modules)) {
    emitError(module.getLoc(), "expected one gpu.module");
    return nullptr;
  }
  gpu::GPUModuleOp kernels = *modules.begin();
  std::unique_ptr<Module> result =
      translateModuleToLLVMIR(kernels, context, kernels.getName());
  kernels.erase();
  if (!result)
    return nullptr;
  if (Error error = retarget(*result)) {
    emitError(module.getLoc(), toString(std::move(error)));
    return nullptr;
  }
  return result;
}
