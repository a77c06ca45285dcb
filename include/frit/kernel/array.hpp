#pragma once

// Memory as a whole kernel sees it.

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "frit/kernel/value.hpp"

#pragma GCC visibility push(default)
namespace frit::kernel {

/// An index into an array: for each axis, an integer value or a plain integer. `{i, j}` makes one.
class Position {
 public:
  Position(std::initializer_list<Operand> index)
      : Position(std::span(index.begin(), index.size())) {}
  explicit Position(std::span<const Operand> index);
  Position(const Tensor& index) : Position({Operand(index)}) {}
  template <std::integral T>
  Position(T index) : Position({Operand(index)}) {}

  /// As int64 values.
  const std::vector<Tensor>& entries() const { return entries_; }

 private:
  std::vector<Tensor> entries_;
};

class ElementRef;

/// An input, an output, or shared or private memory. Its elements are in row-major order, whatever
/// the layout of the tensor. An index must be from 0 to below the extent: unless the kernel opts
/// out, any other touches no memory, and is an `IndexError` when the kernel runs.
class Array {
 public:
  /// Not for users: arrays are a kernel's parameters, or come from `shared_array` and
  /// `private_array`.
  explicit Array(std::shared_ptr<const struct TracedArray> array) : traced_(std::move(array)) {}

  /// The type of the elements.
  DType dtype() const;
  /// The number of axes.
  std::int64_t ndim() const;
  /// The extent of an axis. Like the next two, it is a run-time value, so that one kernel serves
  /// all sizes.
  Value shape(std::int64_t axis) const;
  /// How far apart neighbours along an axis are in `flat`.
  Value stride(std::int64_t axis) const;
  /// The number of elements.
  Value size() const;
  /// The same elements along one axis.
  Array flat() const;

  /// Loads an element: `x[i]`, `x[{i, j}]`.
  Value operator[](const Position& position) const;
  /// Loads `width` neighbours along the last axis, from the position on.
  Line line(const Position& position, std::int64_t width) const;
  /// The element to write: `out.at({i, j}) = value`. Inputs cannot be written.
  ElementRef at(const Position& position) const;

 private:
  friend class ElementRef;
  std::shared_ptr<const TracedArray> traced_;
};

/// From `Array::at`. A line goes to neighbours along the last axis.
class [[nodiscard]] ElementRef {
 public:
  ElementRef(const ElementRef&) = delete;

  /// A store.
  void operator=(const Operand& value) &&;  // NOLINT(misc-unconventional-assign-operator)
  /// A load and a store. Where threads may meet, use the atomics instead.
  void operator+=(const Operand& value) && { update(add, value); }
  void operator-=(const Operand& value) && { update(subtract, value); }
  void operator*=(const Operand& value) && { update(multiply, value); }
  void operator/=(const Operand& value) && { update(divide, value); }

  /// For dtypes of 32 and 64 bits. Only the sum of floats depends on the order of the threads.
  void atomic_add(const Operand& value) &&;
  void atomic_min(const Operand& value) &&;
  void atomic_max(const Operand& value) &&;

 private:
  friend class Array;
  ElementRef(Array array, Position position)
      : array_(std::move(array)), position_(std::move(position)) {}
  void update(Tensor (*op)(const Operand&, const Operand&), const Operand& value);

  Array array_;
  Position position_;
};

}  // namespace frit::kernel
#pragma GCC visibility pop
