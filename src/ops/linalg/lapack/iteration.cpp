// The routines that iterate: eigenvalues and singular values. They refuse NaNs and infinities, on
// which LAPACK may never end.

#include <algorithm>
#include <complex>
#include <cstdint>
#include <limits>
#include <vector>

#include "ops/linalg/lapack/problem.hpp"

namespace frit::ops::lapack {
namespace {

Outcome outcome_of(int info) { return info == 0 ? Outcome::kDone : Outcome::kUnconverged; }

/// A real matrix's conjugate pair of eigenvectors comes as two columns: the real and the imaginary
/// part of the first.
template <typename T>
void join_pairs(const Matrix<T>& parts, const std::complex<T>* values,
                const Matrix<std::complex<T>>& vectors) {
  for (int j = 0; j < parts.columns; ++j) {
    const T side = values[j].imag();
    for (int i = 0; i < parts.rows; ++i) {
      vectors(i, j) = side > 0   ? std::complex(parts(i, j), parts(i, j + 1))
                      : side < 0 ? std::conj(vectors(i, j - 1))
                                 : parts(i, j);
    }
  }
}

template <typename T>
int real_eigen(Problem& problem, const Matrix<T>& a) {
  const int n = a.rows;
  const bool has_vectors = problem.outputs() > 1;
  T *const re = problem.scratch<T>(n), *const im = problem.scratch<T>(n);
  const Matrix<T> parts{problem.scratch<T>(has_vectors ? a.size() : 1), n, n};
  const int info = problem.with_work<T>([&](T* work, int size) {
    return call<"geev", T>('N', has_vectors ? 'V' : 'N', n, a.data, n, re, im, parts.data, 1,
                           parts.data, n, work, size);
  });
  if (info != 0) return info;
  std::complex<T>* const values = problem.output<std::complex<T>>(0).data;
  for (int i = 0; i < n; ++i) values[i] = {re[i], im[i]};
  if (has_vectors) join_pairs(parts, values, problem.output<std::complex<T>>(1));
  return 0;
}

template <typename T>
int complex_eigen(Problem& problem, const Matrix<T>& a) {
  const int n = a.rows;
  const bool has_vectors = problem.outputs() > 1;
  T* const vectors = problem.output<T>(problem.outputs() - 1).data;
  Real<T>* const reals = problem.scratch<Real<T>>(std::int64_t{2} * n);
  return problem.with_work<T>([&](T* work, int size) {
    return call<"geev", T>('N', has_vectors ? 'V' : 'N', n, a.data, n, problem.output<T>(0).data,
                           vectors, 1, vectors, n, work, size, reals);
  });
}

constexpr auto kHermitianEigenCode = []<typename T>(Problem& problem, T) {
  const Matrix<T> given = problem.input<T>(0);
  const int n = given.rows;
  const bool has_vectors = problem.outputs() > 1;
  const Matrix<T> a =
      has_vectors ? problem.output<T>(1) : Matrix<T>{problem.scratch<T>(given.size()), n, n};
  given.copy_to(a);
  for (int j = 1; j < n; ++j) std::fill_n(&a(0, j), j, T{});
  if (!a.is_finite()) return Outcome::kNotFinite;
  Real<T>* const values = problem.output<Real<T>>(0).data;
  const char job = has_vectors ? 'V' : 'N';
  const int integer_count = 3 + 5 * n;
  int* const integers = problem.scratch<int>(integer_count);
  if constexpr (kIsComplex<T>) {
    const int real_count = has_vectors ? 1 + 5 * n + 2 * n * n : n;
    Real<T>* const reals = problem.scratch<Real<T>>(real_count);
    return outcome_of(problem.with_work<T>([&](T* work, int size) {
      return call<"heevd", T>(job, 'L', n, a.data, n, values, work, size, reals, real_count,
                              integers, integer_count);
    }));
  } else {
    return outcome_of(problem.with_work<T>([&](T* work, int size) {
      return call<"syevd", T>(job, 'L', n, a.data, n, values, work, size, integers, integer_count);
    }));
  }
};

constexpr auto kEigenCode = []<typename T>(Problem& problem, T) {
  const Matrix<T> a = problem.copy_of(problem.input<T>(0));
  if (!a.is_finite()) return Outcome::kNotFinite;
  if constexpr (kIsComplex<T>) {
    return outcome_of(complex_eigen(problem, a));
  } else {
    return outcome_of(real_eigen(problem, a));
  }
};

constexpr auto kSvdCode = []<typename T>(Problem& problem, T) {
  const Matrix<T> a = problem.copy_of(problem.input<T>(0));
  if (!a.is_finite()) return Outcome::kNotFinite;
  const int m = a.rows, n = a.columns;
  const std::int64_t k = std::min(m, n);
  const bool has_vectors = problem.outputs() > 1;
  const Matrix<T> u = has_vectors ? problem.output<T>(1) : a;
  const Matrix<T> vh = has_vectors ? problem.output<T>(2) : a;
  const char job = !has_vectors ? 'N' : u.columns == vh.rows ? 'S' : 'A';
  Real<T>* const values = problem.output<Real<T>>(0).data;
  int* const integers = problem.scratch<int>(8 * k);
  const auto run = [&](auto... reals) {
    return outcome_of(problem.with_work<T>([&](T* work, int size) {
      return call<"gesdd", T>(job, m, n, a.data, m, values, u.data, m, vh.data, vh.rows, work, size,
                              reals..., integers);
    }));
  };
  if constexpr (kIsComplex<T>) {
    return run(problem.scratch<Real<T>>(7 * k + (has_vectors ? 2 * a.size() + 3 * k * k : 0)));
  } else {
    return run();
  }
};

constexpr auto kLeastSquaresCode = []<typename T>(Problem& problem, T) {
  const Matrix<T> a = problem.copy_of(problem.input<T>(0)), b = problem.input<T>(1);
  if (!a.is_finite()) return Outcome::kNotFinite;
  const int m = a.rows, n = a.columns, longer = std::max(m, n);
  const Matrix<T> x{problem.scratch<T>(std::int64_t{longer} * b.columns), longer, b.columns};
  std::fill_n(x.data, x.size(), T{});
  b.copy_to(x);
  // LAPACK scales all right sides alike, so one that is not finite would spoil the others.
  std::vector<int> spoilt;
  for (int j = 0; j < x.columns; ++j) {
    if (Matrix<T>{&x(0, j), m, 1}.is_finite()) continue;
    std::fill_n(&x(0, j), m, T{});
    spoilt.push_back(j);
  }
  // LAPACK takes 0 for its epsilon.
  const auto rcond =
      std::max(static_cast<Real<T>>(problem.options.rcond), std::numeric_limits<Real<T>>::min());
  int rank = 0;
  const auto run = [&](T* work, int size, auto*... more) {
    return call<"gelsd", T>(m, n, b.columns, a.data, m, x.data, longer,
                            problem.output<Real<T>>(2).data, rcond, &rank, work, size, more...);
  };
  int integer_count = 0;
  Real<T> real_count = 0;
  const int info = problem.with_work<T>([&](T* work, int size) {
    int* const integers = size < 0 ? &integer_count : problem.scratch<int>(integer_count);
    if constexpr (kIsComplex<T>) {
      return run(work, size,
                 size < 0 ? &real_count : problem.scratch<Real<T>>(size_from(real_count)),
                 integers);
    } else {
      return run(work, size, integers);
    }
  });
  for (const int j : spoilt) std::fill_n(&x(0, j), n, std::numeric_limits<Real<T>>::quiet_NaN());
  Matrix<T>{x.data, n, b.columns, 1, longer}.copy_to(problem.output<T>(0));
  *problem.output<std::int64_t>(1).data = rank;
  return outcome_of(info);
};

}  // namespace

constexpr Routine kHermitianEigen{
    .name = "heevd", .run = in_own_type<kHermitianEigenCode>, .is_spectral = true};
constexpr Routine kEigen{.name = "geev", .run = in_own_type<kEigenCode>, .is_spectral = true};
constexpr Routine kSvd{.name = "gesdd", .run = in_own_type<kSvdCode>, .is_spectral = true};
constexpr Routine kLeastSquares{
    .name = "gelsd", .run = in_own_type<kLeastSquaresCode>, .is_spectral = true};

}  // namespace frit::ops::lapack
