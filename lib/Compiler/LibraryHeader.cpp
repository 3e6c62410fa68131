//===- LibraryHeader.cpp - The C header of a compiled library -------------===//

#include "LibraryHeader.h"

#include "Runtime/Tensor.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

namespace nv = mlir::nvprims;
using namespace llvm;

std::string nv::makeIdentifier(StringRef name) {
  std::string identifier = name.empty() || isDigit(name[0]) ? "_" : "";
  for (char c : name)
    identifier += isAlnum(c) ? c : '_';
  return identifier;
}

static void printFunction(raw_ostream &os,
                          const nv::abi::FunctionInfo &function,
                          StringRef stem) {
  auto describe = [](const nv::abi::ValueInfo &value) {
    return nv::runtime::describeType(nv::runtime::getStaticTensor(value));
  };
  os << "\n/* Calls nvprimsInstanceRun.\n";
  for (auto [i, value] : enumerate(function.arguments))
    os << formatv("   arguments[{0}]: {1}\n", i, describe(value));
  for (auto [i, value] : enumerate(function.results))
    os << formatv("   results[{0}]: {1}\n", i, describe(value));
  os << formatv("*/\nstatic inline NvprimsError *{0}_{1}(\n"
                "    NvprimsInstance *instance, const NvprimsTensor "
                "*arguments,\n    NvprimsTensor *results) {{\n"
                "  return nvprimsInstanceRun(instance, \"",
                stem, nv::makeIdentifier(function.name));
  os.write_escaped(function.name);
  os << formatv("\", arguments, {0}, results, {1}, NULL);\n}\n",
                function.arguments.size(), function.results.size());
}

void nv::printHeader(raw_ostream &os, const nv::abi::ModuleInfo &info,
                     const nv::Target &target, StringRef stem) {
  os << formatv("/* Written by nvprims for {0}, with ABI version {1}. */\n\n"
                "#ifndef {2}_NVPRIMS_H\n#define {2}_NVPRIMS_H\n\n"
                "#include <nvprims-c/Runtime.h>\n\n"
                "#ifdef __cplusplus\nextern \"C\" {{\n#endif\n\n"
                "/* For nvprimsModuleOpen. */\n"
                "extern const NvprimsLibrary {3}_library;\n",
                target.kind == nv::Target::Kind::Cuda ? "CUDA" : target.cpu,
                nv::abi::kVersion, stem.upper(), stem);
  for (const nv::abi::FunctionInfo &function : info.functions)
    printFunction(os, function, stem);
  os << "\n#ifdef __cplusplus\n}\n#endif\n\n#endif\n";
}
