//===- Contraction.cpp - Kernels that are matrix products -----------------===//

#include "KernelGen/CPU/Contraction.h"

#include "nvprims/Dialect/NVPrims/IR/NVPrims.h"

using namespace mlir;
using namespace mlir::nvprims;
using namespace mlir::nvkernel;

constexpr int64_t kMaxWrittenOut = 8;
/// These take about a tenth of a millisecond.
constexpr int64_t kMaxProducts = 1 << 24;

bool nvprims::isShortProduct(const Kernel &kernel) {
  ScheduleAttr schedule = KernelOp(kernel.op).getScheduleAttr();
  std::optional<int64_t> products =
      (kernel.getNumRows() * kernel.getRowLength()).getConstant();
  return schedule && schedule.getKind() == ScheduleKind::Contraction &&
         kernel.getChecks().empty() && products > 0 && products <= kMaxProducts;
}

SmallVector<LoadOp> nvprims::getLoads(const Kernel &kernel, Value value) {
  SmallVector<LoadOp> loads;
  for (Value needed : kernel.getNeeded(value, [](Value) { return false; }))
    if (auto load = needed.getDefiningOp<LoadOp>())
      loads.push_back(load);
  return loads;
}

LoadOp nvprims::getLoadOfWords(const Kernel &kernel, Value value,
                               unsigned laneAxis) {
  auto load = value.getDefiningOp<LoadOp>();
  if (!load || load.getGuard())
    return {};
  const Poly &index = kernel.getIndex(load);
  std::optional<Poly> across = kernel.getStride(index, laneAxis);
  unsigned step = kernel.getAxes(/*reduced=*/true).back();
  return kernel.getStride(index, step) == 1 &&
                 (across == 0 || across == 4 / getByteWidth(load.getType()))
             ? load
             : nullptr;
}

/// sum(x * (q * s)) -> sum(x * q) * s, where q * s need not be rounded.
static void takeOutScale(const Kernel &kernel, Product &product,
                         unsigned laneAxis) {
  ApplyOp scaled = matchApply<MulOp>(product.column);
  if (!scaled || !scaled.getApproximate())
    return;
  Value numbers = scaled.getInputs()[0], scale = scaled.getInputs()[1];
  SmallVector<unsigned> reduced = kernel.getAxes(/*reduced=*/true);
  auto changes = [&](unsigned axis) {
    return (kernel.getAxesOf(scale) >> axis & 1) != 0;
  };
  if (reduced.size() > 1 && llvm::none_of(llvm::drop_begin(reduced), changes) &&
      (kernel.getAxesOf(scale) & ~kernel.getAxesOf(numbers)) == 0 &&
      (kernel.getAxesOf(numbers) >> laneAxis & 1) != 0) {
    product.column = numbers;
    product.scale = scale;
  }
}

static std::optional<Product> findProduct(const Kernel &kernel, ReductionOp sum,
                                          unsigned laneAxis) {
  ApplyOp combiner = getSoleCombiner(sum);
  ApplyOp term = matchApply<MulOp>(sum.getInputs()[0]);
  if (!combiner || !combiner.applies<AddOp>() || !term ||
      !(term.getType().isF32() ? term.getApproximate() : sum.getDot()))
    return std::nullopt;
  auto hasLanes = [&](Value value) {
    return (kernel.getAxesOf(value) >> laneAxis & 1) != 0;
  };
  Product product{sum, term.getInputs()[0], term.getInputs()[1]};
  bool isSwapped = hasLanes(product.row);
  if (isSwapped)
    std::swap(product.row, product.column);
  if (hasLanes(product.row) || !hasLanes(product.column))
    return std::nullopt;

  bool areBytes = term.getType().isInteger();
  auto getNarrow = [&](Value value) {
    ApplyOp wide = matchApply<ConvertElementTypeOp>(value);
    Type type = wide ? wide.getInputs()[0].getType() : value.getType();
    return (areBytes ? type.isInteger(8) : type.isBF16()) ? wide.getInputs()[0]
                                                          : Value();
  };
  Value row = getNarrow(product.row), column = getNarrow(product.column);
  const Axis &inner = kernel.axes[kernel.getAxes(/*reduced=*/true).back()];
  if (int64_t terms = areBytes ? 4 : 2;
      row && column && inner.getExtent().divideExactly(terms)) {
    product = {sum, row, column, terms};
    takeOutScale(kernel, product, laneAxis);
    if (getLoadOfWords(kernel, product.column, laneAxis))
      return product;
  } else if (areBytes) {
    return std::nullopt;
  }
  product.isCrossed =
      llvm::any_of(getLoads(kernel, product.column), [&](LoadOp load) {
        return hasLanes(load) &&
               kernel.getStride(kernel.getIndex(load), laneAxis) != 1;
      });
  if (product.isCrossed && (isSwapped || !sum.getDot()))
    return std::nullopt;
  return product;
}

