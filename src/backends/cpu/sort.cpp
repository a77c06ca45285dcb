// A stable radix sort on 32-bit pieces of the keys, a byte at a time; short rows are sorted by
// comparison. Threads split the rows, or each pass over a row if there are too few rows.

#include "backends/cpu/sort.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <limits>
#include <span>
#include <utility>
#include <vector>

#include "base/dtype.hpp"
#include "base/error.hpp"
#include "runtime/buffer.hpp"
#include "runtime/parallel.hpp"

namespace frit::cpu {
namespace {

using Piece = std::uint32_t;
constexpr int kPieceBits = 32;
constexpr int kDigitBits = 8;
constexpr std::size_t kDigits = 1 << kDigitBits;

/// Beyond it, comparing all pairs costs more than the tables of a radix sort.
constexpr std::size_t kMostToCompare = 64;
/// Beyond this share of a row, hardly any key could be ruled out before sorting.
constexpr std::size_t kLeastLengthPerWanted = 4;
constexpr double kNanosecondsPerElement = 10;
/// Threads that sort one row together synchronise this often.
constexpr double kPassesPerRow = 10;

int threads_for_row(std::size_t length) {
  return runtime::threads_for(kNanosecondsPerElement / kPassesPerRow * static_cast<double>(length));
}

/// Calls `body(part, begin, end)` for even shares of `count` items.
template <typename Body>
void in_shares(std::size_t count, int parts, const Body& body) {
  if (parts == 1) return body(std::size_t{0}, std::size_t{0}, count);
  runtime::parallel_for(parts, [&](int part) {
    const auto begin = [&](int which) {
      return static_cast<std::size_t>(
          runtime::share_begin(static_cast<std::int64_t>(count), 1, which, parts));
    };
    body(static_cast<std::size_t>(part), begin(part), begin(part + 1));
  });
}

/// Sorts rows of one length, one after the other. `Position` can hold that length.
template <typename Position>
class RowSorter {
 public:
  RowSorter(runtime::CachingAllocator& allocator, std::size_t length, int threads)
      : memory_(allocator, static_cast<std::int64_t>(2 * length * sizeof(SortEntry))),
        length_(length),
        entries_(reinterpret_cast<SortEntry*>(memory_.data())),
        spare_(entries_ + length),
        threads_(threads),
        shares_(static_cast<std::size_t>(threads)) {}

  /// Fills `positions` with the start of the row's order.
  template <typename Key>
  void order(const Key* keys, std::span<std::int64_t> positions) {
    const std::span<SortEntry> entries = positions.size() <= length_ / kLeastLengthPerWanted
                                             ? enter_candidates(keys, positions.size())
                                             : enter_all();
    const int threads = threads_for(entries);
    const KeyRange range = range_of(entries, keys, threads);
    const auto offset = [=](const SortEntry& entry) { return keys[entry.position] - range.least; };
    const auto bits = static_cast<int>(std::bit_width(range.most - range.least));
    // The high bits of longer keys come first. They leave few ties in most rows.
    const int low_bits = std::max(bits - kPieceBits, 0);
    in_shares(entries.size(), threads, [=](std::size_t, std::size_t begin, std::size_t end) {
      for (SortEntry& entry : entries.subspan(begin, end - begin))
        entry.piece = static_cast<Piece>(offset(entry) >> low_bits);
    });
    sort(entries, bits - low_bits);
    if (low_bits > 0) break_ties(entries, offset, low_bits);
    in_shares(positions.size(), threads, [=](std::size_t, std::size_t begin, std::size_t end) {
      for (std::size_t i = begin; i < end; ++i)
        positions[i] = static_cast<std::int64_t>(entries[i].position);
    });
  }

 private:
  struct SortEntry {
    Piece piece;
    Position position;
  };
  struct KeyRange {
    std::uint64_t least = std::numeric_limits<std::uint64_t>::max();
    std::uint64_t most = 0;

