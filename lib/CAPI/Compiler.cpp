//===- Compiler.cpp - C API for compiling MLIR into modules ---------------===//

#include "Dialect/NVPrims/IR/Tags.h"
#include "Driver/Cache.h"
#include "Driver/Compilation.h"
#include "Driver/Jit.h"
#include "Driver/SharedLibrary.h"
#include "Explain/Explanation.h"
#include "Frontend.h"
#include "Runtime/Module.h"
#include "Runtime/Profile.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/FormatVariadic.h"

#include <cfenv>
#include <cstring>

using namespace mlir;
using namespace mlir::nvprims;

static NvprimsError *toCError(llvm::Error error) {
  NvprimsError *result = nullptr;
  llvm::handleAllErrors(std::move(error), [&](llvm::ErrorInfoBase &info) {
    std::error_code code = info.convertToErrorCode();
    NvprimsErrorKind kind = NvprimsErrorInvalidArgument;
    if (code == llvm::inconvertibleErrorCode())
      kind = NvprimsErrorCompilation;
    else if (code == std::errc::not_enough_memory)
      kind = NvprimsErrorOutOfMemory;
    if (!result)
      result = new NvprimsError{kind, info.message()};
  });
  return result;
}

static const NvprimsCompileOptions &
orDefault(const NvprimsCompileOptions *options) {
  static const NvprimsCompileOptions defaults = {};
  return options ? *options : defaults;
}

static llvm::Error checkPointers(const char *source, const void *output,
                                 const NvprimsCompileOptions &options) {
  auto isNull = [](const NvprimsResource &resource) {
    return !resource.name || (resource.bytes && !resource.data);
  };
  if (!source || !output || (options.numResources && !options.resources) ||
      llvm::any_of(ArrayRef(options.resources, options.numResources), isNull))
    return llvm::createStringError(std::errc::invalid_argument,
                                   "the compiler was given a null pointer");
  return llvm::Error::success();
}

static llvm::Expected<Executable> compile(StringRef source,
                                          const NvprimsCompileOptions &options,
                                          const Target &target,
                                          Report &report) {
  // Whoever asks for dumps wants to see the compiler run.
  std::optional<CacheEntry> entry;
  if (!StringRef(options.cacheDirectory).empty() &&
      StringRef(std::getenv("NVPRIMS_DUMP_DIR")).empty()) {
    entry.emplace(source, options, target, nvprimsGetVersion());
    std::optional<Executable> cached = entry->load();
    report.endStage("cache");
    if (cached)
      return std::move(*cached);
  }
  Compilation compilation(options, report);
  if (llvm::Error error = compilation.parse(source))
    return error;
  llvm::Expected<Executable> executable = compilation.compile(target);
  if (executable && entry)
    entry->store(*executable);
  return executable;
}

/// Constants must fold alike whatever the caller's floating-point mode, such as
/// flushing denormals. The result restores that mode.
static auto useDefaultFloatingPoint() {
  std::fenv_t callers;
  std::fegetenv(&callers);
  std::fesetenv(FE_DFL_ENV);
  return llvm::scope_exit([callers] { std::fesetenv(&callers); });
}

/// Compiles `source`, and has `finish` fill in `output`.
static NvprimsError *
compileAnd(const char *source, size_t size,
           const NvprimsCompileOptions *givenOptions, const void *output,
           function_ref<NvprimsError *(Executable &, const Target &, Report &)>
               finish) {
  const NvprimsCompileOptions &options = orDefault(givenOptions);
  if (llvm::Error error = checkPointers(source, output, options))
    return toCError(std::move(error));
  auto mode = useDefaultFloatingPoint();
  Report report;
  llvm::Expected<Target> target = Target::get(options.target, options.chip);
  if (!target)
    return toCError(target.takeError());
  llvm::Expected<Executable> executable =
      compile({source, size}, options, *target, report);
  if (!executable)
    return toCError(executable.takeError());
  return finish(*executable, *target, report);
}

NvprimsError *nvprimsCompile(const char *source, size_t size,
                             const NvprimsCompileOptions *options,
                             NvprimsModule **module) {
  auto link = [&](Executable &code, const Target &, Report &report) {
    llvm::Expected<runtime::SymbolLookup> lookup =
        linkInProcess(std::move(code));
    if (!lookup)
      return toCError(lookup.takeError());
    report.endStage("link");
    return runtime::createModule(std::move(*lookup), report.toJson(), module);
  };
  return compileAnd(source, size, options, module, link);
}

NvprimsError *nvprimsCompileToLibrary(const char *source, size_t size,
                                      const NvprimsCompileOptions *options,
                                      const char *path) {
  auto write = [&](Executable &code, const Target &target, Report &) {
    return toCError(
        writeSharedLibrary(code, target, path, orDefault(options).sourceName));
  };
  return compileAnd(source, size, options, path, write);
}

