// Square systems: solve, inv, solve_triangular, lu_factor and lu_solve.

#include <algorithm>

#include "frit/creation.hpp"
#include "frit/joining.hpp"
#include "frit/linalg.hpp"
#include "frit/rearranging.hpp"
#include "ops/indexing/movement.hpp"
#include "ops/linalg/functions/shared.hpp"
#include "ops/linalg/functions/small.hpp"

namespace frit::ops::matrices {
namespace {

class TriangularSolve final : public MatrixPrimitive {
 public:
  TriangularSolve(std::string_view own_op, const lapack::Options& own_options)
      : MatrixPrimitive(own_op, lapack::kTriangularSolve, own_options) {}

  std::vector<TensorType> output_types(const Tensors& in) const override {
    return {matrix_type(in, in[0].dtype(), rows_of(in[1]), columns_of(in[1]))};
  }

  Tensor pull_back(const Backward& step, std::size_t input) const override {
    const Tensor& a = step.inputs[0];
    const Tensor for_b = solve_triangle(op_, adjoint(a), step.cotangents[0],
                                        {!options_.lower, options_.unit_diagonal});
    if (input == 1) return sum_to_shape(for_b, step.inputs[1].shape());
    const Tensor whole = -summed_outer(for_b, step.outputs[0], a.shape());
    const std::int64_t spared = options_.unit_diagonal ? 1 : 0;
    return options_.lower ? tril(whole, {-spared}) : triu(whole, {spared});
  }

 private:
  Tensors decompose(const Tensors& in) const override {
    if (small::suits(in[0])) return {small::solve_triangle(op_, in[0], in[1], options_)};
    return solve_together(in);
  }
};

/// For each row of a matrix's LU factors, which of its own that was: a column of int64.
class Permutation final : public MatrixPrimitive {
 public:
  Permutation(std::string_view own_op, std::int64_t rows)
      : MatrixPrimitive(own_op, lapack::kPermutation, {}, to_bits(rows)), rows_(rows) {}

  std::vector<TensorType> output_types(const Tensors& pivots) const override {
    return {matrix_type(pivots, int64, rows_, 1)};
  }

 private:
  std::int64_t rows_;
};

/// Puts the rows in the order that the pivots leave them in, or undoes that.
Tensor swap_rows(std::string_view op, const Tensor& x, const Tensor& pivots, bool undoes) {
  const Tensor order = call<Permutation>({astype(pivots, int64)}, op, rows_of(x))[0];
  const std::size_t axis = x.shape().size() - 2;
  if (undoes) return scatter_along(zeros_like(x), order, x, axis, Repeats::kNever);
  return gather_along(x, order, axis, Repeats::kNever);
}

class Lu final : public MatrixPrimitive {
 public:
  explicit Lu(std::string_view own_op) : MatrixPrimitive(own_op, lapack::kLu) {}

  std::vector<TensorType> output_types(const Tensors& a) const override {
    const std::int64_t m = rows_of(a[0]), n = columns_of(a[0]);
    return {matrix_type(a, a[0].dtype(), m, n), matrix_type(a, int32, 1, std::min(m, n))};
  }

  Tensor pull_back(const Backward& step, std::size_t /*input*/) const override {
    const Tensor &lu = step.outputs[0], &cotangent = step.cotangents[0];
    const std::int64_t k = std::min(rows_of(lu), columns_of(lu));
    const bool is_tall = rows_of(lu) > k;
    const std::int64_t axis = is_tall ? -2 : -1, extra = std::max(rows_of(lu), columns_of(lu)) - k;
    const Tensor both = adjoint(narrow(lu, axis, 0, k));
    const auto over_l = [&](const Tensor& x) {
      return solve_triangle(op_, both, x, {.unit_diagonal = true});
    };
    const auto over_u = [&](const Tensor& x) {
      return solve_triangle_from_right(op_, both, x, {.lower = true});
    };
    // What lies beyond the square is the matrix's own part there, over one of the triangles.
    Tensor for_l = narrow(cotangent, axis, 0, k), for_u = for_l, for_rest;
    if (extra > 0) {
      const Tensor rest = adjoint(narrow(lu, axis, k, extra));
      const Tensor given = narrow(cotangent, axis, k, extra);
      for_rest = is_tall ? over_u(given) : over_l(given);
      if (is_tall) for_u -= ops::plain_matmul(rest, for_rest);
      if (!is_tall) for_l -= ops::plain_matmul(for_rest, rest);
    }
    const Tensor lower =
        ops::plain_matmul(where(is_diagonal(both, k), 1, triu(both)), tril(for_l, {-1}));
    const Tensor square =
        over_u(over_l(tril(lower, {-1}) + triu(ops::plain_matmul(triu(for_u), tril(both)))));
    return swap_rows(op_, extra > 0 ? concat({square, for_rest}, {axis}) : square, step.outputs[1],
                     true);
  }
};

/// Its inputs are a, then unless that is small its LU factors and their pivots, and b. So its
/// derivatives of every order use those factors again.
class Solve final : public MatrixPrimitive {
 public:
  Solve(std::string_view own_op, bool is_for_adjoint)
      : MatrixPrimitive(own_op, lapack::kLuSolve, {.adjoint = is_for_adjoint}) {}

  std::vector<TensorType> output_types(const Tensors& in) const override {
    return {matrix_type(in, in[0].dtype(), rows_of(in.back()), columns_of(in.back()))};
  }

