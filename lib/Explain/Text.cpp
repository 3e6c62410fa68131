//===- Text.cpp - An explanation as text ----------------------------------===//

#include "Explanation.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/Path.h"

using namespace mlir;
using namespace mlir::nvprims;
using llvm::formatv;
using Step = Explanation::Step;

std::string nvprims::describeBytes(std::optional<int64_t> bytes) {
  if (!bytes)
    return "? bytes";
  if (*bytes < 1024)
    return formatv("{0} bytes", *bytes);
  double kibibytes = static_cast<double>(*bytes) / 1024;
  if (kibibytes < 1024)
    return formatv("{0:f1} KiB", kibibytes);
  return formatv("{0:f1} MiB", kibibytes / 1024);
}

std::string nvprims::describeKind(const Step &step) {
  switch (step.kind) {
  case Step::Kind::Kernel:
    return "kernel";
  case Step::Kind::Library:
    return "library call";
  case Step::Kind::Host:
    return "host call";
  case Step::Kind::Copy:
    return "copy";
  case Step::Kind::Repeat:
    return "repeat";
  case Step::Kind::Other:
    return "step";
  }
  llvm_unreachable("unknown kind of step");
}

std::string nvprims::describeSeconds(double seconds) {
  if (seconds < 1e-3)
    return formatv("{0:f1} us", seconds * 1e6);
  return formatv("{0:f2} ms", seconds * 1e3);
}

std::string nvprims::summarize(ArrayRef<Step> steps) {
  const std::pair<Step::Kind, StringRef> plurals[] = {
      {Step::Kind::Kernel, "kernels"},
      {Step::Kind::Library, "library calls"},
      {Step::Kind::Host, "host calls"},
      {Step::Kind::Copy, "copies"}};
  std::string text;
  for (auto [kind, plural] : plurals) {
    auto some = llvm::make_filter_range(
        steps, [&](const Step &step) { return step.kind == kind; });
    if (size_t count = llvm::range_size(some))
      text += formatv("{0} {1}, ", count,
                      count == 1 ? describeKind(*some.begin()) : plural.str());
  }
  text += describeBytes(sumBytes(steps)) + " moved";
  double seconds = 0;
  for (const Step &step : steps)
    seconds += step.seconds;
  return seconds > 0 ? text + " in " + describeSeconds(seconds) : text;
}

static void printStep(raw_ostream &os, const Step &step) {
  os << formatv("{0,4} {1}:", step.number, describeKind(step));
  for (const Step::Op &op : step.ops)
    os << " " << op.name;
  os << (step.resultTypes.empty() ? "" : " -> ") << step.resultTypes << "\n";

  auto detail = [&]() -> raw_ostream & { return os.indent(7); };
  detail() << describeBytes(step.bytes) << " moved";
  if (step.seconds > 0)
    os << " in " << describeSeconds(step.seconds);
  if (step.floorSeconds > 0)
    os << ", floor " << describeSeconds(step.floorSeconds);
  if (!step.producers.empty())
    llvm::interleaveComma(step.producers, os << ", reads ");
  os << "\n";
  for (const std::string &schedule : step.schedules)
    detail() << "schedule " << schedule << "\n";
  if (step.sharesLaunch)
    detail()
        << "shares a launch, whose time and floor stand at its last kernel\n";
  if (!step.modules.empty())
    detail() << "in " << llvm::join(step.modules, ", ") << "\n";
  StringRef file;
  for (const Explanation::SourceLine &line : step.lines) {
    if (file.empty())
      detail() << "from";
    if (line.file != file)
      os << " " << llvm::sys::path::filename(file = line.file) << ":";
    else
      os << ",";
    os << line.line;
  }
  if (!file.empty())
    os << "\n";
  for (const std::string &refusal : step.refusals)
    detail() << refusal << "\n";
}

void Explanation::printText(raw_ostream &os) const {
  for (const Function &function : functions) {
    os << formatv("@{0}{1}: {2}\n", function.name,
                  function.runsOnce ? " (first call only)" : "",
                  function.summary);
    for (const Step &step : function.steps)
      printStep(os, step);
  }
  os << "Rewrites that fired\n";
  for (const Stage &stage : stages)
    if (!stage.change.empty())
      os << formatv("  {0}: {1}\n", stage.name, stage.change);
  os << "Compile time\n";
  for (const Stage &stage : stages)
    os << formatv("  {0,8:f1} ms  {1}\n", stage.seconds * 1e3, stage.name);
}
