#pragma once

#include <concepts>
#include <cstdint>
#include <optional>
#include <span>
#include <utility>
#include <variant>
#include <vector>

#include "frit/elementwise.hpp"

#pragma GCC visibility push(default)
namespace frit {

/// Python's `start:stop:step`. Negative bounds count from the end, and bounds past an end are cut
/// to it. `Slice{}` is the whole axis, and `Slice{.step = -1}` reverses it.
struct Slice {
  std::optional<std::int64_t> start{};
  std::optional<std::int64_t> stop{};
  std::int64_t step = 1;
};

/// The type of `newaxis`.
struct NewAxis {};
/// In an index, inserts an axis of extent 1.
inline constexpr NewAxis newaxis{};

/// The type of `ellipsis`.
struct Ellipsis {};
/// In an index, stands for all the axes that the other entries leave over.
inline constexpr Ellipsis ellipsis{};

/// One entry of an index. An integer picks one position and drops the axis. A tensor of integers
/// picks many, and one of bools picks where it is true, along as many axes as it has.
struct Index : std::variant<std::int64_t, Slice, NewAxis, Ellipsis, Tensor> {
  using variant::variant;
  /// For unsigned 64-bit positions, which the variant alone would refuse. One that has wrapped
  /// below zero is out of range, and does not count from the end.
  template <std::unsigned_integral T>
  Index(T position) : variant(saturated(position)) {}

 private:
  static std::int64_t saturated(std::uint64_t position) {
    return std::in_range<std::int64_t>(position) ? static_cast<std::int64_t>(position) : INT64_MAX;
  }
};

/// `x[entries]` by NumPy's rules, for a list that is built at run time. Without tensors among the
/// entries it is a view. Masks are evaluated, since the result's shape depends on their values.
Tensor subscript(const Tensor& x, std::span<const Index> entries);

/// What `x` would be after `x[entries] = value`. The value is converted to the dtype of `x`, and
/// broadcasts. Of repeated positions the last wins. If nothing else refers to the memory of `x`
/// when the result is evaluated, only the elements named are written.
Tensor with_subscript(const Tensor& x, std::span<const Index> entries, const Operand& value);

/// Some elements of a tensor, from `Tensor::at`. Assigning to them rebinds that handle to
/// `with_subscript`'s result, so no other tensor changes.
class [[nodiscard]] Selection {
 public:
  Selection(const Selection&) = delete;

  /// Each of these returns the handle that it has rebound.
  Tensor& operator=(const Operand& value) &&;  // NOLINT(misc-unconventional-assign-operator)
  /// As in NumPy, these apply once to a repeated position. `index_add` accumulates.
  Tensor& operator+=(const Operand& value) &&;
  Tensor& operator-=(const Operand& value) &&;
  Tensor& operator*=(const Operand& value) &&;
  Tensor& operator/=(const Operand& value) &&;

 private:
  friend class Tensor;
  Selection(Tensor& target, std::vector<Index> entries)
      : target_(target), entries_(std::move(entries)) {}
  Tensor& update(Tensor (*op)(const Operand&, const Operand&), const Operand& value);

  Tensor& target_;
  std::vector<Index> entries_;
};

}  // namespace frit
#pragma GCC visibility pop
