//===- OutlineKernels.cpp - From tensors to host programs -----------------===//

#include "Dialect/NVPrims/IR/FunctionAttributes.h"
#include "Dialect/NVPrims/IR/NestedModules.h"
#include "KernelGen/Host/ModuleInterface.h"
#include "KernelGen/Outline/Outliner.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/IR/Matchers.h"
#include "nvprims/KernelGen/Passes.h"

namespace mlir::nvprims {
#define GEN_PASS_DEF_OUTLINEKERNELSPASS
#include "nvprims/KernelGen/Passes.h.inc"
} // namespace mlir::nvprims

using namespace mlir;
using namespace mlir::nvkernel;
using namespace mlir::nvprims;

Outliner::Outliner(func::FuncOp function, HostOp host, SymbolTable &functions,
                   llvm::StringMap<unsigned> &names)
    : function(function), host(host), functions(functions), names(names),
      sizes(function), b(function.getLoc(), function.getContext()),
      scalars(b, sizes), placement(function, sizes, scalars, b) {
  b.createBlock(&host.getRegion());
}

LogicalResult Outliner::lowerExtract(tensor::ExtractOp extract) {
  Type type = extract.getType();
  if (!extract.getIndices().empty() || !type.isSignlessIntOrFloat())
    return extract.emitOpError("can be compiled only on a 0-d tensor of a "
                               "signless integer or float type");
  FailureOr<Buffer> buffer = getBuffer(extract.getTensor());
  if (failed(buffer))
    return failure();
  Value bits = ReadOp::create(b, b.getIntegerType(8 * getByteWidth(type)),
                              placement.getAddress(*buffer));
  bits = Integers(b, b.getIntegerType(type.getIntOrFloatBitWidth())).get(bits);
  scalars.bind(extract, b.createOrFold<arith::BitcastOp>(type, bits));
  return success();
}

LogicalResult Outliner::lowerOp(Operation *op) {
  for (Type type : op->getResultTypes())
    if (isa<ShapedType>(type) && failed(describeValue(op->getLoc(), type)))
      return failure();

  // What no buffer is bound to is computed inside whichever kernel reads it.
  if (isa<FullOp, IotaOp, FromIndexOp>(op))
    return success();
  if (isAliasOp(op)) {
    if (const Buffer *from = placement.lookup(op->getOperand(0)))
      if (auto layout = getResultAlias(op, from->layout, sizes))
        placement.bind(op->getResult(0), {from->storage, *layout});
    return success();
  }
  if (ElementsAttr value; matchPattern(op, m_Constant(&value))) {
    Value result = op->getResult(0);
    Buffer buffer = placement.adopt(Storage::Kind::Borrowed, result,
                                    DataOp::create(b, value), getOrder(result));
    buffer.storage->isConstant = true;
    placement.bind(result, buffer);
    return success();
  }
  if (auto seed = dyn_cast<PhiloxSeedLikeOp>(op)) {
    Buffer buffer = placement.getPlaceOrTemporary(seed);
    placement.bind(seed, buffer);
    SeedOp::create(b, placement.getAddress(buffer));
    return success();
  }
  if (auto check = dyn_cast<cf::AssertOp>(op)) {
    CheckOp::create(b, scalars.get(check.getArg()), check.getMsg(), {});
    return success();
  }
  if (isa<CatOp, ComplexOp>(op))
    return lowerJoin(op);
  if (auto insert = dyn_cast<tensor::InsertSliceOp>(op))
    return lowerInsert(insert);
  if (auto sort = dyn_cast<ArgsortOp>(op))
    return lowerSort(sort);
  if (auto call = dyn_cast<CallOnceOp>(op))
    return lowerCallOnce(call);
  if (auto call = dyn_cast<nvtensor::ExternOp>(op))
    return lowerExtern(call);
  if (isa<RandLikeOp, NativeBatchNormOp>(op) ||
      isa_and_nonnull<nvtensor::NVTensorDialect>(op->getDialect()))
    return lowerLibraryCall(op);
  if (isa_and_nonnull<NVPrimsDialect>(op->getDialect()))
    return lowerKernel(op);
  if (auto branch = dyn_cast<scf::IfOp>(op))
    return lowerIf(branch);
  if (auto choice = dyn_cast<scf::IndexSwitchOp>(op)) {
    SmallVector<Value> carried;
    if (failed(lowerSwitch(choice, 0, carried)))
      return failure();
    receiveAll(choice.getResults(), carried);
    return success();
  }
  if (auto loop = dyn_cast<scf::ForOp>(op))
    return lowerFor(loop);
  if (auto loop = dyn_cast<scf::ForallOp>(op))
    return lowerForall(loop);
  if (auto loop = dyn_cast<scf::WhileOp>(op))
    return lowerWhile(loop);
  if (auto extract = dyn_cast<tensor::ExtractOp>(op))
    return lowerExtract(extract);
  if (isa<tensor::DimOp, affine::AffineApplyOp>(op) ||
      isa_and_nonnull<arith::ArithDialect>(op->getDialect()))
    return scalars.lower(op);
  return op->emitOpError("cannot be compiled by nvprims");
}

