//===- toy-opt.cpp - A compiler that lowers its dialect into nvprims ------===//

#include "mlir/IR/PatternMatch.h"
#include "mlir/Pass/Pass.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "nvprims/Dialect/NVPrims/IR/NVPrims.h"
#include "nvprims/Pipelines/Pipelines.h"
#include "nvprims/Pipelines/Registration.h"

#include "dialect-decls.inc"
#include "dialect-defs.inc"
#define GET_OP_CLASSES
#include "op-decls.inc"
#define GET_OP_CLASSES
#include "op-defs.inc"

using namespace mlir;

void toy::ToyDialect::initialize() { addOperations<HypotOp, PrintOp>(); }

namespace {

struct LowerToy : PassWrapper<LowerToy, OperationPass<>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(LowerToy)

  void getDependentDialects(DialectRegistry &registry) const override {
    registry.insert<nvprims::NVPrimsDialect>();
  }

  void runOnOperation() override {
    getOperation()->walk([](toy::HypotOp op) {
      IRRewriter rewriter(op);
      auto square = [&](Value x) -> Value {
        return nvprims::MulOp::create(rewriter, op.getLoc(), x, x);
      };
      Value lhs = square(op.getLhs()), rhs = square(op.getRhs());
      Value sum = nvprims::AddOp::create(rewriter, op.getLoc(), lhs, rhs);
      rewriter.replaceOpWithNewOp<nvprims::SqrtOp>(op, sum);
    });
  }
};

} // namespace

int main(int argc, char **argv) {
  DialectRegistry registry;
  registry.insert<toy::ToyDialect>();
  nvprims::registerDialects(registry);
  PassPipelineRegistration<>("toy-pipeline", "Lower and fuse",
                             [](OpPassManager &pm) {
                               pm.addPass(std::make_unique<LowerToy>());
                               nvprims::buildGraphPipeline(pm);
                             });
  return asMainReturnCode(MlirOptMain(argc, argv, "Toy compiler\n", registry));
}
