#pragma once

// The element-wise operations as data, through which bindings and tests reach all of them. None of
// this is for users.

#include <optional>
#include <span>
#include <string_view>

#include "frit/elementwise.hpp"

#pragma GCC visibility push(default)
namespace frit::internal {

inline constexpr std::size_t kMaxArity = 3;

/// An entry of the op table.
class ElementwiseOp {
 public:
  /// One of its operands.
  struct Parameter {
    /// The keyword for it, or empty if it is only given by position.
    std::string_view name{};
    /// Its value if it is left out, if it may be.
    std::optional<Scalar> fallback{};
  };

  /// The name of its function.
  virtual std::string_view name() const = 0;
  /// One sentence on what it computes.
  virtual std::string_view summary() const = 0;
  /// Its operands, in order.
  virtual std::span<const Parameter> parameters() const = 0;
  /// The number of operands.
  std::size_t arity() const { return parameters().size(); }
  /// Whether it takes operands of this dtype.
  virtual bool takes(DType dtype) const = 0;
  /// Its largest error on a floating or complex dtype, in units in the last place: 0.5 if it rounds
  /// correctly. A complex error is measured against the result's magnitude.
  virtual double error_bound(DType dtype) const = 0;
  /// Applies it to `arity()` operands.
  virtual Tensor call(std::span<const Operand> operands) const = 0;

 protected:
  /// Trivial, so that threads can still use the table as the process ends.
  ~ElementwiseOp() = default;
};

/// The op table, sorted by name.
std::span<const ElementwiseOp* const> elementwise_ops();

}  // namespace frit::internal
#pragma GCC visibility pop
