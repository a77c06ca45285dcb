#include "backends/gpu/sort_kernels.hpp"

#include <algorithm>
#include <utility>

#include "ir/core/threads.hpp"
#include "ir/passes/passes.hpp"
#include "lang/threads.hpp"

namespace frit::gpu {
namespace {

using enum SortArgument;
using ir::kGroupSize;
using lang::Array;
using lang::barrier;
using lang::repeat;
using lang::Value;
using lang::when;

constexpr int kRoundBits = 4, kBuckets = 1 << kRoundBits;
static_assert(kDigits == kGroupSize && kBuckets * kBuckets == kGroupSize);

Value number(SortArgument which, DType dtype = int32) {
  return Value::of(lang::Tracing::builder().emit(ir::Op::kArgument, dtype, {}, to_bits(which)));
}

Array memory(SortArgument which, DType dtype) {
  return {lang::Tracing::builder().emit(ir::Op::kBuffer, dtype, {}, to_bits(which))};
}

/// Workgroup memory with a gap of one bank after every 16 elements, so that threads which each take
/// 16 neighbours do not meet in a bank.
class Spread {
 public:
  Spread(int count, DType dtype)
      : gap_(std::max(1, 4 / static_cast<int>(size_of(dtype)))),
        array_(lang::shared_array(count + count / kBuckets * gap_, dtype)) {}

  Value operator[](Value position) const { return array_[place(position)]; }
  Array::ElementRef at(Value position) const { return array_.at(place(position)); }

 private:
  Value place(Value position) const { return position + (position >> kRoundBits) * gap_; }

  int gap_;
  Array array_;
};

/// Gives each thread the sum of the values of those before it.
class GroupScan {
 public:
  Value operator()(Value own) const {
    const Value thread = lang::local_index();
    values_.at(thread) = own;
    barrier();
    when(thread < kBuckets, [&] {
      Value sum = lang::constant(int32, 0);
      for (int i = 0; i < kBuckets; ++i) {
        const Value next = sum + values_[thread * kBuckets + i];
        values_.at(thread * kBuckets + i) = std::exchange(sum, next);
      }
      totals_.at(thread) = sum;
    });
    barrier();
    Value sum = values_[thread];
    for (int i = 0; i + 1 < kBuckets; ++i)
      sum = sum + select(i < (thread >> kRoundBits), totals_[i], 0);
    return sum;
  }

 private:
  Spread values_{kGroupSize, int32};
  Array totals_ = lang::shared_array(kBuckets, int32);
};

/// A workgroup's share of the keys.
struct Tile {
  explicit Tile(DType key_dtype) : dtype(key_dtype) {}

  /// Calls `body` for this thread's keys, such that neighbouring threads have neighbouring ones.
  void for_each(const std::function<void(Value)>& body) const {
    repeat(per_thread, [&](Value turn) {
      const Value i = turn * kGroupSize + lang::local_index();
      when(i < count, [&] { body(i); });
    });
  }

  /// Loads them all before it uses any.
  Array load_keys() const {
    const Array own = lang::private_array(per_thread, dtype);
    repeat(per_thread, [&](Value turn) {
      const Value i = min(turn * kGroupSize + lang::local_index(), count - 1);
      own.at(turn) = memory(kKeys, dtype)[first + i];
    });
    return own;
  }

  Value bits_of(Value key, Value lowest, int width) const {
    return cast(key >> cast(lowest, dtype), int32) & ((1 << width) - 1);
  }
  Value digit_of(Value key) const { return bits_of(key, number(kLowestBit), kDigitBits); }
  /// Where the counts of this row's digit begin.
  Value counts_of(Value digit) const { return (row * kDigits + digit) * (tiles + 1); }

