//===- KernelsToBinary.cpp - Compiles gpu.module into gpu.binary ----------===//

#include "Ptx.h"
#include "Toolkit.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Target/LLVMIR/Dialect/GPU/GPUToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/NVVM/NVVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "nvprims/CudaBinary/Passes.h"
#include "llvm/IR/LLVMContext.h"
#include "llvm/IR/Module.h"

namespace mlir::nvprims {
#define GEN_PASS_DEF_KERNELSTOBINARYPASS
#include "nvprims/CudaBinary/Passes.h.inc"
} // namespace mlir::nvprims

using namespace mlir;
using namespace mlir::nvprims;

static void reportResources(Location loc, Chip chip, StringRef ptx,
                            const std::optional<Cubin> &cubin) {
  if (!cubin) {
    emitRemark(loc) << chip.getName() << " PTX of " << ptx.size()
                    << " bytes, for the driver to compile: no ptxas for this "
                       "chip was found";
    return;
  }
  emitRemark(loc) << chip.getName() << " cubin of " << cubin->bytes.size()
                  << " bytes";
  for (const KernelResources &kernel : llvm::reverse(cubin->kernels))
    emitRemark(loc) << kernel.name << ": " << kernel.registers << " registers, "
                    << kernel.sharedBytes << " bytes shared, "
                    << kernel.localBytes << " bytes local, "
                    << kernel.spilledBytes << " bytes spilled";
}

namespace {
struct KernelsToBinary
    : nvprims::impl::KernelsToBinaryPassBase<KernelsToBinary> {
  using Base::Base;

  void getDependentDialects(DialectRegistry &registry) const override {
    Base::getDependentDialects(registry);
    registerGPUDialectTranslation(registry);
    registerLLVMDialectTranslation(registry);
    registerNVVMDialectTranslation(registry);
  }

  void runOnOperation() override {
    llvm::Expected<Chip> parsed = Chip::parse(chip);
    if (!parsed) {
      emitError(getOperation().getLoc(), toString(parsed.takeError()));
      return signalPassFailure();
    }
    for (auto kernels :
         llvm::make_early_inc_range(getOperation().getOps<gpu::GPUModuleOp>()))
      if (failed(compile(kernels, *parsed)))
        return signalPassFailure();
  }

  LogicalResult compile(gpu::GPUModuleOp kernels, Chip target) {
    Location loc = kernels.getLoc();
    llvm::LLVMContext llvmContext;
    std::unique_ptr<llvm::Module> module =
        translateModuleToLLVMIR(kernels, llvmContext, kernels.getName());
    if (!module)
      return failure();
    Toolkit tools = Toolkit::find(toolkit);
    llvm::Expected<std::string> ptx =
        compileToPtx(*module, target, tools.libdevice);
    if (!ptx)
      return emitError(loc, toString(ptx.takeError()));
    llvm::Expected<std::optional<Cubin>> cubin = tools.assemble(*ptx, target);
    if (!cubin)
      return emitError(loc, toString(cubin.takeError()));
    if (report)
      reportResources(UnknownLoc::get(&getContext()), target, *ptx, *cubin);

    OpBuilder builder(kernels);
    SmallVector<Attribute> objects;
    auto addObject = [&](Chip chip, gpu::CompilationTarget format,
                         StringRef bytes) {
      auto attribute = NVVM::NVVMTargetAttr::get(
          &getContext(), /*optLevel=*/2, "nvptx64-nvidia-cuda", chip.getName());
      objects.push_back(gpu::ObjectAttr::get(attribute, format,
                                             builder.getStringAttr(bytes)));
    };
    if (*cubin)
      addObject(target, gpu::CompilationTarget::Binary, (*cubin)->bytes);
    addObject(target.getPtxChip(), gpu::CompilationTarget::Assembly, *ptx);
    gpu::BinaryOp::create(builder, loc, kernels.getName(),
                          /*offloadingHandler=*/nullptr, objects);
    kernels.erase();
    return success();
  }
};
} // namespace
