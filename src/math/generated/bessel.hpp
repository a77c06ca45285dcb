#pragma once

// Written by tools/generate_math_constants.sh from tools/sollya/bessel.sollya. Do not edit.

#include "math/constants.hpp"

namespace frit::math {

/// From this |x| on, `kI0Tail` and `kI1Tail` hold.
inline constexpr double kBesselTailStart = 8;

/// From this |x| on, i0 and i1 overflow.
inline constexpr PerFormat<double> kBesselLimit{0x1.7p6, 0x1.65p9};

// Relative error: 2^-26.61.
inline constexpr auto kI032 = std::to_array<double>(
    {0x1.000002p-2, 0x1.ffffb2p-7, 0x1.c71ffp-12, 0x1.c6f90ep-18, 0x1.24013ap-24, 0x1.fcf7b6p-32,
     0x1.715292p-39, 0x1.a9f504p-48, 0x1.05e04ap-54});
// Relative error: 2^-59.46.
inline constexpr auto kI064 = std::to_array<double>(
    {0x1p-2, 0x1.ffffffffffffcp-7, 0x1.c71c71c71c7b9p-12, 0x1.c71c71c71b4b1p-18,
     0x1.23456789be28dp-24, 0x1.02e85c07353aap-31, 0x1.522a441995459p-39, 0x1.522a41902116ep-47,
     0x1.0b31500791de6p-55, 0x1.55ff8186972a4p-64, 0x1.69e43074693bfp-73, 0x1.40b293a41e00bp-82,
     0x1.f2350aa5317d2p-92, 0x1.11a45347adbe4p-101, 0x1.1b6e7a605ae34p-110});
/// i0(x) = 1 + x^2 p(x^2).
inline constexpr PerFormat<Coefficients> kI0{kI032, kI064};

// Relative error: 2^-25.10.
inline constexpr auto kI0Tail32 = std::to_array<double>(
    {0x1.9bd428p-2, 0x1.b879a2p-5, 0x1.1da746p-5, 0x1.747f02p-5, 0x1.ac56eap-4, 0x1.8e969cp-2});
// Relative error: 2^-52.83.
inline constexpr auto kI0Tail64 = std::to_array<double>(
    {0x1.9bd428ad249a5p-2,  0x1.b87969bb939ddp-5, 0x1.1daa72b58a2d8p-5,  0x1.75e5ee7a2ce8ep-5,
     0x1.8e51424ec6efbp-4,  0x1.3f498d701217ap-2, 0x1.7d06b8c4c13fp0,    0x1.51d7d44b1dc9ep3,
     0x1.7353d60e638bp6,    0x1.02a5c2fe4cadbp9,  -0x1.e6793979bd6cdp12, -0x1.c91da227f88dfp17,
     -0x1.2b3c014f22286p20, 0x1.f4f3182cac5fcp24, 0x1.6968cf4a1169dp28,  -0x1.a6845a985abf6p31,
     -0x1.9af3a1886618ep35, 0x1.22744584c0c32p38, 0x1.12d1409ae2625p42,  -0x1.1c67998169976p44,
     -0x1.516aee1681336p47, 0x1.1aac8fcd89c03p49});
/// i0(x) = exp(x) p(1 / x - 1 / 16) / sqrt(x).
inline constexpr PerFormat<Coefficients> kI0Tail{kI0Tail32, kI0Tail64};

// Relative error: 2^-28.24.
inline constexpr auto kI132 =
    std::to_array<double>({0x1p-4, 0x1.55554ap-9, 0x1.c71db8p-15, 0x1.6c093p-21, 0x1.84ece4p-28,
                           0x1.2489e6p-35, 0x1.6963d8p-43, 0x1.a1bcdcp-52, 0x1.8f4294p-59});
// Relative error: 2^-61.31.
inline constexpr auto kI164 = std::to_array<double>(
    {0x1p-4, 0x1.5555555555554p-9, 0x1.c71c71c71c773p-15, 0x1.6c16c16c1634ep-21,
     0x1.845c8a0cf498ap-28, 0x1.27e4fb7679e35p-35, 0x1.522a440f20c21p-43, 0x1.2c97574906c26p-51,
     0x1.ab820eb82f1f4p-60, 0x1.f1743bd525e7ap-69, 0x1.e27fdbd63c46p-78, 0x1.8adacca7a4b22p-87,
     0x1.1c07d684cac69p-96, 0x1.274d58b9d78eap-106, 0x1.177909163b9bfp-115});
/// i1(x) = x / 2 + x^3 p(x^2).
inline constexpr PerFormat<Coefficients> kI1{kI132, kI164};

// Relative error: 2^-26.51.
inline constexpr auto kI1Tail32 =
    std::to_array<double>({0x1.8ebe78p-2, -0x1.3f7972p-3, -0x1.cba202p-5, -0x1.f6feb6p-5,
                           -0x1.0d85e2p-3, -0x1.cf9948p-2});
// Relative error: 2^-52.74.
inline constexpr auto kI1Tail64 = std::to_array<double>(
    {0x1.8ebe783a8402fp-2,  -0x1.3f796198ee5dap-3, -0x1.cbc54df17c5fcp-5, -0x1.f89c230cda1abp-5,
     -0x1.ec8e19557fb2fp-4, -0x1.76136a629aa6p-2,  -0x1.ad842b931ac3fp0,  -0x1.7281ade5d15c1p3,
     -0x1.92c66b014e6b8p6,  -0x1.20cf47c67ed62p9,  0x1.e7023a0df2bb3p12,  0x1.df30d864e820cp17,
     0x1.4e61f0cb450e2p20,  -0x1.fdd5dded1ceebp24, -0x1.816f3f55bb2edp28, 0x1.a3b5f1bb75e31p31,
     0x1.b002e0c54d29p35,   -0x1.1bf2ffd48d478p38, -0x1.1eba44f3f6c85p42, 0x1.149d25abb2507p44,
     0x1.5e632ab516865p47,  -0x1.1418de3ff9e5fp49});
/// i1(x) = exp(x) p(1 / x - 1 / 16) / sqrt(x).
inline constexpr PerFormat<Coefficients> kI1Tail{kI1Tail32, kI1Tail64};

}  // namespace frit::math
