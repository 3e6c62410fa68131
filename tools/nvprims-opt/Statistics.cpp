//===- Statistics.cpp - What each pass changed ----------------------------===//

#include "Statistics.h"

#include "mlir/Pass/Pass.h"
#include "mlir/Pass/PassInstrumentation.h"
#include "mlir/Pass/PassManager.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/Format.h"

#include <map>

using namespace mlir;

namespace {

/// The pass manager calls one hook at a time.
class OpCounter : public PassInstrumentation {
public:
  ~OpCounter() override {
    for (const auto &[pass, changes] : changesByPass) {
      llvm::errs() << pass << "\n";
      for (const auto &[name, change] : changes)
        if (change)
          llvm::errs() << llvm::format("  (S) %+6d ", change) << name << "\n";
    }
  }

  void runBeforePass(Pass *pass, Operation *op) override { add(pass, op, -1); }
  void runAfterPass(Pass *pass, Operation *op) override { add(pass, op, 1); }
  void runAfterPassFailed(Pass *pass, Operation *) override {
    changesByPass.erase(pass->getArgument());
  }

private:
  void add(Pass *pass, Operation *root, int sign) {
    // The adaptor that runs a nested pipeline has no argument.
    if (pass->getArgument().empty())
      return;
    auto &changes = changesByPass[pass->getArgument()];
    root->walk([&](Operation *op) {
      changes[op->getName().getStringRef().str()] += sign;
    });
  }

  llvm::MapVector<StringRef, std::map<std::string, int>> changesByPass;
};

} // namespace

void nvprims::addPassStatistics(MlirOptMainConfig &config) {
  auto *flag = static_cast<llvm::cl::opt<bool> *>(
      llvm::cl::getRegisteredOptions().lookup("mlir-pass-statistics"));
  if (!flag || !*flag)
    return;
  config.setPassPipelineSetupFn([plain = config](PassManager &pm) {
    pm.addInstrumentation(std::make_unique<OpCounter>());
    return plain.setupPassPipeline(pm);
  });
}
