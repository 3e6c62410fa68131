//===- SharedConstants.h - One copy of equal derived weights --------------===//

#ifndef NVPRIMS_LIB_RUNTIME_CPU_SHAREDCONSTANTS_H
#define NVPRIMS_LIB_RUNTIME_CPU_SHAREDCONSTANTS_H

#include <cstdint>
#include <memory>

namespace mlir::nvprims::runtime {

/// Returns a live block with the very bytes of `memory`, or else `memory`,
/// which later calls may then return. Nothing may write to either again.
///
/// The graphs of one model fold and pack the same weights. Their contents say
/// so safely, where an address could have come to hold other weights.
std::shared_ptr<void> shareConstant(std::shared_ptr<void> memory,
                                    int64_t bytes);

} // namespace mlir::nvprims::runtime

#endif // NVPRIMS_LIB_RUNTIME_CPU_SHAREDCONSTANTS_H
