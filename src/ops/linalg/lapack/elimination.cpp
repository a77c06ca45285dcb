// The routines that end after a fixed number of steps: LU, Cholesky and QR, and what uses them.

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <utility>

#include "ops/linalg/lapack/problem.hpp"

namespace frit::ops::lapack {
namespace {

/// LAPACK's own form, whose pivots count from 1.
template <typename T>
struct Factors {
  Matrix<T> lu;
  int* pivots;

  /// Overwrites `b`, which lies by columns.
  void solve(const Matrix<T>& b, char trans = 'N') const {
    call<"getrs", T>(trans, lu.rows, b.columns, lu.data, lu.rows, pivots, b.data, b.rows);
  }

  void invert_into(const Matrix<T>& inverse) const {
    std::fill_n(inverse.data, inverse.size(), T{});
    for (int i = 0; i < lu.rows; ++i) inverse(i, i) = 1;
    solve(inverse);
  }
};

template <typename T>
Factors<T> factor(Problem& problem) {
  const Matrix<T> lu = problem.copy_of(problem.input<T>(0));
  int* const pivots = problem.scratch<int>(lu.rows);
  call<"getrf", T>(lu.rows, lu.rows, lu.data, lu.rows, pivots);
  return {lu, pivots};
}

/// A determinant as `fraction * 2^exponent`, which stays in range.
template <typename T>
struct Scaled {
  std::conditional_t<kIsComplex<T>, std::complex<double>, double> fraction = 1;
  int exponent = 0;

  explicit Scaled(const Factors<T>& factors) {
    for (int i = 0; i < factors.lu.rows; ++i) {
      const decltype(fraction) pivot = factors.lu(i, i);
      fraction = reduced(fraction * reduced(factors.pivots[i] == i + 1 ? pivot : -pivot));
    }
  }

  T times(T factor) const {
    return static_cast<T>(shifted(fraction * static_cast<decltype(fraction)>(factor), exponent));
  }

 private:
  static double shifted(double x, int places) { return std::ldexp(x, places); }
  static std::complex<double> shifted(std::complex<double> z, int places) {
    return {shifted(z.real(), places), shifted(z.imag(), places)};
  }

