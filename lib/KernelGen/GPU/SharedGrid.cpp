//===- SharedGrid.cpp - Several launches in one GPU function --------------===//

#include "KernelGen/GPU/Mapping.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::nvprims;

namespace {

/// A block finds its launch by bisection. Neighbours that run the same code
/// share one copy of it, and differ only in their parameters.
class GridEmitter {
public:
  GridEmitter(gpu::GPUFuncOp function, ArrayRef<Variant *> members)
      : members(members), b(ImplicitLocOpBuilder::atBlockBegin(
                              function.getLoc(), &function.getBody().front())),
        integers(b, b.getI64Type()), block(read<gpu::BlockIdOp>()) {
    ValueRange rest = function.getArguments();
    for (Variant *member : members) {
      const Kernel &kernel = member->mapping->getKernel();
      size_t count = kernel.buffers.size() + kernel.numSymbols + 1;
      parameters.push_back(rest.take_front(count));
      rest = rest.drop_front(count);
    }
  }

  void emit(size_t first, size_t end) {
    size_t middle = first;
    while (middle < end && members[middle] == members[first])
      ++middle;
    if (middle == end)
      return emitCode(*members[first], chooseParameters(first, end));
    auto branch = scf::IfOp::create(b, liesBefore(middle), true);
    b.setInsertionPointToStart(branch.thenBlock());
    emit(first, middle);
    b.setInsertionPointToStart(branch.elseBlock());
    emit(middle, end);
  }

private:
  template <typename Op>
  Value read() {
    return arith::IndexCastUIOp::create(b, b.getI64Type(),
                                        Op::create(b, gpu::Dimension::x));
  }

  Value liesBefore(size_t member) {
    return integers.less(block, parameters[member].back());
  }

  ValueRange chooseParameters(size_t first, size_t end) {
    if (end - first == 1)
      return parameters[first];
    size_t middle = (first + end) / 2;
    auto branch = scf::IfOp::create(b, parameters[first].getTypes(),
                                    liesBefore(middle), true);
    OpBuilder::InsertionGuard restore(b);
    b.setInsertionPointToStart(branch.thenBlock());
    scf::YieldOp::create(b, chooseParameters(first, middle));
    b.setInsertionPointToStart(branch.elseBlock());
    scf::YieldOp::create(b, chooseParameters(middle, end));
    return branch.getResults();
  }

  void emitCode(const Variant &variant, ValueRange own) {
    const Kernel &kernel = variant.mapping->getKernel();
    int64_t threads = variant.mapping->getThreadsPerBlock(0);
    ThreadParameters given = {};
    given.buffers = own.take_front(kernel.buffers.size());
    given.symbols = own.drop_front(kernel.buffers.size()).drop_back();
    given.block = integers.sub(block, own.back());
    b.setLoc(kernel.op->getLoc());
    ThreadEmitter e(b, kernel, given, variant.guarantees, threads);
    e.emitIfLive(integers.less(read<gpu::ThreadIdOp>(), threads),
                 [&] { variant.mapping->emit(0, e); });
  }

  ArrayRef<Variant *> members;
  ImplicitLocOpBuilder b;
  Integers integers;
  Value block;
  SmallVector<ValueRange> parameters;
};

} // namespace

void nvprims::emitSharedGrid(gpu::GPUFuncOp function,
                             ArrayRef<Variant *> members) {
  GridEmitter(function, members).emit(0, members.size());
}
