#pragma once

// float64 matrix-vector products through CBLAS. It is opened on first need, for a quick start.

#include <string>

#include "runtime/matmul.hpp"

namespace frit::cpu {

/// Whether CBLAS is there, and its `int` holds the extents and strides.
bool cblas_multiplies(const runtime::Matmul& matmul);

/// "found (where)" or "missing (why)".
std::string describe_cblas();

/// One matmul of the batch.
void multiply_with_cblas(const runtime::Matmul& matmul, const double* a, const double* b,
                         double* result);

}  // namespace frit::cpu
