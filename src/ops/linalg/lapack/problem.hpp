#pragma once

// One matrix of a batch, as a routine sees it.

#include <algorithm>
#include <cmath>
#include <complex>
#include <cstdint>
#include <limits>
#include <vector>

#include "ops/linalg/lapack/library.hpp"
#include "ops/linalg/lapack/routines.hpp"
#include "runtime/buffer.hpp"

namespace frit::ops::lapack {

template <typename T>
struct Matrix {
  T* data;
  int rows, columns;
  std::int64_t row_stride = 1, column_stride = rows;

  T& operator()(std::int64_t row, std::int64_t column) const {
    return data[row * row_stride + column * column_stride];
  }
  std::int64_t size() const { return std::int64_t{rows} * columns; }
  Matrix transposed() const { return {data, columns, rows, column_stride, row_stride}; }
  /// Whether it lies as LAPACK wants it: column by column, without gaps.
  bool is_by_columns() const {
    return (rows == 1 || row_stride == 1) && (columns == 1 || column_stride == rows);
  }

  /// Fills the top left of a matrix that lies by columns. A few go together, so that each cache
  /// line of a source that lies by rows is read once.
  void copy_to(const Matrix& target) const {
    constexpr int kStrip = 8;
    int first = 0;
    for (; row_stride != 1 && first + kStrip <= columns; first += kStrip) {
      for (int i = 0; i < rows; ++i) {
        const T* const from = &(*this)(i, first);
        T* const to = target.data + i + first * target.column_stride;
#pragma GCC unroll 8
        for (int j = 0; j < kStrip; ++j) to[j * target.column_stride] = from[j * column_stride];
      }
    }
    for (int j = first; j < columns; ++j) {
      if (row_stride == 1) std::copy_n(&(*this)(0, j), rows, &target(0, j));
      for (int i = 0; row_stride != 1 && i < rows; ++i) target(i, j) = (*this)(i, j);
    }
  }

  bool has_zero_on_diagonal() const {
    for (int i = 0; i < rows; ++i) {
      if ((*this)(i, i) == T{}) return true;
    }
    return false;
  }

  /// Only for one that lies by columns.
  bool is_finite() const {
    const auto* const parts = reinterpret_cast<const Real<T>*>(data);
    const std::int64_t count = size() * (kIsComplex<T> ? 2 : 1);
    Real<T> zero = 0;
#pragma omp simd reduction(+ : zero)
    for (std::int64_t i = 0; i < count; ++i) zero += parts[i] * 0;
    return zero == 0;
  }
};

/// LAPACK asks for memory with a float, which may have been rounded down.
template <typename Float>
int size_from(Float wanted) {
  const double size = wanted * (1.0 + std::numeric_limits<Float>::epsilon());
  return static_cast<int>(std::min<double>(size, std::numeric_limits<int>::max()));
}

class Problem {
 public:
  /// The outputs lie by columns.
  Problem(const Tensors& inputs, const Tensors& outputs, const Options& own_options);

  /// Goes to the matrices at that row-major position in the batch.
  void move_to(std::int64_t position);

  /// It must not be written.
  template <typename T>
  Matrix<T> input(std::size_t number) const {
    const auto& [data, rows, columns, row_stride, column_stride] = operands_[number].matrix;
    return {reinterpret_cast<T*>(data), rows, columns, row_stride, column_stride};
  }
  template <typename T>
  Matrix<T> output(std::size_t number) const {
    return input<T>(inputs_ + number);
  }
  std::size_t outputs() const { return operands_.size() - inputs_; }

  /// Working memory, which the next matrix gets again.
  template <typename T>
  T* scratch(std::int64_t count) {
    return reinterpret_cast<T*>(next_block(count * static_cast<std::int64_t>(sizeof(T))));
  }

  /// A copy in working memory, by columns.
  template <typename T>
  Matrix<T> copy_of(const Matrix<T>& source) {
    const Matrix<T> copy{scratch<T>(source.size()), source.rows, source.columns};
    source.copy_to(copy);
    return copy;
  }
  template <typename T>
  Matrix<T> by_columns(const Matrix<T>& source) {
    return source.is_by_columns() ? source : copy_of(source);
  }

  /// Calls `function(work, size)` to ask how much memory it wants, and then with that.
  template <typename T>
  int with_work(const auto& function) {
    T wanted{};
    function(&wanted, -1);
    const int count = size_from(std::real(wanted));
    return function(scratch<T>(count), count);
  }

  const DType dtype;
  const Options options;

 private:
  struct Operand {
    Matrix<std::byte> matrix;
    std::byte* first;
    /// In bytes, for each axis of the batch.
    Strides steps;
  };

  std::byte* next_block(std::int64_t bytes);

  std::size_t inputs_;
  Shape batch_;
  std::vector<Operand> operands_;
  runtime::CachingAllocator& allocator_;
  std::vector<Ref<runtime::Buffer>> blocks_;
  std::size_t blocks_used_ = 0;
};

/// Calls a lambda `[]<typename T>(Problem&, T)` with the first input's type.
template <auto kCode>
Outcome in_own_type(Problem& problem) {
  switch (problem.dtype) {
    case float32: return kCode(problem, float{});
    case float64: return kCode(problem, double{});
    case complex64: return kCode(problem, std::complex<float>{});
    default: return kCode(problem, std::complex<double>{});
  }
}

}  // namespace frit::ops::lapack
