#pragma once

// `a * b + c`, rounded once, for processors without that instruction. Each function rounds twice,
// and calls the C library's far slower one for the rare operands where that could matter. A zero
// result may have either sign, which no matmul shows.

#include "backends/cpu/microkernels/vectors.hpp"

namespace frit::cpu {

VectorOf<float, 16> emulated_fma(VectorOf<float, 16> a, VectorOf<float, 16> b,
                                 VectorOf<float, 16> c);
VectorOf<double, 16> emulated_fma(VectorOf<double, 16> a, VectorOf<double, 16> b,
                                  VectorOf<double, 16> c);

}  // namespace frit::cpu
