//===- nvprims-opt.cpp - mlir-opt with the nvprims dialects and passes ----===//

#include "mlir/IR/DialectRegistry.h"
#include "mlir/InitAllDialects.h"
#include "mlir/InitAllExtensions.h"
#include "mlir/InitAllPasses.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "nvprims/Pipelines/Registration.h"

int main(int argc, char **argv) {
  mlir::registerAllPasses();
  mlir::nvprims::registerPasses();

  mlir::DialectRegistry registry;
  mlir::registerAllDialects(registry);
  mlir::registerAllExtensions(registry);
  mlir::nvprims::registerDialects(registry);
  return mlir::asMainReturnCode(
      mlir::MlirOptMain(argc, argv, "nvprims optimiser\n", registry));
}
