//===- EmbedBinary.cpp - Stores a gpu.binary where the runtime looks ------===//

#include "ABI/CudaImage.h"
#include "CudaBinary/Embedding.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "llvm/IR/Constants.h"
#include "llvm/IR/Module.h"

using namespace mlir;

std::unique_ptr<llvm::Module>
nvprims::extractBinary(ModuleOp module, llvm::LLVMContext &context) {
  auto binaries = module.getOps<gpu::BinaryOp>();
  if (!llvm::hasSingleElement(binaries)) {
    emitError(module.getLoc(), "expected one gpu.binary");
    return nullptr;
  }
  gpu::BinaryOp binary = *binaries.begin();

  StringRef cubin, ptx;
  for (auto object : binary.getObjects().getAsRange<gpu::ObjectAttr>())
    (object.getFormat() == gpu::CompilationTarget::Binary ? cubin : ptx) =
        object.getObject();
  abi::CudaImage header = {static_cast<int64_t>(cubin.size()),
                           static_cast<int64_t>(ptx.size() + 1)};
  std::string bytes(reinterpret_cast<const char *>(&header), sizeof(header));
  bytes.append(cubin).append(ptx).push_back('\0');

  auto result = std::make_unique<llvm::Module>(binary.getName(), context);
  llvm::Constant *data =
      llvm::ConstantDataArray::getString(context, bytes, /*AddNull=*/false);
  auto *image = new llvm::GlobalVariable(data->getType(), /*isConstant=*/true,
                                         llvm::GlobalValue::ExternalLinkage,
                                         data, abi::kCudaImageSymbol);
  image->setAlignment(llvm::Align(16));
  result->insertGlobalVariable(image);
  binary.erase();
  return result;
}