static bool storesAlong(const Kernel &kernel, unsigned axis) {
  return llvm::any_of(kernel.getOps<StoreOp>(), [&](StoreOp store) {
    return kernel.getStride(kernel.getIndex(store), axis) == 1;
  });
}

static std::optional<Contraction> findAlong(const Kernel &kernel,
                                            unsigned laneAxis) {
  Contraction found{{}, laneAxis, std::nullopt};
  AxisSet columns = 0;
  for (ReductionOp sum : kernel.getOps<ReductionOp>()) {
    std::optional<Product> product = findProduct(kernel, sum, laneAxis);
    if (!product)
      return std::nullopt;
    found.products.push_back(*product);
    columns |= kernel.getAxesOf(product->column);
  }
  double most = 1;
  for (unsigned axis : kernel.getAxes(/*reduced=*/false)) {
    double rows = kernel.axes[axis].getExtent().estimate();
    if ((columns >> axis & 1) != 0 || rows < 1)
      continue;
    if (rows >= kLeastContractionColumns && storesAlong(kernel, axis) &&
        !storesAlong(kernel, laneAxis)) {
      found.rowAxis = axis;
      found.storesAcross = true;
      break;
    }
    if (rows >= most) {
      found.rowAxis = axis;
      most = rows;
    }
  }
  return found;
}

bool Contraction::isCrossed() const {
  return llvm::any_of(products, std::mem_fn(&Product::isCrossed));
}

bool Contraction::hasScales() const {
  return llvm::any_of(products, [](const Product &product) {
    return product.scale != nullptr;
  });
}

std::optional<Contraction> Contraction::find(const Kernel &kernel) {
  if (kernel.getNumStages() != 1 || !kernel.getColumnReductions().empty() ||
      !kernel.getStores(Per::Element).empty())
    return std::nullopt;
  auto getMerit = [&](const Contraction &found) {
    return std::tuple(kernel.axes[found.laneAxis].getExtent().estimate() >=
                          kLeastContractionColumns,
                      !found.isCrossed(), storesAlong(kernel, found.laneAxis));
  };
  std::optional<Contraction> best;
  for (unsigned laneAxis : kernel.getAxes(/*reduced=*/false))
    if (std::optional<Contraction> found = findAlong(kernel, laneAxis);
        found && (!best || getMerit(*found) >= getMerit(*best)))
      best = found;
  return best;
}

int64_t nvprims::countWrittenOut(const Kernel &kernel, const Product &product) {
  SmallVector<unsigned> reduced = kernel.getAxes(/*reduced=*/true);
  int64_t steps =
      kernel.axes[reduced.back()].getExtent().getConstant().value_or(0);
  bool loads = llvm::any_of(getLoads(kernel, product.column), [&](LoadOp load) {
    return (kernel.getAxesOf(load) >> reduced.back() & 1) != 0;
  });
  return reduced.size() > 1 && steps <= kMaxWrittenOut && !loads ? steps : 0;
}
