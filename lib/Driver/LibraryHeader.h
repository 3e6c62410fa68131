//===- LibraryHeader.h - The C header of a compiled library ---------------===//

#ifndef NVPRIMS_LIB_DRIVER_LIBRARYHEADER_H
#define NVPRIMS_LIB_DRIVER_LIBRARYHEADER_H

#include "ABI/ABI.h"
#include "Targets.h"

namespace mlir::nvprims {

/// Returns `name` with an underscore for whatever C does not allow in one.
std::string makeIdentifier(StringRef name);

/// Prints declarations that each start with the identifier `stem`.
void printHeader(raw_ostream &os, const abi::ModuleInfo &info,
                 const Target &target, StringRef stem);

} // namespace mlir::nvprims

#endif // NVPRIMS_LIB_DRIVER_LIBRARYHEADER_H
