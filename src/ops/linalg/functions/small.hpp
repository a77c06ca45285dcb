#pragma once

// Matrices of up to 4 x 4, as element-wise work on their entries. Each entry is a tensor over the
// batch, so a matrix is on one vector lane or one GPU thread, and the work fuses as any other.
// None of these has a derivative: they are the decompositions of primitives that have.

#include <string_view>
#include <utility>

#include "ops/linalg/functions/shared.hpp"
#include "ops/linalg/functions/small_formulas.hpp"

namespace frit::ops::matrices::small {

/// Whether the square matrices are small.
inline bool suits(const Tensor& a) { return std::cmp_less_equal(rows_of(a), kMostRows); }

Tensor solve(std::string_view op, const Tensor& a, const Tensor& b);
Tensor solve_triangle(std::string_view op, const Tensor& a, const Tensor& b,
                      const lapack::Options& options);
Tensor invert(std::string_view op, const Tensor& a);
Tensor cholesky(std::string_view op, const Tensor& a);

Tensor determinant(const Tensor& a);
/// The numbers whose product that is.
Tensors pivots(const Tensor& a);

/// The matrices with these entries, row by row.
Tensor assemble(const Tensors& entries, std::int64_t rows);

}  // namespace frit::ops::matrices::small
