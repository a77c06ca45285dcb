#pragma once

// How an element-wise operation is defined. Its name, dtypes, formula, error bound and derivative
// stand in one `Unary`, `Binary` or `Ternary`; making an `Elementwise` of that enters it in the op
// table, from which Python binds it and tests find it. See docs/adding-an-op.md.

#include <array>
#include <cstdint>
#include <variant>

#include "frit/functions.hpp"
#include "graph/formula.hpp"
#include "internal/op_table.hpp"
#include "tensor/history.hpp"

namespace frit::ops {

using internal::ElementwiseOp;
using internal::kMaxArity;
using lang::Value;
using math::Complex;
using Parameter = ElementwiseOp::Parameter;

/// The real dtypes that an operation takes. It takes complex ones if it has a formula for them.
enum class Accepts : std::uint8_t {
  kAnything,
  kNumbers,
  /// Integers and bools are converted to the default dtype.
  kAsFloats,
  kIntegers,
  kIntegersAndBools,
  kBools,
};

/// A derivative at `x`, where the result is `y`. Half types are widened to float32 for it.
using Derivative = Tensor (*)(const Tensor& x, const Tensor& y);

struct Unary {
  std::string_view name;
  /// An operation without one is for frit's own use, and stays out of the table.
  std::string_view summary{};
  Accepts accepts;
  bool gives_bool = false;
  /// Half types come as float32, and their result is rounded afterwards.
  Value (*formula)(Value x);
  /// In units in the last place of float32 and float64.
  double error_bound = 0.5;
  /// dy/dx.
  Derivative derivative = nullptr;
  /// Or else dx/dy, where its reciprocal could overflow.
  Derivative inverse_derivative = nullptr;

  /// One of these two, for complex operands.
  Complex (*complex)(Complex z) = nullptr;
  Value (*complex_to_real)(Complex z) = nullptr;
  /// dy/dz, where `derivative` is written for real numbers only.
  Derivative complex_derivative = nullptr;
  /// dy/d(conj z), for a complex result that is not holomorphic.
  Derivative conjugate_derivative = nullptr;
};

/// Where a derivative is taken: `y` is the result for the operands `a`, `b` and `c`, and `change`
/// is a tangent or a cotangent. One rule serves both, since the Jacobian is diagonal.
struct At {
  Tensor change;
  Tensor a, b, c, y;
};
/// `change` times the derivative by one operand.
using Partial = Tensor (*)(const At& at);

/// Computes the result another way where it can, and otherwise returns an undefined tensor.
using Shortcut = Tensor (*)(std::span<const Operand> operands);

struct Binary {
  std::string_view name;
  std::string_view summary{};
  std::array<Parameter, 2> parameters{};
  Accepts accepts;
  bool gives_bool = false;
  /// Whether its result is one of its operands. If so, as in a comparison, a plain number is first
  /// rounded to the other operand's half type.
  bool chooses = false;
  Value (*formula)(Value a, Value b);
  double error_bound = 0.5;
  std::array<Partial, 2> partials{};
  tensor::Reads reads = tensor::Reads::kAll;

  Complex (*complex)(Complex a, Complex b) = nullptr;
  Value (*complex_to_real)(Complex a, Complex b) = nullptr;
  /// For half types, where computing in float32 would mean something else.
  Value (*half)(Value a, Value b, DType dtype) = nullptr;
  Shortcut shortcut = nullptr;
};

struct Ternary {
  std::string_view name;
  std::string_view summary{};
  std::array<Parameter, 3> parameters{};
  Accepts accepts;
  /// Whether the first operand is a bool, which takes no part in choosing the dtype.
  bool has_condition = false;
  bool chooses = false;
  Value (*formula)(Value a, Value b, Value c);
  std::array<Partial, 3> partials{};
  tensor::Reads reads = tensor::Reads::kAll;

  /// A condition is in `a.re`.
  Complex (*complex)(Complex a, Complex b, Complex c) = nullptr;
  Value (*half)(Value a, Value b, Value c, DType dtype) = nullptr;
  Shortcut shortcut = nullptr;
};

class Elementwise final : public ElementwiseOp, public graph::Formula {
 public:
  Elementwise(const Unary& op);
  Elementwise(const Binary& op);
  Elementwise(const Ternary& op);
  Elementwise(const Elementwise&) = delete;
  Elementwise& operator=(const Elementwise&) = delete;

  std::string_view name() const override { return traits_.name; }
  std::string_view summary() const override { return traits_.summary; }
  std::span<const Parameter> parameters() const override;
  bool takes(DType dtype) const override;
  double error_bound(DType dtype) const override;
  Tensor call(std::span<const Operand> operands) const override;
  math::Element trace(std::span<const math::Element> operands, DType result) const override;

  template <typename... Operands>
  Tensor operator()(const Operands&... operands) const {
    return call(std::array<Operand, sizeof...(operands)>{operands...});
  }

 private:
  using Definition = std::variant<Unary, Binary, Ternary>;
  /// The fields that the three kinds of definition share.
  struct Traits {
    std::string_view name;
    std::string_view summary;
    Accepts accepts;
    bool gives_bool = false;
    double error_bound = 0.5;
    bool gives_complex = false;
    bool gives_real_for_complex = false;
    std::size_t conditions = 0;
    Shortcut shortcut = nullptr;
    tensor::Reads reads = tensor::Reads::kAll;
    bool rounds_numbers = false;
  };

  Elementwise(const Definition& definition, const Traits& traits);
  DType choose_dtype(std::span<const Operand> operands, bool in_kernel) const;
  Tensor pull_back(tensor::AutogradNode& self, std::size_t input, const Tensor& cotangent) const;
  Tensor apply_partial(std::size_t input, const At& at) const;

  Definition definition_;
  Traits traits_;
};

/// Compares exactly where the common dtype would round the operands: an integer and a float, or
/// only plain numbers. Otherwise it returns an undefined tensor.
Tensor compare_exactly(const ElementwiseOp& op, std::span<const Operand> operands);

/// `change * derivative`, but zero where `change` is zero even if the derivative is infinite or
/// NaN. So the side of a `where` that was not taken adds nothing to a gradient.
Tensor chain(const Operand& change, const Operand& derivative);

/// `change / divisor` by the same rule.
Tensor chain_over(const Operand& change, const Operand& divisor);

/// `a / (a^2 + b^2)`, without the squares, which could overflow or underflow. 0 at the origin.
Tensor over_squared_length(const Tensor& a, const Tensor& b);

// Common derivatives.
Tensor unit_derivative(const Tensor& x, const Tensor& y);
Tensor zero_derivative(const Tensor& x, const Tensor& y);
Tensor unchanged(const At& at);
Tensor flat(const At& at);

}  // namespace frit::ops
