//===- Explanation.h - What the compiler made of a program ----------------===//

#ifndef NVPRIMS_LIB_EXPLAIN_EXPLANATION_H
#define NVPRIMS_LIB_EXPLAIN_EXPLANATION_H

#include "mlir/Support/LLVM.h"

#include <optional>
#include <set>
#include <string>
#include <vector>

namespace mlir {
class PassManager;

namespace nvprims {

struct Explanation {
  struct SourceLine {
    std::string file;
    unsigned line = 0;
    auto operator<=>(const SourceLine &) const = default;
  };

  /// One thing that a host function does.
  struct Step {
    enum class Kind { Kernel, Library, Host, Copy, Repeat, Other };
    struct Op {
      std::string name;
      bool reduces = false;
      bool operator==(const Op &) const = default;
    };

    Kind kind = Kind::Other;
    /// Counts from 1 within the function.
    unsigned number = 0;
    std::vector<Op> ops;
    std::set<SourceLine> lines;
    /// The layers of the model that it computes a part of.
    std::set<std::string> modules;
    /// One for each kernel launched.
    std::vector<std::string> schedules;
    std::string resultTypes;
    /// Read plus written. Unknown where a size is dynamic.
    std::optional<int64_t> bytes;
    /// The numbers of the steps whose results this one reads.
    std::set<unsigned> producers;
    /// Why its results are not fused into their readers.
    std::set<std::string> refusals;
    /// Its places in abi::ModuleInfo::steps.
    std::vector<size_t> timedAs;
    /// Whether it joins other kernels, the last of which is timed for all. That
    /// one has the bytes of the others.
    bool sharesLaunch = false;
    int64_t joinedBytes = 0;
    /// Its time, and that of a copy of its bytes. Zero unless measured.
    double seconds = 0, floorSeconds = 0;
  };

  struct Function {
    std::string name;
    /// It computes constants, on an instance's first call only.
    bool runsOnce = false;
    std::vector<Step> steps;
    /// Such text as "3 kernels, 2 library calls, 1.5 MiB moved".
    std::string summary;
  };

  struct Stage {
    std::string name;
    double seconds = 0;
    /// For a graph rewrite that fired, the ops that it removed and added.
    std::string change;
  };

  /// Has this filled in as `pm`, a target's whole pipeline, runs.
  void observe(PassManager &pm);

  /// Puts the steps in order, folds repeated layers, and writes the summaries.
  /// Call it before printing.
  void finish();

  void printText(raw_ostream &os) const;
  void printSvg(raw_ostream &os) const;

  std::vector<Function> functions;
  std::vector<Stage> stages;
};

std::string summarize(ArrayRef<Explanation::Step> steps);
std::optional<int64_t> sumBytes(ArrayRef<Explanation::Step> steps);
/// Returns such text as "library call".
std::string describeKind(const Explanation::Step &step);
std::string describeBytes(std::optional<int64_t> bytes);
std::string describeSeconds(double seconds);

} // namespace nvprims
} // namespace mlir

#endif // NVPRIMS_LIB_EXPLAIN_EXPLANATION_H