  auto reduced(auto x) {
    const double size = std::max(std::abs(std::real(x)), std::abs(std::imag(x)));
    const int places = size > 0 && std::isfinite(size) ? std::ilogb(size) : 0;
    exponent += places;
    return shifted(x, -places);
  }
};

/// Zeros all below the diagonal.
template <typename T>
void keep_upper(const Matrix<T>& x) {
  for (int j = 0; j < std::min(x.columns, x.rows - 1); ++j)
    std::fill_n(&x(j + 1, j), x.rows - j - 1, T{});
}

constexpr auto kLuCode = []<typename T>(Problem& problem, T) {
  const Matrix<T> lu = problem.output<T>(0);
  const Matrix<int> pivots = problem.output<int>(1);
  problem.input<T>(0).copy_to(lu);
  call<"getrf", T>(lu.rows, lu.columns, lu.data, lu.rows, pivots.data);
  for (int i = 0; i < pivots.columns; ++i) --pivots.data[i];
  return Outcome::kDone;
};

constexpr auto kLuSolveCode = []<typename T>(Problem& problem, T) {
  const Factors<T> factors{problem.by_columns(problem.input<T>(0)),
                           problem.copy_of(problem.input<int>(1)).data};
  if (factors.lu.has_zero_on_diagonal()) return Outcome::kSingular;
  for (int i = 0; i < factors.lu.rows; ++i) ++factors.pivots[i];
  problem.input<T>(2).copy_to(problem.output<T>(0));
  factors.solve(problem.output<T>(0), problem.options.adjoint ? 'C' : 'N');
  return Outcome::kDone;
};

Outcome permute(Problem& problem) {
  const Matrix<std::int64_t> pivots = problem.input<std::int64_t>(0);
  const Matrix<std::int64_t> order = problem.output<std::int64_t>(0);
  std::iota(order.data, order.data + order.rows, 0);
  for (int i = 0; i < pivots.columns; ++i) {
    const std::int64_t other = pivots(0, i);
    if (other < 0 || other >= order.rows) return Outcome::kBadPivots;
    std::swap(order.data[i], order.data[other]);
  }
  return Outcome::kDone;
}

constexpr auto kTriangularSolveCode = []<typename T>(Problem& problem, T) {
  const Matrix<T> given = problem.input<T>(0), x = problem.output<T>(0);
  const Options& options = problem.options;
  if (!options.unit_diagonal && given.has_zero_on_diagonal()) return Outcome::kSingular;
  // For a few columns of b, a copy of the matrix would take longer than the rest.
  const bool is_by_rows = given.transposed().is_by_columns();
  const Matrix<T> a = problem.by_columns(is_by_rows ? given.transposed() : given);
  problem.input<T>(1).copy_to(x);
  call<"trtrs", T>(options.lower != is_by_rows ? 'L' : 'U', is_by_rows ? 'T' : 'N',
                   options.unit_diagonal ? 'U' : 'N', a.rows, x.columns, a.data, a.rows, x.data,
                   x.rows);
  return Outcome::kDone;
};

constexpr auto kInverseCode = []<typename T>(Problem& problem, T) {
  const Factors<T> factors = factor<T>(problem);
  if (factors.lu.has_zero_on_diagonal()) return Outcome::kSingular;
  factors.invert_into(problem.output<T>(0));
  return Outcome::kDone;
};

constexpr auto kDeterminantCode = []<typename T>(Problem& problem, T) {
  const Scaled<T> determinant(factor<T>(problem));
  T& first = *problem.output<T>(0).data;
  const double size = std::abs(determinant.fraction);
  if (problem.outputs() == 1) {
    first = size == 0 ? T{} : determinant.times(1);
  } else {
    first = size == 0 ? T{} : static_cast<T>(determinant.fraction / size);
    *problem.output<Real<T>>(1).data =
        static_cast<Real<T>>(std::log(size) + determinant.exponent * std::numbers::ln2);
  }
  return Outcome::kDone;
};

// The determinant times the inverse is accurate however near to singular the matrix is, since the
// errors of the two cancel (Stewart, "On the adjugate matrix", 1998). A pivot of exactly zero needs
// a nudge. Complete pivoting gives it that, and keeps the inverse in range.
constexpr auto kCofactorsCode = []<typename T>(Problem& problem, T) {
  const Factors<T> factors = factor<T>(problem);
  const Matrix<T>& lu = factors.lu;
  const int n = lu.rows;
  int* const columns = problem.scratch<int>(n);
  std::iota(columns, columns + n, 1);
  if (lu.has_zero_on_diagonal()) {
    problem.input<T>(0).copy_to(lu);
    if (lu.is_finite()) call<"getc2", T>(n, lu.data, n, factors.pivots, columns);
  }
  const Matrix<T> inverse{problem.scratch<T>(lu.size()), n, n}, result = problem.output<T>(0);
  factors.invert_into(inverse);
  inverse.transposed().copy_to(result);
  Scaled<T> determinant(factors);
  for (int j = n; j-- > 0;) {
    if (columns[j] == j + 1) continue;
    std::swap_ranges(&result(0, j), &result(0, j) + n, &result(0, columns[j] - 1));
    determinant.fraction = -determinant.fraction;
  }
  for (std::int64_t i = 0; i < result.size(); ++i)
    result.data[i] = determinant.times(result.data[i]);
  return Outcome::kDone;
};

constexpr auto kCholeskyCode = []<typename T>(Problem& problem, T) {
  const Matrix<T> l = problem.output<T>(0);
  problem.input<T>(0).copy_to(l);
  if (const int failed = call<"potrf", T>('L', l.rows, l.data, l.rows)) {
    // Some libraries stop at a NaN, and others carry it on.
    const T pivot = l(failed - 1, failed - 1);
    if (pivot == pivot) return Outcome::kIndefinite;  // NOLINT(misc-redundant-expression)
    std::fill(&l(0, failed - 1), l.data + l.size(), pivot);
  }
  for (int j = 1; j < l.columns; ++j) std::fill_n(&l(0, j), j, T{});
  return Outcome::kDone;
};

constexpr auto kQrCode = []<typename T>(Problem& problem, T) {
  const Matrix<T> a = problem.input<T>(0), q = problem.output<T>(0), r = problem.output<T>(1);
  const int m = a.rows, n = a.columns, k = std::min(m, n);
  // The reflectors are made in whichever output can hold the whole matrix.
  const Matrix<T>& both = m >= n ? q : r;
  T* const scales = problem.scratch<T>(k);
  a.copy_to(both);
  problem.with_work<T>(
      [&](T* work, int size) { return call<"geqrf", T>(m, n, both.data, m, scales, work, size); });
  Matrix<T>{both.data, k, k, 1, m}.copy_to(m >= n ? r : q);
  keep_upper(r);
  problem.with_work<T>([&](T* work, int size) {
    if constexpr (kIsComplex<T>) {
      return call<"ungqr", T>(m, q.columns, k, q.data, m, scales, work, size);
    } else {
      return call<"orgqr", T>(m, q.columns, k, q.data, m, scales, work, size);
    }
  });
  return Outcome::kDone;
};

}  // namespace

constexpr Routine kLu{.name = "getrf", .run = in_own_type<kLuCode>, .may_fail = false};
constexpr Routine kLuSolve{"getrs", in_own_type<kLuSolveCode>};
constexpr Routine kPermutation{"pivots", permute};
constexpr Routine kTriangularSolve{"trtrs", in_own_type<kTriangularSolveCode>};
constexpr Routine kInverse{"getrf", in_own_type<kInverseCode>};
constexpr Routine kDeterminant{
    .name = "getrf", .run = in_own_type<kDeterminantCode>, .may_fail = false};
constexpr Routine kCofactors{
    .name = "getrf", .run = in_own_type<kCofactorsCode>, .may_fail = false};
constexpr Routine kCholesky{"potrf", in_own_type<kCholeskyCode>};
constexpr Routine kQr{.name = "geqrf", .run = in_own_type<kQrCode>, .may_fail = false};

}  // namespace frit::ops::lapack
