//===- ObjectCode.cpp - From the LLVM dialect to machine code -------------===//

#include "ObjectCode.h"

#include "ABI/ABI.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "mlir/IR/Threading.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/IR/Module.h"

#include <map>

using namespace mlir;
using namespace mlir::nvprims;

/// Returns the elements of `global` as they lie in memory, where its attribute
/// stores them so.
static std::optional<StringRef> getRawElements(LLVM::GlobalOp global) {
  Attribute value = global.getValueOrNull();
  ArrayRef<char> data;
  if (auto resource = dyn_cast_or_null<DenseResourceElementsAttr>(value))
    data = resource.getData();
  else if (auto dense = dyn_cast_or_null<DenseIntOrFPElementsAttr>(value);
           dense && !dense.isSplat() && !dense.getElementType().isInteger(1))
    data = dense.getRawData();
  if (!global.getConstant() || data.empty())
    return std::nullopt;
  return StringRef(data.data(), data.size());
}

static void makeDeclaration(LLVM::GlobalOp global) {
  global.removeValueAttr();
  global.getInitializerRegion().getBlocks().clear();
  global.setLinkage(LLVM::Linkage::External);
  global.setDsoLocal(false);
}

/// Takes large constants out of `module`, since LLVM would copy them several
/// times over.
static std::vector<Executable::Constant>
extractConstants(ModuleOp module, ArrayRef<NvprimsResource> resources) {
  constexpr size_t kMinBytes = 256;
  DenseMap<const void *, const NvprimsResource *> given;
  for (const NvprimsResource &resource : resources)
    if (llvm::isAddrAligned(llvm::Align(Executable::Constant::kAlignment),
                            resource.data))
      given[resource.data] = &resource;

  std::vector<Executable::Constant> constants;
  for (auto global : module.getOps<LLVM::GlobalOp>()) {
    std::optional<StringRef> data = getRawElements(global);
    if (!data || (data->size() < kMinBytes &&
                  !isa<DenseResourceElementsAttr>(global.getValueAttr())))
      continue;
    const NvprimsResource *resource = given.lookup(data->data());
    if (resource && resource->bytes == data->size())
      constants.push_back(
          {global.getSymName().str(), *data, resource->name, nullptr});
    else
      constants.push_back(
          Executable::Constant::copy(global.getSymName(), *data));
    makeDeclaration(global);
  }
  return constants;
}

static bool isLocal(LLVM::Linkage linkage) {
  return linkage == LLVM::Linkage::Private ||
         linkage == LLVM::Linkage::Internal;
}

/// Whether each part that uses `op` gets a copy of it.
static bool isCopiedToUsers(Operation *op) {
  if (auto function = dyn_cast<LLVM::LLVMFuncOp>(op))
    return function.isExternal() ||
           (isLocal(function.getLinkage()) && function.getAlwaysInline());
  if (auto global = dyn_cast<LLVM::GlobalOp>(op))
    return isLocal(global.getLinkage())
               ? global.getConstant()
               : !global.getValue() && !global.getInitializerBlock();
  return true;
}

static void makeExternal(Operation *op) {
  auto expose = [](auto symbol) {
    symbol.setLinkage(LLVM::Linkage::External);
    symbol.setDsoLocal(false);
  };
  if (auto function = dyn_cast<LLVM::LLVMFuncOp>(op))
    expose(function);
  else
    expose(cast<LLVM::GlobalOp>(op));
}

namespace {

/// A share of the module that one thread compiles.
struct Part {
  SmallVector<Operation *> definitions;
  size_t numOps = 0;
  OwningOpRef<ModuleOp> module;
};

} // namespace

