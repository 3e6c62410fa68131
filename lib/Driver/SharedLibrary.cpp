//===- SharedLibrary.cpp - Writes machine code as a library and a header --===//

#include "SharedLibrary.h"

#include "Jit.h"
#include "LibraryHeader.h"
#include "ObjectCode.h"
#include "OutputFile.h"
#include "Runtime/Artifact.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/Module.h"
#include "llvm/MC/MCSubtargetInfo.h"
#include "llvm/Object/ObjectFile.h"
#include "llvm/Support/Endian.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Program.h"
#include "llvm/Target/TargetMachine.h"

#include <dlfcn.h>
#include <link.h>

namespace nv = mlir::nvprims;
using namespace llvm;
using nv::Executable;

/// Returns the symbols of `executable` that the runtime may look up.
static Expected<std::vector<std::string>>
findSymbols(const Executable &executable) {
  std::vector<std::string> names;
  for (const std::string &bytes : executable.objects) {
    auto file = object::ObjectFile::createObjectFile({bytes, "object"});
    if (!file)
      return file.takeError();
    for (const object::SymbolRef &symbol : (*file)->symbols()) {
      uint32_t flags = cantFail(symbol.getFlags());
      StringRef name = cantFail(symbol.getName());
      if (flags & object::SymbolRef::SF_Global &&
          !(flags & object::SymbolRef::SF_Undefined) &&
          name.starts_with("nvprims_"))
        names.push_back(name.str());
    }
  }
  for (const Executable::Constant &constant : executable.constants)
    names.push_back(constant.symbol);
  return names;
}

static std::string getNeededFeatures(const nv::Target &target) {
  auto machine = target.createMachine(CodeGenOptLevel::None);
  std::string names;
  for (const nv::runtime::CpuFeature &feature : nv::runtime::kCpuFeatures)
    if (machine->getMCSubtargetInfo()->checkFeatures("+" +
                                                     std::string(feature.name)))
      names.append(feature.name).append(",");
  return names;
}

/// Returns an object with the constants, and with the NvprimsLibrary under both
/// its fixed name and `ownName`.
static std::string emitData(const Executable &executable,
                            const nv::Target &target,
                            ArrayRef<std::string> symbols, StringRef ownName) {
  LLVMContext context;
  Module module("data", context);
  IRBuilder<> builder(context);
  auto define = [&](Constant *value, StringRef name = "") {
    return new GlobalVariable(module, value->getType(), /*isConstant=*/true,
                              name.empty() ? GlobalValue::PrivateLinkage
                                           : GlobalValue::ExternalLinkage,
                              value, name);
  };
  auto defineString = [&](StringRef text) {
    return define(ConstantDataArray::getString(context, text));
  };
  for (const Executable::Constant &constant : executable.constants)
    define(ConstantDataArray::getString(context, constant.data, false),
           constant.symbol)
        ->setAlignment(Align(Executable::Constant::kAlignment));

  SmallVector<Constant *> table;
  for (const std::string &name : symbols)
    table.append({defineString(name),
                  module.getOrInsertGlobal(name, builder.getInt8Ty())});
  GlobalVariable *library =
      define(ConstantStruct::getAnon(
                 {builder.getInt64(nv::runtime::kLibraryMagic),
                  builder.getInt64(nv::abi::kVersion), defineString(target.cpu),
                  defineString(getNeededFeatures(target)),
                  builder.getInt64(symbols.size()),
                  define(ConstantStruct::getAnon(context, table))}),
             nv::runtime::kLibrarySymbol);
  if (ownName != library->getName())
    GlobalAlias::create(ownName, library);
  return nv::emitObject(module, target, CodeGenOptLevel::None, "");
}

/// Reads the description from a copy of the code that is linked but never run.
static Expected<nv::abi::ModuleInfo> readInfo(const Executable &executable) {
  Executable view = {executable.objects, {}};
  for (const Executable::Constant &constant : executable.constants)
    view.constants.push_back({constant.symbol, constant.data, "", nullptr});
  auto lookup = nv::linkInProcess(std::move(view));
  if (!lookup)
    return lookup.takeError();
  auto *bytes =
      static_cast<const char *>((*lookup)(std::string(nv::abi::kInfoSymbol)));
  std::optional<nv::abi::ModuleInfo> info;
  if (bytes)
    info = nv::abi::ModuleInfo::deserialize(
        {bytes + sizeof(uint64_t), support::endian::read64le(bytes)});
  if (!info)
    return createStringError("the compiled code has no description");
  for (const nv::abi::CallInfo &call : info->calls)
    if (call.kind == nv::abi::CallInfo::Kind::Extern)
      return createStringError(
          call.location + ": error: a library cannot hold '" + call.target +
          "', which only a host framework can run");
  return std::move(*info);
}

