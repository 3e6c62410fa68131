//===- Toolkit.cpp - Finds the CUDA toolkit and runs its assembler --------===//

#include "Toolkit.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/ADT/SmallString.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Process.h"
#include "llvm/Support/Program.h"

using namespace llvm;
using namespace mlir::nvprims;

/// Where libdevice lies in NVIDIA's toolkit and wheels, in Triton's wheel and
/// in Debian's package.
static constexpr StringLiteral kLibdeviceFolders[] = {
    "nvvm/libdevice", "lib", "lib/nvidia-cuda-toolkit/libdevice"};

static std::vector<std::string> getUsualRoots() {
  std::vector<std::string> roots;
  for (const char *variable : {"CUDA_HOME", "CUDA_PATH"})
    if (std::optional<std::string> root = sys::Process::GetEnv(variable))
      if (!root->empty())
        roots.push_back(*root);
  SmallString<128> ptxas;
  if (ErrorOr<std::string> found = sys::findProgramByName("ptxas"))
    if (!sys::fs::real_path(*found, ptxas))
      roots.emplace_back(sys::path::parent_path(sys::path::parent_path(ptxas)));
  roots.emplace_back("/usr/local/cuda");
  if (std::optional<std::string> root =
          sys::Process::GetEnv("NVPRIMS_FALLBACK_TOOLKIT"))
    roots.push_back(*root);
  return roots;
}

Toolkit Toolkit::find(StringRef root) {
  Toolkit toolkit;
  for (const std::string &folder :
       root.empty() ? getUsualRoots() : std::vector{root.str()}) {
    std::string ptxas = folder + "/bin/ptxas";
    if (toolkit.ptxas.empty() && sys::fs::can_execute(ptxas))
      toolkit.ptxas = ptxas;
    for (StringRef inner : kLibdeviceFolders) {
      std::string path = (folder + "/" + inner + "/libdevice.10.bc").str();
      if (toolkit.libdevice.empty() && sys::fs::exists(path))
        toolkit.libdevice = path;
    }
  }
  return toolkit;
}

/// Reads the number that comes just before `unit` in `line`, or else zero.
static int64_t readCount(StringRef line, StringRef unit) {
  size_t end = line.find(unit);
  int64_t count = 0;
  if (end == StringRef::npos ||
      line.take_front(end).rsplit(' ').second.getAsInteger(10, count))
    return 0;
  return count;
}

static std::vector<KernelResources> parseReport(StringRef report) {
  std::vector<KernelResources> kernels;
  for (StringRef line : split(report, '\n')) {
    if (line.contains("Compiling entry function"))
      kernels.push_back({line.split('\'').second.split('\'').first.str()});
    if (kernels.empty())
      continue;
    KernelResources &kernel = kernels.back();
    kernel.registers += readCount(line, " registers");
    kernel.sharedBytes += readCount(line, " bytes smem");
    kernel.localBytes += readCount(line, " bytes stack frame");
    kernel.spilledBytes += readCount(line, " bytes spill stores");
  }
  return kernels;
}

static Expected<std::string> readFile(const std::string &path) {
  ErrorOr<std::unique_ptr<MemoryBuffer>> file = MemoryBuffer::getFile(path);
  if (!file)
    return createFileError(path, file.getError());
  return (*file)->getBuffer().str();
}

Expected<std::optional<Cubin>> Toolkit::assemble(StringRef ptx,
                                                 Chip chip) const {
  if (ptxas.empty())
    return std::nullopt;

  SmallString<128> folder;
  if (std::error_code error = sys::fs::createUniqueDirectory("nvprims", folder))
    return createStringError("cannot make a temporary folder for ptxas: " +
                             error.message());
  scope_exit cleanUp([&] { (void)sys::fs::remove_directories(folder); });
  std::string input = (folder + "/kernels.ptx").str();
  std::string output = (folder + "/kernels.cubin").str();
  std::string log = (folder + "/report.txt").str();
  std::error_code code;
  raw_fd_ostream stream(input, code);
  if (!code) {
    stream << ptx;
    stream.close();
    code = stream.error();
    stream.clear_error();
  }
  if (code)
    return createFileError(input, code);

  std::string failure, name = chip.getName();
  int status = sys::ExecuteAndWait(
      ptxas, {ptxas, "--verbose", "--gpu-name", name, input, "-o", output},
      /*Env=*/std::nullopt, {StringRef(), log, log}, 0, 0, &failure);
  Expected<std::string> report = readFile(log);
  if (!report)
    return report.takeError();
  if (status != 0) {
    if (StringRef(*report).contains("for option 'gpu-name'") ||
        StringRef(*report).contains("Unsupported .version"))
      return std::nullopt;
    return createStringError(ptxas + " failed: " + failure + *report);
  }
  Expected<std::string> bytes = readFile(output);
  if (!bytes)
    return bytes.takeError();
  return Cubin{std::move(*bytes), parseReport(*report)};
}
