//===- Winograd.cpp - 3x3 convolutions with fewer multiplications ---------===//
//
// A task takes one block of tiles and one panel of result channels. For each of
// the 16 or 25 positions of a tile it multiplies [tiles, input channels] by
// [input channels, panel], and then folds those products into the result.
//
//===----------------------------------------------------------------------===//

#include "Winograd.h"

#include "Arena.h"
#include "Runtime/Threads.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstring>
#include <numeric>
#include <utility>

using namespace mlir::nvprims;
using namespace mlir::nvprims::runtime;

/// The transformed weights of a filter. With a stride, positions share them.
static constexpr int kWeights = 16;
/// The result channels of one task.
static constexpr int kPanel = 64;
/// The tiles whose sums stay in registers, or one less where that wastes less.
static constexpr int kRows = 6;
/// The input channels in each round of their loop.
static constexpr int kSteps = 4;
/// The floats in a cache line, and in the widest vector.
static constexpr int kLine = 16;

/// The packed weights are 16/9 as large. With fewer tiles than this, reading
/// them, or transforming them on each call, costs what the method saves.
static constexpr int64_t kMinTiles = 16, kMinTilesToTransformWeights = 96;
/// With fewer input channels, the transforms outweigh the products.
static constexpr int64_t kMinChannels = 32;

static int64_t divideUp(int64_t lhs, int64_t rhs) {
  return (lhs + rhs - 1) / rhs;
}

