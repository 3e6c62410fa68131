//===- ABI.h - The contract between compiled code and the runtime ---------===//
//
// A compiled module holds a serialised ModuleInfo, one host function for each
// function of the program, and its kernels. Host functions reach the outside
// world only through the nvprimsRt functions below. Nothing here needs LLVM.
//
// Values cross the boundary as *slots*, an array of 64-bit words. A scalar
// takes one slot. A tensor takes its address, then its dynamic sizes, then its
// dynamic strides. Strides count elements and are never negative.
//
//===----------------------------------------------------------------------===//

#ifndef NVPRIMS_LIB_ABI_ABI_H
#define NVPRIMS_LIB_ABI_ABI_H

#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace mlir::nvprims::abi {

/// Version 2 added the places of faults, memory that the host shares, names,
/// state, tasks and dynamic shared memory. Code of every version from 1 on
/// still runs.
inline constexpr int64_t kVersion = 2;

inline bool isKnownVersion(int64_t version) {
  return version >= 1 && version <= kVersion;
}

/// Marks a size or stride that travels in a slot. Equals ShapedType::kDynamic.
inline constexpr int64_t kDynamic = std::numeric_limits<int64_t>::min();

/// The runtime's own allocations are aligned to at least this many bytes.
inline constexpr int64_t kAlignment = 256;

/// The global that holds the serialised ModuleInfo, after its 64-bit length.
inline constexpr std::string_view kInfoSymbol = "nvprims_module_info";
/// Starts the name of each host function.
inline constexpr std::string_view kFunctionPrefix = "nvprims_fn_";
/// The function whose results are the state that an instance starts with.
inline constexpr std::string_view kInitialState = "initial_state";
/// Starts the name of each global that holds a constant's elements.
inline constexpr std::string_view kConstantPrefix = "nvprims_constant_";

/// A bool takes one byte that holds 0 or 1.
enum class DType : int64_t {
  Bool,
  UInt8,
  Int8,
  Int16,
  Int32,
  Int64,
  Float16,
  BFloat16,
  Float32,
  Float64,
  Complex64,
  Complex128,
  UInt16,
  UInt32,
  UInt64,
  Float8E4M3FN,
  Float8E5M2,
};

int64_t getByteWidth(DType type);

/// What a kernel found wrong with its data. It reports these bits, and above
/// them the number of its check that failed. Checks count from 1, and 0 names
/// none.
enum Fault : int32_t { IndexOutOfRange = 1, DivisionByZero = 2 };
inline constexpr int kFaultBits = 2;

struct ValueInfo {
  enum class Kind : int64_t {
    Tensor,
    /// An `index`, an integer or the bits of a float.
    Scalar,
    /// An optional operand that was left out. It takes no slot.
    Absent,
  };
  Kind kind = Kind::Tensor;
  DType dtype = DType::Float32;
  std::vector<int64_t> sizes;
  /// Empty when `order` gives the layout.
  std::vector<int64_t> strides;
  /// For a dense tensor, its axes from the outermost in memory to the
  /// innermost. Its strides follow from its sizes and take no slot.
  std::vector<int64_t> order;
  /// The elements stay the same for the life of an instance, so the runtime may
  /// keep a repacked copy.
  bool constant = false;
  /// For a result, the argument or operand that it overwrites, or -1. Such a
  /// result takes no slot.
  int64_t overwrites = -1;
  /// For a function's argument or result, what its user calls it, if anything.
  std::string name;
  /// For an argument that the instance holds, the result of kInitialState that
  /// it starts as, or else -1. Such arguments come last, and so do the results
  /// that overwrite them.
  int64_t state = -1;

  int64_t getNumSlots() const;
};

/// Slots hold the arguments, then the results. The caller either fills in a
/// result's address and sizes, or leaves the address null and finds both filled
/// in afterwards.
struct FunctionInfo {
  /// The symbol is kFunctionPrefix followed by this.
  std::string name;
  std::vector<ValueInfo> arguments;
  std::vector<ValueInfo> results;

  /// These leave out the state, which a caller of the C API does not pass.
  int64_t countOwnArguments() const;
  int64_t countOwnResults() const;
  bool keepsStateLast() const;
};

/// Follows nvtensor::Activation.
enum class Activation : int64_t {
  None,
  Relu,
  Relu6,
  Gelu,
  GeluTanh,
  Silu,
  Sigmoid,
  Tanh,
  HardSwish,
  HardSigmoid,
};

/// A call of a library or of the host. Slots hold the operands, then the
/// results. Operands of library calls may have any strides, and their results
/// any strides that do not overlap.
struct CallInfo {
  enum class Kind : int64_t {
    /// lhs [batch..., M, K], rhs [batch..., K, N], bias [N]?, residual? ->
    /// [batch..., M, N]. Transposition and sharing show in the strides.
    Matmul,
    /// input, weight, bias?, residual? -> output, with PyTorch's axes.
    Conv,
    /// output gradient, weight -> input gradient.
    ConvBackwardInput,
    /// output gradient, input -> weight gradient.
    ConvBackwardWeight,
    /// The host runs `target` and fills in the results' slots. It lends their
    /// memory until nvprimsRtFree or the end of the call.
    Extern,
  };
  Kind kind = Kind::Matmul;
  std::vector<ValueInfo> operands;
  std::vector<ValueInfo> results;
  /// Applied after the bias and the residual are added.
  Activation activation = Activation::None;
  std::vector<int64_t> stride, padding, dilation;
  int64_t groups = 1;
  bool transposed = false;
  std::string target;
  /// The source location, for errors.
  std::string location;
};

