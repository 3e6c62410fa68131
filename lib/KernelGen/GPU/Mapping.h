//===- Mapping.h - A schedule as launches and the code of their threads ---===//

#ifndef NVPRIMS_LIB_KERNELGEN_GPU_MAPPING_H
#define NVPRIMS_LIB_KERNELGEN_GPU_MAPPING_H

#include "KernelGen/GPU/GpuSchedule.h"
#include "KernelGen/GPU/ThreadEmitter.h"

namespace mlir::nvprims {

/// Runs a kernel as one or more *steps*, each a launch of its own function. The
/// methods that take `integers` emit host code.
class Mapping {
public:
  Mapping(const Kernel &kernel, const GpuSchedule &schedule)
      : kernel(kernel), schedule(schedule) {}
  virtual ~Mapping() = default;

  const Kernel &getKernel() const { return kernel; }
  const GpuSchedule &getSchedule() const { return schedule; }

  virtual unsigned getNumSteps() const { return 1; }
  virtual int64_t getThreadsPerBlock(unsigned step) const {
    return schedule.threadsPerBlock;
  }
  virtual Value countBlocks(unsigned step, const Integers &integers,
                            ValueRange symbols) const = 0;
  /// The bytes of each buffer through which the steps talk.
  virtual SmallVector<Value> getScratchBytes(const Integers &integers,
                                             ValueRange symbols) const {
    return {};
  }
  virtual void emit(unsigned step, ThreadEmitter &emitter) const = 0;

protected:
  const Kernel &kernel;
  GpuSchedule schedule;
};

/// The code of a kernel for launches that have made sure of `guarantees`.
struct Variant {
  std::unique_ptr<Mapping> mapping;
  LaunchGuarantees guarantees;
  /// One for each step.
  SmallVector<SymbolRefAttr> functions = {};
};

/// Fills a function that runs the launches `members` in one grid. For each, it
/// takes the buffers, the symbols and the number of its first block.
void emitSharedGrid(gpu::GPUFuncOp function, ArrayRef<Variant *> members);

std::unique_ptr<Mapping> mapPointwise(const Kernel &, const GpuSchedule &);
std::unique_ptr<Mapping> mapTranspose(const Kernel &, const GpuSchedule &);
std::unique_ptr<Mapping> mapSerial(const Kernel &, const GpuSchedule &);
/// For a scan whose row has a team.
std::unique_ptr<Mapping> mapScan(const Kernel &, const GpuSchedule &);
/// For a scatter that is split.
std::unique_ptr<Mapping> mapScatter(const Kernel &, const GpuSchedule &);
/// For rows, columns and both.
std::unique_ptr<Mapping> mapReduction(const Kernel &, const GpuSchedule &);

} // namespace mlir::nvprims

#endif // NVPRIMS_LIB_KERNELGEN_GPU_MAPPING_H
