#include "ops/attention/batch_parts.hpp"

#include <algorithm>

#include "frit/joining.hpp"
#include "frit/views.hpp"
#include "internal/attention.hpp"

namespace frit::ops {
namespace {

/// Takes the first `count` axes as three, swaps the last two of those, and takes them as `result`.
Tensor regrouped(const Tensor& x, std::size_t count, const Shape& three, const Shape& result) {
  return reshape(transpose(reshape(x, replace_axes(x.shape(), 0, count, three)), 1, 2),
                 replace_axes(x.shape(), 0, count, result));
}

}  // namespace

BatchParts::BatchParts(const Shape& axes) {
  const auto* const longest = std::ranges::max_element(axes);
  for (const std::int64_t& extent : axes)
    (&extent < longest ? before_ : &extent == longest ? longest_ : after_) *= extent;
}

Tensors BatchParts::split(const Tensor& x) const {
  Tensors shared(count(), x);
  if (x.ndim() == 0 || x.shape()[0] == 1) return shared;
  return unstack(regrouped(x, 1, {before_, longest_, after_}, {count(), longest_}));
}

Tensors BatchParts::map(const Tensors& inputs,
                        FunctionRef<Tensors(const Tensors&, std::int64_t)> f) const {
  if (count() == 1) return f(inputs, 0);
  std::vector<Tensors> by_part(count()), by_output;
  for (const Tensor& input : inputs) {
    const Tensors parts = split(input);
    for (std::int64_t part = 0; part < count(); ++part) by_part[part].push_back(parts[part]);
  }
  for (std::int64_t part = 0; part < count(); ++part) {
    const Tensors own = f(by_part[part], part);
    by_output.resize(own.size());
    for (std::size_t i = 0; i < own.size(); ++i) by_output[i].push_back(own[i]);
  }
  Tensors outputs;
  for (const Tensors& parts : by_output)
    outputs.push_back(regrouped(stack(parts), 2, {before_, after_, longest_}, {-1}));
  return outputs;
}

}  // namespace frit::ops

bool frit::internal::is_costly_to_repeat(const Tensor& operand, std::int64_t elements,
                                         const Tensor& query) {
  constexpr std::int64_t kSmall = 1 << 18;
  if (operand.ndim() < 4 || elements <= std::max({operand.size(), query.size(), kSmall}))
    return false;
  const Shape& shape = operand.shape();
  return std::any_of(shape.begin(), shape.end() - 3, [](std::int64_t each) { return each > 1; });
}
