//===- Jit.cpp - Links machine code into this process ---------------------===//

#include "Jit.h"

#include "llvm/ExecutionEngine/Orc/AbsoluteSymbols.h"
#include "llvm/ExecutionEngine/Orc/ObjectFileInterface.h"
#include "llvm/ExecutionEngine/Orc/ObjectLinkingLayer.h"
#include "llvm/ExecutionEngine/Orc/SelfExecutorProcessControl.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Process.h"

#include <dlfcn.h>

using namespace llvm;
using namespace mlir::nvprims;

namespace {

/// Finds symbols in the runtime and in the libraries that it links, such as
/// libm. None of them need be in the process's global scope.
class RuntimeSymbols final : public orc::DefinitionGenerator {
public:
  Error tryToGenerate(orc::LookupState &, orc::LookupKind,
                      orc::JITDylib &library, orc::JITDylibLookupFlags,
                      const orc::SymbolLookupSet &names) override {
    static void *const runtime = [] {
      Dl_info info = {};
      dladdr(reinterpret_cast<void *>(&nvprimsErrorGetKind), &info);
      return dlopen(info.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
    }();
    orc::SymbolMap found;
    for (const auto &[name, flags] : names)
      if (void *address = dlsym(runtime, (*name).str().c_str()))
        found[name] = {orc::ExecutorAddr::fromPtr(address),
                       JITSymbolFlags::Exported};
    if (found.empty())
      return Error::success();
    return library.define(orc::absoluteSymbols(std::move(found)));
  }
};

/// Names each function in the file where `perf` looks for generated code.
class PerfMap final : public orc::ObjectLinkingLayer::Plugin {
public:
  void modifyPassConfig(orc::MaterializationResponsibility &,
                        jitlink::LinkGraph &,
                        jitlink::PassConfiguration &config) override {
    config.PostFixupPasses.push_back([](jitlink::LinkGraph &graph) {
      std::error_code error;
      raw_fd_ostream map(
          formatv("/tmp/perf-{0}.map", sys::Process::getProcessId()).str(),
          error, sys::fs::OF_Append);
      for (jitlink::Symbol *symbol : graph.defined_symbols())
        if (!error && symbol->isCallable() && symbol->hasName())
          map << formatv("{0:x-} {1:x-} {2}\n", symbol->getAddress().getValue(),
                         symbol->getSize(), *symbol->getName());
      map.flush();
      map.clear_error();
      return Error::success();
    });
  }
  Error notifyFailed(orc::MaterializationResponsibility &) override {
    return Error::success();
  }
  Error notifyRemovingResources(orc::JITDylib &, orc::ResourceKey) override {
    return Error::success();
  }
  void notifyTransferringResources(orc::JITDylib &, orc::ResourceKey,
                                   orc::ResourceKey) override {}
};

struct LoadedCode {
  explicit LoadedCode(std::unique_ptr<orc::ExecutorProcessControl> process)
      : session(std::move(process)), linker(session) {}
  ~LoadedCode() { consumeError(session.endSession()); }

  Error link(const std::vector<std::string> &objects);

  orc::ExecutionSession session;
  orc::ObjectLinkingLayer linker;
  std::vector<Executable::Constant> constants;
  StringMap<void *> addresses;
  std::string errors;
};

} // namespace

Error LoadedCode::link(const std::vector<std::string> &objects) {
  session.setErrorReporter(
      [this](Error error) { errors += toString(std::move(error)) + "\n"; });
  if (sys::Process::GetEnv("NVPRIMS_PERF_MAP"))
    linker.addPlugin(std::make_shared<PerfMap>());
  orc::JITDylib &library = session.createBareJITDylib("module");
  library.addGenerator(std::make_unique<RuntimeSymbols>());

  orc::SymbolMap data;
  for (const Executable::Constant &constant : constants) {
    addresses[constant.symbol] = const_cast<char *>(constant.data.data());
    data[session.intern(constant.symbol)] = {
        orc::ExecutorAddr::fromPtr(constant.data.data()),
        JITSymbolFlags::Exported};
  }
  if (Error error = library.define(orc::absoluteSymbols(std::move(data))))
    return error;

  orc::SymbolLookupSet names;
  for (const std::string &object : objects) {
    auto buffer = MemoryBuffer::getMemBufferCopy(object);
    auto interface = orc::getObjectFileInterface(session, *buffer);
    if (!interface)
      return interface.takeError();
    for (const auto &[name, flags] : interface->SymbolFlags)
      if (!flags.hasMaterializationSideEffectsOnly())
        names.add(name);
    if (Error error = linker.add(library, std::move(buffer), *interface))
      return error;
  }
  names.removeDuplicates();
  auto symbols = session.lookup(
      {{&library, orc::JITDylibLookupFlags::MatchAllSymbols}}, names);
  if (!symbols) {
    std::string summary = toString(symbols.takeError());
    return createStringError("cannot link the compiled code: " +
                             (errors.empty() ? summary : errors));
  }
  for (const auto &[name, symbol] : *symbols)
    addresses[*name] = symbol.getAddress().toPtr<void *>();
  return Error::success();
}

Expected<runtime::SymbolLookup>
mlir::nvprims::linkInProcess(Executable executable) {
  auto process = orc::SelfExecutorProcessControl::Create(
      nullptr, std::make_unique<orc::InPlaceTaskDispatcher>());
  if (!process)
    return process.takeError();
  auto code = std::make_shared<LoadedCode>(std::move(*process));
  code->constants = std::move(executable.constants);
  if (Error error = code->link(executable.objects))
    return error;
  return
      [code](const std::string &name) { return code->addresses.lookup(name); };
}
