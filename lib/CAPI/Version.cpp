//===- Version.cpp - Tells this build from every other --------------------===//

#include "nvprims-c/Compiler.h"
#include "llvm/ADT/StringExtras.h"

#include <link.h>

using llvm::ArrayRef;
using llvm::StringRef;

/// Returns the hash that the linker took of this library.
static std::string getBuildId() {
  std::string id;
  auto visit = [](dl_phdr_info *library, size_t, void *result) -> int {
    ArrayRef segments(library->dlpi_phdr, library->dlpi_phnum);
    auto self = reinterpret_cast<uintptr_t>(&getBuildId) - library->dlpi_addr;
    if (llvm::none_of(segments, [&](const ElfW(Phdr) & segment) {
          return self - segment.p_vaddr < segment.p_memsz;
        }))
      return 0;
    for (const ElfW(Phdr) &segment : segments) {
      auto *at =
          reinterpret_cast<const char *>(library->dlpi_addr + segment.p_vaddr);
      for (const char *end = at + segment.p_memsz;
           segment.p_type == PT_NOTE && at < end;) {
        auto *note = reinterpret_cast<const ElfW(Nhdr) *>(at);
        at += sizeof *note + llvm::alignTo(note->n_namesz, 4);
        if (note->n_type == NT_GNU_BUILD_ID)
          *static_cast<std::string *>(result) =
              llvm::toHex(StringRef(at, note->n_descsz), /*LowerCase=*/true);
        at += llvm::alignTo(note->n_descsz, 4);
      }
    }
    return 1;
  };
  dl_iterate_phdr(visit, &id);
  return id;
}

const char *nvprimsGetVersion() {
  static const std::string version = NVPRIMS_VERSION "+" + getBuildId();
  return version.c_str();
}