/// Returns the path of a library that this process has loaded.
static StringRef getLoadedPath(const char *name) {
  link_map *map = nullptr;
  if (void *handle = dlopen(name, RTLD_LAZY | RTLD_NOLOAD)) {
    dlinfo(handle, RTLD_DI_LINKMAP, static_cast<void *>(&map));
    dlclose(handle);
  }
  return map ? map->l_name : name;
}

/// Links `objects` into `scratch`/library.
static Error link(ArrayRef<std::string> objects, StringRef exported,
                  StringRef soname, const std::string &scratch) {
  ErrorOr<std::string> linker = std::errc::no_such_file_or_directory;
  for (StringRef name : {"ld.lld-22", "ld.lld", "ld"})
    if (!linker)
      linker = sys::findProgramByName(name);
  if (!linker)
    return createStringError(
        linker.getError(),
        "writing a library needs a linker on PATH; install lld or binutils");

  std::string script = scratch + "/exports", log = scratch + "/log";
  if (Error error =
          nv::writeFile(script, formatv("{{ global: {0}; {1}; local: *; };",
                                        exported, nv::runtime::kLibrarySymbol)
                                    .str()))
    return error;
  std::vector<std::string> command = {*linker,
                                      "-shared",
                                      "-z",
                                      "noexecstack",
                                      "-rpath=$ORIGIN",
                                      ("-soname=" + soname).str(),
                                      "--version-script=" + script,
                                      "-o",
                                      scratch + "/library"};
  for (auto [i, object] : enumerate(objects))
    if (Error error = nv::writeFile(
            command.emplace_back(formatv("{0}/{1}.o", scratch, i)), object))
      return error;
  for (const char *name : {"libNVPrimsRuntime.so", "libm.so.6", "libc.so.6"})
    command.push_back(getLoadedPath(name).str());

  if (sys::ExecuteAndWait(*linker, to_vector_of<StringRef>(command),
                          std::nullopt, {{""}, {log}, {log}}) == 0)
    return Error::success();
  auto output = MemoryBuffer::getFile(log);
  return createStringError(
      *linker + " failed: " + (output ? (*output)->getBuffer() : ""));
}

Error nv::writeSharedLibrary(const Executable &executable, const Target &target,
                             StringRef path, StringRef source) {
  SmallString<128> headerPath = path, scratch;
  sys::path::replace_extension(headerPath, "h");
  if (headerPath == path || sys::fs::is_directory(path))
    return createStringError(std::make_error_code(std::errc::invalid_argument),
                             "'" + path + "' cannot name a library");
  for (StringRef output : {path, headerPath.str()})
    if (Error error = checkIsNotSource(output, source))
      return error;
  auto info = readInfo(executable);
  if (!info)
    return info.takeError();
  auto symbols = findSymbols(executable);
  if (!symbols)
    return symbols.takeError();

  if (std::error_code error =
          sys::fs::createUniqueDirectory("nvprims", scratch))
    return createFileError("a temporary folder", error);
  scope_exit cleanUp(
      [&] { std::ignore = sys::fs::remove_directories(scratch); });

  std::string stem = nv::makeIdentifier(sys::path::stem(path));
  std::vector<std::string> objects = executable.objects;
  objects.push_back(emitData(executable, target, *symbols, stem + "_library"));
  if (Error error = link(objects, stem + "_library", sys::path::filename(path),
                         scratch.str().str()))
    return error;
  auto library = MemoryBuffer::getFile(scratch + "/library");
  if (!library)
    return createFileError(scratch, library.getError());
  if (Error error = writeFile(path, (*library)->getBuffer()))
    return error;
  // A pipe or a device has no place for a header beside it.
  if (!sys::fs::is_regular_file(path))
    return Error::success();
  return writeFile(headerPath, [&](raw_ostream &os) {
    printHeader(os, *info, target, stem);
  });
}
