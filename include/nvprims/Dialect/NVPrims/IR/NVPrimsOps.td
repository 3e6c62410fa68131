//===- NVPrimsOps.td - All ops of the nvprims dialect ---------------------===//

#ifndef NVPRIMS_OPS_TD
#define NVPRIMS_OPS_TD

include "nvprims/Dialect/NVPrims/IR/CreationOps.td"
include "nvprims/Dialect/NVPrims/IR/IndexingOps.td"
include "nvprims/Dialect/NVPrims/IR/PointwiseOps.td"
include "nvprims/Dialect/NVPrims/IR/ReductionOps.td"
include "nvprims/Dialect/NVPrims/IR/ShapeOps.td"
include "nvprims/Dialect/NVPrims/IR/StructureOps.td"

#endif // NVPRIMS_OPS_TD
