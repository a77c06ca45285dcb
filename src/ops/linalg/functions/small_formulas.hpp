#pragma once

// The formulas for matrices of up to 4 x 4. Their operands are a square matrix's entries, row by
// row, and for a system then one right side. Each gives one number. Those for one matrix repeat
// each other's instructions, of which a kernel that has several keeps one copy.

#include <cstddef>

#include "graph/formula.hpp"

namespace frit::ops::matrices::small {

inline constexpr std::size_t kMostRows = 4;

/// That element of the solution, by Gaussian elimination with partial pivoting.
const graph::Formula& solution_formula(std::size_t row);
/// The same for an upper triangle.
const graph::Formula& substitution_formula(std::size_t row);
/// Whether that elimination meets a pivot of zero.
const graph::Formula& is_singular_formula();

/// One of the numbers whose product is the determinant.
const graph::Formula& pivot_formula(std::size_t row);
const graph::Formula& determinant_formula();

/// That entry of the Cholesky factor's lower triangle.
const graph::Formula& cholesky_formula(std::size_t row, std::size_t column);
const graph::Formula& is_indefinite_formula();

}  // namespace frit::ops::matrices::small
