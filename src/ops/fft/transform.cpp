// A length with only small prime factors is one primitive. Others are composed of those.

#include "ops/fft/transform.hpp"

#include <algorithm>
#include <bit>

#include "frit/creation.hpp"
#include "frit/elementwise.hpp"
#include "frit/joining.hpp"
#include "frit/rearranging.hpp"
#include "frit/views.hpp"
#include "ops/fft/roots_of_unity.hpp"
#include "ops/primitive.hpp"
#include "ops/shared.hpp"
#include "runtime/fft.hpp"
#include "tensor/tables.hpp"

namespace frit::ops {
namespace {

using runtime::FftPlan;

enum class Table : std::uint8_t { kRoots, kRootsForPairs, kChirp, kChirpSpectrum };

/// As complex numbers of the precision of `like`, on its device.
Tensor table_for(const Tensor& like, Table kind, std::int64_t length, const auto& make) {
  const DType dtype = complex_of(real_of(like.dtype()));
  return tensor::table({to_bits(kind), to_bits(length), to_bits(dtype)}, like.device(),
                       [&] { return astype(make(), dtype); });
}

/// What `runtime::FftPlan` describes. All are roots of the order 4 * length.
Tensor roots_for(const FftPlan& plan, bool is_real) {
  const std::int64_t order = 4 * plan.length;
  std::vector<Tensor> parts;
  for (const runtime::FftPass& pass : plan.passes) {
    const Tensor k = count_on_host(pass.length);
    parts.push_back(k * (order / pass.length));
    if (pass.rest > 1)
      parts.push_back(expand_dims(k, 1) * count_on_host(pass.rest) * (4 * pass.done));
  }
  Tensor roots = roots_of_unity(concat(parts, {.axis = std::nullopt}), order);
  if (!is_real) return roots;
  const Tensor turned = roots_of_unity(count_on_host(plan.length / 2 + 1) * 2 + plan.length, order);
  return concat({roots, (1 + turned) * 0.5});
}

/// The elements of half a spectrum that stand for their conjugates too, times `factor`. The others
/// are their own conjugates, and lose their imaginary parts.
Tensor with_pairs_times(double factor, const Tensor& half, std::size_t axis, std::int64_t length) {
  const Tensor k = positions_along(half, axis, half.shape()[axis]);
  const Tensor is_end = k == 0 || 2 * k == length, re = real(half);
  return from_parts(where(is_end, re, re * factor), where(is_end, 0, imag(half) * factor));
}

class Fourier final : public Primitive {
 public:
  struct Parameters {
    /// Of the complex transform. A real signal has twice that, along the last axis.
    std::int64_t length;
    std::size_t axis;
    Direction direction;
    bool is_real;
    double scale;
  };

  explicit Fourier(const Parameters& own)
      : Primitive({to_bits(own.length), own.axis, to_bits(own.direction), to_bits(own.is_real),
                   to_bits(own.scale)}),
        own_(own) {}

  static Tensor of(const Tensor& x, const Parameters& own) {
    const Tensor table =
        table_for(x, own.is_real ? Table::kRootsForPairs : Table::kRoots, own.length,
                  [&] { return roots_for(FftPlan(own.length), own.is_real); });
    return Ref<Fourier>::make(own)->apply({x, table})[0];
  }

  std::string name() const override {
    return fmt::format("{}{}fft", is_inverse() ? "i" : "", own_.is_real ? "r" : "");
  }

  std::vector<TensorType> output_types(const Tensors& inputs) const override {
    const Tensor& x = inputs[0];
    if (!own_.is_real) return {{x.dtype(), x.shape()}};
    if (is_inverse())
      return {{real_of(x.dtype()), with_extent(x.shape(), own_.axis, 2 * own_.length)}};
    return {{complex_of(x.dtype()), with_extent(x.shape(), own_.axis, own_.length + 1)}};
  }

  // The adjoint goes the other way, except that `irfft` counts most elements twice.
  Tensor pull_back(const Backward& call, std::size_t /*input*/) const override {
    Parameters adjoint = own_;
    adjoint.direction = is_inverse() ? Direction::kForward : Direction::kInverse;
    const Tensor& cotangent = call.cotangents[0];
    if (!own_.is_real) return of(cotangent, adjoint);
    return is_inverse() ? with_pairs_times(2, of(cotangent, adjoint), own_.axis, 2 * own_.length)
                        : of(with_pairs_times(0.5, cotangent, own_.axis, 2 * own_.length), adjoint);
  }
  tensor::Reads reads() const override { return tensor::Reads::kNone; }

  Tensors batch(std::span<const MaybeBatched> inputs, std::int64_t,
                runtime::Device&) const override {
    Parameters batched = own_;
    ++batched.axis;
    return {of(inputs[0].tensor, batched)};
  }

 private:
  bool is_inverse() const { return own_.direction == Direction::kInverse; }