  DType dtype;
  int room = tile_length(dtype), per_thread = room / kGroupSize;
  Value length = number(kLength), rows = number(kRowsPerTile), tiles = number(kTilesPerRow);
  /// Its first row, and its number among the tiles of that.
  Value row = lang::group_index() / tiles * rows, part = lang::group_index() % tiles;
  Value first = row * length + part * room;
  Value count = min(min(rows * length - part * room, room), number(kTotal) - first);
};

/// Sorts a tile. The keys stay where they are, and their places in the tile are put in order.
class TileSorter {
 public:
  explicit TileSorter(const Tile& tile) : tile_(tile) {
    const Array loaded = tile.load_keys();
    repeat(tile.per_thread, [&](Value i) {
      keys_.at(i * kGroupSize + thread_) = loaded[i];
      own_.at(i) = thread_ * tile.per_thread + i;
    });
    const Value end = number(kEndBit);
    lang::loop(number(kLowestBit), end + number(kRowBits), kRoundBits, [&](Value bit) {
      barrier();
      when(bit < end, [&] {
        find_buckets([&](Value place) { return tile.bits_of(keys_[place], bit, kRoundBits); });
      });
      when(bit >= end, [&] {
        find_buckets([&](Value place) { return (place / tile.length >> (bit - end)) % kBuckets; });
      });
      sort_by_buckets();
    });
  }

  /// Where in the tile the key of that rank is.
  Value place_of(Value rank) const { return cast(counters_[rank], int32); }
  Value key_at(Value place) const { return keys_[place]; }

  const GroupScan scan{};

 private:
  /// Places past the tile's end are last, and stay so.
  void find_buckets(const std::function<Value(Value)>& bucket_of) {
    repeat(tile_.per_thread, [&](Value i) {
      const Value bucket = select(own_[i] < tile_.count, bucket_of(own_[i]), kBuckets - 1);
      counter_.at(i) = bucket * kGroupSize + thread_;
    });
  }

  // There is a counter for each bucket and thread, in that order. So the sum of the counters before
  // one is the rank of the first key that it counts. They then make way for the new order.
  void sort_by_buckets() {
    const Array ranks = lang::private_array(tile_.per_thread, int32);
    repeat(kBuckets, [&](Value bucket) { counters_.at(bucket * kGroupSize + thread_) = 0; });
    repeat(tile_.per_thread, [&](Value i) {
      const Value before = counters_[counter_[i]];
      ranks.at(i) = cast(before, int32);
      counters_.at(counter_[i]) = before + 1;
    });
    barrier();
    std::vector<Value> sums{lang::constant(int32, 0)};
    for (int i = 0; i < kBuckets; ++i)
      sums.push_back(sums.back() + cast(counters_[thread_ * kBuckets + i], int32));
    const Value earlier = scan(sums.back());
    for (int i = 0; i < kBuckets; ++i)
      counters_.at(thread_ * kBuckets + i) =
          cast(earlier + sums[static_cast<std::size_t>(i)], uint16);
    barrier();
    repeat(tile_.per_thread,
           [&](Value i) { ranks.at(i) = ranks[i] + cast(counters_[counter_[i]], int32); });
    barrier();
    repeat(tile_.per_thread, [&](Value i) { counters_.at(ranks[i]) = cast(own_[i], uint16); });
    barrier();
    repeat(tile_.per_thread,
           [&](Value i) { own_.at(i) = place_of(thread_ * tile_.per_thread + i); });
  }

