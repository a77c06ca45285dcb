// expm and matrix_power. Both are matmuls, so they run on every device.

#include <algorithm>
#include <array>
#include <cmath>

#include "frit/creation.hpp"
#include "frit/evaluation.hpp"
#include "frit/functions.hpp"
#include "frit/linalg.hpp"
#include "internal/blocks.hpp"
#include "ops/linalg/functions/shared.hpp"

namespace frit::ops::matrices {
namespace {

/// Matrices with their derivatives in some directions. Entry `i` is the mixed derivative in those
/// whose bits are set in `i`, and is undefined if it is zero.
using Jet = Tensors;

void accumulate(Tensor& total, const Tensor& term) {
  total = total.defined() ? total + term : term;
}

Jet times(const Jet& a, const Jet& b) {
  Jet product(a.size());
  for (std::size_t i = 0; i < a.size(); ++i) {
    for (std::size_t j = 0; j < b.size(); ++j) {
      if ((i & j) == 0 && a[i].defined() && b[j].defined())
        accumulate(product[i | j], ops::plain_matmul(a[i], b[j]));
    }
  }
  return product;
}

Jet scaled(Jet x, const Operand& factor) {
  for (Tensor& each : x) {
    if (each.defined()) each *= factor;
  }
  return x;
}

/// `expm(a) - 1` by Taylor's series to degree 16, with Horner's rule in the fourth power (Paterson
/// and Stockmeyer).
Jet taylor_series(const Jet& a) {
  constexpr int kDegree = 16;
  std::array<Jet, 5> powers{Jet{identity_for(a[0], rows_of(a[0]))}, a};
  for (std::size_t i = 2; i < powers.size(); ++i) powers.at(i) = times(powers.at(i - 1), a);
  std::array<double, kDegree + 1> factorials{1};
  for (int i = 1; i <= kDegree; ++i) factorials.at(i) = factorials.at(i - 1) * i;
  Jet total = scaled(powers[4], 1 / factorials[kDegree]);
  for (int degree = kDegree - 1; degree > 0; --degree) {
    const Jet terms = scaled(powers.at(degree % 4), 1 / factorials.at(degree));
    for (std::size_t i = 0; i < terms.size(); ++i) {
      if (terms[i].defined()) accumulate(total[i], terms[i]);
    }
    if (degree % 4 == 0) total = times(total, powers[4]);
  }
  return total;
}

/// Scaling and squaring, where each matrix of a batch is halved as often as it needs by itself.
/// Adding the identity would round away what a large entry has forced to be tiny, and each squaring
/// would double that error. So each of its ones is kept apart until the entry has decayed.
Jet exponential(const Jet& a) {
  // Up to this, the series is exact in float64.
  constexpr double kMostNorm = 0.75;
  const Tensor norm = linalg::matrix_norm(a[0], {.keepdims = true, .ord = 1});
  const Tensor halvings =
      where(isfinite(norm), maximum(ceil(log2(norm) - std::log2(kMostNorm)), 0), 0);
  Jet rest = taylor_series(scaled(a, exp2(-halvings)));
  const Tensor on_diagonal = is_diagonal(a[0], rows_of(a[0]));
  Tensor apart = ones_like(narrow(a[0], -2, 0, 1));
  for (int done = 0, most = max(halvings).item<int>(); done < most; ++done) {
    const Jet squared = times(rest, rest);
    const Tensor crossed = apart + matrix_transpose(apart);
    for (std::size_t i = 0; i < rest.size(); ++i)
      rest[i] = where(halvings > done, squared[i] + crossed * rest[i], rest[i]);
    const Tensor diagonal = sum(where(on_diagonal, rest[0], 0), {.axis = -2, .keepdims = true});
    const Tensor joins = (abs(diagonal + 1) < 0.5) & (halvings > done);
    rest[0] += as_diagonal(where(joins, apart, 0));
    apart = where(joins, 0, apart);
    eval(rest);
  }
  rest[0] += as_diagonal(apart);
  return rest;
}

/// The first input's exponential, differentiated in the direction of each other input. The work
/// depends on the values, so it is recorded when the plan runs.
class Exponential final : public Primitive {
 public:
  Exponential() : Primitive({}, {.is_launch = false, .takes_device_memory = true}) {}

  std::string name() const override { return "expm"; }
  std::vector<TensorType> output_types(const Tensors& in) const override {
    return {{in[0].dtype(), common_shape("expm", in)}};
  }

  /// Its product with a cotangent is one more derivative of `trace(expm(a))`, and so is symmetric
  /// in all the directions.
  Tensor pull_back(const Backward& step, std::size_t input) const override {
    Tensors in;
    for (std::size_t i = 0; i < step.inputs.size(); ++i) {
      if (i == 0 || i != input) in.push_back(adjoint(step.inputs[i]));
    }
    in.push_back(step.cotangents[0]);
    return sum_to_shape(apply(in)[0], step.inputs[input].shape());
  }
  tensor::Reads reads() const override { return tensor::Reads::kInputs; }

  Tensors batch(std::span<const MaybeBatched> inputs, std::int64_t /*count*/,
                runtime::Device& /*device*/) const override {
    return apply(with_batch_axis(inputs));
  }

 private:
  void run(const Tensors& in, const Tensors& out) const override {
    Jet a(std::size_t{1} << (in.size() - 1));
    for (std::size_t i = 0; i < in.size(); ++i) a[(std::size_t{1} << i) / 2] = in[i];
    const internal::Block result = internal::block_of(exponential(a).back());
    runtime::Device& device = device_of(out[0]);
    runtime::copy(device, address_of(out[0]), device, result.address,
                  tensor::node_of(out[0]).bytes());
  }
};

}  // namespace
}  // namespace frit::ops::matrices

namespace frit::linalg {

using namespace ops::matrices;

Tensor expm(const Tensor& x) {
  check_square("expm", x);
  const Tensor result = x.size() == 0 ? x : Ref<Exponential>::make()->apply({as_working(x)})[0];
  return astype(result, result_dtype(x.dtype()));
}

Tensor matrix_power(const Tensor& x, std::int64_t n) {
  constexpr std::string_view kOp = "matrix_power";
  check_square(kOp, x);
  ops::check_numeric(kOp, x.dtype());
  if (n == 0) return identity_for(x, rows_of(x));
  Tensor power = n < 0 ? invert(kOp, as_working(x)) : astype(x, widened(x.dtype())), result;
  for (std::uint64_t rest = n < 0 ? -to_bits(n) : to_bits(n); rest != 0; rest /= 2) {
    if (rest % 2 == 1) result = result.defined() ? ops::plain_matmul(result, power) : power;
    if (rest > 1) power = ops::plain_matmul(power, power);
  }
  return astype(result, n < 0 ? result_dtype(x.dtype()) : x.dtype());
}

}  // namespace frit::linalg
