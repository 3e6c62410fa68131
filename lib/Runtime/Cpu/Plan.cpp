//===- Plan.cpp - A primitive with the copies that it needs ---------------===//

#include "Plan.h"

#include "SharedConstants.h"

#include <algorithm>

using namespace mlir::nvprims;
using namespace mlir::nvprims::runtime;
using dnnl::memory;

/// Whether `tensor` already lies as `layout` says.
static bool matches(const Tensor &tensor, const memory::desc &layout) {
  if (layout.get_format_kind() != memory::format_kind::blocked ||
      layout.get_inner_nblks() != 0 ||
      layout.get_padded_dims() != layout.get_dims() ||
      layout.get_data_type() !=
          describeAnyLayout(tensor, false).get_data_type())
    return false;
  Tensor wanted = tensor;
  std::ranges::copy(layout.get_strides(), wanted.strides);
  return haveSameStrides(tensor, wanted);
}

/// oneDNN checks and sorts by the strides of axes of size 1 too.
static Tensor normalizeUnitAxes(Tensor tensor) {
  int64_t next = 1;
  for (int axis = 0; axis < tensor.rank; ++axis)
    if (tensor.sizes[axis] > 1)
      next = std::max(next, tensor.sizes[axis] * tensor.strides[axis]);
  for (int axis = 0; axis < tensor.rank; ++axis)
    if (tensor.sizes[axis] == 1)
      tensor.strides[axis] = next;
  return tensor;
}

Plan::Plan(const Problem &problem, const ByRole<bool> &isConstant)
    : stream(getEngine()), primitive(problem.primitive),
      scratchpad(problem.primitive.scratchpad_desc(), getEngine(), nullptr),
      scratchpadBytes(static_cast<int64_t>(scratchpad.get_desc().get_size())) {
  arguments.push_back({DNNL_ARG_SCRATCHPAD, scratchpad.get()});
  for (const auto &[id, role, view] : problem.arguments) {
    memory::desc layout =
        problem.primitive.query_md(dnnl::query::exec_arg_md, id);
    Binding &binding = bindings.emplace_back();
    binding.role = role;
    binding.view = view;
    binding.wanted = memory(layout, getEngine(), nullptr);
    arguments.push_back({id, binding.wanted.get()});
    if (matches(view, layout))
      continue;

    binding.bytes = static_cast<int64_t>(layout.get_size());
    binding.isConstant = isConstant[role];
    if (mayOverlapItself(view)) {
      makeDense(binding.dense.emplace(view));
      if (matches(*binding.dense, layout))
        continue;
    }
    binding.given =
        memory(describeMemory(normalizeUnitAxes(binding.dense.value_or(view))),
               getEngine(), nullptr);
    binding.reorder = role == Result
                          ? dnnl::reorder(binding.wanted, binding.given)
                          : dnnl::reorder(binding.given, binding.wanted);
  }
}

static Tensor at(Tensor tensor, void *address) {
  tensor.data = address;
  return tensor;
}

void Plan::stage(Binding &binding, void *address, void *destination) {
  binding.wanted.set_data_handle(destination);
  if (!binding.reorder)
    return copyElements(at(*binding.dense, destination),
                        at(binding.view, address));
  Scratch copy;
  if (binding.dense) {
    copy.reset(allocateInArena(getSpan(*binding.dense)));
    copyElements(at(*binding.dense, copy.get()), at(binding.view, address));
  }
  binding.given.set_data_handle(copy ? copy.get() : address);
  binding.reorder.execute(stream, binding.given, binding.wanted);
}

void Plan::unstage(Binding &binding, void *address, void *source) {
  if (!binding.reorder)
    return copyElements(at(binding.view, address), at(*binding.dense, source));
  Scratch copy(binding.dense ? allocateInArena(getSpan(*binding.dense))
                             : nullptr);
  binding.given.set_data_handle(copy ? copy.get() : address);
  binding.reorder.execute(stream, binding.wanted, binding.given);
  if (copy)
    copyElements(at(binding.view, address), at(*binding.dense, copy.get()));
}

void *PackedOperands::get(Role role, const memory::desc &layout, int64_t bytes,
                          const std::function<void(void *)> &pack) {
  std::lock_guard lock(mutex);
  for (const Entry &entry : entries)
    if (entry.role == role && entry.layout == layout)
      return entry.memory.get();
  HostMemory memory = allocateHostMemory(bytes);
  pack(memory.get());
  entries.push_back({role, layout, shareConstant(std::move(memory), bytes)});
  return entries.back().memory.get();
}

void Plan::run(const ByRole<void *> &addresses, PackedOperands &packed) {
  ByRole<Scratch> staged;
  for (Binding &binding : bindings) {
    void *address = addresses[binding.role];
    if (binding.bytes == 0) {
      binding.wanted.set_data_handle(address);
    } else if (!binding.isConstant) {
      Scratch &copy = staged[binding.role];
      copy.reset(allocateInArena(binding.bytes));
      if (binding.role == Result)
        binding.wanted.set_data_handle(copy.get());
      else
        stage(binding, address, copy.get());
    } else if (!binding.isPacked) {
      binding.wanted.set_data_handle(
          packed.get(binding.role, binding.wanted.get_desc(), binding.bytes,
                     [&](void *to) { stage(binding, address, to); }));
      binding.isPacked = true;
    }
  }
  Scratch scratch(scratchpadBytes ? allocateInArena(scratchpadBytes) : nullptr);
  if (scratch)
    scratchpad.set_data_handle(scratch.get());
  dnnl::error::wrap_c_api(
      dnnl_primitive_execute(primitive.get(), stream.get(),
                             static_cast<int>(arguments.size()),
                             arguments.data()),
      "could not run a primitive");
  if (staged[Result])
    unstage(*std::ranges::find(bindings, Result, &Binding::role),
            addresses[Result], staged[Result].get());
}
