//===- ABI.cpp - Serialisation of a compiled module's description ---------===//

#include "ABI/ABI.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <type_traits>

using namespace mlir::nvprims::abi;

int64_t mlir::nvprims::abi::getByteWidth(DType type) {
  constexpr std::array<int64_t, 17> widths = {1, 1, 1,  2, 4, 8, 2, 2, 4,
                                              8, 8, 16, 2, 4, 8, 1, 1};
  return widths[static_cast<size_t>(type)];
}

int64_t ValueInfo::getNumSlots() const {
  if (kind == Kind::Absent || overwrites >= 0)
    return 0;
  return 1 + std::ranges::count(sizes, kDynamic) +
         std::ranges::count(strides, kDynamic);
}

int64_t FunctionInfo::countOwnArguments() const {
  return std::ranges::count(arguments, -1, &ValueInfo::state);
}

int64_t FunctionInfo::countOwnResults() const {
  return std::ranges::count_if(
      results, [own = countOwnArguments()](const ValueInfo &result) {
        return result.overwrites < own;
      });
}

bool FunctionInfo::keepsStateLast() const {
  int64_t own = countOwnArguments();
  return std::all_of(arguments.begin() + own, arguments.end(),
                     [](const ValueInfo &value) { return value.state >= 0; }) &&
         std::all_of(results.begin() + countOwnResults(), results.end(),
                     [&](const ValueInfo &value) {
                       return value.overwrites >= own &&
                              value.overwrites < std::ssize(arguments);
                     });
}

namespace {

/// Calls `visit` on the fields of one of the Info structs, in stored order.
template <typename Info, typename Visitor>
void visitFields(Info &info, Visitor &visit) {
  using T = std::remove_const_t<Info>;
  auto each = [&](auto &...fields) { (visit(fields), ...); };
  if constexpr (std::is_same_v<T, ValueInfo>)
    each(info.kind, info.dtype, info.sizes, info.strides, info.order,
         info.constant, info.overwrites);
  else if constexpr (std::is_same_v<T, FunctionInfo>)
    each(info.name, info.arguments, info.results);
  else if constexpr (std::is_same_v<T, CallInfo>)
    each(info.kind, info.operands, info.results, info.activation, info.stride,
         info.padding, info.dilation, info.groups, info.transposed, info.target,
         info.location);
  else if constexpr (std::is_same_v<T, KernelInfo>)
    each(info.name, info.numParameters, info.threadsPerBlock);
  else if constexpr (std::is_same_v<T, StepInfo>)
    each(info.name, info.location);
  else
    each(info.device, info.functions, info.calls, info.kernels, info.messages);

  if (visit.version < 2)
    return;
  if constexpr (std::is_same_v<T, ValueInfo>)
    each(info.name, info.state);
  else if constexpr (std::is_same_v<T, KernelInfo>)
    each(info.sharedBytes);
  else if constexpr (std::is_same_v<T, ModuleInfo>)
    each(info.steps, info.structure);
}

constexpr auto getLast(DType) { return DType::Float8E5M2; }
constexpr auto getLast(Activation) { return Activation::HardSigmoid; }
constexpr auto getLast(ValueInfo::Kind) { return ValueInfo::Kind::Absent; }
constexpr auto getLast(CallInfo::Kind) { return CallInfo::Kind::Extern; }
constexpr auto getLast(ModuleInfo::Device) { return ModuleInfo::Device::Cuda; }

/// Numbers are 64-bit words. Strings and lists follow their length.
struct Writer {
  static constexpr int64_t version = kVersion;
  std::string bytes;

  template <typename T>
  void operator()(const T &value) {
    if constexpr (std::is_scalar_v<T>) {
      auto word = static_cast<int64_t>(value);
      bytes.append(reinterpret_cast<const char *>(&word), sizeof word);
    } else if constexpr (std::is_same_v<T, std::string>) {
      (*this)(value.size());
      bytes += value;
    } else if constexpr (requires { value.size(); }) {
      (*this)(value.size());
      for (const auto &element : value)
        (*this)(element);
    } else {
      visitFields(value, *this);
    }
  }
};

struct Reader {
  std::string_view rest;
  int64_t version = 0;
  bool failed = false;

  int64_t readWord() {
    int64_t word = 0;
    failed |= rest.size() < sizeof word;
    if (failed)
      return 0;
    std::memcpy(&word, rest.data(), sizeof word);
    rest.remove_prefix(sizeof word);
    return word;
  }

  /// Reads a number that must lie in [0, limit].
  size_t readAtMost(size_t limit) {
    auto word = static_cast<size_t>(readWord());
    failed |= word > limit;
    return failed ? 0 : word;
  }

  template <typename T>
  void operator()(T &value) {
    if constexpr (std::is_enum_v<T>) {
      value = static_cast<T>(readAtMost(static_cast<size_t>(getLast(T{}))));
    } else if constexpr (std::is_scalar_v<T>) {
      value = static_cast<T>(readWord());
    } else if constexpr (std::is_same_v<T, std::string>) {
      size_t length = readAtMost(rest.size() - sizeof(int64_t));
      value = rest.substr(0, length);
      rest.remove_prefix(length);
    } else if constexpr (requires { value.size(); }) {
      for (size_t left = readAtMost(rest.size()); left && !failed; --left)
        (*this)(value.emplace_back());
    } else {
      visitFields(value, *this);
    }
  }
};

} // namespace

std::string ModuleInfo::serialize() const {
  Writer write;
  write(kVersion);
  write(*this);
  return std::move(write.bytes);
}

std::optional<ModuleInfo> ModuleInfo::deserialize(std::string_view bytes) {
  Reader read{bytes};
  read.version = read.readWord();
  if (!isKnownVersion(read.version))
    return std::nullopt;
  ModuleInfo info;
  read(info);
  if (read.failed || !read.rest.empty())
    return std::nullopt;
  return info;
}
