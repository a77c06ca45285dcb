#include "autodiff/cotangent_sum.hpp"

#include "base/dtype.hpp"
#include "frit/creation.hpp"
#include "frit/elementwise.hpp"
#include "frit/views.hpp"
#include "internal/loops.hpp"
#include "ops/indexing/movement.hpp"
#include "tensor/history.hpp"

namespace frit::autodiff {
namespace {

Tensor read_region(const Tensor& x, const Region& region) {
  return ops::extract(x, region.shape, region.layout);
}

/// Terms for one position are summed from zero before they meet what was there.
Tensor with_indexed_part(Tensor total, const Part& part) {
  const auto& [region, values, index, axis] = part;
  const Shape shape = total.shape();
  total = reshape(total, region.shape);
  if (index.shape()[axis] == 1)
    return reshape(ops::scatter_add_along(total, index, values, axis), shape);
  const Tensor before = ops::copied_out(ops::gather_along(total, index, axis), total);
  total = ops::scatter_along(total, index, ops::zeros_after(before), axis);
  total = ops::scatter_add_along(total, index, values, axis);
  total = ops::scatter_along(total, index, before + ops::gather_along(total, index, axis), axis);
  return reshape(total, shape);
}

/// `unsure` is where the total may have a -0.
Tensor with_part(Tensor total, const Region& unsure, const Part& part) {
  const auto add_zeros = [&] {
    if (unsure.size() == 0) return;
    const Tensor old = read_region(total, unsure);
    total = ops::overwrite(total, old + zeros_like(old), unsure.layout);
  };
  const bool overlaps = !part.index.defined() && !part.region.is_apart_from(unsure);
  if (!overlaps) add_zeros();
  if (part.index.defined()) return with_indexed_part(std::move(total), part);
  if (part.region.size() == 0) return total;
  Tensor before = read_region(total, part.region);
  if (overlaps && part.region != unsure) {
    before = ops::copied_out(before, total);
    add_zeros();
  }
  return ops::overwrite(total, before + part.values, part.region.layout);
}

}  // namespace

Tensor accumulated(const Tensor& total, const Tensor& term) {
  if (!total.defined()) return term;
  return astype(total, widened(total.dtype())) + term.to_device(total.device());
}

CotangentSum::NegativeZeros CotangentSum::in_both(const NegativeZeros& a, const NegativeZeros& b) {
  if (!a || !b) return a ? a : b;
  if (a->is_apart_from(*b)) return Region::nowhere();
  return b->size() < a->size() ? b : a;
}

void CotangentSum::add(const Tensor& term, const CotangentSum* origin) {
  std::optional<Part> part = find_part(term);
  NegativeZeros own;
  if (internal::is_tracing_loop()) {
    // A carry may have a -0 anywhere. Keeping it is better than a pass over the whole at each step.
    own = Region::nowhere();
  } else if (part) {
    own = part->index.defined() ? Region::nowhere() : part->region;
  } else if (origin != nullptr && origin->negative_zeros_ && only_clears(term, origin->total_)) {
    own = origin->negative_zeros_;
  }
  const NegativeZeros earlier = std::exchange(negative_zeros_, in_both(negative_zeros_, own));
  dtype_ = term.dtype();
  if (!total_.defined()) {
    total_ = term;
    return;
  }
  const bool swaps = !part && own;
  if (swaps) part = find_part(total_);
  const NegativeZeros& unsure = swaps ? own : earlier;
  if (!part || !unsure || term.device() != total_.device()) {
    total_ = accumulated(total_, term);
    return;
  }
  const DType wide = widened(dtype_);
  if (part->values.defined()) part->values = astype(part->values, wide);
  Tensor whole = astype(tensor::detached(swaps ? term : total_), wide);
  total_ = tensor::recorded(
      with_part(std::move(whole), *unsure, *part), {&total_, &term},
      [](tensor::AutogradNode& self, std::size_t input, const Tensor& cotangent) {
        return astype(cotangent, self.inputs[input].dtype());
      },
      tensor::Reads::kNone);
}

void CotangentSum::round() {
  if (!total_.defined() || !is_half(dtype_) || total_.dtype() == dtype_) return;
  total_ = astype(total_, dtype_);
  negative_zeros_.reset();
}

}  // namespace frit::autodiff
