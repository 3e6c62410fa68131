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
  case Step::Kind::Other:
    return "step";
  }
  llvm_unreachable("unknown kind of step");
}

std::string nvprims::summarize(const Explanation::Function &function) {
  std::string text;
  for (Step::Kind kind :
       {Step::Kind::Kernel, Step::Kind::Library, Step::Kind::Host}) {
    auto steps = llvm::make_filter_range(
        function.steps, [&](const Step &step) { return step.kind == kind; });
    if (size_t count = llvm::range_size(steps))
      text += formatv("{0} {1}{2}, ", count, describeKind(*steps.begin()),
                      count == 1 ? "" : "s");
  }
  std::optional<int64_t> total = 0;
  for (const Step &step : function.steps)
    total = total && step.bytes ? std::optional(*total + *step.bytes)
                                : std::nullopt;
  return text + describeBytes(total) + " moved";
}

static void printStep(raw_ostream &os, const Step &step) {
  os << formatv("{0,4} {1}:", step.number, describeKind(step));
  for (const Step::Op &op : step.ops)
    os << " " << op.name;
  os << formatv(" -> {0}\n", step.resultTypes);

  auto detail = [&]() -> raw_ostream & { return os.indent(7); };
  detail() << describeBytes(step.bytes) << " moved";
  if (!step.producers.empty())
    llvm::interleaveComma(step.producers, os << ", reads ");
  os << "\n";
  for (const std::string &schedule : step.schedules)
    detail() << (step.kind == Step::Kind::Kernel ? "schedule " : "copy ")
             << schedule << "\n";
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
                  summarize(function));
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
