#include <cmath>

#include "frit/functions.hpp"
#include "frit/joining.hpp"
#include "frit/nn/attention.hpp"
#include "frit/views.hpp"
#include "nn/shared.hpp"

namespace frit::nn {
namespace {

constexpr std::string_view kRotary = "RotaryEmbedding";

void check_rotary(std::int64_t dim, double base) {
  if (at_least(kRotary, "dim", dim, 2) % 2 != 0)
    fail<ValueError>("RotaryEmbedding: dim must be even, not {}.", dim);
  if (!(base > 0)) fail<ValueError>("RotaryEmbedding: base must be positive, not {}.", base);
}

}  // namespace

void RotaryEmbedding::initialize() { check_rotary(dim_, options_.base); }

// A pair (a, b) becomes (a cos - b sin, b cos + a sin). With the angle negated for its first
// member, that is one formula for both: x cos + partner sin.
Tensor RotaryEmbedding::forward(const Tensor& x, std::int64_t offset) const {
  check_rotary(dim_, options_.base);
  if (x.ndim() < 2 || x.shape().back() < dim_) {
    fail<ValueError>(
        "RotaryEmbedding: the input must be (..., length, width) with a width of at least {}, not "
        "{}.",
        dim_, x.shape());
  }
  const Tensor wide = as_wide_floats(kRotary, "the input", narrow(x, -1, 0, dim_));
  const std::int64_t half = dim_ / 2, length = *(x.shape().end() - 2);
  std::vector<double> rates;
  for (std::int64_t i = 0; i < dim_; ++i) {
    const std::int64_t pair = options_.interleaved ? i / 2 : i % half;
    const bool is_first = options_.interleaved ? i % 2 == 0 : i < half;
    const double rate =
        std::pow(options_.base, -static_cast<double>(pair) / static_cast<double>(half));
    rates.push_back(is_first ? -rate : rate);
  }
  const Shape pairs = options_.interleaved ? Shape{half, 2} : Shape{2, half};
  const Tensor positions = astype(arange(length, {.device = x.device()}) + offset, wide.dtype());
  const Tensor angles = reshape(positions, {length, 1, 1}) *
                        reshape(asarray(rates, {wide.dtype(), x.device()}), pairs);
  Shape shape = wide.shape();
  shape.back() = pairs[0];
  shape.push_back(pairs[1]);
  const Tensor paired = reshape(wide, shape);
  const Tensor partners = flip(paired, {.axis = options_.interleaved ? -1 : -2});
  Tensor turned =
      astype(reshape(paired * cos(angles) + partners * sin(angles), wide.shape()), x.dtype());
  if (x.shape().back() == dim_) return turned;
  return concat({turned, narrow(x, -1, dim_, x.shape().back() - dim_)}, {.axis = -1});
}

}  // namespace frit::nn
