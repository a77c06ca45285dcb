#pragma once

// Sums of products, whose result has the dtype that the operands meet in, and in which integers
// wrap. Then the namespace `linalg`: see docs/linear-algebra.md.

#include <concepts>
#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "frit/reduction.hpp"
#include "frit/tensor.hpp"
#include "frit/views.hpp"

#pragma GCC visibility push(default)
namespace frit {

/// The matrix product over the last two axes; the axes before them broadcast. A first operand with
/// one axis is a row and a second is a column, and the result lacks that axis.
Tensor matmul(const Tensor& a, const Tensor& b);

/// The axes that `tensordot` sums over.
struct PairedAxes : std::variant<std::int64_t, std::pair<Shape, Shape>> {
  /// The last `count` of the first tensor, and the first `count` of the second.
  template <std::integral T>
  PairedAxes(T count) : variant(static_cast<std::int64_t>(count)) {}
  /// A list for each tensor: `{{0, 2}, {1, 0}}`.
  PairedAxes(const Shape& first, const Shape& second) : variant(std::pair(first, second)) {}
};

/// The options of `tensordot`.
struct TensordotOptions {
  PairedAxes axes = 2;
};

/// Sums products over pairs of axes of equal extents. The other axes of `a` come first in the
/// result, and then those of `b`.
Tensor tensordot(const Tensor& a, const Tensor& b, const TensordotOptions& options = {});

/// The options of `vecdot`.
struct VecdotOptions {
  std::int64_t axis = -1;
};

/// The sum of `conj(a) * b` along an axis of each. The other axes broadcast.
Tensor vecdot(const Tensor& a, const Tensor& b, const VecdotOptions& options = {});

/// Sums of products in NumPy's notation: "ij,jk->ik" is a matrix product, and "...ii" a trace.
/// Operands are multiplied two at a time, the cheapest pair first.
Tensor einsum(std::string_view subscripts, const std::vector<Tensor>& operands);
/// `einsum("ij,jk->ik", a, b)`.
template <std::same_as<Tensor>... Rest>
Tensor einsum(std::string_view subscripts, const Tensor& first, const Rest&... rest) {
  return einsum(subscripts, std::vector<Tensor>{first, rest...});
}

}  // namespace frit

