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

/// All that the angles depend on.
struct Positions {
  std::int64_t dim;
  double base;
  bool interleaved;
  DType dtype;
  Device device;
  std::int64_t first = 0, count = 0;

  Shape pairs() const { return interleaved ? Shape{dim / 2, 2} : Shape{2, dim / 2}; }
  friend bool operator==(const Positions&, const Positions&) = default;
};

/// The radians for each position, by feature. They are negative for the first of each pair.
Tensor rates_for(const Positions& positions) {
  const std::int64_t half = positions.dim / 2;
  std::vector<double> rates;
  for (std::int64_t i = 0; i < positions.dim; ++i) {
    const std::int64_t pair = positions.interleaved ? i / 2 : i % half;
    const bool is_first = positions.interleaved ? i % 2 == 0 : i < half;
    const double rate =
        std::pow(positions.base, -static_cast<double>(pair) / static_cast<double>(half));
    rates.push_back(is_first ? -rate : rate);
  }
  return reshape(asarray(rates, {positions.dtype, positions.device}), positions.pairs());
}

struct Turns {
  Positions positions;
  Tensor cosines, sines;
};

/// All layers of a model turn by the same angles, so a thread keeps its last ones if they are few.
Turns turns_for(const Positions& positions) {
  constexpr std::int64_t kMostKept = 1 << 16;
  thread_local std::optional<Turns> last;
  if (last && last->positions == positions) return *last;
  const Tensor places = arange(positions.count, {.device = positions.device}) + positions.first;
  const Tensor angles =
      reshape(astype(places, positions.dtype), {positions.count, 1, 1}) * rates_for(positions);
  Turns turns{positions, cos(angles), sin(angles)};
  if (angles.size() <= kMostKept) last = turns;
  return turns;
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
  const auto [positions, cosines, sines] =
      turns_for({dim_, options_.base, options_.interleaved, wide.dtype(), x.device(), offset,
                 *(x.shape().end() - 2)});
  const Shape pairs = positions.pairs();
  Shape shape = wide.shape();
  shape.back() = pairs[0];
  shape.push_back(pairs[1]);
  const Tensor paired = reshape(wide, shape);
  const Tensor partners = flip(paired, {.axis = options_.interleaved ? -1 : -2});
  Tensor turned = astype(reshape(paired * cosines + partners * sines, wide.shape()), x.dtype());
  if (x.shape().back() == dim_) return turned;
  return concat({turned, narrow(x, -1, dim_, x.shape().back() - dim_)}, {.axis = -1});
}

}  // namespace frit::nn
