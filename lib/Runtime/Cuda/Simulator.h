//===- Simulator.h - A CUDA driver that runs kernels on the host ----------===//

#ifndef NVPRIMS_LIB_RUNTIME_CUDA_SIMULATOR_H
#define NVPRIMS_LIB_RUNTIME_CUDA_SIMULATOR_H

#include "Driver.h"
#include "SimulatedGrid.h"

namespace mlir::nvprims::runtime::cuda {

/// Its images are arrays of abi::SimulatedKernel, and its memory is the host's.
/// Work runs on the calling thread, when its SimulatedStream says.
const Driver &getSimulator();

/// Lets this thread's next launch use `memory`, besides what was allocated
/// through the simulator.
void lendToSimulator(std::span<const MemoryRange> memory);

} // namespace mlir::nvprims::runtime::cuda

#endif // NVPRIMS_LIB_RUNTIME_CUDA_SIMULATOR_H
