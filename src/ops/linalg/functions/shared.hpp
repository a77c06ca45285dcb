#pragma once

// What the functions of `linalg` share. Inside them, everything is a batch of matrices: a list of
// values is one row, and a number is 1 x 1. So they all broadcast and batch by one rule.

#include <string>
#include <string_view>
#include <vector>

#include "frit/elementwise.hpp"
#include "frit/views.hpp"
#include "ops/linalg/lapack/routines.hpp"
#include "ops/linalg/operands.hpp"
#include "ops/primitive.hpp"
#include "ops/shared.hpp"

namespace frit::ops::matrices {

using lapack::batch_of;

inline std::int64_t rows_of(const Tensor& x) { return x.shape()[x.shape().size() - 2]; }
inline std::int64_t columns_of(const Tensor& x) { return x.shape().back(); }

/// A batch's shape with more axes after it.
inline Shape followed_by(const Shape& batch, const Shape& axes) {
  return replace_axes(batch, batch.size(), 0, axes);
}

/// Throws unless it has two axes or more.
void check_matrices(std::string_view op, const Tensor& x);
void check_square(std::string_view op, const Tensor& x);

/// The dtype of a result: integers and bools give the default float.
inline DType result_dtype(DType given) { return is_inexact(given) ? given : default_dtype(); }
/// In the dtype to work in.
inline Tensor as_working(const Tensor& x) { return astype(x, widened(result_dtype(x.dtype()))); }

/// A result's row as a list, and its 1 x 1 matrix as a number.
Tensor as_list(const Tensor& row, DType dtype);
Tensor as_number(const Tensor& one_by_one, DType dtype);

/// The two sides of `matmul(a, x) == b`, checked, with one rank and in the dtype to work in.
struct System {
  System(std::string_view op, const Tensor& matrix, const Tensor& right_side);

  /// A solution, shaped and typed for the user.
  Tensor finished(const Tensor& x) const;
  bool is_empty() const { return a.size() == 0 || b.size() == 0; }
  /// What solves an empty one.
  Tensor zeros() const;

  Tensor a, b;
  Shape batch;
  DType dtype;
  bool is_vector;
};

/// With leading axes of extent 1, up to that rank.
Tensor with_rank(const Tensor& x, std::size_t rank);

inline Tensor adjoint(const Tensor& x) { return conj_if_complex(matrix_transpose(x)); }
inline Tensor hermitian_part(const Tensor& x) { return (x + adjoint(x)) * 0.5; }
inline Tensor skew_part(const Tensor& x) { return (x - adjoint(x)) * 0.5; }

/// Bools that broadcast with square matrices of that size, and with the rank and device of `like`.
Tensor is_diagonal(const Tensor& like, std::int64_t size);
/// A batch of identity matrices like `x`, of that size.
Tensor identity_for(const Tensor& x, std::int64_t size);
/// The square matrices with these rows on their diagonals.
inline Tensor as_diagonal(const Tensor& row) {
  return where(is_diagonal(row, columns_of(row)), row, 0);
}

/// Whether it is a cotangent that no use of its result has added to.
bool is_unused(const Tensor& cotangent);
inline bool is_differentiated(const Tensor& x) { return tensor::reasons_of(x).levels != 0; }

/// The sum of `matmul(u, adjoint(v))` over the axes along which that shape broadcasts. If that is
/// one matrix, the two have one batch.
Tensor summed_outer(const Tensor& u, const Tensor& v, const Shape& shape);

/// The first columns of a unitary matrix and their cotangent. The later ones are only a basis of
/// what is left, which turns no more than the first make it.
struct Basis {
  Tensor vectors, cotangent;
};
Basis first_columns(const Tensor& unitary, const Tensor& cotangent, std::int64_t count);

/// Where a gap among the row of `values` is no more than their rounding errors.
Tensor is_no_gap(const Tensor& gaps, const Tensor& values);
/// `x / gaps`, but 0 there.
Tensor over_gaps(const Tensor& x, const Tensor& gaps, const Tensor& values);

/// Under `vmap`, each with a first axis, whose extent is 1 unless it is batched.
Tensors with_batch_axis(std::span<const MaybeBatched> inputs);

/// Its inputs have one rank, and their batches broadcast.
class MatrixPrimitive : public Primitive {
 public:
  /// `routine` does the work, unless a subclass decomposes in another way.
  MatrixPrimitive(std::string_view own_op, const lapack::Routine& routine,
                  const lapack::Options& own_options = {}, std::uint64_t variant = 0);

  std::string name() const final { return op_; }
  Tensors batch(std::span<const MaybeBatched> inputs, std::int64_t count,
                runtime::Device& device) const final;

  /// `apply`, once the sizes are known to suit LAPACK.
  Tensors operator()(const Tensors& inputs) const;

  /// What can stand for an input without failing any check.
  static Tensor harmless(const Tensor& input);

 protected:
  Tensors decompose(const Tensors& inputs) const override;
  /// The same where the last input is a right side. A batch of those for one matrix is solved as
  /// one, with more columns.
  Tensors solve_together(Tensors inputs) const;

  /// An output's type, with the batch of all the inputs.
  static TensorType matrix_type(const Tensors& inputs, DType dtype, std::int64_t rows,
                                std::int64_t columns);

  const std::string op_;
  const lapack::Options options_;

 private:
  const lapack::Routine& routine_;
};

/// Calls a new primitive of that class, whose constructor takes `parameters`.
template <typename Class, typename... Parameters>
Tensors call(const Tensors& inputs, const Parameters&... parameters) {
  return (*Ref<Class>::make(parameters...))(inputs);
}

// For derivatives, which name their own op in an error. The arguments have been checked.

/// Solves with the triangle of `a` that the options name.
Tensor solve_triangle(std::string_view op, const Tensor& a, const Tensor& b,
                      const lapack::Options& options);
/// The `x` for which `matmul(x, a)` is `b`.
inline Tensor solve_triangle_from_right(std::string_view op, const Tensor& a, const Tensor& b,
                                        lapack::Options options) {
  options.lower = !options.lower;
  return matrix_transpose(solve_triangle(op, matrix_transpose(a), matrix_transpose(b), options));
}
Tensor solve_square(std::string_view op, const Tensor& a, const Tensor& b);
Tensor invert(std::string_view op, const Tensor& a);

/// A thin singular value decomposition. The values are a row.
struct Svd {
  Tensor s, u, vh;
};
Svd thin_svd(std::string_view op, const Tensor& a);
/// That row alone.
Tensor singular_values(std::string_view op, const Tensor& a);

}  // namespace frit::ops::matrices