static char *toOutput(const std::string &text) {
  char *output = new char[text.size() + 1];
  std::memcpy(output, text.c_str(), text.size() + 1);
  return output;
}

NvprimsError *nvprimsTransform(const char *source, size_t size,
                               const NvprimsCompileOptions *options,
                               const char *pipeline, char **output) {
  auto mode = useDefaultFloatingPoint();
  Report report;
  Compilation compilation(orDefault(options), report);
  if (llvm::Error error = compilation.parse({source, size}))
    return toCError(std::move(error));
  if (llvm::Error error = compilation.runPipeline(pipeline))
    return toCError(std::move(error));

  std::string text;
  llvm::raw_string_ostream stream(text);
  compilation.getModule().print(stream, OpPrintingFlags().assumeVerified());
  *output = toOutput(text);
  return nullptr;
}

/// Moves `function` into a module like its own, and prints that.
static std::string printAlone(func::FuncOp function) {
  OwningOpRef<ModuleOp> alone = ModuleOp::create(function.getLoc());
  (*alone)->setAttrs(function->getParentOp()->getAttrDictionary());
  function->moveBefore(alone->getBody(), alone->getBody()->end());
  function.setName("main");
  std::string text;
  llvm::raw_string_ostream stream(text);
  alone->print(stream, OpPrintingFlags().assumeVerified().enableDebugInfo());
  return text;
}

NvprimsError *nvprimsPartition(const char *source, size_t size,
                               const NvprimsCompileOptions *options,
                               double memoryBudget, char **json) {
  auto mode = useDefaultFloatingPoint();
  Report report;
  Compilation compilation(orDefault(options), report);
  if (llvm::Error error = compilation.parse({source, size}))
    return toCError(std::move(error));
  if (llvm::Error error = compilation.runPipeline(
          llvm::formatv("nvprims-partition-pipeline{{memory-budget={0:f17}}",
                        memoryBudget)
              .str()))
    return toCError(std::move(error));

  SymbolTable functions(compilation.getModule());
  auto forward = functions.lookup<func::FuncOp>("main_forward");
  auto backward = functions.lookup<func::FuncOp>("main_backward");
  if (!forward || !backward)
    return toCError(
        llvm::createStringError("the module has no joint function main"));
  auto sources = backward->getAttrOfType<DenseI64ArrayAttr>(kSourcesAttrName);
  llvm::json::Object halves{
      {"sources", llvm::json::Array(sources.asArrayRef())},
      {"forward", printAlone(forward)},
      {"backward", printAlone(backward)}};
  *json = toOutput(llvm::formatv("{0}", llvm::json::Value(std::move(halves))));
  return nullptr;
}

static NvprimsError *addTimes(Explanation &explanation,
                              runtime::Module &module) {
  std::vector<double> profile = runtime::getProfile(module);
  std::map<int64_t, double> floors;
  for (Explanation::Function &function : explanation.functions) {
    for (Explanation::Step &step : function.steps) {
      for (size_t id : step.timedAs)
        step.seconds += id < profile.size() ? profile[id] : 0;
      int64_t bytes = step.bytes.value_or(0) + step.joinedBytes;
      if (step.seconds == 0 || bytes == 0)
        continue;
      auto [floor, isNew] = floors.try_emplace(bytes);
      if (isNew)
        if (auto *error = runtime::timeCopy(module, bytes, floor->second))
          return error;
      step.floorSeconds = floor->second;
    }
  }
  return nullptr;
}

NvprimsError *nvprimsExplain(const char *source, size_t size,
                             const NvprimsCompileOptions *givenOptions,
                             const NvprimsModule *profiled, char **text,
                             char **svg) {
  const NvprimsCompileOptions &options = orDefault(givenOptions);
  llvm::Expected<Target> target = Target::get(options.target, options.chip);
  if (!target)
    return toCError(target.takeError());
  if (target->kind == Target::Kind::Reference)
    return toCError(llvm::createStringError(
        std::errc::invalid_argument,
        "the reference target has no kernels to explain"));

  Report report;
  Explanation explanation;
  Compilation compilation(options, report);
  if (llvm::Error error = compilation.parse({source, size}))
    return toCError(std::move(error));
  if (llvm::Error error =
          compilation.compile(*target, &explanation).takeError())
    return toCError(std::move(error));
  explanation.stages.insert(explanation.stages.begin(),
                            {"parse", report.getSeconds("parse"), ""});
  explanation.stages.push_back(
      {"machine code", report.getSeconds("machine code"), ""});

  if (profiled)
    if (NvprimsError *error = addTimes(explanation, *profiled->module))
      return error;
  explanation.finish();

  std::string asText, asSvg;
  llvm::raw_string_ostream textStream(asText), svgStream(asSvg);
  explanation.printText(textStream);
  explanation.printSvg(svgStream);
  *text = toOutput(asText);
  *svg = toOutput(asSvg);
  return nullptr;
}

void nvprimsOutputFree(char *output) { delete[] output; }
