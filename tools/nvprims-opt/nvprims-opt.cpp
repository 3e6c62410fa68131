//===- nvprims-opt.cpp - mlir-opt with the nvprims dialects and passes ----===//

#include "Compiler/Source.h"
#include "Statistics.h"
#include "mlir/IR/DialectRegistry.h"
#include "mlir/InitAllDialects.h"
#include "mlir/InitAllExtensions.h"
#include "mlir/InitAllPasses.h"
#include "mlir/Support/FileUtilities.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "nvprims/Pipelines/Registration.h"
#include "llvm/Support/InitLLVM.h"

using namespace mlir;

static int fail(const Twine &message) {
  llvm::errs() << message << "\n";
  return 1;
}

int main(int argc, char **argv) {
  llvm::InitLLVM init(argc, argv);
  registerAllPasses();
  nvprims::registerPasses();

  DialectRegistry registry;
  registerAllDialects(registry);
  registerAllExtensions(registry);
  nvprims::registerDialects(registry);
  auto [inputPath, outputPath] =
      registerAndParseCLIOptions(argc, argv, "nvprims optimiser\n", registry);
  MlirOptMainConfig config = MlirOptMainConfig::createFromCLOptions();
  nvprims::addPassStatistics(config);

  std::string message;
  std::unique_ptr<llvm::MemoryBuffer> file =
      config.shouldShowDialects() || config.shouldListPasses()
          ? llvm::MemoryBuffer::getMemBuffer("")
          : openInputFile(inputPath, &message);
  if (!file)
    return fail("error: " + message);
  StringRef name = file->getBufferIdentifier();
  StringRef text = nvprims::dropByteOrderMark(file->getBuffer());
  if (llvm::Error error = nvprims::checkText(text, name))
    return fail(toString(std::move(error)));
  if (failed(nvprims::checkBytecode({text, name}, registry)))
    return 1;

  // The output goes to a temporary file first, so a failure leaves the old one.
  bool passesFailed = false;
  llvm::Error error = llvm::writeToOutput(outputPath, [&](raw_ostream &os) {
    passesFailed = failed(MlirOptMain(
        os, llvm::MemoryBuffer::getMemBuffer(text, name), registry, config));
    return passesFailed ? llvm::createStringError("") : llvm::Error::success();
  });
  if (!error)
    return 0;
  message = toString(std::move(error));
  return passesFailed ? 1 : fail("error: cannot write " + message);
}
