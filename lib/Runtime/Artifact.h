//===- Artifact.h - What a compiled library says of itself ----------------===//

#ifndef NVPRIMS_LIB_RUNTIME_ARTIFACT_H
#define NVPRIMS_LIB_RUNTIME_ARTIFACT_H

#include <array>
#include <cstdint>
#include <string_view>

/// The one thing that a library from nvprims-compile exports. Later versions
/// keep `magic` and `version` where they are.
struct NvprimsLibrary {
  struct Symbol {
    const char *name;
    void *address;
  };
  uint64_t magic;
  /// abi::kVersion.
  int64_t version;
  /// The CPU that it was compiled for.
  const char *cpu;
  /// The names in kCpuFeatures that it needs, each followed by a comma.
  const char *features;
  int64_t numSymbols;
  const Symbol *symbols;
};

namespace mlir::nvprims::runtime {

/// "nvprims" and a zero.
inline constexpr uint64_t kLibraryMagic = 0x00736d697270766e;
inline constexpr std::string_view kLibrarySymbol = "nvprims_library";

/// An extension that generated code may use, and where CPUID reports it.
struct CpuFeature {
  enum Register { Eax, Ebx, Ecx, Edx };
  /// The bits of XCR0 that say that the system saves these registers.
  enum State { None = 0, Ymm = 0x6, Zmm = 0xe6 };

  /// As LLVM spells it.
  std::string_view name;
  unsigned leaf, subleaf;
  Register where;
  int bit;
  State state;
};

inline constexpr auto kCpuFeatures = [] {
  using enum CpuFeature::Register;
  using enum CpuFeature::State;
  constexpr unsigned kAmd = 0x80000001;
  return std::to_array<CpuFeature>({
      {"sse3", 1, 0, Ecx, 0, None},
      {"ssse3", 1, 0, Ecx, 9, None},
      {"fma", 1, 0, Ecx, 12, Ymm},
      {"sse4.1", 1, 0, Ecx, 19, None},
      {"sse4.2", 1, 0, Ecx, 20, None},
      {"movbe", 1, 0, Ecx, 22, None},
      {"popcnt", 1, 0, Ecx, 23, None},
      {"avx", 1, 0, Ecx, 28, Ymm},
      {"f16c", 1, 0, Ecx, 29, Ymm},
      {"bmi", 7, 0, Ebx, 3, None},
      {"avx2", 7, 0, Ebx, 5, Ymm},
      {"bmi2", 7, 0, Ebx, 8, None},
      {"avx512f", 7, 0, Ebx, 16, Zmm},
      {"avx512dq", 7, 0, Ebx, 17, Zmm},
      {"avx512ifma", 7, 0, Ebx, 21, Zmm},
      {"avx512cd", 7, 0, Ebx, 28, Zmm},
      {"avx512bw", 7, 0, Ebx, 30, Zmm},
      {"avx512vl", 7, 0, Ebx, 31, Zmm},
      {"avx512vbmi", 7, 0, Ecx, 1, Zmm},
      {"avx512vbmi2", 7, 0, Ecx, 6, Zmm},
      {"gfni", 7, 0, Ecx, 8, None},
      {"avx512vnni", 7, 0, Ecx, 11, Zmm},
      {"avx512bitalg", 7, 0, Ecx, 12, Zmm},
      {"avx512vpopcntdq", 7, 0, Ecx, 14, Zmm},
      {"avx512fp16", 7, 0, Edx, 23, Zmm},
      {"avxvnni", 7, 1, Eax, 4, Ymm},
      {"avx512bf16", 7, 1, Eax, 5, Zmm},
      {"avxifma", 7, 1, Eax, 23, Ymm},
      {"avxneconvert", 7, 1, Edx, 5, Ymm},
      {"lzcnt", kAmd, 0, Ecx, 5, None},
      {"sse4a", kAmd, 0, Ecx, 6, None},
      {"xop", kAmd, 0, Ecx, 11, Ymm},
      {"fma4", kAmd, 0, Ecx, 16, Ymm},
      {"tbm", kAmd, 0, Ecx, 21, None},
  });
}();

} // namespace mlir::nvprims::runtime

#endif // NVPRIMS_LIB_RUNTIME_ARTIFACT_H