  const Tile& tile_;
  Value thread_ = lang::local_index();
  Spread keys_{tile_.room, tile_.dtype}, counters_{kBuckets * kGroupSize, uint16};
  /// The places of this thread's run of neighbouring ranks, and the counter of each.
  Array own_ = lang::private_array(tile_.per_thread, int32);
  Array counter_ = lang::private_array(tile_.per_thread, int32);
};

/// Writes the key at that place in the tile, and its position in its row.
void write_sorted(const Tile& tile, Value place, Value key, Value row_in_tile, Value target) {
  const Value has_positions = number(kHasPositions, bool_);
  const Value writes_order = number(kWritesOrder, bool_);
  const Value position =
      select(has_positions, memory(kPositions, int32).load(tile.first + place, has_positions),
             tile.part * tile.room + place - row_in_tile * tile.length);
  memory(kSortedKeys, tile.dtype).at(target, number(kWritesKeys, bool_)) = key;
  memory(kSortedPositions, int32).at(target, ~writes_order) = position;
  memory(kOrder, int64).at(target, writes_order) = cast(position, int64);
}

void sort_tiles(const Tile& tile) {
  const TileSorter sorter(tile);
  const Value kept = number(kKept);
  tile.for_each([&](Value rank) {
    const Value row = rank / tile.length, in_row = rank - row * tile.length;
    when(in_row < kept, [&] {
      const Value place = sorter.place_of(rank);
      write_sorted(tile, place, sorter.key_at(place), row,
                   (tile.row + row) * number(kSortedLength) + tile.part * kept + in_row);
    });
  });
}

void count_digits(const Tile& tile) {
  const Value thread = lang::local_index();
  const Array counts = lang::shared_array(kDigits, int32), keys = tile.load_keys();
  counts.at(thread) = 0;
  barrier();
  repeat(tile.per_thread, [&](Value i) {
    counts.add_atomically(tile.digit_of(keys[i]), 1, i * kGroupSize + thread < tile.count);
  });
  barrier();
  memory(kCounts, int32).at(tile.counts_of(thread) + tile.part) = counts[thread];
}

void sum_counts() {
  const Array counts = memory(kCounts, int32), sum = lang::private_array(1, int32);
  const Value tiles = number(kTilesPerRow), thread = lang::local_index();
  const Value start = lang::group_index() * (tiles + 1), share = (tiles - 1) / kGroupSize + 1;
  const Value begin = start + min(thread * share, tiles), end = min(begin + share, start + tiles);
  sum.at(0) = 0;
  lang::loop(begin, end, 1, [&](Value i) { sum.at(0) = sum[0] + counts[i]; });
  sum.at(0) = GroupScan()(sum[0]);
  lang::loop(begin, end, 1, [&](Value i) {
    const Value count = counts[i];
    counts.at(i) = sum[0];
    sum.at(0) = sum[0] + count;
  });
  counts.at(start + tiles, thread == kGroupSize - 1) = sum[0];
}

void move_keys(const Tile& tile) {
  const Value digit = lang::local_index();
  const Array counts = memory(kCounts, int32), shifts = lang::shared_array(kDigits, int32);
  const Value in_earlier_tiles = counts[tile.counts_of(digit) + tile.part];
  const Value in_tile = counts[tile.counts_of(digit) + tile.part + 1] - in_earlier_tiles;
  const Value in_row = counts[tile.counts_of(digit) + tile.tiles];
  const TileSorter sorter(tile);
  const Value first_target = sorter.scan(in_row) + in_earlier_tiles;
  const Value kept = number(kSortedLength);
  shifts.at(digit) = first_target - sorter.scan(in_tile);
  barrier();
  tile.for_each([&](Value rank) {
    const Value place = sorter.place_of(rank), key = sorter.key_at(place);
    const Value target = rank + shifts[tile.digit_of(key)];
    when(target < kept, [&] { write_sorted(tile, place, key, 0, tile.row * kept + target); });
  });
}

}  // namespace

// The keys then take half of the workgroup memory that every device has.
int tile_length(DType dtype) { return kGroupSize * (size_of(dtype) == 8 ? 8 : 16); }

ir::Program trace_sort_kernel(SortKernel kernel, DType dtype) {
  ir::Program program;
  const lang::Tracing tracing(program, int32);
  switch (kernel) {
    case SortKernel::kSortTiles: sort_tiles(Tile(dtype)); break;
    case SortKernel::kCountDigits: count_digits(Tile(dtype)); break;
    case SortKernel::kSumCounts: sum_counts(); break;
    case SortKernel::kMoveKeys: move_keys(Tile(dtype)); break;
  }
  ir::verify(program, ir::Stage::kThreads);
  return ir::simplify(program);
}

}  // namespace frit::gpu