    void include(KeyRange other) {
      *this = {std::min(least, other.least), std::max(most, other.most)};
    }
  };
  /// What one thread knows of its part of the row, in cache lines of its own.
  struct alignas(64) Share {
    /// For each digit, how often it occurs, and then where its next entry goes.
    std::array<Position, kDigits> table;
    KeyRange range;
  };

  int threads_for(std::span<const SortEntry> entries) const {
    return threads_ == 1 ? 1 : std::min(threads_, threads_for_row(entries.size()));
  }

  std::span<SortEntry> enter_all() {
    in_shares(length_, threads_, [this](std::size_t, std::size_t begin, std::size_t end) {
      for (std::size_t i = begin; i < end; ++i) entries_[i].position = static_cast<Position>(i);
    });
    return {entries_, length_};
  }

  /// The minima of `count` blocks are `count` keys, so no key above them all can be among the first
  /// `count`. With keys in random order, about `count * log(count)` candidates remain.
  template <typename Key>
  std::span<SortEntry> enter_candidates(const Key* keys, std::size_t count) {
    const std::size_t block = length_ / count;
    Key bound = 0;
    for (const Key* first = keys; first != keys + count * block; first += block) {
      Key least = first[0];
#pragma omp simd reduction(min : least)
      for (std::size_t i = 0; i < block; ++i) least = std::min(least, first[i]);
      bound = std::max(bound, least);
    }
    SortEntry* next = entries_;
    for (std::size_t i = 0; i < length_; ++i) {
      next->position = static_cast<Position>(i);
      next += keys[i] <= bound ? 1 : 0;
    }
    return {entries_, next};
  }

  template <typename Key>
  KeyRange range_of(std::span<const SortEntry> entries, const Key* keys, int threads) {
    in_shares(entries.size(), threads, [&](std::size_t part, std::size_t begin, std::size_t end) {
      KeyRange own;
      for (const SortEntry& entry : entries.subspan(begin, end - begin))
        own.include({keys[entry.position], keys[entry.position]});
      shares_[part].range = own;
    });
    KeyRange all;
    for (const Share& share : shares_of(threads)) all.include(share.range);
    return all;
  }

  std::span<Share> shares_of(int threads) {
    return {shares_.data(), static_cast<std::size_t>(threads)};
  }

  /// Sorts each run of equal pieces by that many low bits of the keys.
  template <typename KeyOf>
  void break_ties(std::span<SortEntry> entries, KeyOf key, int bits) {
    for (auto begin = entries.begin(); begin != entries.end();) {
      const auto end = std::find_if(begin + 1, entries.end(), [&](const SortEntry& entry) {
        return entry.piece != begin->piece;
      });
      const std::span<SortEntry> run(std::exchange(begin, end), end);
      if (run.size() == 1) continue;
      for (SortEntry& entry : run) entry.piece = static_cast<Piece>(key(entry));
      sort(run, bits);
    }
  }

  /// The pieces differ only in that many low bits.
  void sort(std::span<SortEntry> entries, int bits) {
    if (entries.size() <= kMostToCompare) return sort_by_comparing(entries);
    const int threads = threads_for(entries);
    std::span<SortEntry> from = entries;
    SortEntry* to = spare_;
    for (int shift = 0; shift < bits; shift += kDigitBits) {
      if (distribute(from, to, shift, threads))
        from = {std::exchange(to, from.data()), from.size()};
    }
    if (from.data() != entries.data()) std::ranges::copy(from, entries.begin());
  }

