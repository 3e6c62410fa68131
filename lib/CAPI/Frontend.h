//===- Frontend.h - Entry points for the project's own front ends ---------===//
//
// Exported for the Python package, which calls them through ctypes, and for the
// tools. They are not installed and may change with any version.
//
//===----------------------------------------------------------------------===//

#ifndef NVPRIMS_LIB_CAPI_FRONTEND_H
#define NVPRIMS_LIB_CAPI_FRONTEND_H

#include "nvprims-c/Compiler.h"

extern "C" {

/// Returns the device, functions and calls of abi::ModuleInfo as JSON that
/// lives as long as `module`. Keys are the names of the fields, enumerations
/// are their numbers, and abi::kDynamic is null. The key "stages" lists the
/// compiler's, as in {"name": "parse", "seconds": 0.01}. In libNVPrimsRuntime.
NVPRIMS_API const char *nvprimsModuleDescribe(const NvprimsModule *module);

/// Copies host memory into new memory on the device, for nvprimsResultFree.
NVPRIMS_API NvprimsError *nvprimsInstanceUpload(NvprimsInstance *instance,
                                                const void *source,
                                                int64_t bytes, void **copy);
/// Waits for the device, and copies from it to host memory.
NVPRIMS_API NvprimsError *nvprimsInstanceDownload(NvprimsInstance *instance,
                                                  const void *source,
                                                  int64_t bytes,
                                                  void *destination);

/// Runs `pipeline` on the module, as in "nvprims-partition,func.func(cse)", and
/// prints it, resources included. The pipeline may be empty. Of `options`, only
/// the source's name and the resources count.
NVPRIMS_API NvprimsError *nvprimsTransform(const char *source, size_t size,
                                           const NvprimsCompileOptions *options,
                                           const char *pipeline, char **output);

/// Compiles the program, and says what became of it, as text and as a picture.
NVPRIMS_API NvprimsError *nvprimsExplain(const char *source, size_t size,
                                         const NvprimsCompileOptions *options,
                                         char **text, char **svg);

/// Frees an output of either function above.
NVPRIMS_API void nvprimsOutputFree(char *output);

} // extern "C"

#endif // NVPRIMS_LIB_CAPI_FRONTEND_H
