//===- nvprims-compile.cpp - Compiles a program to a shared library -------===//

#include "nvprims-c/Compiler.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/MemoryBuffer.h"

using namespace llvm;

static cl::OptionCategory category("nvprims-compile options");
static cl::opt<std::string> input(cl::Positional, cl::init("-"),
                                  cl::desc("<file.mlir>"), cl::cat(category));
static cl::opt<std::string>
    output("o", cl::Required, cl::value_desc("library.so"), cl::cat(category),
           cl::desc("The library to write. Its header goes beside it"));
static cl::opt<std::string>
    target("target", cl::init("cpu"), cl::cat(category),
           cl::desc("cpu, cuda, cuda-sim or reference"));
static cl::opt<std::string>
    chip("chip", cl::cat(category),
         cl::desc("A GPU such as sm_90, or a CPU such as x86-64-v3 (default: "
                  "this machine's CPU)"));

int main(int argc, char **argv) {
  InitLLVM init(argc, argv);
  cl::HideUnrelatedOptions(category);
  cl::SetVersionPrinter(
      [](raw_ostream &os) { os << "nvprims " << nvprimsGetVersion() << "\n"; });
  cl::ParseCommandLineOptions(
      argc, argv, "Compiles a program to a shared library and a C header\n");

  auto file = MemoryBuffer::getFileOrSTDIN(input);
  if (!file) {
    errs() << "error: cannot read '" << input
           << "': " << file.getError().message() << "\n";
    return 1;
  }
  NvprimsCompileOptions options = {};
  options.target = target.c_str();
  options.chip = chip.c_str();
  options.sourceName = input == "-" ? "<stdin>" : input.c_str();
  NvprimsError *error = nvprimsCompileToLibrary((*file)->getBufferStart(),
                                                (*file)->getBufferSize(),
                                                &options, output.c_str());
  if (!error)
    return 0;
  StringRef message = nvprimsErrorGetMessage(error);
  errs() << (message.contains("error: ") ? "" : "error: ") << message << "\n";
  nvprimsErrorDestroy(error);
  return 1;
}
