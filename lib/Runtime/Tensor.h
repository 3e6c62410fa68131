//===- Tensor.h - Strided views of memory ---------------------------------===//

#ifndef NVPRIMS_LIB_RUNTIME_TENSOR_H
#define NVPRIMS_LIB_RUNTIME_TENSOR_H

#include "ABI/ABI.h"
#include "nvprims-c/Runtime.h"

#include <span>
#include <string>

namespace mlir::nvprims::runtime {

using Tensor = NvprimsTensor;

inline int64_t getByteWidth(NvprimsDType type) {
  return abi::getByteWidth(static_cast<abi::DType>(type));
}

NVPRIMS_API int64_t getNumElements(const Tensor &tensor);

/// The bytes from the first element to the end of the last.
NVPRIMS_API int64_t getSpan(const Tensor &tensor);

/// Gives `tensor` dense strides. `order` lists its axes from the outermost, and
/// is row-major if empty. A stride that depends on a dynamic size is dynamic.
NVPRIMS_API void makeDense(Tensor &tensor, std::span<const int64_t> order = {});

/// Returns false only if all elements have addresses of their own.
bool mayOverlapItself(const Tensor &tensor);

/// Compares the strides that matter in two tensors of one shape.
NVPRIMS_API bool haveSameStrides(const Tensor &lhs, const Tensor &rhs);

/// Returns what is known of a value before a call.
NVPRIMS_API Tensor getStaticTensor(const abi::ValueInfo &info);

/// Reads the slots of a tensor, and advances `slots` past them.
NVPRIMS_API Tensor readSlots(const abi::ValueInfo &info, const int64_t *&slots);

/// Copies between tensors of one shape and type in host memory.
void copyElements(const Tensor &destination, const Tensor &source);

/// Spells a type as MLIR does, as in "tensor<2x?xf32>".
NVPRIMS_API std::string describeType(const Tensor &tensor);

} // namespace mlir::nvprims::runtime

#endif // NVPRIMS_LIB_RUNTIME_TENSOR_H
