//===- Compiler.h - C API for compiling MLIR into modules ---------*- C -*-===//
//
// libnvprims implements this file. Several threads may compile at once.
//
//===----------------------------------------------------------------------===//

#ifndef NVPRIMS_C_COMPILER_H
#define NVPRIMS_C_COMPILER_H

#include "nvprims-c/Runtime.h"

#ifdef __cplusplus
extern "C" {
#endif

/// The elements of `dense_resource<name>`, row-major. They may be used in
/// place, so they must stay as they are while the module or an instance lives.
typedef struct NvprimsResource {
  const char *name;
  const void *data;
  size_t bytes;
} NvprimsResource;

/// All zeros compiles for this machine's CPU.
typedef struct NvprimsCompileOptions {
  /// "cpu", "cuda", "cuda-sim" or "reference".
  const char *target;
  /// A GPU such as "sm_90", or a CPU such as "x86-64-v3".
  const char *chip;
  /// The file name that diagnostics give to the source.
  const char *sourceName;
  const NvprimsResource *resources;
  size_t numResources;
  /// A directory in which to keep compiled code. Null turns the cache off.
  const char *cacheDirectory;
} NvprimsCompileOptions;

/// Compiles `size` bytes of MLIR text or bytecode. `options` may be null.
NVPRIMS_API NvprimsError *nvprimsCompile(const char *source, size_t size,
                                         const NvprimsCompileOptions *options,
                                         NvprimsModule **module);

/// Compiles to a shared library at `path`, and a C header beside it.
NVPRIMS_API NvprimsError *
nvprimsCompileToLibrary(const char *source, size_t size,
                        const NvprimsCompileOptions *options, const char *path);

/// Returns the version, followed by an identifier of this build.
NVPRIMS_API const char *nvprimsGetVersion(void);

#ifdef __cplusplus
}
#endif

#endif // NVPRIMS_C_COMPILER_H
