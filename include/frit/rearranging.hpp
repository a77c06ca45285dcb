#pragma once

// A tensor's elements moved, repeated, surrounded or masked.

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <utility>
#include <vector>

#include "frit/tensor.hpp"
#include "frit/views.hpp"

#pragma GCC visibility push(default)
namespace frit {

/// The same values, in contiguous memory of their own once they are computed. A copy of a slice
/// does not keep the whole alive.
Tensor copy(const Tensor& x);

/// Moves elements towards the end of each given axis, and those that leave it back to its start.
/// There is one shift, or one for each axis. With no axis, `x` is rolled as if it were flat.
Tensor roll(const Tensor& x, const Shape& shifts, const AxisOptions& options = {});
/// `roll` with one shift.
template <std::integral T>
Tensor roll(const Tensor& x, T shift, const AxisOptions& options = {}) {
  return roll(x, Shape{shift}, options);
}

/// The whole of `x`, so many times along each axis. The shorter of its shape and `repetitions` gets
/// ones in front.
Tensor tile(const Tensor& x, const Shape& repetitions);

/// The options of `repeat`.
struct RepeatOptions {
  /// Left out, `x` is flattened first.
  std::optional<std::int64_t> axis{};
};

/// Each element so many times in a row.
Tensor repeat(const Tensor& x, std::int64_t repeats, const RepeatOptions& options = {});
/// The same with a count for each position along the axis, or one for all. The shape depends on the
/// counts, so this evaluates them.
Tensor repeat(const Tensor& x, const Tensor& repeats, const RepeatOptions& options = {});

/// The options of `tril` and `triu`.
struct TriangleOptions {
  /// The last diagonal to keep: positive is above the main one.
  std::int64_t k = 0;
};

/// The lower triangle of the last two axes, with zeros above it.
Tensor tril(const Tensor& x, const TriangleOptions& options = {});
/// The upper triangle of the last two axes, with zeros below it.
Tensor triu(const Tensor& x, const TriangleOptions& options = {});

/// The options of `diff`.
struct DiffOptions {
  std::int64_t axis = -1;
  /// How many times to take differences.
  std::int64_t n = 1;
  /// What to join to `x` first, along the axis. One without axes stands for a slice of that value.
  std::optional<Tensor> prepend{}, append{};
};

/// Each element along an axis, less the one before it. For bools, whether they differ.
Tensor diff(const Tensor& x, const DiffOptions& options = {});

/// A value for each end of each axis: `1` for all, `{1, 2}` for before and after every axis, or
/// `{{1, 2}, {0, 3}}` with such a pair for each.
template <typename T>
class PerSide {
 public:
  using Pair = std::pair<T, T>;

  template <std::convertible_to<T> U>
  PerSide(U all) : PerSide(all, all) {}
  template <std::convertible_to<T> U, std::convertible_to<T> V>
  PerSide(U before, V after) : pairs_(1, Pair(before, after)) {}
  PerSide(std::initializer_list<Pair> pairs) : pairs_(pairs) {}
  PerSide(std::vector<Pair> pairs) : pairs_(std::move(pairs)) {}

  /// One for all axes, or one for each.
  const std::vector<Pair>& pairs() const { return pairs_; }

 private:
  std::vector<Pair> pairs_;
};

/// What `pad` puts around `1 2 3`.
enum class PadMode : std::uint8_t {
  kConstant,   ///< `0 0 1 2 3 0 0`
  kEdge,       ///< `1 1 1 2 3 3 3`
  kReflect,    ///< `3 2 1 2 3 2 1`
  kSymmetric,  ///< `2 1 1 2 3 3 2`
  kWrap,       ///< `2 3 1 2 3 1 2`
};

/// The options of `pad`.
struct PadOptions {
  PadMode mode = PadMode::kConstant;
  /// For `kConstant`. In a corner, the later axis decides.
  PerSide<Scalar> constant_values = 0;
};

/// `x` with so many more elements before and after it along each axis.
Tensor pad(const Tensor& x, const PerSide<std::int64_t>& pad_width, const PadOptions& options = {});

}  // namespace frit
#pragma GCC visibility pop
