//===- CudaImage.h - How a compiled module holds its GPU kernels ----------===//

#ifndef NVPRIMS_LIB_ABI_CUDAIMAGE_H
#define NVPRIMS_LIB_ABI_CUDAIMAGE_H

#include "ABI/ABI.h"

namespace mlir::nvprims::abi {

/// The global of a `cuda` module: a CudaImage, then its cubin, then its PTX.
inline constexpr std::string_view kCudaImageSymbol = "nvprims_cuda_image";

struct CudaImage {
  /// Zero where the driver is to compile the PTX.
  int64_t cubinBytes;
  /// Counts the null character at the end.
  int64_t ptxBytes;
};

/// The global of a `cuda-sim` module: SimulatedKernels, up to a null name.
inline constexpr std::string_view kSimulatedImageSymbol =
    "nvprims_simulated_image";

/// All that a simulated kernel sees of the hardware. Each member is 8 bytes.
struct SimulatedThread {
  /// `FromData` marks an address that depends on a load. The bits from
  /// kSiteShift on tell the kernel's accesses apart.
  enum Access : int64_t {
    Read = 0,
    Write = 1,
    Shared = 2,
    Atomic = 4,
    FromData = 8
  };
  static constexpr int kSiteShift = 8;
  enum Shuffle : int64_t { Up, Down, Butterfly, Index };
  enum ClusterStep : int64_t { Arrive, ArriveRelaxed, Wait };
  /// An address in the shared memory of a cluster's block has that block's
  /// rank, plus one, from this bit on.
  static constexpr int kPeerShift = 32;

  int64_t threadId, blockId, threadsPerBlock, blocks;
  /// Checks an access, and returns the host's address for it. An address in
  /// shared memory is an offset.
  void *(*access)(SimulatedThread *, int64_t address, int64_t bytes,
                  int64_t alignment, int64_t flags);
  /// `site` tells the kernel's barriers and shuffles apart.
  void (*barrier)(SimulatedThread *, int64_t site);
  /// The operands are those of PTX's `shfl.sync`.
  uint32_t (*shuffle)(SimulatedThread *, int64_t site, int64_t mode,
                      uint32_t members, uint32_t value, uint32_t lane,
                      uint32_t clamp);
  void (*clusterBarrier)(SimulatedThread *, int64_t site, int64_t step);
  /// PTX's `cp.async`, with its `commit_group` and `wait_group`. `from` is what
  /// `access` gave.
  void (*copyAsync)(SimulatedThread *, int64_t to, const void *from,
                    int64_t bytes);
  void (*commitCopies)(SimulatedThread *);
  void (*awaitCopies)(SimulatedThread *, int64_t groupsLeft);
};

struct SimulatedKernel {
  const char *name;
  /// Runs one thread. `parameters` is as for cuLaunchKernel.
  void (*entry)(SimulatedThread *thread, void **parameters);
  int64_t numParameters;
  /// Its static shared memory. The dynamic part follows that.
  int64_t sharedBytes;
  /// The bound that the kernel was compiled with.
  int64_t maxThreadsPerBlock;
  /// Nonzero if it has a barrier or a shuffle.
  int32_t synchronizes;
  /// Zero if it has no clusters.
  int32_t blocksPerCluster;
};

} // namespace mlir::nvprims::abi

#endif // NVPRIMS_LIB_ABI_CUDAIMAGE_H
