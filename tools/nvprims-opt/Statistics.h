//===- Statistics.h - What each pass changed ------------------------------===//

#ifndef NVPRIMS_TOOLS_NVPRIMS_OPT_STATISTICS_H
#define NVPRIMS_TOOLS_NVPRIMS_OPT_STATISTICS_H

#include "mlir/Tools/mlir-opt/MlirOptMain.h"

namespace mlir::nvprims {

/// The packaged MLIR is built without statistics, so `--mlir-pass-statistics`
/// prints only its heading. This puts under it how many ops of each kind each
/// pass has added or removed.
void addPassStatistics(MlirOptMainConfig &config);

} // namespace mlir::nvprims

#endif // NVPRIMS_TOOLS_NVPRIMS_OPT_STATISTICS_H
