#pragma once

// NumPy's products of vectors and matrices, and diagonals.

#include <cstdint>
#include <optional>

#include "frit/tensor.hpp"

#pragma GCC visibility push(default)
namespace frit {

/// Sums products over the last axis of `a` and the last but one of `b`, or its only one. The other
/// axes do not broadcast: those of `a` come first. A tensor without axes scales the other.
Tensor dot(const Tensor& a, const Tensor& b);

/// `result[i][j] = a[i] * b[j]`, after both are flattened.
Tensor outer(const Tensor& a, const Tensor& b);

/// The Kronecker product: a block for each element of `a`, which is that element times `b`.
Tensor kron(const Tensor& a, const Tensor& b);

/// The options of `diagonal`.
struct DiagonalOptions {
  /// Positive is above the main diagonal.
  std::int64_t offset = 0;
  /// The axes of the rows and of the columns.
  std::int64_t axis1 = 0, axis2 = 1;
};

/// A view of a diagonal of each matrix. It lies along a last axis, which replaces the matrix's two.
Tensor diagonal(const Tensor& x, const DiagonalOptions& options = {});

/// The options of `trace`: those of `diagonal`, and the dtype of `sum`.
struct TraceOptions {
  std::int64_t offset = 0;
  std::int64_t axis1 = 0, axis2 = 1;
  std::optional<DType> dtype{};
};

/// The sum of each `diagonal`.
Tensor trace(const Tensor& x, const TraceOptions& options = {});

/// The options of `diag`.
struct DiagOptions {
  /// Positive is above the main diagonal.
  std::int64_t k = 0;
};

/// A matrix's diagonal, or the square matrix that has a vector there and zeros elsewhere.
Tensor diag(const Tensor& x, const DiagOptions& options = {});

}  // namespace frit
#pragma GCC visibility pop
