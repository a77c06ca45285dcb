#pragma once

// A kernel is a C++ function that frit calls once, to trace what one thread does. Its values are
// tiny tensors whose elements are only known when the kernel runs, so all of frit's operators and
// math functions apply to them, and give the bits that they give on any tensor.

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "frit/creation.hpp"     // IWYU pragma: export
#include "frit/elementwise.hpp"  // IWYU pragma: export
#include "frit/functions.hpp"    // IWYU pragma: export
#include "frit/index.hpp"        // IWYU pragma: export
#include "frit/reduction.hpp"    // IWYU pragma: export

#pragma GCC visibility push(default)
namespace frit::kernel {

/// One element of a real dtype: a tensor without axes. Values of two dtypes do not mix; convert one
/// with `astype`. Plain numbers, run-time scalars and extents take the dtype of what they meet.
///
/// It cannot be changed, since C++ would do that once, for all threads, whatever branch or loop the
/// change stands in. A `Variable` can. Operations give a plain `Tensor`, and assigning to one from
/// outside the branch or the loop throws `ValueError`.
class Value : public Tensor {
 public:
  Value() = default;
  Value(Tensor value) : Tensor(std::move(value)) {}
  Value(const Value&) = default;
  Value(Value&&) = default;
  ~Value() = default;

  // The rest only serves to give the remedy. `volatile` makes the template the better match.
  Value& operator=(const volatile Value&) = delete;
  // clang-format off
  template <typename T> Value& operator=(const T&) { return refuse<T>(); }  // NOLINT(misc-unconventional-assign-operator)
  template <typename T> Value& operator+=(const T&) { return refuse<T>(); }
  template <typename T> Value& operator-=(const T&) { return refuse<T>(); }
  template <typename T> Value& operator*=(const T&) { return refuse<T>(); }
  template <typename T> Value& operator/=(const T&) { return refuse<T>(); }
  template <typename T> Value& operator%=(const T&) { return refuse<T>(); }
  template <typename T> Value& operator&=(const T&) { return refuse<T>(); }
  template <typename T> Value& operator|=(const T&) { return refuse<T>(); }
  template <typename T> Value& operator^=(const T&) { return refuse<T>(); }
  template <typename T> Value& operator<<=(const T&) { return refuse<T>(); }
  template <typename T> Value& operator>>=(const T&) { return refuse<T>(); }
  template <typename T = Index> Value& at(const T&) { return refuse<T>(); }
  // clang-format on

 private:
  template <typename T>
  Value& refuse() {
    static_assert(
        sizeof(T) == 0,
        "A kernel's Value or Line cannot be changed. Declare it as a kernel::Variable. To "
        "store in an Array, write array.at(i) = value.");
    return *this;
  }
};

/// The most elements that a `Line` may have.
inline constexpr std::int64_t kMaxLineWidth = 32;

/// A short vector of values. Element-wise operations apply lane by lane, `line[0]` is a lane, and
/// `magnitude`, `normalize`, `sum` and `max` work as on any tensor with one axis.
class Line : public Value {
 public:
  /// Joins values, numbers and other lines.
  Line(std::initializer_list<Operand> parts) : Line(std::vector<Operand>(parts)) {}
  explicit Line(const std::vector<Operand>& parts);
  /// The result of an operation on lines. Throws `ValueError` unless it has one axis.
  Line(Tensor lanes);

  /// The number of lanes.
  std::int64_t width() const { return size(); }
};

/// `sum(a * b)` of two lines of one width.
Value dot(const Line& a, const Line& b);
/// The same where one is the result of an operation on lines, for which `frit::dot` would tie.
template <std::derived_from<Tensor> A, std::derived_from<Tensor> B>
Value dot(const A& a, const B& b) {
  return dot(Line(a), Line(b));
}

/// A number as a value of that dtype.
Value constant(Scalar number, DType dtype);

/// A value or a line that branches and loops can change. Wherever a value is expected, it stands
/// for what it holds at that point. A copy is a new variable.
class Variable : public Value {
 public:
  /// It keeps the dtype and the width that it starts with.
  Variable(const Tensor& initial);
  /// Without a dtype, a number has that of a run-time scalar.
  explicit Variable(Scalar initial, std::optional<DType> dtype = std::nullopt);
  Variable(const Variable& other) : Variable(static_cast<const Tensor&>(other)) {}
  ~Variable() = default;

  /// This and the other assignments store in the variable, where they stand in the kernel.
  Variable& operator=(const Operand& value);
  Variable& operator=(const Tensor& value) { return *this = Operand(value); }
  Variable& operator=(const Variable& other) {  // NOLINT(bugprone-unhandled-self-assignment)
    return *this = Operand(other);
  }
  Variable& operator+=(const Operand& value) { return *this = *this + value; }
  Variable& operator-=(const Operand& value) { return *this = *this - value; }
  Variable& operator*=(const Operand& value) { return *this = *this * value; }
  Variable& operator/=(const Operand& value) { return *this = *this / value; }
  Variable& operator%=(const Operand& value) { return *this = *this % value; }
  Variable& operator&=(const Operand& value) { return *this = *this & value; }
  Variable& operator|=(const Operand& value) { return *this = *this | value; }
  Variable& operator^=(const Operand& value) { return *this = *this ^ value; }
  Variable& operator<<=(const Operand& value) { return *this = *this << value; }
  Variable& operator>>=(const Operand& value) { return *this = *this >> value; }
  /// A lane to assign to: `v.at(1) = y`.
  using Tensor::at;

 private:
  std::shared_ptr<struct TracedVariable> traced_;
};

}  // namespace frit::kernel
#pragma GCC visibility pop
