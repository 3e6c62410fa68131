//===- GeneratedConvs.h - Convolutions that a CPU kernel computes ---------===//

#ifndef NVPRIMS_LIB_CONVERSION_NVTENSORTONVPRIMS_GENERATEDCONVS_H
#define NVPRIMS_LIB_CONVERSION_NVTENSORTONVPRIMS_GENERATEDCONVS_H

#include "PackWeights.h"
#include "nvprims/Dialect/NVTensor/IR/NVTensor.h"

namespace mlir::nvprims {

enum class ConvForm { InLibrary, Pointwise, Depthwise, Windows };

ConvForm getConvForm(Constants &constants, nvtensor::ConvOp op);

/// Returns the result of `op`, which is not `InLibrary`, from dots.
Value buildConv(PrimBuilder &b, nvtensor::ConvOp op, ConvForm form,
                GenerateMatmulsPassOptions cpu);

} // namespace mlir::nvprims

#endif // NVPRIMS_LIB_CONVERSION_NVTENSORTONVPRIMS_GENERATEDCONVS_H