  Tensor pull_back(const Backward& step, std::size_t input) const override {
    Tensors in = step.inputs;
    in.back() = step.cotangents[0];
    const Tensor for_b = call<Solve>(in, op_, !options_.adjoint)[0], &x = step.outputs[0];
    const Shape& shape = step.inputs[input].shape();
    if (input > 0) return sum_to_shape(for_b, shape);
    return -(options_.adjoint ? summed_outer(x, for_b, shape) : summed_outer(for_b, x, shape));
  }

 private:
  Tensors decompose(const Tensors& in) const override {
    if (!small::suits(in[0])) return solve_together({in.begin() + 1, in.end()});
    return {small::solve(op_, options_.adjoint ? adjoint(in[0]) : in[0], in[1])};
  }
};

class Inverse final : public MatrixPrimitive {
 public:
  explicit Inverse(std::string_view own_op) : MatrixPrimitive(own_op, lapack::kInverse) {}

  std::vector<TensorType> output_types(const Tensors& a) const override {
    return {{a[0].dtype(), a[0].shape()}};
  }

  Tensor pull_back(const Backward& step, std::size_t /*input*/) const override {
    const Tensor back = adjoint(step.outputs[0]);
    return -ops::plain_matmul(back, ops::plain_matmul(step.cotangents[0], back));
  }
  tensor::Reads reads() const override { return tensor::Reads::kResult; }

 private:
  Tensors decompose(const Tensors& a) const override {
    return small::suits(a[0]) ? Tensors{small::invert(op_, a[0])} : MatrixPrimitive::decompose(a);
  }
};

System square_system(std::string_view op, const Tensor& a, const Tensor& b) {
  check_square(op, a);
  return {op, a, b};
}

Tensor transformed(const Tensor& a, linalg::Trans trans) {
  if (trans == linalg::Trans::kNone) return a;
  return trans == linalg::Trans::kAdjoint ? adjoint(a) : matrix_transpose(a);
}

}  // namespace

Tensor solve_triangle(std::string_view op, const Tensor& a, const Tensor& b,
                      const lapack::Options& options) {
  return call<TriangularSolve>({a, b}, op, options)[0];
}

Tensor solve_square(std::string_view op, const Tensor& a, const Tensor& b) {
  if (small::suits(a)) return call<Solve>({a, b}, op, false)[0];
  const Tensors factors = call<Lu>({tensor::detached(a)}, op);
  return call<Solve>({a, factors[0], factors[1], b}, op, false)[0];
}

Tensor invert(std::string_view op, const Tensor& a) {
  return a.size() == 0 ? a : call<Inverse>({a}, op)[0];
}

}  // namespace frit::ops::matrices

namespace frit::linalg {

using namespace ops::matrices;

Tensor solve(const Tensor& a, const Tensor& b) {
  const System system = square_system("solve", a, b);
  return system.finished(system.is_empty() ? system.zeros()
                                           : solve_square("solve", system.a, system.b));
}

Tensor inv(const Tensor& x) {
  check_square("inv", x);
  return astype(invert("inv", as_working(x)), result_dtype(x.dtype()));
}

Tensor solve_triangular(const Tensor& a, const Tensor& b, const SolveTriangularOptions& options) {
  constexpr std::string_view kOp = "solve_triangular";
  const System system = square_system(kOp, a, b);
  if (system.is_empty()) return system.finished(system.zeros());
  const bool lower = options.lower == (options.trans == Trans::kNone);
  return system.finished(solve_triangle(kOp, transformed(system.a, options.trans), system.b,
                                        {lower, options.unit_diagonal}));
}

LUFactorResult lu_factor(const Tensor& x) {
  check_matrices("lu_factor", x);
  const DType dtype = result_dtype(x.dtype());
  if (x.size() == 0) {
    const Shape shape = followed_by(batch_of(x.shape()), {std::min(rows_of(x), columns_of(x))});
    return {astype(x, dtype), zeros(shape, {.dtype = int32, .device = x.device()})};
  }
  const ops::Tensors factors = call<Lu>({as_working(x)}, "lu_factor");
  return {astype(factors[0], dtype), as_list(factors[1], int32)};
}

Tensor lu_solve(const LUFactorResult& factors, const Tensor& b, const LUSolveOptions& options) {
  constexpr std::string_view kOp = "lu_solve";
  const auto& [lu, given] = factors;
  const System system = square_system(kOp, lu, b);
  ops::check_same_device(kOp, lu, given);
  if (!is_integer(given.dtype()))
    fail<TypeError>("{}: the pivots must be integers, not {}.", kOp, given.dtype());
  if (given.shape() != followed_by(batch_of(lu.shape()), {rows_of(lu)})) {
    fail<ValueError>("{}: pivots of shape {} do not belong to factors of shape {}.", kOp,
                     given.shape(), lu.shape());
  }
  if (system.is_empty()) return system.finished(system.zeros());
  const Tensor pivots = with_rank(expand_dims(given, -2), system.a.shape().size());
  const Tensor both = transformed(system.a, options.trans);
  const bool is_plain = options.trans == Trans::kNone;
  Tensor x = is_plain ? swap_rows(kOp, system.b, pivots, false) : system.b;
  x = solve_triangle(kOp, both, x, {.lower = true, .unit_diagonal = is_plain});
  x = solve_triangle(kOp, both, x, {.lower = false, .unit_diagonal = !is_plain});
  return system.finished(is_plain ? x : swap_rows(kOp, x, pivots, true));
}

}  // namespace frit::linalg
