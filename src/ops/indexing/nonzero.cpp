#include "frit/creation.hpp"
#include "frit/evaluation.hpp"
#include "frit/indexing.hpp"
#include "frit/rearranging.hpp"
#include "frit/views.hpp"
#include "ops/indexing/movement.hpp"
#include "ops/primitive.hpp"

namespace frit {
namespace {

/// One pass without a branch, which beats the several of a parallel method on any CPU.
class Positions final : public ops::Primitive {
 public:
  explicit Positions(std::int64_t count) : Primitive({to_bits(count)}), count_(count) {}

  std::string name() const override { return "nonzero"; }
  std::vector<ops::TensorType> output_types(const ops::Tensors&) const override {
    return {{int64, {count_}}};
  }

 private:
  void run(const ops::Tensors& inputs, const ops::Tensors& outputs) const override {
    const auto* flags = ops::address_of<const std::uint8_t>(inputs[0]);
    auto* const positions = ops::address_of<std::int64_t>(outputs[0]);
    for (std::int64_t i = 0, found = 0, count = count_; found < count; ++i) {
      positions[found] = i;
      found += flags[i] != 0 ? 1 : 0;
    }
  }

  std::int64_t count_;
};

/// Scatters the nonzero positions to the front and the others behind them, so no writes collide.
Tensor positions_by_scan(const Tensor& mask, std::int64_t count) {
  const Tensor position = arange(mask.size(), {.device = mask.device()});
  const Tensor so_far = ops::scan(astype(mask, int64), 0, ops::addition());
  const Tensor place = where(mask, so_far - 1, position - so_far + count);
  return narrow(ops::scatter_along(position, place, position, 0, ops::Repeats::kNever), 0, 0,
                count);
}

}  // namespace

// The mask is a copy, so that memory shared with another library cannot change between the passes.
Tensor ops::nonzero_positions(const Tensor& x) {
  const Tensor mask = copy(reshape(astype(x, bool_), {x.size()}));
  const Tensor total = sum(mask);
  x.dtype() == bool_ ? eval(x, mask, total) : eval(mask, total);
  const auto count = total.item<std::int64_t>();
  return tensor::node_of(x).device.is_host() ? Ref<Positions>::make(count)->apply({mask})[0]
                                             : positions_by_scan(mask, count);
}

std::vector<Tensor> nonzero(const Tensor& x) {
  if (x.ndim() == 0)
    fail<ValueError>("nonzero: needs at least one axis. Reshape the tensor to (1,).");
  std::vector<Tensor> indices(x.shape().size());
  Tensor rest = ops::nonzero_positions(x);
  for (std::size_t axis = indices.size(); axis-- > 1;) {
    indices[axis] = rest % x.shape()[axis];
    rest = floor_divide(rest, x.shape()[axis]);
  }
  indices[0] = rest;
  return indices;
}

}  // namespace frit