/// A tensor's last two axes hold a matrix, and those before them are a batch, which broadcasts.
/// A matrix that a function cannot take is a `LinAlgError` when the result is evaluated.
namespace frit::linalg {

using frit::matmul;
using frit::matrix_transpose;
using frit::tensordot;
using frit::vecdot;

/// The options of `cross`.
struct CrossOptions {
  std::int64_t axis = -1;
};

/// The cross product along an axis of extent 3. The other axes broadcast.
Tensor cross(const Tensor& a, const Tensor& b, const CrossOptions& options = {});

/// Each element of one vector times each of another.
Tensor outer(const Tensor& a, const Tensor& b);

/// The options of `diagonal`.
struct DiagonalOptions {
  /// Positive is above the main diagonal.
  std::int64_t offset = 0;
};

/// Each matrix's diagonal.
Tensor diagonal(const Tensor& x, const DiagonalOptions& options = {});

/// The options of `trace`.
struct TraceOptions {
  std::int64_t offset = 0;
  /// As for `sum`.
  std::optional<DType> dtype{};
};

/// The sum of each matrix's diagonal.
Tensor trace(const Tensor& x, const TraceOptions& options = {});

/// The product of `n` copies of a square matrix, or of its inverse if `n` is negative.
Tensor matrix_power(const Tensor& x, std::int64_t n);

/// The matrix exponential.
Tensor expm(const Tensor& x);

/// The `x` for which `matmul(a, x)` is `b`. Only a `b` with one axis is a vector.
Tensor solve(const Tensor& a, const Tensor& b);

/// The inverse.
Tensor inv(const Tensor& x);

/// Which matrix a system is solved for: the one given, its transpose or its conjugate transpose.
enum class Trans : std::uint8_t { kNone, kTranspose, kAdjoint };

/// The options of `solve_triangular`.
struct SolveTriangularOptions {
  Trans trans = Trans::kNone;
  /// Which triangle of `a` is read.
  bool lower = false;
  /// Whether the diagonal counts as ones.
  bool unit_diagonal = false;
};

/// `solve` for a triangular `a`.
Tensor solve_triangular(const Tensor& a, const Tensor& b,
                        const SolveTriangularOptions& options = {});

/// What `lu_factor` gives.
struct LUFactorResult {
  /// U, and below the diagonal L, whose own diagonal is ones.
  Tensor lu;
  /// In turn, row `i` was swapped with row `pivots[i]`. They are `int32`, and count from 0.
  Tensor pivots;
};

/// The LU factorisation with partial pivoting. A singular matrix has one too.
LUFactorResult lu_factor(const Tensor& x);

/// The options of `lu_solve`.
struct LUSolveOptions {
  Trans trans = Trans::kNone;
};

/// `solve` for the matrix that has these factors.
Tensor lu_solve(const LUFactorResult& factors, const Tensor& b, const LUSolveOptions& options = {});

/// The determinant.
Tensor det(const Tensor& x);

/// What `slogdet` gives. For a singular matrix they are 0 and -infinity.
struct SlogdetResult {
  Tensor sign, logabsdet;
};

/// The determinant as a sign and a logarithm, which do not overflow.
SlogdetResult slogdet(const Tensor& x);

/// The options of `cholesky`.
struct CholeskyOptions {
  /// Whether to read the upper triangle, and give the conjugate transpose of L.
  bool upper = false;
};

/// The lower triangular L for which L L^H is a positive definite matrix. It reads only that
/// matrix's lower triangle.
Tensor cholesky(const Tensor& x, const CholeskyOptions& options = {});

/// Whether `qr` gives only as many columns of Q as the matrix needs, or a square Q.
enum class QRMode : std::uint8_t { kReduced, kComplete };

/// The options of `qr`.
struct QROptions {
  QRMode mode = QRMode::kReduced;
};

// NOLINTBEGIN(readability-identifier-naming): the standard's names.
/// What `qr` gives.
struct QRResult {
  Tensor Q, R;
};

/// What `svd` gives. The singular values descend.
struct SVDResult {
  Tensor U, S, Vh;
};
// NOLINTEND(readability-identifier-naming)

/// Q with orthonormal columns and an upper triangular R, whose product is `x`.
QRResult qr(const Tensor& x, const QROptions& options = {});

/// What `eig` and `eigh` give. Each eigenvector is a column of length 1.
struct EigResult {
  Tensor eigenvalues, eigenvectors;
};
using EighResult = EigResult;

/// For a Hermitian matrix, of which it reads the lower triangle. The eigenvalues ascend.
EighResult eigh(const Tensor& x);
/// Only the eigenvalues of `eigh`.
Tensor eigvalsh(const Tensor& x);

/// For any square matrix. The results are complex, and in no particular order.
EigResult eig(const Tensor& x);
/// Only the eigenvalues of `eig`.
Tensor eigvals(const Tensor& x);

/// The options of `svd`.
struct SVDOptions {
  /// Whether U and Vh are square, or have one vector for each singular value.
  bool full_matrices = true;
};

/// The singular value decomposition.
SVDResult svd(const Tensor& x, const SVDOptions& options = {});
/// Only the singular values.
Tensor svdvals(const Tensor& x);

/// The options of `pinv` and `matrix_rank`.
struct RankOptions {
  /// Singular values up to this times the largest count as zeros. A tensor has one for each
  /// matrix. Left out, it allows for rounding errors (docs/linear-algebra.md).
  std::variant<std::monostate, double, Tensor> rtol{};
};

/// The Moore-Penrose pseudo-inverse.
Tensor pinv(const Tensor& x, const RankOptions& options = {});
/// The number of singular values that are not zero, as `int64`.
Tensor matrix_rank(const Tensor& x, const RankOptions& options = {});

/// The options of `lstsq`.
struct LstsqOptions {
  /// As `RankOptions::rtol`, but below 1. A negative one stands for the dtype's epsilon.
  std::optional<double> rcond{};
};

/// What `lstsq` gives.
struct LstsqResult {
  Tensor solution;
  /// For each column of `b`, the sum of the squared errors.
  Tensor residuals;
  Tensor rank, singular_values;
};

/// The shortest `x` among those that bring `matmul(a, x)` nearest to `b`.
LstsqResult lstsq(const Tensor& a, const Tensor& b, const LstsqOptions& options = {});

/// The options of `vector_norm`.
struct VectorNormOptions {
  Axes axis{};
  bool keepdims = false;
  /// The infinities give the largest and the smallest size, and 0 counts what is not zero.
  double ord = 2;
};

/// `sum(abs(x)^ord)^(1 / ord)`, with no overflow on the way.
Tensor vector_norm(const Tensor& x, const VectorNormOptions& options = {});

/// The norms of matrices that no number names.
enum class NamedNorm : std::uint8_t { kFrobenius, kNuclear };

/// A norm's name, or a number.
struct Ord : std::variant<double, NamedNorm> {
  Ord(double number) : variant(number) {}
  Ord(NamedNorm name) : variant(name) {}
};

/// The options of `matrix_norm`.
struct MatrixNormOptions {
  bool keepdims = false;
  /// 1, 2 and infinity give the largest sum of a column, singular value and sum of a row. Their
  /// negatives give the smallest.
  Ord ord = NamedNorm::kFrobenius;
};

/// Each matrix's norm.
Tensor matrix_norm(const Tensor& x, const MatrixNormOptions& options = {});

/// The options of `norm`.
struct NormOptions {
  /// Left out, it is the root of the sum of squares, over any number of axes.
  std::optional<Ord> ord{};
  Axes axis{};
  bool keepdims = false;
};

/// As NumPy's: `vector_norm` over one axis, and `matrix_norm` over two.
Tensor norm(const Tensor& x, const NormOptions& options = {});

}  // namespace frit::linalg
#pragma GCC visibility pop