LogicalResult Outliner::storeResults(ValueRange results,
                                     ArrayRef<Buffer> destinations) {
  // Arguments are overwritten last, and from copies where one feeds another.
  SmallVector<std::tuple<Value, Buffer, std::optional<Buffer>>, 0> overwrites;
  for (auto [value, destination] : llvm::zip(results, destinations)) {
    if (!destination.storage)
      continue;
    if (!destination.storage->overwritten) {
      if (!placement.handOver(value, destination) &&
          failed(copyInto(value, destination)))
        return failure();
    } else if (!placement.liesAt(value, destination)) {
      std::optional<Buffer> copy;
      Storage *source = placement.getStorage(value);
      if (source && source->overwritten &&
          failed(
              copyInto(value, copy.emplace(placement.createTemporary(value)))))
        return failure();
      overwrites.emplace_back(value, destination, copy);
    }
  }
  for (auto &[value, destination, copy] : overwrites) {
    if (copy)
      placement.bind(value, *copy);
    if (failed(copyInto(value, destination)))
      return failure();
  }
  return success();
}

LogicalResult Outliner::lowerBlock(Block &block, ValueRange results,
                                   ArrayRef<Buffer> destinations) {
  scalars.addChecks(block);
  placement.findPlaces(block, results, destinations);
  for (Operation &op : block) {
    scalars.emitReadyChecks();
    b.setLoc(op.getLoc());
    if (failed(&op == &block.back() ? storeResults(results, destinations)
                                    : lowerOp(&op)))
      return failure();
  }
  placement.freeTemporaries();
  return success();
}

void Outliner::receive(Value value, ValueRange &slots) {
  Value first = slots.front();
  slots = slots.drop_front();
  if (!isa<RankedTensorType>(value.getType()))
    return scalars.bind(value, first);
  scalars.bindSizes(value, slots);
  // The function's own arguments are only lent to it.
  bool isBorrowed = llvm::is_contained(function.getArguments(), value);
  placement.bind(value, placement.adopt(isBorrowed ? Storage::Kind::Borrowed
                                                   : Storage::Kind::Temporary,
                                        value, first, getOrder(value)));
}

void Outliner::bindArguments() {
  for (BlockArgument argument : function.getArguments()) {
    Attribute layout = function.getArgAttr(argument.getArgNumber(),
                                           NVPrimsDialect::kLayoutAttrName);
    SmallVector<Value> added;
    for (Type type : getSlotTypes(argument.getType(), layout))
      added.push_back(host.getBody()->addArgument(type, argument.getLoc()));
    ValueRange slots = added;
    receive(argument, slots);
    if (!isa<RankedTensorType>(argument.getType()))
      continue;
    Buffer buffer = *placement.lookup(argument);
    buffer.storage->isConstant = isConstantArgument(argument);
    auto next = slots.begin();
    if (auto strided = dyn_cast_or_null<StridedLayoutAttr>(layout))
      for (auto [stride, stated] :
           llvm::zip(buffer.layout.strides, strided.getStrides()))
        stride =
            ShapedType::isStatic(stated) ? stated : scalars.addLeaf(*next++);
    placement.bind(argument, buffer);
  }
}

void Outliner::recordLikelySizes() {
  SmallVector<int64_t> likely(host.getBody()->getNumArguments());
  for (BlockArgument argument : llvm::reverse(function.getArguments())) {
    auto stated = function.getArgAttrOfType<DenseI64ArrayAttr>(
        argument.getArgNumber(), kLikelySizesAttrName);
    if (!stated)
      continue;
    for (auto [size, value] :
         llvm::zip(sizes.getSizes(argument), stated.asArrayRef())) {
      if (!size.getAtom() || !scalars.canEvaluate(size) || value == 0)
        continue;
      if (auto slot = dyn_cast<BlockArgument>(scalars.evaluate(size)))
        likely[slot.getArgNumber()] = value;
    }
  }
  if (llvm::any_of(likely, [](int64_t value) { return value != 0; }))
    host.setLikely(likely);
}

