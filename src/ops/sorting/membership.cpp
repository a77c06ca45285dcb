#include <algorithm>

#include "frit/indexing.hpp"
#include "frit/joining.hpp"
#include "frit/sorting.hpp"
#include "frit/views.hpp"
#include "ops/shared.hpp"
#include "tensor/history.hpp"

namespace frit {
namespace {

/// Up to here, one fused pass over all pairs is faster than a search.
constexpr std::int64_t kMostCompared = 64;

Tensor is_among(const Tensor& elements, const Tensor& others) {
  if (std::min(elements.size(), others.size()) <= kMostCompared)
    return any(expand_dims(elements, 1) == others, {.axis = 1});
  if (is_complex(elements.dtype())) {
    // They have no order, but their positions among the distinct values do.
    const Tensor numbers = unique_inverse(concat({elements, others})).inverse_indices;
    const std::vector<Tensor> parts = split(numbers, {elements.size()});
    return is_among(parts[0], parts[1]);
  }
  const Tensor sorted = sort(others);
  return take(sorted, minimum(searchsorted(sorted, elements), others.size() - 1)) == elements;
}

}  // namespace

Tensor isin(const Operand& elements, const Operand& others, const IsinOptions& options) {
  const Tensor *x = elements.tensor(), *set = others.tensor();
  Tensor found;
  if (x == nullptr || set == nullptr) {
    found = set == nullptr ? elements == others : any(elements == others);
  } else {
    ops::check_same_device("isin", *x, *set);
    const DType dtype = promote("isin", x->dtype(), set->dtype());
    // Real ones keep their dtypes, so that integers are not rounded to floats.
    const auto flat = [&](const Tensor& each) {
      const Tensor row = reshape(tensor::detached(each), {each.size()});
      return is_complex(dtype) ? astype(row, dtype) : row;
    };
    found = reshape(is_among(flat(*x), flat(*set)), x->shape());
  }
  return options.invert ? !found : found;
}

}  // namespace frit
