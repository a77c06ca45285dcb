#pragma once

// A kernel is a C++ function that frit calls once, to record what one thread does. Its values are
// tiny tensors whose elements are only known when the kernel runs, so all of frit's operators and
// math functions apply to them, and give the bits that they give on any tensor.

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <optional>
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
using Value = Tensor;

/// The most elements that a `Line` may have.
inline constexpr std::int64_t kMaxLineWidth = 32;

/// A short vector of values. Element-wise operations apply lane by lane, `line[0]` is a lane, and
/// `magnitude`, `normalize`, `sum` and `max` work as on any tensor with one axis.
class Line : public Tensor {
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

/// A number as a value of that dtype.
Value constant(Scalar number, DType dtype);

/// A value or a line that branches and loops can change. Wherever a value is expected, it stands
/// for what it holds at that point. A copy is a new variable.
class Variable : public Tensor {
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

 private:
  std::shared_ptr<struct Cell> cell_;
};

}  // namespace frit::kernel
#pragma GCC visibility pop