std::optional<Winograd> Winograd::create(const abi::CallInfo &info,
                                         const Operands &operands) {
  using Kind = abi::CallInfo::Kind;
  const std::vector<int64_t> ones = {1, 1}, twos = {2, 2};
  if ((info.kind != Kind::Conv && info.kind != Kind::ConvBackwardInput) ||
      info.transposed || info.groups != 1 ||
      (info.stride != ones &&
       (info.stride != twos || info.kind != Kind::Conv)) ||
      info.dilation != ones || info.activation > abi::Activation::Relu6 ||
      !__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma"))
    return std::nullopt;

  Winograd plan;
  plan.operands = operands;
  plan.stride = info.stride[0];
  plan.padding = {info.padding[0], info.padding[1]};
  Tensor &weight = *plan.operands.tensors[Rhs];
  if (info.kind == Kind::ConvBackwardInput) {
    // The gradient is a convolution with the weight turned around.
    std::swap(weight.sizes[0], weight.sizes[1]);
    std::swap(weight.strides[0], weight.strides[1]);
    for (int i : {0, 1}) {
      plan.weightOffset += 2 * weight.strides[i + 2];
      weight.strides[i + 2] *= -1;
      plan.padding[i] = 2 - plan.padding[i];
    }
  }
  if (weight.dtype != NvprimsFloat32 || weight.sizes[2] != 3 ||
      weight.sizes[3] != 3 || weight.sizes[0] % kPanel ||
      weight.sizes[1] % kLine || weight.sizes[1] < kMinChannels)
    return std::nullopt;
  for (Role role : {Lhs, Bias, Residual, Result})
    if (const auto &tensor = operands.tensors[role];
        tensor && tensor->strides[role == Bias ? 0 : 1] != 1)
      return std::nullopt;

  const Tensor &result = *operands.tensors[Result];
  plan.tileRows = divideUp(result.sizes[2], 2);
  plan.tileColumns = divideUp(result.sizes[3], 2);
  plan.numTiles = result.sizes[0] * plan.tileRows * plan.tileColumns;
  // A result one element wide wastes half of each tile.
  if (result.sizes[2] < 2 || result.sizes[3] < 2 ||
      plan.numTiles <
          (operands.isConstant[Rhs] ? kMinTiles : kMinTilesToTransformWeights))
    return std::nullopt;
  // Where all weights fit in L2, small blocks keep them there. Otherwise large
  // blocks read them less often.
  constexpr int64_t kCachedWeightBytes = 1 << 19;
  int64_t most = plan.getPackedBytes() <= kCachedWeightBytes ? 3 : 9;
  int64_t groups = divideUp(plan.numTiles, kRows);
  plan.blockTiles = kRows * divideUp(groups, divideUp(groups, most));
  return plan;
}

int64_t Winograd::getPackedBytes() const {
  const Tensor &weight = *operands.tensors[Rhs];
  return (kWeights * weight.sizes[0] * weight.sizes[1] + kLine) *
         int64_t(sizeof(float));
}

bool Winograd::suitsWeights(const void *packed) const {
  return static_cast<const char *>(packed)[getPackedBytes() - 1];
}

/// Counts the weights that are negligible beside others of their filter. Random
/// or trained filters have about one in 200,000. If a place is weak in all
/// filters of the panel, that is no chance, and counts without bound.
static int64_t countHidingWeights(const float (&filters)[4][4][kPanel]) {
  constexpr float kNegligible = 0x1p-18F, kWeak = 0x1p-6F;
  float largest[kPanel] = {}, least = INFINITY, most = 0;
  for (int place = 0; place < 9; ++place)
    for (int k = 0; k < kPanel; ++k)
      largest[k] =
          std::max(largest[k], std::abs(filters[place / 3][place % 3][k]));
  int count = 0;
  for (int place = 0; place < 9; ++place) {
    float sums[kLine] = {};
    for (int k = 0; k < kPanel; k += kLine)
      for (int lane = 0; lane < kLine; ++lane) {
        float weight = std::abs(filters[place / 3][place % 3][k + lane]);
        count += weight < largest[k + lane] * kNegligible;
        sums[lane] += weight;
      }
    float sum = std::reduce(sums, sums + kLine);
    least = std::min(least, sum);
    most = std::max(most, sum);
  }
  return least < most * kWeak ? INT32_MAX : count;
}

/// The layout is [panel][weight][strip][input channel][column], where a strip
/// has the columns of one pass. One more line ends in the answer of
/// `suitsWeights`.
void Winograd::packWeights(const void *weights, void *packed) const {
  const Tensor &weight = *operands.tensors[Rhs];
  const int64_t *strides = weight.strides;
  int64_t channels = weight.sizes[1];
  int strip = hasAvx512() ? kPanel : kLine;
  std::atomic<int64_t> hiding = 0;
  auto packRow = [&](int64_t panel, int64_t channel) {
    const float *from = static_cast<const float *>(weights) + weightOffset +
                        panel * kPanel * strides[0] + channel * strides[1];
    float g[4][4][kPanel];
    for (int k = 0; k < kPanel; ++k)
      for (int y = 0; y < 3; ++y)
        for (int x = 0; x < 3; ++x)
          g[y][x][k] = from[k * strides[0] + y * strides[2] + x * strides[3]];
    if (int64_t count = countHidingWeights(g))
      hiding += count;
    // (a, b, c) -> (a, (a + b + c) / 2, (a - b + c) / 2, c)
    // or, with a stride, (a, b, a + c, c)
    auto spread = [&](float *a, float *b, float *c, float *d) {
      for (int k = 0; k < kPanel; ++k) {
        float ends = a[k] + c[k];
        d[k] = c[k];
        c[k] = stride == 1 ? (ends - b[k]) / 2 : ends;
        b[k] = stride == 1 ? (ends + b[k]) / 2 : b[k];
      }
    };
    for (int x = 0; x < 3; ++x)
      spread(g[0][x], g[1][x], g[2][x], g[3][x]);
    for (auto &row : g)
      spread(row[0], row[1], row[2], row[3]);
    auto *to = static_cast<float *>(packed) +
               panel * kWeights * channels * kPanel + channel * strip;
    for (int p = 0; p < kWeights; ++p)
      for (int k = 0; k < kPanel; k += kLine)
        std::memcpy(to + (p * kPanel + (k & -strip)) * channels +
                        (k & (strip - 1)),
                    g[p / 4][p % 4] + k, kLine * sizeof(float));
  };
  parallelFor(weight.sizes[0] / kPanel * channels, getPackedBytes() / 4,
              [&](int64_t begin, int64_t end) {
                for (int64_t row = begin; row < end; ++row)
                  packRow(row / channels, row % channels);
              });
  constexpr int64_t kWeightsPerChance = 1 << 14, kChances = 4;
  char *end = static_cast<char *>(packed) + getPackedBytes();
  std::fill(end - kLine * sizeof(float), end,
            hiding <= kChances + getNumElements(weight) / kWeightsPerChance);
}

namespace {

/// One thread's work, on vectors of `Lanes` floats. It is all inlined into a
/// function that enables the matching instructions.
template <int Lanes, int Columns, int Stride>
struct Worker {
  static constexpr int kSide = 3 + Stride, kPositions = kSide * kSide;
  /// Enough for three passes to fetch all of the next weights.
  static constexpr int kLinesFetched =
      (kSteps * Columns * Lanes / kLine + 2) / 3;
  using Aligned __attribute__((ext_vector_type(Lanes))) = float;
  using Vector __attribute__((aligned(4), may_alias)) = Aligned;

  Worker(const Winograd &plan, const ByRole<void *> &addresses, float *scratch)
      : plan(plan), addresses(addresses),
        channels(plan.operands.tensors[Lhs]->sizes[1]),
        inputPlane(plan.blockTiles * channels + kLine),
        productPlane(plan.blockTiles * kPanel + kLine), zeros(scratch),
        inputs(zeros + channels), products(inputs + kPositions * inputPlane) {}

  /// Returns the channels at one place of a tile, or null outside the tensor.
  float *locate(Role role, int64_t image, int64_t y, int64_t x) const {
    const std::optional<Tensor> &t = plan.operands.tensors[role];
    if (!t || image >= t->sizes[0] || y < 0 || y >= t->sizes[2] || x < 0 ||
        x >= t->sizes[3])
      return nullptr;
    return static_cast<float *>(addresses[role]) + image * t->strides[0] +
           y * t->strides[2] + x * t->strides[3];
  }

  std::array<int64_t, 3> getCorner(int64_t tile) const {
    int64_t row = tile / plan.tileColumns;
    return {row / plan.tileRows, row % plan.tileRows * 2,
            tile % plan.tileColumns * 2};
  }

  /// Returns which of four weights a place along one side of a tile takes.
  static constexpr int getWeight(int place) {
    return Stride == 1 || place < 3 ? place : 2 * place - 5;
  }

  [[gnu::always_inline]] static void spread(Aligned (&d)[kSide]) {
    if constexpr (Stride == 1) {
      Aligned first = d[1];
      d[0] -= d[2];
      d[1] += d[2];
      d[2] -= first;
      d[3] = first - d[3];
    } else {
      d[0] -= d[2];
      d[4] -= d[2];
    }
  }

  [[gnu::always_inline]] static void fold(Aligned (&m)[kSide]) {
    m[0] = m[0] + m[1] + m[2];
    if constexpr (Stride == 1)
      m[1] = m[1] - m[2] - m[3];
    else
      m[1] = m[2] + m[3] + m[4];
  }

  [[gnu::always_inline]] void transformInput(int64_t tile, float *to) const {
    auto [image, top, left] = getCorner(tile);
    const float *from[kSide][kSide];
    for (int y = 0; y < kSide; ++y)
      for (int x = 0; x < kSide; ++x)
        if (!(from[y][x] =
                  locate(Lhs, image, Stride * top + y - plan.padding[0],
                         Stride * left + x - plan.padding[1])))
          from[y][x] = zeros;
    for (int64_t c = 0, plane = inputPlane, end = channels; c < end;
         c += Lanes) {
      Aligned t[kSide][kSide];
#pragma unroll
      for (int x = 0; x < kSide; ++x) {
        Aligned d[kSide];
#pragma unroll
        for (int y = 0; y < kSide; ++y)
          d[y] = *reinterpret_cast<const Vector *>(from[y][x] + c);
        spread(d);
#pragma unroll
        for (int y = 0; y < kSide; ++y)
          t[y][x] = d[y];
      }
#pragma unroll
      for (int y = 0; y < kSide; ++y) {
        spread(t[y]);
#pragma unroll
        for (int x = 0; x < kSide; ++x)
          *reinterpret_cast<Vector *>(to + (kSide * y + x) * plane + c) =
              t[y][x];
      }
    }
  }

  /// Multiplies `Rows` tiles by a strip. It fetches from `upcoming` on, and
  /// moves that by `pace` floats in each round.
  template <int Rows>
  [[gnu::always_inline]] void multiply(const float *tiles, const float *weights,
                                       float *to, const float *upcoming,
                                       int64_t pace) const {
    Aligned sums[Rows][Columns] = {};
    const auto *columns = reinterpret_cast<const Vector *>(weights);
    for (int64_t c = 0, end = channels; c < end;
         c += kSteps, upcoming += pace) {
#pragma unroll
      for (int line = 0; line < kLinesFetched; ++line)
        __builtin_prefetch(upcoming + line * kLine, 0, 2);
#pragma unroll
      for (int step = 0; step < kSteps; ++step, columns += Columns)
#pragma unroll
        for (int row = 0; row < Rows; ++row)
#pragma unroll
          for (int i = 0; i < Columns; ++i)
            sums[row][i] += tiles[row * end + c + step] * columns[i];
    }
#pragma unroll
    for (int row = 0; row < Rows; ++row)
#pragma unroll
      for (int i = 0; i < Columns; ++i)
        reinterpret_cast<Vector *>(to + row * kPanel)[i] = sums[row][i];
  }

  [[gnu::always_inline]] void transformResult(int64_t tile, int64_t channel,
                                              const float *from) {
    auto [image, top, left] = getCorner(tile);
    float *results[4], *residuals[4];
    for (int i = 0; i < 4; ++i) {
      results[i] = locate(Result, image, top + i / 2, left + i % 2);
      residuals[i] = locate(Residual, image, top + i / 2, left + i % 2);
    }
    const auto *bias = static_cast<const float *>(addresses[Bias]);
    abi::Activation activation = plan.operands.activation;
    const Aligned zero = 0, six = 6;
    Aligned found = zero;
    for (int64_t k = 0, plane = productPlane; k < kPanel; k += Lanes) {
      Aligned t[2][kSide];
#pragma unroll
      for (int x = 0; x < kSide; ++x) {
        Aligned m[kSide];
#pragma unroll
        for (int y = 0; y < kSide; ++y)
          m[y] = *reinterpret_cast<const Vector *>(from +
                                                   (kSide * y + x) * plane + k);
        fold(m);
        t[0][x] = m[0];
        t[1][x] = m[1];
      }
      fold(t[0]);
      fold(t[1]);
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        if (!results[i])
          continue;
        Aligned value = t[i / 2][i % 2];
        found += value * zero;
        if (bias)
          value += *reinterpret_cast<const Vector *>(bias + channel + k);
        if (residuals[i])
          value +=
              *reinterpret_cast<const Vector *>(residuals[i] + channel + k);
        if (activation != abi::Activation::None)
          value = value < zero ? zero : value;
        if (activation == abi::Activation::Relu6)
          value = value > six ? six : value;
        *reinterpret_cast<Vector *>(results[i] + channel + k) = value;
      }
    }
    notFinite += found;
  }

  /// Multiplies `rows` tiles at each position that takes the `weights` with
  /// this `number`. Those passes fetch the next weights, evenly.
  [[gnu::always_inline]] void multiplyPositions(const float *weights,
                                                int number, int64_t rows) {
    auto countUses = [](int weight) {
      return Stride == 2 && weight == 1 ? 2 : 1;
    };
    int64_t passes = divideUp(rows, kRows);
    int64_t tall = rows - passes * (kRows - 1);
    int64_t pace =
        divideUp(kSteps * Columns * Lanes,
                 passes * countUses(number / 4) * countUses(number % 4));
    const float *upcoming = weights + channels * kPanel;
    for (int p = 0; p < kPositions; ++p) {
      if (4 * getWeight(p / kSide) + getWeight(p % kSide) != number)
        continue;
      for (int column = 0; column < kPanel; column += Columns * Lanes)
        for (int64_t pass = 0; pass < passes; ++pass) {
          int64_t i = pass * (kRows - 1) + std::min(pass, tall);
          const float *tiles = inputs + p * inputPlane + i * channels;
          const float *strip = weights + column * channels;
          float *to = products + p * productPlane + i * kPanel + column;
          if (pass < tall)
            multiply<kRows>(tiles, strip, to, upcoming, pace);
          else
            multiply<kRows - 1>(tiles, strip, to, upcoming, pace);
          upcoming += channels / kSteps * pace;
          for (Stream &stream : streams)
            for (int64_t line = 0; line < stream.lines; ++line)
              __builtin_prefetch(stream.next += kLine, 0, 2);
        }
    }
  }

  /// The transforms would wait for each pixel. So the passes of a task fetch
  /// its share of the next block's, which lie in the order of the tiles.
  void aimStreams(int64_t task, int64_t panels, int64_t rows) {
    int64_t passes =
        kPositions * divideUp(rows, kRows) * (kPanel / (Columns * Lanes));
    for (Stream *stream = streams; Role role : {Lhs, Residual, Result}) {
      const std::optional<Tensor> &t = plan.operands.tensors[role];
      if (!t)
        continue;
      int64_t floats = getNumElements(*t);
      double perTile = double(floats) / double(plan.numTiles);
      double share = perTile * double(plan.blockTiles) / double(panels);
      // A row of tiles reads half of the next row's pixels too.
      double ahead =
          perTile * double(plan.tileColumns) * (role == Lhs ? 1.5 : 1);
      auto first = int64_t(share * double(task + panels) + ahead);
      *stream++ = {
          static_cast<float *>(addresses[role]) + std::min(first, floats),
          first < floats ? divideUp(int64_t(share), passes * kLine) : 0};
    }
  }

  /// `held` is the first of the tiles whose transformed inputs it has.
  [[gnu::always_inline]] bool run(const float *packed, int64_t &held,
                                  int64_t begin, int64_t end) {
    std::fill_n(zeros, channels, 0);
    int64_t panels = plan.operands.tensors[Result]->sizes[1] / kPanel;
    for (int64_t task = begin; task < end; ++task) {
      int64_t panel = task % panels, first = task / panels * plan.blockTiles;
      int64_t count = std::min(plan.blockTiles, plan.numTiles - first);
      // Tiles past the last lie in no image, and so are zeros.
      int64_t rows = std::max(count, divideUp(count, kRows) * (kRows - 1));
      if (std::exchange(held, first) != first)
        for (int64_t i = 0; i < rows; ++i)
          transformInput(first + i, inputs + i * channels);
      aimStreams(task, panels, rows);
      for (int number = 0; number < kWeights; ++number)
        multiplyPositions(packed +
                              (panel * kWeights + number) * channels * kPanel,
                          number, rows);
      for (int64_t i = 0; i < count; ++i)
        transformResult(first + i, panel * kPanel, products + i * kPanel);
    }
    return !__builtin_reduce_or(notFinite != notFinite);
  }

  const Winograd &plan;
  const ByRole<void *> &addresses;
  /// An extra line in each plane keeps the planes out of each other's cache
  /// sets.
  int64_t channels, inputPlane, productPlane;
  float *zeros, *inputs, *products;
  /// NaN in each lane that has seen NaN or an infinity.
  Aligned notFinite = 0;
  struct Stream {
    const float *next;
    int64_t lines;
  } streams[3] = {};
};

} // namespace