LogicalResult Outliner::run() {
  Block &body = function.front();
  placement.findLastUses(body);
  bindArguments();
  recordLikelySizes();

  SmallVector<Buffer> destinations;
  ValueRange results = body.getTerminator()->getOperands();
  for (auto [number, value] : llvm::enumerate(results)) {
    auto type = dyn_cast<RankedTensorType>(value.getType());
    auto overwrites = function.getResultAttrOfType<IntegerAttr>(
        number, NVPrimsDialect::kOverwritesAttrName);
    if (!type) {
      destinations.push_back({});
    } else if (overwrites) {
      Value argument = function.getArgument(overwrites.getInt());
      destinations.push_back(*placement.lookup(argument));
      destinations.back().storage->overwritten = argument;
      for (auto [has, needs] :
           llvm::zip(sizes.getSizes(value), sizes.getSizes(argument)))
        if (has != needs)
          scalars.checks.push_back(
              {SizeRule::Constraint::Kind::Equal, has, needs, function,
               "overwrites an axis of size {1} with one of {0}"});
    } else {
      Attribute layout =
          function.getResultAttr(number, NVPrimsDialect::kLayoutAttrName);
      destinations.push_back(
          placement.createBuffer(Storage::Kind::Result, value,
                                 getStatedOrder(layout, type.getRank())));
      destinations.back().storage->resultNumber = number;
    }
  }
  // Only the host's own calls, which are of public functions, release anything.
  for (BlockArgument argument : function.getArguments())
    if (const Buffer *buffer = placement.lookup(argument);
        buffer && function.isPublic() && !buffer->storage->isConstant &&
        !buffer->storage->overwritten &&
        function.getArgAttr(argument.getArgNumber(), kReleasedAttrName))
      placement.release(buffer->storage->address, argument.getArgNumber());
  if (failed(lowerBlock(body, results, destinations)))
    return failure();

  SmallVector<Value> returned;
  for (Value value : results) {
    if (isa<RankedTensorType>(value.getType()))
      continue;
    Value scalar = scalars.get(value);
    if (auto real = dyn_cast<FloatType>(scalar.getType()))
      scalar = arith::BitcastOp::create(b, b.getIntegerType(real.getWidth()),
                                        scalar);
    if (scalar.getType().isInteger(1))
      scalar = arith::ExtUIOp::create(b, b.getI64Type(), scalar);
    returned.push_back(Integers(b, b.getI64Type()).get(scalar));
  }
  ReturnOp::create(b, returned);
  return success();
}

static LogicalResult outline(ModuleOp module, StringRef target) {
  if (target != "cpu" && target != "cuda")
    return module.emitError("the target must be cpu or cuda, not '")
           << target << "'";
  StringRef name = NVKernelDialect::kTargetAttrName;
  if (auto stated = module->getAttrOfType<StringAttr>(name);
      stated && stated != target)
    return emitError(module.getLoc(), "the module has kernels for the target ")
           << stated.getValue() << ", and not for " << target;
  module->setAttr(name, StringAttr::get(module.getContext(), target));
  if (failed(refuseNestedModules(module)))
    return failure();

  auto sources = llvm::to_vector(module.getOps<func::FuncOp>());
  for (func::FuncOp source : sources) {
    if (!source.getBody().hasOneBlock())
      return source.emitOpError("needs a body of one block to be compiled");
    if (failed(describeFunction(source)))
      return failure();
  }
  SymbolTable functions(module);
  llvm::StringMap<unsigned> names;
  for (auto symbol : module.getOps<SymbolOpInterface>())
    names[symbol.getName()] = 1;
  for (func::FuncOp source : sources) {
    OpBuilder b(source);
    auto host = HostOp::create(
        b, source.getLoc(), source.getSymName(), source.getSymVisibilityAttr(),
        source.getFunctionType(), source.getArgAttrsAttr(),
        source.getResAttrsAttr(), /*likely=*/nullptr);
    if (failed(Outliner(source, host, functions, names).run()))
      return failure();
  }
  for (func::FuncOp source : sources)
    source.erase();
  return success();
}

namespace {
struct OutlineKernelsPass
    : nvprims::impl::OutlineKernelsPassBase<OutlineKernelsPass> {
  using Base::Base;
  void runOnOperation() override {
    if (failed(outline(getOperation(), target)))
      signalPassFailure();
  }
};
} // namespace
