//===- LikelySizes.cpp - The dynamic sizes that deserve their own kernel --===//

#include "KernelGen/Host/LikelySizes.h"

#include "Dialect/NVPrims/IR/FunctionAttributes.h"

using namespace mlir;
using namespace mlir::nvprims;

/// A dynamic axis is scheduled as a long one. Innermost axes of 3 to 64
/// elements then took two to seven times as long as static ones, and softmax
/// over 256 took a quarter longer.
constexpr int64_t kShortAxis = 256;
/// Rows of a dynamic number are not split, so this few would leave cores idle.
constexpr int64_t kFewRows = 7;

LikelySizes::LikelySizes(FunctionOpInterface function, SizeAnalysis &sizes)
    : sizes(sizes) {
  for (BlockArgument argument : function.getArguments()) {
    auto stated = function.getArgAttrOfType<DenseI64ArrayAttr>(
        argument.getArgNumber(), kLikelySizesAttrName);
    if (!stated)
      continue;
    for (auto [size, value] :
         llvm::zip(sizes.getSizes(argument), stated.asArrayRef()))
      if (const Atom *leaf = size.getAtom();
          leaf && leaf->kind == Atom::Kind::Size && value > 0)
        likely.try_emplace(leaf, value);
  }
}

AssumedSizes LikelySizes::choose(const BoundKernel &general) const {
  const Kernel &kernel = general.kernel;
  PolyContext &context = sizes.getContext();
  AssumedSizes chosen;
  auto assumeIfAtMost = [&](const Poly &extent, int64_t limit) {
    Poly outside = context.substitute(
        extent, [&](const Atom *atom) -> std::optional<Poly> {
          if (atom->kind != Atom::Kind::Size &&
              atom->kind != Atom::Kind::Integer)
            return std::nullopt;
          return general.symbols[atom->number];
        });
    if (assume(context, outside, likely).getConstant().value_or(INT64_MAX) >
        limit)
      return;
    outside.walk([&](const Atom *atom) {
      if (const auto *found = likely.find(atom); found != likely.end())
        chosen.insert(*found);
    });
  };
  assumeIfAtMost(kernel.axes.back().getExtent(), kShortAxis);
  if (kernel.getNumStages() > 0)
    assumeIfAtMost(kernel.getExtent(kernel.getAxes(/*reduced=*/false)),
                   kFewRows);

  // Fusion has counted on each dynamic axis, which a size of 0 or 1 would drop.
  for (const Poly &symbol : general.symbols)
    if (assume(context, symbol, chosen).getConstant().value_or(2) <= 1)
      return {};
  return chosen;
}
