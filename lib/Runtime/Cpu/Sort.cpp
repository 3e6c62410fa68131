//===- Sort.cpp - A stable sort of rows of integers -----------------------===//

#include "Sort.h"

#include "Runtime/Threads.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <memory>
#include <new>
#include <numeric>
#include <span>
#include <utility>

using namespace mlir::nvprims;
using namespace mlir::nvprims::runtime;

namespace {

/// Up to this many bytes of keys, all pairs are compared. That mispredicts no
/// branch, and the tables of a radix sort cost more.
constexpr size_t kMaxCountedBytes = 384;
/// Up to this many of the least keys are kept in order while a row is read.
constexpr int64_t kMaxInserted = 64;
/// A row is filtered if it is this many times longer than what is kept.
constexpr int64_t kMinFilteredRatio = 8;
constexpr int64_t kCyclesToSort = 20, kCyclesToFilter = 1;

/// Orders one row after another, in memory of its own.
template <typename Key, typename Position>
class RowSorter {
public:
  RowSorter(int64_t length, int64_t count)
      : length(length), count(count), filters(isFiltered(length, count)),
        room(filters ? 2 * count : length),
        memory(new (std::nothrow) Entry[2 * room]) {}

  static bool isFiltered(int64_t length, int64_t count) {
    return count * kMinFilteredRatio <= length;
  }
  bool hasMemory() const { return memory != nullptr; }

  void run(const Key *keys, int64_t *positions) {
    if (!filters && length * sizeof(Key) <= kMaxCountedBytes)
      return placeByRank(keys, positions);
    Entry *entries = memory.get();
    int64_t size = filters && count <= kMaxInserted ? count : room;
    for (int64_t i = 0; i < size; ++i)
      entries[i] = {keys[i], static_cast<Position>(i)};
    if (!filters)
      entries = sort({entries, entries + length}, entries + length);
    else if (count <= kMaxInserted)
      keepByInsertion(keys);
    else
      keepBySelection(keys);
    for (int64_t i = 0; i < count; ++i)
      positions[i] = entries[i].position;
  }

private:
  struct Entry {
    Key key;
    Position position;
    auto operator<=>(const Entry &) const = default;
  };

  /// Equal keys have one rank, and take the places from there on in turn.
  void placeByRank(const Key *keys, int64_t *positions) const {
    std::array<uint8_t, kMaxCountedBytes / sizeof(Key)> order, taken = {};
    for (int64_t i = 0; i < length; ++i) {
      Key rank = 0;
      for (Key key : std::span(keys, length))
        rank += key < keys[i];
      order[rank + taken[rank]++] = static_cast<uint8_t>(i);
    }
    std::copy_n(order.begin(), count, positions);
  }

  /// Sorts entries whose positions ascend, and returns where they then lie.
  static Entry *sort(std::span<Entry> entries, Entry *spare) {
    auto getDigit = [](Key key, size_t place) {
      return static_cast<uint8_t>((key >> 8 * place) ^
                                  (place + 1 == sizeof(Key) ? 0x80 : 0));
    };
    std::array<std::array<Position, 256>, sizeof(Key)> counts = {};
    for (const Entry &entry : entries)
#pragma GCC unroll 8
      for (size_t place = 0; place < sizeof(Key); ++place)
        ++counts[place][getDigit(entry.key, place)];
    for (size_t place = 0; place < sizeof(Key); ++place) {
      auto &starts = counts[place];
      if (starts[getDigit(entries[0].key, place)] ==
          static_cast<Position>(entries.size()))
        continue;
      std::exclusive_scan(starts.begin(), starts.end(), starts.begin(),
                          Position{0});
      for (const Entry &entry : entries)
        spare[starts[getDigit(entry.key, place)]++] = entry;
      entries = {std::exchange(spare, entries.data()), entries.size()};
    }
    return entries.data();
  }

  /// Puts `entry` after those of the first `size` entries that are no greater.
  static void insert(Entry *entries, size_t size, Entry entry) {
    for (; size > 0 && entry.key < entries[size - 1].key; --size)
      entries[size] = entries[size - 1];
    entries[size] = entry;
  }

  /// Visits the entries from `first` on whose keys are below `bound`, which
  /// `visit` may lower. Most blocks have none, which vector code finds.
  template <typename Visitor>
  void forEachBelow(const Key *keys, int64_t first, const Key &bound,
                    Visitor visit) {
    constexpr int64_t kBlock = 16;
    for (; first < length; first += kBlock) {
      if (first + kBlock <= length) {
        Key found = 0;
        for (int64_t i = 0; i < kBlock; ++i)
          found |= keys[first + i] < bound ? -1 : 0;
        if (found == 0)
          continue;
      }
      for (int64_t i = first; i < std::min(first + kBlock, length); ++i)
        if (keys[i] < bound)
          visit(Entry{keys[i], static_cast<Position>(i)});
    }
  }

  void keepByInsertion(const Key *keys) {
    Entry *kept = memory.get();
    for (int64_t i = 1; i < count; ++i)
      insert(kept, i, kept[i]);
    forEachBelow(keys, count, kept[count - 1].key,
                 [&](Entry entry) { insert(kept, count - 1, entry); });
  }

  void keepBySelection(const Key *keys) {
    Entry *kept = memory.get();
    int64_t size = room;
    Key bound = 0;
    auto select = [&] {
      std::nth_element(kept, kept + count - 1, kept + size);
      bound = kept[count - 1].key;
      size = count;
    };
    select();
    forEachBelow(keys, room, bound, [&](Entry entry) {
      kept[size++] = entry;
      if (size == room)
        select();
    });
    select();
    std::sort(kept, kept + count);
  }

  int64_t length, count;
  bool filters;
  int64_t room;
  std::unique_ptr<Entry[]> memory;
};

template <typename Key, typename Position>
void sortRows(const void *keys, int64_t *positions, int64_t rows,
              int64_t length, int64_t count) {
  using Sorter = RowSorter<Key, Position>;
  int64_t cycles = Sorter::isFiltered(length, count)
                       ? kCyclesToFilter * length + kCyclesToSort * 8 * count
                       : kCyclesToSort * length;
  std::atomic<bool> lacksMemory = false;
  parallelFor(rows, rows * cycles, [&](int64_t begin, int64_t end) {
    Sorter sorter(length, count);
    if (!sorter.hasMemory())
      return lacksMemory.store(true);
    for (int64_t row = begin; row < end; ++row)
      sorter.run(static_cast<const Key *>(keys) + row * length,
                 positions + row * count);
  });
  if (lacksMemory)
    throw std::bad_alloc();
}

} // namespace

void runtime::argsort(const void *keys, int64_t *positions, int64_t rows,
                      int64_t length, int64_t count, int64_t width) {
  if (rows == 0 || count == 0)
    return;
  auto sort = width == 8            ? sortRows<int64_t, int64_t>
              : length <= INT32_MAX ? sortRows<int32_t, int32_t>
                                    : sortRows<int32_t, int64_t>;
  sort(keys, positions, rows, length, count);
}