/// The first part has the globals and the host functions, which only make calls
/// and gain nothing from optimisation. The rest have equal shares of kernels.
static std::vector<Part> assignParts(ModuleOp module, const Target &target) {
  std::vector<Part> parts(1);
  std::multimap<size_t, Operation *, std::greater<>> kernels;
  for (Operation &op : *module.getBody()) {
    if (isCopiedToUsers(&op))
      continue;
    makeExternal(&op);
    auto function = dyn_cast<LLVM::LLVMFuncOp>(op);
    if (!function || (function.getName().starts_with(abi::kFunctionPrefix) &&
                      target.kind != Target::Kind::Reference)) {
      parts[0].definitions.push_back(&op);
      continue;
    }
    size_t numOps = 0;
    op.walk([&](Operation *) { ++numOps; });
    kernels.emplace(numOps, &op);
  }
  size_t threads = module.getContext()->getNumThreads();
  parts.resize(1 + std::min(kernels.size(), 2 * threads));
  for (auto [numOps, kernel] : kernels) {
    Part &lightest = *std::ranges::min_element(std::next(parts.begin()),
                                               parts.end(), {}, &Part::numOps);
    lightest.definitions.push_back(kernel);
    lightest.numOps += numOps;
  }
  return parts;
}

/// Moves a part's definitions into its module, with what they refer to.
static void fillPart(Part &part, Location loc,
                     const DenseMap<Attribute, Operation *> &symbols) {
  part.module = ModuleOp::create(loc);
  DenseSet<Operation *> present(llvm::from_range, part.definitions);
  SmallVector<Operation *> pending = part.definitions;
  while (!pending.empty()) {
    Operation *op = pending.pop_back_val();
    if (op->getBlock())
      op->remove();
    part.module->push_back(op);
    auto require = [&](SymbolRefAttr reference) {
      Operation *symbol = symbols.lookup(reference.getRootReference());
      if (!symbol || !present.insert(symbol).second)
        return;
      if (isCopiedToUsers(symbol))
        return pending.push_back(symbol->clone());
      Operation *declaration = symbol->cloneWithoutRegions();
      if (auto global = dyn_cast<LLVM::GlobalOp>(declaration))
        makeDeclaration(global);
      declaration->removeAttr("comdat");
      part.module->push_back(declaration);
    };
    op->walk([&](Operation *user) {
      if (isa<LLVM::CallOp, LLVM::AddressOfOp, LLVM::LLVMFuncOp,
              LLVM::GlobalOp>(user))
        user->getAttrDictionary().walk(require);
    });
  }
}

static LogicalResult checkLowered(ModuleOp module) {
  Dialect *llvmDialect =
      module.getContext()->getOrLoadDialect<LLVM::LLVMDialect>();
  WalkResult result = module.walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (op == module || op->getDialect() == llvmDialect ||
        isa<UnrealizedConversionCastOp>(op))
      return WalkResult::advance();
    return WalkResult(op->emitError() << "no pass can lower '" << op->getName()
                                      << "' for this target");
  });
  return failure(result.wasInterrupted());
}

FailureOr<Executable>
nvprims::emitExecutable(ModuleOp module, const Target &target,
                        ArrayRef<NvprimsResource> resources,
                        StringRef dumpDirectory) {
  if (failed(checkLowered(module)))
    return failure();
  Executable executable;
  executable.constants = extractConstants(module, resources);

  DenseMap<Attribute, Operation *> symbols;
  for (auto symbol : module.getOps<SymbolOpInterface>())
    symbols[symbol.getNameAttr()] = symbol;
  std::vector<Part> parts = assignParts(module, target);
  for (Part &part : parts)
    fillPart(part, module.getLoc(), symbols);

  executable.objects.resize(parts.size());
  auto compilePart = [&](size_t index) {
    std::string name = index ? "kernels-" + std::to_string(index) : "host";
    llvm::LLVMContext context;
    context.setDiscardValueNames(true);
    std::unique_ptr<llvm::Module> code =
        translateModuleToLLVMIR(*parts[index].module, context, name);
    if (!code)
      return failure();
    executable.objects[index] = emitObject(
        *code, target,
        index ? llvm::CodeGenOptLevel::Default : llvm::CodeGenOptLevel::None,
        dumpDirectory.empty() ? "" : (dumpDirectory + "/" + name).str());
    return success();
  };
  if (failed(failableParallelForEachN(module.getContext(), 0, parts.size(),
                                      compilePart)))
    return failure();
  return executable;
}