/// A GPU kernel. Each parameter is one slot. The runtime appends three for
/// faults: the address of a 32-bit word in the host's memory, that of one on
/// the device, and a 64-bit number. Only the thread that sets the device's word
/// from zero reports its fault, by storing it, plus that number, in the host's.
struct KernelInfo {
  std::string name;
  int64_t numParameters = 0;
  int64_t threadsPerBlock = 0;
  /// The dynamic shared memory of each block.
  int64_t sharedBytes = 0;
};

inline constexpr int64_t kNumFaultParameters = 3;

/// A place in a host function that runs a kernel or makes a call.
struct StepInfo {
  std::string name;
  std::string location;
};

struct ModuleInfo {
  enum class Device : int64_t { Cpu, Cuda };
  Device device = Device::Cpu;
  std::vector<FunctionInfo> functions;
  std::vector<CallInfo> calls;
  std::vector<KernelInfo> kernels;
  /// The texts of failed checks, and the places of faults.
  std::vector<std::string> messages;
  std::vector<StepInfo> steps;
  /// A front end's note on how its own values map to arguments and results.
  std::string structure;

  std::string serialize() const;
  /// Returns nothing if `bytes` is cut, corrupt or of another version.
  static std::optional<ModuleInfo> deserialize(std::string_view bytes);
};

} // namespace mlir::nvprims::abi

extern "C" {

/// The state of one call. After its first failure every function below does
/// nothing and returns zero, so host functions need no branch for errors. The
/// runtime frees whatever is still allocated when the call ends.
struct NvprimsContext;

using NvprimsHostFunction = void (*)(NvprimsContext *context, int64_t *slots);
/// Runs tasks [begin, end) and returns one of their faults, or zero.
using NvprimsCpuKernel = int32_t (*)(const int64_t *slots, int64_t begin,
                                     int64_t end);

/// Returns 1 until the first failure.
int64_t nvprimsRtIsHealthy(NvprimsContext *context);
/// Temporary device memory. Recently freed blocks come back first.
void *nvprimsRtAlloc(NvprimsContext *context, int64_t bytes);
/// Temporary memory for an operand of an extern call, which the host may keep.
void *nvprimsRtAllocShared(NvprimsContext *context, int64_t bytes);
/// Gives back temporary memory, or what a call lent.
void nvprimsRtFree(NvprimsContext *context, void *address);
/// Tells the host that argument number `argument` will not be read again.
void nvprimsRtRelease(NvprimsContext *context, int64_t argument);
/// Returns `given`, or else memory for result `index` from the caller's
/// allocator.
void *nvprimsRtResult(NvprimsContext *context, int64_t index, void *given,
                      int64_t bytes);
/// As nvprimsRtResult, for a result that lies in `source` already. That is
/// shared or lent memory, which the host takes over if it can.
void *nvprimsRtAdoptResult(NvprimsContext *context, int64_t index, void *given,
                           int64_t bytes, void *source);
/// Returns the address on the device of constant `id`, uploading it once.
void *nvprimsRtConstant(NvprimsContext *context, int64_t id, void *data,
                        int64_t bytes);
/// Unless `holds`, fails with messages[message], in which `{0}` and `{1}` stand
/// for `lhs` and `rhs`.
void nvprimsRtCheck(NvprimsContext *context, int64_t holds, int64_t message,
                    int64_t lhs, int64_t rhs);
/// Says that the checks of the next kernel are messages[first] and those after.
void nvprimsRtSetChecks(NvprimsContext *context, int64_t first);
/// Says that the next kernel or call is steps[step].
void nvprimsRtSetStep(NvprimsContext *context, int64_t step);
/// Runs `tasks` independent tasks, which take about `cycles` in all, on as many
/// threads as that is worth.
void nvprimsRtParallel(NvprimsContext *context, NvprimsCpuKernel kernel,
                       const int64_t *slots, int64_t tasks, int64_t cycles);
/// Calls `task` for each number below slots[0], on any thread and with a
/// context for that thread. It gets a copy of the slots, with its number in the
/// first.
void nvprimsRtTasks(NvprimsContext *context, NvprimsHostFunction task,
                    const int64_t *slots, int64_t numSlots);
/// Launches kernels[kernel] on a one-dimensional grid, which may be empty.
void nvprimsRtLaunch(NvprimsContext *context, int64_t kernel,
                     const int64_t *slots, int64_t blocks);
/// Makes calls[call].
void nvprimsRtCall(NvprimsContext *context, int64_t call, int64_t *slots);
/// Makes the library call calls[call], whose result has no address in `slots`,
/// and is dense in `bytes`. Returns its address, lent until nvprimsRtFree.
void *nvprimsRtCallAndBorrow(NvprimsContext *context, int64_t call,
                             int64_t *slots, int64_t bytes);
/// The first time for an instance, calls `function` on `slots`, with results
/// allocated for the instance's life. Later, restores the slots of that call.
void nvprimsRtCallOnce(NvprimsContext *context, int64_t id,
                       NvprimsHostFunction function, int64_t *slots,
                       int64_t numSlots);
/// On the CPU, writes for each dense row of signed `keys`, of `width` bytes
/// each, the positions of its `count` least keys. Equal keys keep their order.
void nvprimsRtArgsort(NvprimsContext *context, const void *keys,
                      int64_t *positions, int64_t rows, int64_t length,
                      int64_t count, int64_t width);
/// Draws a 64-bit seed from the host's generator into device memory.
void nvprimsRtSeed(NvprimsContext *context, void *destination);
/// Waits for the device and reads up to 8 bytes from it, extended with zeros.
int64_t nvprimsRtRead(NvprimsContext *context, void *address, int64_t bytes);

} // extern "C"

#endif // NVPRIMS_LIB_ABI_ABI_H