template <int Lanes, int Columns>
[[gnu::always_inline]] static inline bool
runTasks(const Winograd &plan, const ByRole<void *> &addresses,
         const float *packed, float *scratch, int64_t &held, int64_t begin,
         int64_t end) {
  return plan.stride == 1 ? Worker<Lanes, Columns, 1>(plan, addresses, scratch)
                                .run(packed, held, begin, end)
                          : Worker<Lanes, Columns, 2>(plan, addresses, scratch)
                                .run(packed, held, begin, end);
}

[[gnu::target("avx512f"), clang::min_vector_width(512)]] static bool
runWithAvx512(const Winograd &plan, const ByRole<void *> &addresses,
              const float *packed, float *scratch, int64_t &held, int64_t begin,
              int64_t end) {
  return runTasks<16, 4>(plan, addresses, packed, scratch, held, begin, end);
}

[[gnu::target("avx2,fma")]] static bool
runWithAvx2(const Winograd &plan, const ByRole<void *> &addresses,
            const float *packed, float *scratch, int64_t &held, int64_t begin,
            int64_t end) {
  return runTasks<8, 2>(plan, addresses, packed, scratch, held, begin, end);
}

bool Winograd::run(const ByRole<void *> &addresses, const void *packed) const {
  if (!suitsWeights(packed))
    return false;
  int64_t channels = operands.tensors[Lhs]->sizes[1];
  int64_t tasks = divideUp(numTiles, blockTiles) *
                  (operands.tensors[Result]->sizes[1] / kPanel);
  int64_t threads = std::min<int64_t>(getNumThreads(), tasks);
  int64_t positions = (3 + stride) * (3 + stride);
  int64_t floats =
      channels + positions * (blockTiles * (channels + kPanel) + 2 * kLine);
  Scratch scratch(allocateInArena(threads * floats * int64_t(sizeof(float))));

  static const auto runPiece = hasAvx512() ? runWithAvx512 : runWithAvx2;
  std::atomic<bool> isFinite = true;
  // The block whose transformed inputs each thread holds.
  std::vector<int64_t> held(threads, -1);
  balancedFor(
      tasks, INT64_MAX, [&](int64_t thread, int64_t begin, int64_t end) {
        if (!runPiece(*this, addresses, static_cast<const float *>(packed),
                      static_cast<float *>(scratch.get()) + thread * floats,
                      held[thread], begin, end))
          isFinite = false;
      });
  return isFinite;
}
