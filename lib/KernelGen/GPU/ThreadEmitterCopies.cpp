//===- ThreadEmitterCopies.cpp - Loads through shared memory --------------===//
//
// An asynchronous copy takes no register while it is under way. A thread reads
// only the slots that it has filled itself, so it needs no barrier for them.
//
//===----------------------------------------------------------------------===//

#include "KernelGen/GPU/ThreadEmitter.h"

#include "KernelGen/Host/ModuleInterface.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "llvm/Support/NVPTXAddrSpace.h"

using namespace mlir;
using namespace mlir::nvkernel;
using namespace mlir::nvprims;

void ThreadEmitter::allocateStaged(const GpuSchedule &schedule) {
  if (schedule.stagedLoads.empty())
    return;
  Value base = allocateShared(0);
  int64_t bytes = 0;
  for (LoadOp load : schedule.stagedLoads) {
    stagedArrays.emplace_back(
        load, getAddress(base, b.getI8Type(), getIntegers().get(bytes)));
    bytes += schedule.getStagedBytes(load);
  }
  getFunction()->setDiscardableAttr(kSharedBytesAttrName,
                                    b.getI64IntegerAttr(bytes));
}

void ThreadEmitter::startCopies() {
  int64_t lanes = getState().lanes;
  for (auto [load, array] : stagedArrays) {
    Type element = load.getType();
    Value from = LLVM::AddrSpaceCastOp::create(
        b,
        b.getType<LLVM::LLVMPointerType>(llvm::NVPTXAS::ADDRESS_SPACE_GLOBAL),
        getAddress(parameters.buffers[getBufferNumber(load)], element,
                   emitIndex(kernel.getIndex(load))));
    int64_t bytes = lanes * getByteWidth(element);
    // Only the widest copy can pass by the L1 cache.
    NVVM::CpAsyncOp::create(
        b, getAddress(array, element, getIntegers().mul(slot, lanes)), from,
        bytes,
        bytes == kMaxAccessBytes ? NVVM::LoadCacheModifierKind::CG
                                 : NVVM::LoadCacheModifierKind::CA,
        Value());
  }
}

void ThreadEmitter::awaitCopies() {
  NVVM::CpAsyncCommitGroupOp::create(b);
  NVVM::CpAsyncWaitGroupOp::create(b, 0);
}

Value ThreadEmitter::loadStaged(LoadOp load) {
  for (auto [staged, array] : stagedArrays)
    if (staged == load && slot)
      return loadVector(
          array, slot,
          VectorType::get(getState().lanes, getMemoryType(load.getType())));
  return {};
}
