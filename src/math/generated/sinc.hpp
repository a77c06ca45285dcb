#pragma once

// Written by tools/generate_math_constants.sh from tools/sollya/sinc.sollya. Do not edit.

#include "math/constants.hpp"

namespace frit::math {

// Relative error: 2^-27.23.
inline constexpr auto kSinc32 =
    std::to_array<double>({-0x1.a51a5ap0, 0x1.9f993cp-1, -0x1.8607dp-3, 0x1.95019ap-6});
// Relative error: 2^-61.26.
inline constexpr auto kSinc64 = std::to_array<double>(
    {-0x1.a51a6625307d3p0, 0x1.9f9cb402bc428p-1, -0x1.86a8e4720a12p-3, 0x1.ac6805cc8300bp-6,
     -0x1.33816995daaafp-9, 0x1.3746a0f292487p-13, -0x1.d3e67626a2bb9p-18, 0x1.074097837d7bbp-22});
/// sin(pi r) / (pi r) = 1 + r^2 p(r^2), for |r| <= 1 / 2.
inline constexpr PerFormat<Coefficients> kSinc{kSinc32, kSinc64};

}  // namespace frit::math
