#include "ops/attention/backward_steps.hpp"

#include "frit/elementwise.hpp"
#include "frit/linalg.hpp"
#include "frit/reduction.hpp"
#include "frit/views.hpp"
#include "ops/elementwise/definition.hpp"
#include "ops/linalg/operands.hpp"

namespace frit::ops {
namespace {

Tensor wide(const Tensor& x) { return astype(x, widened(x.dtype())); }

/// The dot product of each row of `a` with each of `b`.
Tensor by_rows(const Tensor& a, const Tensor& b) { return grouped_matmul(a, matrix_transpose(b)); }

}  // namespace

// The scores of a query or a key that is not finite have the gradient NaN, unless they have none.
// So the matmuls can do without those elements, which must not reach what they are hidden from.
BackwardSteps::BackwardSteps(const internal::AttentionInputs& inputs, const Weighing& weighing,
                             const Tensor& by_result, const Tensor& means)
    : weighing_(weighing),
      query_(finite_part(wide(inputs.query))),
      key_(finite_part(wide(inputs.key))),
      value_(wide(inputs.value)),
      by_result_(wide(by_result)),
      weights_(where_visible(softmax(masked_scores(inputs.query, inputs.key, weighing)), weighing)),
      by_weights_(where_visible(with_dropout(by_rows(by_result_, value_), weighing), weighing)),
      means_(means.defined() ? means : weighted_mean(by_weights_)),
      by_scores_(where_visible(chain(by_weights_ - means_, weights_), weighing)) {}

/// `transpose(a) @ b`, summed over the heads of each group.
Tensor BackwardSteps::over_queries(const Tensor& a, const Tensor& b) const {
  const std::int64_t groups = key_.shape()[1];
  return plain_matmul(matrix_transpose(with_heads(a, groups)), with_heads(b, groups));
}

Tensor BackwardSteps::weighted_mean(const Tensor& x) const {
  return sum(chain(x, weights_), {.axis = -1, .keepdims = true});
}

std::array<Tensor, 3> BackwardSteps::gradients() const {
  const Tensor by_products = by_scores_ * weighing_.scale;
  return {grouped_matmul(by_products, key_), over_queries(by_products, query_),
          over_queries(with_dropout(weights_, weighing_), by_result_)};
}

// `of_x` is the cotangent of the step `x`.
BackwardSteps::Reversed BackwardSteps::reverse(const std::array<Tensor, 3>& given) const {
  const Tensor query = wide(given[0]), key = wide(given[1]), value = wide(given[2]);
  const double scale = weighing_.scale;
  const Tensor of_by_scores = (by_rows(query, key_) + by_rows(query_, key)) * scale;
  const Tensor of_means = -weighted_mean(of_by_scores);
  const Tensor of_by_weights = with_dropout((of_by_scores + of_means) * weights_, weighing_);
  const Tensor of_weights = with_dropout(by_rows(by_result_, value), weighing_) +
                            of_by_scores * (by_weights_ - means_) + of_means * by_weights_;
  const Tensor of_scores = (of_weights - weighted_mean(of_weights)) * weights_;
  const Tensor by_products = by_scores_ * scale, of_products = of_scores * scale;
  return {grouped_matmul(by_products, key) + grouped_matmul(of_products, key_),
          over_queries(by_products, query) + over_queries(of_products, query_),
          over_queries(of_by_weights, by_result_),
          grouped_matmul(of_by_weights, finite_part(value_)) +
              grouped_matmul(with_dropout(weights_, weighing_), value),
          of_scores};
}

}  // namespace frit::ops
