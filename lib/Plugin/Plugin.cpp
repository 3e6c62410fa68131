//===- Plugin.cpp - The dialects and passes, for a stock mlir-opt ---------===//

#include "mlir/Tools/Plugins/DialectPlugin.h"
#include "mlir/Tools/Plugins/PassPlugin.h"
#include "nvprims/Pipelines/Registration.h"

using namespace mlir;

extern "C" DialectPluginLibraryInfo mlirGetDialectPluginInfo() {
  return {
      MLIR_PLUGIN_API_VERSION, "nvprims", NVPRIMS_VERSION,
      [](DialectRegistry *registry) { nvprims::registerDialects(*registry); }};
}

extern "C" PassPluginLibraryInfo mlirGetPassPluginInfo() {
  return {MLIR_PLUGIN_API_VERSION, "nvprims", NVPRIMS_VERSION,
          nvprims::registerPasses};
}
