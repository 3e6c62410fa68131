//===- SimulatedGrid.h - Runs and checks the threads of one launch --------===//

#ifndef NVPRIMS_LIB_RUNTIME_CUDA_SIMULATEDGRID_H
#define NVPRIMS_LIB_RUNTIME_CUDA_SIMULATEDGRID_H

#include "ABI/CudaImage.h"

#include <span>

namespace mlir::nvprims::runtime::cuda {

struct MemoryRange {
  uint64_t begin, end;
};

struct LaunchShape {
  int64_t blocks, threadsPerBlock, dynamicSharedBytes;
};

/// Runs the blocks in turn, and stops at the first thing that a GPU would
/// refuse or get wrong. Returns a description of that, or else "". `seed` picks
/// the order of the blocks and of each block's threads.
std::string runGrid(const abi::SimulatedKernel &kernel, void **parameters,
                    LaunchShape shape, std::span<const MemoryRange> memory,
                    uint64_t seed);

} // namespace mlir::nvprims::runtime::cuda

#endif // NVPRIMS_LIB_RUNTIME_CUDA_SIMULATEDGRID_H
