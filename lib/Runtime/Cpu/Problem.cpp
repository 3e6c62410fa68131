//===- Problem.cpp - A library call in oneDNN's terms ---------------------===//

#include "Problem.h"

#include "Runtime/Error.h"

#include <cstring>

using namespace mlir::nvprims;
using namespace mlir::nvprims::runtime;
using dnnl::memory;

const dnnl::engine &runtime::getEngine() {
  // Never destroyed, since another thread may be in a call at exit.
  static const auto *engine = new dnnl::engine(dnnl::engine::kind::cpu, 0);
  return *engine;
}

static memory::data_type getDataType(const Tensor &tensor, bool widen) {
  switch (tensor.dtype) {
  case NvprimsFloat32:
    return memory::data_type::f32;
  case NvprimsBFloat16:
    return widen ? memory::data_type::f32 : memory::data_type::bf16;
  case NvprimsFloat16:
    return widen ? memory::data_type::f32 : memory::data_type::f16;
  default:
    throw Error{NvprimsErrorDevice,
                "oneDNN has no kernel for " + describeType(tensor)};
  }
}

memory::desc runtime::describeMemory(const Tensor &tensor, bool widen) {
  return {memory::dims(tensor.sizes, tensor.sizes + tensor.rank),
          getDataType(tensor, widen),
          memory::dims(tensor.strides, tensor.strides + tensor.rank)};
}

memory::desc runtime::describeAnyLayout(const Tensor &tensor, bool widen) {
  return {memory::dims(tensor.sizes, tensor.sizes + tensor.rank),
          getDataType(tensor, widen), memory::format_tag::any};
}

dnnl::primitive_attr runtime::getAttributes(const memory::desc &residual,
                                            bool isInPlace) {
  dnnl::post_ops chain;
  if (isInPlace)
    chain.append_sum();
  if (!residual.is_zero())
    chain.append_binary(dnnl::algorithm::binary_add, residual);
  dnnl::primitive_attr attributes;
  attributes.set_post_ops(chain);
  attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
  return attributes;
}

dnnl::primitive_desc runtime::choosePrimitive(
    int count, const std::function<dnnl::primitive_desc(int, bool)> &describe) {
  dnnl::primitive_desc slow;
  for (bool widen : {false, true}) {
    for (int attempt = 0; attempt < count; ++attempt) {
      dnnl::primitive_desc primitive = describe(attempt, widen);
      if (!primitive)
        continue;
      if (!std::strstr(primitive.impl_info_str(), "ref"))
        return primitive;
      slow = primitive;
    }
  }
  if (!slow)
    throw Error{NvprimsErrorDevice, "oneDNN has no kernel for these sizes"};
  return slow;
}

bool runtime::hasAvx512() {
  return (dnnl_get_effective_cpu_isa() & dnnl_cpu_isa_avx512_core) ==
         dnnl_cpu_isa_avx512_core;
}
