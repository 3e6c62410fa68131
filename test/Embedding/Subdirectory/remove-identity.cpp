//===- remove-identity.cpp - Runs one rewrite on a file -------------------===//

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Parser/Parser.h"
#include "mlir/Pass/PassManager.h"
#include "nvprims/Dialect/NVTensor/IR/NVTensor.h"
#include "nvprims/Dialect/NVTensor/Transforms/Passes.h"

using namespace mlir;

int main(int argc, char **argv) {
  MLIRContext context;
  context.loadDialect<func::FuncDialect, nvtensor::NVTensorDialect>();
  auto module = parseSourceFile<ModuleOp>(argc > 1 ? argv[1] : "-", &context);
  PassManager pm(&context);
  pm.addPass(nvtensor::createRemoveIdentityPass());
  if (!module || failed(pm.run(*module)))
    return 1;
  module->print(llvm::outs());
}
