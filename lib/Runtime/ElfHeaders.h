//===- ElfHeaders.h - Checks a file before dlopen sees it -----------------===//

#ifndef NVPRIMS_LIB_RUNTIME_ELFHEADERS_H
#define NVPRIMS_LIB_RUNTIME_ELFHEADERS_H

#include <cstdint>
#include <cstring>
#include <elf.h>
#include <istream>

namespace mlir::nvprims::runtime {

/// Returns what is wrong with a shared library of `size` bytes, or null. dlopen
/// would fault on the missing pages of one that is cut short.
inline const char *findElfProblem(std::istream &file, uint64_t size) {
  auto read = [&](auto &record, uint64_t offset) {
    file.seekg(static_cast<std::streamoff>(offset));
    return file.read(reinterpret_cast<char *>(&record), sizeof record).good();
  };
  Elf64_Ehdr header = {};
  bool isWhole = read(header, 0);
  if (std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
    return "it is not a shared library";
  for (uint64_t i = 0; isWhole && i < header.e_phnum; ++i) {
    Elf64_Phdr segment;
    uint64_t offset = header.e_phoff + i * sizeof segment;
    isWhole = offset <= size && read(segment, offset) &&
              segment.p_offset <= size &&
              segment.p_filesz <= size - segment.p_offset;
  }
  return isWhole ? nullptr : "it is cut short";
}

} // namespace mlir::nvprims::runtime

#endif // NVPRIMS_LIB_RUNTIME_ELFHEADERS_H