  /// An entry's rank is the number of smaller entries, plus the equal ones before it. No branch
  /// depends on the pieces, and the inner loop vectorises.
  void sort_by_comparing(std::span<SortEntry> entries) {
    constexpr std::size_t kLanes = 8;
    const auto as_signed = [](Piece piece) { return static_cast<std::int32_t>(piece ^ 1U << 31); };
    std::array<std::int32_t, kMostToCompare + kLanes> pieces;
    std::array<std::uint8_t, kMostToCompare> equals_placed{};
    const std::size_t count = entries.size();
    for (std::size_t i = 0; i < count; ++i) pieces[i] = as_signed(entries[i].piece);
    std::fill_n(&pieces[count], kLanes, 0);
    for (std::size_t first = 0; first < count; first += kLanes) {
      std::array<std::uint32_t, kLanes> smaller{};
      for (std::size_t other = 0; other < count; ++other) {
#pragma omp simd
        for (std::size_t lane = 0; lane < kLanes; ++lane)
          smaller[lane] += pieces[other] < pieces[first + lane] ? 1U : 0U;
      }
      for (std::size_t lane = 0; lane < std::min(kLanes, count - first); ++lane)
        spare_[smaller[lane] + equals_placed[smaller[lane]]++] = entries[first + lane];
    }
    std::copy_n(spare_, count, entries.begin());
  }

  /// Copies the entries in the stable order of one digit, or returns false if all have the same.
  bool distribute(std::span<const SortEntry> from, SortEntry* to, int shift, int threads) {
    const auto digit = [shift](const SortEntry& entry) { return (entry.piece >> shift) % kDigits; };
    const std::span<Share> shares = shares_of(threads);
    in_shares(from.size(), threads, [=](std::size_t part, std::size_t begin, std::size_t end) {
      auto& counts = shares[part].table;
      counts.fill(0);
      for (const SortEntry entry : from.subspan(begin, end - begin)) ++counts[digit(entry)];
    });
    std::size_t like_first = 0;
    for (const Share& share : shares) like_first += share.table[digit(from[0])];
    if (like_first == from.size()) return false;
    Position before = 0;
    if (threads == 1) {  // The same as a plain loop, since it is much of a short row's work.
      for (Position& place : shares[0].table) before += std::exchange(place, before);
    } else {
      for (std::size_t each = 0; each < kDigits; ++each) {
        for (Share& share : shares) before += std::exchange(share.table[each], before);
      }
    }
    in_shares(from.size(), threads, [=](std::size_t part, std::size_t begin, std::size_t end) {
      auto& places = shares[part].table;
      for (const SortEntry entry : from.subspan(begin, end - begin))
        to[places[digit(entry)]++] = entry;
    });
    return true;
  }

  runtime::Buffer memory_;
  std::size_t length_;
  SortEntry* entries_;
  SortEntry* spare_;
  int threads_;
  std::vector<Share> shares_;
};

template <typename Position, typename Key>
void order_rows(runtime::CachingAllocator& allocator, std::size_t rows, std::size_t length,
                std::size_t count, const Key* keys, std::int64_t* positions) {
  const int threads =
      runtime::threads_for(kNanosecondsPerElement * static_cast<double>(rows * length));
  const auto across = static_cast<int>(std::min(static_cast<std::size_t>(threads), rows));
  const int within = threads_for_row(length);
  const bool together = within > across;
  in_shares(rows, together ? 1 : across, [&](std::size_t, std::size_t begin, std::size_t end) {
    RowSorter<Position> sorter(allocator, length, together ? within : 1);
    for (std::size_t row = begin; row < end; ++row)
      sorter.order(keys + row * length, {positions + row * count, count});
  });
}

}  // namespace

void argsort(runtime::CachingAllocator& allocator, const runtime::Argsort& sort,
             const std::byte* keys, std::int64_t* positions) {
  internal_check(is_integer(sort.dtype) && !is_signed_integer(sort.dtype),
                 "keys to sort are not unsigned");
  with_size(size_of(sort.dtype), [&]<typename Key>(Key) {
    const auto order = sort.length <= std::numeric_limits<std::uint32_t>::max()
                           ? order_rows<std::uint32_t, Key>
                           : order_rows<std::uint64_t, Key>;
    order(allocator, sort.rows, sort.length, sort.count, reinterpret_cast<const Key*>(keys),
          positions);
  });
}

}  // namespace frit::cpu
