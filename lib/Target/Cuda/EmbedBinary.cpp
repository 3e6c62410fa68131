//===- EmbedBinary.cpp - Stores a gpu.binary where the runtime looks ------===//

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "nvprims/Runtime/CudaImage.h"
#include "nvprims/Target/Cuda/Embedding.h"

using namespace mlir;

LogicalResult nvprims::embedBinary(ModuleOp module) {
  auto binaries = module.getOps<gpu::BinaryOp>();
  if (!llvm::hasSingleElement(binaries))
    return emitError(module.getLoc(), "expected one gpu.binary");
  gpu::BinaryOp binary = *binaries.begin();

  StringRef cubin, ptx;
  for (auto object : binary.getObjects().getAsRange<gpu::ObjectAttr>())
    (object.getFormat() == gpu::CompilationTarget::Binary ? cubin : ptx) =
        object.getObject();
  abi::CudaImage header = {static_cast<int64_t>(cubin.size()),
                           static_cast<int64_t>(ptx.size() + 1)};
  std::string bytes(reinterpret_cast<const char *>(&header), sizeof(header));
  bytes.append(cubin).append(ptx).push_back('\0');

  OpBuilder builder(binary);
  LLVM::GlobalOp::create(
      builder, binary.getLoc(),
      LLVM::LLVMArrayType::get(builder.getI8Type(), bytes.size()),
      /*isConstant=*/true, LLVM::Linkage::External, abi::kCudaImageSymbol,
      builder.getStringAttr(bytes), /*alignment=*/16);
  binary.erase();
  return success();
}
