#include "ops/sorting/ordering.hpp"

#include <bit>

#include "frit/creation.hpp"
#include "frit/elementwise.hpp"
#include "frit/views.hpp"
#include "ops/indexing/movement.hpp"
#include "ops/primitive.hpp"
#include "ops/shared.hpp"
#include "runtime/argsort.hpp"

namespace frit::ops {
namespace {

using lang::Value;

const BareFormula kOrderKey("order_key", [](Elements operands, DType result) -> math::Element {
  const DType dtype = operands[0].dtype;
  const Value x = operands[0].re;
  const std::uint64_t middle = std::uint64_t{1} << (bit_width(result) - 1);
  if (is_signed_integer(dtype)) return {result, bitcast(x, result) ^ middle};
  if (!is_floating(dtype)) return {result, cast(x, result)};
  // The magnitude goes up or down from the middle of the range, where the two zeros meet.
  const Value bits = is_half(dtype) ? math::to_half_bits(x, dtype) : bitcast(x, result);
  return {result, select(x != x, highest_of(result), select(bits > middle, -bits, bits | middle))};
});

/// Puts each element in order with the one whose position differs from its own by `mask`. The
/// smaller always goes first, so a row acts as if it went on with elements that never move.
Tensor compare_and_swap(const Tensor& x, std::int64_t mask) {
  const Tensor own = positions_along_rows(x);
  const Tensor opposite = own ^ mask;
  const Tensor other = pick_from_rows(x, where(opposite < x.shape().back(), opposite, own));
  return where(own < opposite, minimum(x, other), maximum(x, other));
}

/// A bitonic network along the last axis. All its stages are one kernel, with another mask.
Tensor sorted_by_network(Tensor x) {
  for (std::int64_t run = 1; run < x.shape().back(); run *= 2) {
    x = compare_and_swap(x, 2 * run - 1);
    for (std::int64_t distance = run / 2; distance > 0; distance /= 2)
      x = compare_and_swap(x, distance);
  }
  return x;
}

/// A network is not stable, so each key carries its position in its low bits. A key too long for
/// that is sorted in pieces, the least significant first.
Tensor order_by_network(const Tensor& keys) {
  const auto position_bits =
      static_cast<int>(std::bit_width(static_cast<std::uint64_t>(keys.shape().back() - 1)));
  const auto order_of_piece = [&](const Tensor& rows, int lowest_bit) {
    const Tensor sorted =
        sorted_by_network(((astype(rows, uint64) >> lowest_bit) << position_bits) |
                          astype(positions_along_rows(rows), uint64));
    return astype(sorted, int64) & ((std::int64_t{1} << position_bits) - 1);
  };
  const int piece_bits = 64 - position_bits;
  Tensor order = order_of_piece(keys, 0);
  for (int bit = piece_bits; bit < bit_width(keys.dtype()); bit += piece_bits)
    order = pick_from_rows(order, order_of_piece(pick_from_rows(keys, order), bit));
  return order;
}

class Argsort final : public Primitive {
 public:
  explicit Argsort(std::int64_t count) : Primitive({to_bits(count)}), count_(count) {}

  std::string name() const override { return "argsort"; }

  std::vector<TensorType> output_types(const Tensors& keys) const override {
    const Shape& shape = keys[0].shape();
    return {{int64, replace_axes(shape, shape.size() - 1, 1, {count_})}};
  }

  Tensors batch(std::span<const MaybeBatched> keys, std::int64_t, runtime::Device&) const override {
    return apply({keys[0].tensor});
  }

 private:
  std::optional<runtime::Implementation> find_implementation(const Tensors& keys) const override {
    return own_argsort(keys[0], count_);
  }

  Tensors decompose(const Tensors& keys) const override {
    return {narrow(order_by_network(keys[0]), -1, 0, count_)};
  }

  std::int64_t count_;
};

}  // namespace

std::optional<runtime::Implementation> own_argsort(const Tensor& keys, std::int64_t count) {
  const std::int64_t length = keys.shape().back();
  return device_of(keys).implementations.find(
      runtime::Argsort{keys.dtype(), keys.size() / length, length, count});
}

Tensor order_keys(const Tensor& x, bool descending) {
  const Tensor keys = apply_formula(kOrderKey, unsigned_of_size(size_of(x.dtype())), x.shape(), x);
  return descending ? ~keys : keys;
}

Tensor first_of_order(const Tensor& keys, std::int64_t count) {
  if (count == 0 || keys.size() == 0 || keys.shape().back() == 1)
    return zeros_like(narrow(keys, -1, 0, count), {.dtype = int64});
  return Ref<Argsort>::make(count)->apply({keys})[0];
}

Tensor positions_along_rows(const Tensor& x) {
  return positions_along(x, x.shape().size() - 1, x.shape().back());
}

Tensor pick_from_rows(const Tensor& x, const Tensor& positions) {
  return gather_along(x, positions, x.shape().size() - 1, Repeats::kNever);
}

}  // namespace frit::ops