  std::optional<runtime::Implementation> find_implementation(const Tensors& inputs) const override {
    const Tensor& x = inputs[0];
    if (x.size() == 0) return std::nullopt;
    const std::int64_t outer = element_count(select_axes(x.shape(), first_axes(own_.axis)));
    return device_of(x).implementations.find(runtime::Fft{
        real_of(x.dtype()), FftPlan(own_.length), outer, x.size() / outer / x.shape()[own_.axis],
        is_inverse(), own_.is_real, own_.scale});
  }

  /// Only for an empty batch.
  Tensors decompose(const Tensors& inputs) const override {
    const TensorType type = output_types(inputs)[0];
    return {zeros(type.shape, {type.dtype, inputs[0].device()})};
  }

  Parameters own_;
};

/// `exp(-pi i k^2 / length)`
Tensor chirp_of(const Tensor& k, std::int64_t length) {
  return roots_of_unity(k * k % (2 * length), 2 * length);
}

/// The first length from `least` on that is a power of two times 1, 3, 5, 7 or 9.
std::int64_t quick_length(std::int64_t least) {
  const auto unit =
      static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(least)) / 8);
  const std::int64_t units = divide_up(least, unit);
  return unit * (units > 10 ? units + units % 2 : units);
}

/// Bluestein's algorithm: since 2 j k = j^2 + k^2 - (k - j)^2, the transform is a convolution with
/// a chirp, which may be padded to a quick length.
Tensor by_convolution(const Tensor& x, std::size_t axis, Direction direction, double scale) {
  const std::int64_t length = x.shape()[axis], padded = quick_length(2 * length - 1);
  const auto along_axis = [&](const Tensor& table) {
    const Shape shape = with_extent(Shape::filled(x.shape().size() - axis, 1), 0, -1);
    return reshape(direction == Direction::kInverse ? conj(table) : table, shape);
  };
  const Tensor chirp = along_axis(
      table_for(x, Table::kChirp, length, [&] { return chirp_of(count_on_host(length), length); }));
  // The filter is even, so its conjugate's spectrum is the conjugate of its own.
  const Tensor filter = along_axis(table_for(x, Table::kChirpSpectrum, length, [&] {
    const Tensor k = count_on_host(padded), distance = minimum(k, padded - k);
    const Tensor taps = where(distance < length, conj(chirp_of(distance, length)), 0);
    return complex_transform(taps, 0, Direction::kForward, 1 / static_cast<double>(padded));
  }));
  const Tensor spectrum =
      complex_transform(resized(x * chirp, axis, padded), axis, Direction::kForward, 1);
  const Tensor convolved = complex_transform(spectrum * filter, axis, Direction::kInverse, scale);
  return resized(convolved, axis, length) * chirp;
}

/// Whether a real signal of that length is transformed as half as many complex numbers.
bool goes_in_pairs(std::int64_t length) { return length % 2 == 0 && FftPlan::exists(length / 2); }

Tensor in_pairs(const Tensor& x, std::size_t axis, std::int64_t length, Direction direction,
                double scale) {
  const std::size_t last = x.shape().size() - 1;
  const Fourier::Parameters own{length / 2, last, direction, true, scale};
  if (axis == last) return Fourier::of(x, own);
  return moveaxis(Fourier::of(moveaxis(x, axis, -1), own), -1, axis);
}

}  // namespace

Tensor resized(const Tensor& x, std::size_t axis, std::int64_t extent) {
  const std::int64_t missing = extent - x.shape()[axis];
  if (missing == 0) return x;
  if (missing < 0) return narrow(x, static_cast<std::int64_t>(axis), 0, extent);
  std::vector<std::pair<std::int64_t, std::int64_t>> widths(x.shape().size());
  widths[axis].second = missing;
  return pad(x, widths);
}

Tensor complex_transform(const Tensor& x, std::size_t axis, Direction direction, double scale) {
  const std::int64_t length = x.shape()[axis];
  if (length == 1) return scale == 1 ? x : x * scale;
  if (!FftPlan::exists(length)) return by_convolution(x, axis, direction, scale);
  return Fourier::of(x, {length, axis, direction, false, scale});
}

Tensor half_spectrum(const Tensor& x, std::size_t axis, double scale) {
  const std::int64_t length = x.shape()[axis];
  if (goes_in_pairs(length)) return in_pairs(x, axis, length, Direction::kForward, scale);
  const Tensor whole =
      complex_transform(astype(x, complex_of(x.dtype())), axis, Direction::kForward, scale);
  const Tensor half = resized(whole, axis, length / 2 + 1);
  // Butterflies keep the ends real, but a convolution leaves its rounding errors there.
  return FftPlan::exists(length) ? half : with_pairs_times(1, half, axis, length);
}

Tensor real_signal(const Tensor& half, std::size_t axis, std::int64_t length, double scale) {
  if (goes_in_pairs(length)) return in_pairs(half, axis, length, Direction::kInverse, scale);
  const Tensor weighted = with_pairs_times(2, half, axis, length);
  return real(complex_transform(resized(weighted, axis, length), axis, Direction::kInverse, scale));
}

}  // namespace frit::ops
