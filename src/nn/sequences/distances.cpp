#include "nn/sequences/distances.hpp"

#include <algorithm>
#include <bit>
#include <limits>

#include "frit/functions.hpp"
#include "frit/views.hpp"
#include "nn/shared.hpp"

namespace frit::nn {

void check_distances(std::string_view op, const AttentionOptions& options, std::int64_t heads) {
  at_least(op, "window", options.window.value_or(1), 1);
  check_shape_of(op, "alibi_slopes", options.alibi_slopes, {heads});
  if (options.alibi_slopes.defined()) as_wide_floats(op, "alibi_slopes", options.alibi_slopes);
}

Tensor with_distances(const internal::Weighing& weighing, const AttentionOptions& options,
                      const internal::AttentionInputs& inputs) {
  constexpr double kHidden = -std::numeric_limits<double>::infinity();
  const Tensor &slopes = options.alibi_slopes, &given = weighing.mask;
  const std::int64_t queries = inputs.query.shape()[2], keys = inputs.key.shape()[2];
  if ((!options.window && !slopes.defined()) || queries == 0 || keys == 0) return given;
  const CreationOptions integers{int64, inputs.query.device()};
  const CreationOptions floats{widened(inputs.query.dtype()), inputs.query.device()};
  // Only the whole mask has a derivative by the slopes.
  const bool is_whole = slopes.defined() && internal::has_history(slopes);
  const Tensor ahead = is_whole ? arange(keys, integers) - expand_dims(arange(queries, integers), 1)
                                : arange(1 - queries, keys, integers);
  const Tensor distances = expand_dims(abs(ahead - weighing.earlier), 0);
  Tensor table = options.window ? distances < *options.window : Tensor();
  if (slopes.defined()) {
    const Tensor factors =
        reshape(asarray(slopes, floats), is_whole ? Shape{-1, 1, 1} : Shape{-1, 1});
    const Tensor bias = -factors * astype(distances, *floats.dtype);
    table = table.defined() ? where(table, bias, kHidden) : bias;
  }
  Tensor own = is_whole ? expand_dims(table, 0) : internal::by_distance(table, queries, keys);
  if (!given.defined()) return own;
  if (given.dtype() == bool_)
    return own.dtype() == bool_ ? given && own : where(given, own, kHidden);
  return own.dtype() == bool_ ? where(own, given, kHidden) : given + own;
}

std::vector<Band> bands_of(const AttentionOptions& options, std::int64_t earlier,
                           std::int64_t queries, std::int64_t keys) {
  // That of a matmul's blocks of terms, so the products' sums are those of attention to all keys.
  constexpr std::int64_t kUnit = 256;
  if (!options.window || *options.window >= std::max(earlier + queries, keys) || queries == 0)
    return {{0, queries, 0, keys}};
  const std::int64_t reach = *options.window - 1;
  const std::int64_t height = kUnit * std::max<std::int64_t>(reach / (4 * kUnit), 1);
  std::vector<Band> bands;
  for (std::int64_t top = earlier / height * height; top < earlier + queries; top += height) {
    const std::int64_t first = std::max(top, earlier), bottom = top + height;
    const std::int64_t left = std::clamp<std::int64_t>((top - reach) / kUnit * kUnit, 0, keys);
    const std::int64_t right = std::min(options.is_causal ? bottom : bottom + reach, keys);
    bands.push_back(
        {first - earlier, std::min(bottom, earlier + queries) - first, left, right - left});
  }
  return bands;
}

Tensor alibi_slopes(std::int64_t num_heads, const CreationOptions& options) {
  constexpr std::int64_t kMostHeads = 1 << 20;
  if (at_least("alibi_slopes", "num_heads", num_heads, 1) > kMostHeads)
    fail<ValueError>("alibi_slopes: num_heads must be at most {}, not {}.", kMostHeads, num_heads);
  // The heads past a power of two take the slopes halfway between the first ones'.
  const auto whole =
      static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(num_heads)));
  const CreationOptions exact{float64, "cpu"};
  const Tensor heads = arange(1, num_heads + 1, exact);
  const Tensor slopes = exp2(where(heads <= whole, heads, heads - whole - 0.5) * -8 / whole);
  return astype(slopes, *placement("alibi_slopes", options).dtype)
      .to_device(options.device ? *options.device : default_device());
}

}  // namespace frit::nn
