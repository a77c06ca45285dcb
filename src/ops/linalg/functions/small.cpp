#include "ops/linalg/functions/small.hpp"

#include <algorithm>
#include <string>

#include "frit/creation.hpp"
#include "frit/reduction.hpp"

namespace frit::ops::matrices::small {
namespace {

/// Row by row. A long row stays in one piece.
Tensors entries_of(const Tensor& x) {
  const std::int64_t width = std::cmp_less_equal(columns_of(x), kMostRows) ? 1 : columns_of(x);
  Tensors entries;
  for (std::int64_t i = 0; i < rows_of(x); ++i) {
    for (std::int64_t j = 0; j < columns_of(x); j += width)
      entries.push_back(narrow(narrow(x, -2, i, 1), -1, j, width));
  }
  // Formulas that share a value of their own size go into one kernel. A view would not count.
  entries[0] = apply_formula(graph::kCopy, x.dtype(), entries[0].shape(), entries[0]);
  return entries;
}

Tensor number_like(const Tensor& x, int value) {
  return full(Shape::filled(x.shape().size(), 1), value, {x.dtype(), x.device()});
}

Tensor on_entries(const graph::Formula& formula, const Tensors& entries, DType dtype) {
  graph::Nodes inputs;
  for (const Tensor& each : entries) inputs.push_back(Ref(&tensor::node_of(each)));
  return tensor::wrap(
      graph::make_map(formula, dtype, common_shape("linalg", entries), std::move(inputs)));
}

/// Kernels cannot throw, so the host is sent the position of the first matrix that has failed. What
/// this gives means nothing, but no result that depends on it is computed before the check.
class FailureCheck final : public Primitive {
 public:
  FailureCheck(std::string_view op, lapack::Outcome failure, const Shape& batch)
      : Primitive(key_for(op, failure, batch), {.is_launch = false, .checks_values = true}),
        op_(op),
        failure_(failure),
        batch_(batch) {}

  std::string name() const override { return fmt::format("check of {}'s matrices", op_); }
  std::vector<TensorType> output_types(const Tensors&) const override { return {{bool_, {}}}; }

 private:
  static Key key_for(std::string_view op, lapack::Outcome failure, const Shape& batch) {
    Key words(batch.begin(), batch.end());
    words.push_back(to_bits(failure));
    append(words, op);
    return words;
  }

  void run(const Tensors& inputs, const Tensors& outputs) const override {
    const std::int64_t first = *address_of<std::int64_t>(inputs[0]);
    if (first < element_count(batch_)) lapack::reject(op_, failure_, batch_, first);
    *address_of<bool>(outputs[0]) = true;
  }

  std::string op_;
  lapack::Outcome failure_;
  Shape batch_;
};

const BareFormula kAfterCheck("after_check", [](Elements operands, DType) { return operands[0]; });

/// The result, once it is known that no matrix has failed.
Tensor checked(std::string_view op, const Tensor& result, const Tensor& has_failed,
               lapack::Outcome failure) {
  const Shape& shape = has_failed.shape();
  const Tensor first = min(where(has_failed, positions_in(has_failed, shape), has_failed.size()));
  const Tensor check = Ref<FailureCheck>::make(op, failure, batch_of(shape))->apply({first})[0];
  return apply_formula(kAfterCheck, result.dtype(), result.shape(), result, check);
}

/// The entries of the solution for a matrix with `n` rows, by a family of formulas.
Tensors solutions(const graph::Formula& (*formula)(std::size_t row), const Tensors& a,
                  const Tensors& b, std::size_t n) {
  const std::size_t columns = b.size() / n;
  Tensors x(b.size());
  for (std::size_t j = 0; j < columns; ++j) {
    Tensors operands = a;
    for (std::size_t i = 0; i < n; ++i) operands.push_back(b[i * columns + j]);
    for (std::size_t i = 0; i < n; ++i)
      x[i * columns + j] = on_entries(formula(i), operands, b[0].dtype());
  }
  return x;
}

Tensor solve_for_entries(std::string_view op, const Tensor& a, const Tensors& b) {
  const Tensors entries = entries_of(a);
  return checked(op, assemble(solutions(solution_formula, entries, b, rows_of(a)), rows_of(a)),
                 on_entries(is_singular_formula(), entries, bool_), lapack::Outcome::kSingular);
}

}  // namespace

Tensor assemble(const Tensors& entries, std::int64_t rows) {
  const Shape part = common_shape("linalg", entries);
  const Tensor place = positions_along(entries[0], part.size() - 2, std::ssize(entries));
  Tensor result = entries[0];
  for (std::size_t i = 1; i < entries.size(); ++i) result = where(place == i, entries[i], result);
  return reshape(result,
                 followed_by(batch_of(part), {rows, std::ssize(entries) / rows * part.back()}));
}

Tensor solve(std::string_view op, const Tensor& a, const Tensor& b) {
  return solve_for_entries(op, a, entries_of(b));
}

Tensor invert(std::string_view op, const Tensor& a) {
  const std::int64_t n = rows_of(a);
  const Tensor zero = number_like(a, 0), one = number_like(a, 1);
  Tensors identity;
  for (std::int64_t i = 0; i < n * n; ++i) identity.push_back(i % (n + 1) == 0 ? one : zero);
  return solve_for_entries(op, a, identity);
}

Tensor solve_triangle(std::string_view op, const Tensor& a, const Tensor& b,
                      const lapack::Options& options) {
  const std::int64_t n = rows_of(a);
  Tensors triangle = entries_of(a), sides = entries_of(b);
  Tensor is_singular;
  for (std::int64_t i = 0; i < n * n; i += n + 1) {
    const Tensor is_zero = triangle[i] == 0;
    is_singular = i == 0 ? is_zero : is_singular | is_zero;
    if (options.unit_diagonal) triangle[i] = ones_like(triangle[i]);
  }
  // Backwards, a lower triangle is an upper one.
  if (options.lower) std::ranges::reverse(triangle), std::ranges::reverse(sides);
  Tensors x = solutions(substitution_formula, triangle, sides, n);
  if (options.lower) std::ranges::reverse(x);
  if (options.unit_diagonal) return assemble(x, n);
  return checked(op, assemble(x, n), is_singular, lapack::Outcome::kSingular);
}

Tensor cholesky(std::string_view op, const Tensor& a) {
  const std::int64_t n = rows_of(a);
  const Tensors entries = entries_of(a);
  Tensors l(entries.size(), number_like(a, 0));
  for (std::int64_t i = 0; i < n; ++i) {
    for (std::int64_t j = 0; j <= i; ++j)
      l[i * n + j] = on_entries(cholesky_formula(i, j), entries, a.dtype());
  }
  return checked(op, assemble(l, n), on_entries(is_indefinite_formula(), entries, bool_),
                 lapack::Outcome::kIndefinite);
}

Tensor determinant(const Tensor& a) {
  return on_entries(determinant_formula(), entries_of(a), a.dtype());
}

Tensors pivots(const Tensor& a) {
  const Tensors entries = entries_of(a);
  Tensors all;
  for (std::int64_t i = 0; i < rows_of(a); ++i)
    all.push_back(on_entries(pivot_formula(i), entries, a.dtype()));
  return all;
}

}  // namespace frit::ops::matrices::small
