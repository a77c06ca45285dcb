#pragma once

// Selection on the host, in linear time. As in Floyd and Rivest's algorithm, a sample brackets the
// wanted ranks, so that one pass over a long row leaves few elements. A quickselect finishes. No
// loop over the elements branches on them.

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <span>
#include <vector>

namespace frit::ops {

template <typename T>
class Selector {
 public:
  static constexpr bool kIsFloat = std::numeric_limits<T>::has_infinity;
  static constexpr T kHighest =
      kIsFloat ? std::numeric_limits<T>::infinity() : std::numeric_limits<T>::max();
  static constexpr T kLowest = kIsFloat ? -kHighest : std::numeric_limits<T>::min();

  /// The scratch memory holds a row.
  explicit Selector(T* scratch) : scratch_(scratch) {}

  /// Writes what the sorted row would have at each rank. NaN comes last, and a zero is +0.
  void select(std::span<const T> row, std::span<const std::int64_t> ranks, T* results) {
    wanted_.assign(ranks.begin(), ranks.end());
    std::ranges::sort(wanted_);
    const Bracket guess = guess_bracket(row);
    Kept kept = keep(row, guess);
    if (wanted_.front() < kept.begin || (wanted_.back() >= kept.end && guess.high != kHighest))
      kept = keep(row, {});
    arrange(scratch_, kept, {wanted_.begin(), std::ranges::lower_bound(wanted_, kept.end)},
            2 * static_cast<int>(std::bit_width(row.size())));
    for (const std::int64_t rank : ranks) {
      *results++ = rank < kept.end ? scratch_[rank - kept.begin] + T{0}
                                   : std::numeric_limits<T>::quiet_NaN();
    }
  }

 private:
  struct Bracket {
    T low = kLowest, high = kHighest;
  };
  /// The ranks of some elements, which lie together in any order.
  struct Kept {
    std::int64_t begin, end;
  };

  static constexpr std::int64_t kLeastToSample = 2000;
  static constexpr std::int64_t kMostToSort = 8;

  Bracket guess_bracket(std::span<const T> row) const {
    const std::int64_t length = std::ssize(row);
    if (length < kLeastToSample || wanted_.back() - wanted_.front() > length / 2) return {};
    const auto stride = static_cast<std::int64_t>(2 * std::cbrt(length)), count = length / stride;
    for (std::int64_t i = 0; i < count; ++i) {
      // The place within each stride varies, since the row may be periodic.
      constexpr std::uint64_t kGoldenRatio = 0x9E3779B9;
      const auto fraction =
          static_cast<std::uint32_t>(static_cast<std::uint64_t>(i) * kGoldenRatio);
      const T x = row[i * stride + (fraction * stride >> 32)];
      scratch_[i] = x < kHighest ? x : kHighest;
    }
    // Three standard deviations of the median's rank in the sample.
    const auto margin = static_cast<std::int64_t>(1.5 * std::sqrt(count));
    const std::int64_t low = wanted_.front() / stride - margin;
    const std::int64_t high = wanted_.back() / stride + margin;
    const std::array ends{std::max<std::int64_t>(low, 0), std::min(high, count - 1)};
    arrange(scratch_, {0, count}, ends, 2 * static_cast<int>(std::bit_width(row.size())));
    return {low > 0 ? scratch_[low] : kLowest, high < count ? scratch_[high] : kHighest};
  }

  /// Copies the elements within the bracket, which NaN never is, to the scratch memory.
  Kept keep(std::span<const T> row, Bracket bracket) const {
    T* const kept = scratch_;
    std::int64_t below = 0, up_to = 0;
    read_ahead(row.data(), std::ssize(row), [&](std::int64_t, T x) {
      kept[up_to - below] = x;
      below += x < bracket.low ? 1 : 0;
      up_to += x <= bracket.high ? 1 : 0;
    });
    return {below, up_to};
  }

  /// Calls `body(i, values[i])` in order. It loads a few elements at once, since a processor may
  /// hold back each load until it knows where all earlier stores go.
  static void read_ahead(const T* values, std::int64_t count, const auto& body) {
    constexpr std::int64_t kAhead = 8;
    std::int64_t i = 0;
    for (; i + kAhead <= count; i += kAhead) {
      std::array<T, kAhead> ahead;
#pragma GCC unroll 8
      for (std::int64_t j = 0; j < kAhead; ++j) ahead[j] = values[i + j];
#pragma GCC unroll 8
      for (std::int64_t j = 0; j < kAhead; ++j) body(i + j, ahead[j]);
    }
    for (; i < count; ++i) body(i, values[i]);
  }

  /// Moves the elements for which `is_first` holds to the front, and counts them.
  static std::int64_t move_forward(T* values, std::int64_t count, const auto& is_first) {
    std::int64_t moved = 0;
    read_ahead(values, count, [&](std::int64_t i, T x) {
      values[i] = values[moved];
      values[moved] = x;
      moved += is_first(x) ? 1 : 0;
    });
    return moved;
  }

  static void sort_few(T* values, std::int64_t count) {
    for (std::int64_t i = 1; i < count; ++i) {
      T carried = values[i];
      for (std::int64_t j = i; j > 0; --j) {
        values[j] = std::max(values[j - 1], carried);
        carried = std::min(values[j - 1], carried);
      }
      values[0] = carried;
    }
  }

  /// Puts the right element at each of the ascending ranks. After `rounds` of bad pivots, it sorts.
  static void arrange(T* values, Kept kept, std::span<const std::int64_t> ranks, int rounds) {
    for (; !ranks.empty(); --rounds) {
      const std::int64_t count = kept.end - kept.begin;
      if (count <= kMostToSort) return sort_few(values, count);
      if (rounds == 0) return std::sort(values, values + count);
      const T a = values[count / 4], b = values[count / 2], c = values[count - 1 - count / 4];
      const T pivot = std::max(std::min(a, b), std::min(std::max(a, b), c));
      const std::int64_t less = move_forward(values, count, [pivot](T x) { return x < pivot; });
      // If the pivot is the least, the elements that equal it are done.
      const std::int64_t front =
          less > 0 ? less : move_forward(values, count, [pivot](T x) { return x <= pivot; });
      const auto later = std::ranges::lower_bound(ranks, kept.begin + front);
      if (less > 0)
        arrange(values, {kept.begin, kept.begin + front}, {ranks.begin(), later}, rounds - 1);
      values += front;
      kept.begin += front;
      ranks = {later, ranks.end()};
    }
  }

  T* scratch_;
  std::vector<std::int64_t> wanted_;
};

}  // namespace frit::ops
