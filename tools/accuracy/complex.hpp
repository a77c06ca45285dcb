#pragma once

// Holds ops on complex numbers to the bounds that they state.

#include <span>
#include <vector>

#include "accuracy/complex_references.hpp"
#include "accuracy/finding.hpp"

namespace frit::accuracy {

/// The op's results at the points, computed in a complex dtype.
std::vector<std::complex<double>> call_at(const ElementwiseOp& op, DType dtype,
                                          std::span<const ComplexPoint> points);

/// The op's worst error in a complex dtype. Empty if the op has no reference.
std::vector<Finding> measure_complex(const ElementwiseOp& op, DType dtype, const Effort& effort);

}  // namespace frit::accuracy
