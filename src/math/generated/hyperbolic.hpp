#pragma once

// Written by tools/generate_math_constants.sh from tools/sollya/hyperbolic.sollya. Do not edit.

#include "math/constants.hpp"

namespace frit::math {

// Up to 0.62, the error is 0.01 ULP.
// Up to 1.86, the error is 0.04 ULP.
// Up to 4.33, the error is 0.15 ULP.
// Up to 9.25, the error is 0.08 ULP.
inline constexpr auto kTanh32Terms = std::to_array<double>({0,
                                                            0x1.aebb6p-1,
                                                            0x1.ff4028p-1,
                                                            0x1.fffffcp-1,
                                                            -0x1.c93d6cp-35,
                                                            0x1.2b46p-2,
                                                            0x1.7f6786p-9,
                                                            0x1.10d6f4p-22,
                                                            0x1.092172p-26,
                                                            -0x1.f78a96p-3,
                                                            -0x1.7ee53ep-9,
                                                            -0x1.4cf3b6p-22,
                                                            -0x1.555588p-2,
                                                            0x1.c033b2p-4,
                                                            0x1.fd108cp-10,
                                                            0x1.bf5e84p-24,
                                                            0x1.da5bb6p-17,
                                                            -0x1.4afdcap-7,
                                                            -0x1.f87254p-11,
                                                            0x1.7063bap-25,
                                                            0x1.10cca8p-3,
                                                            -0x1.600f0cp-6,
                                                            0x1.901232p-12,
                                                            0x1.9028cap-23,
                                                            0x1.54f006p-11,
                                                            0x1.06213cp-6,
                                                            -0x1.14b55ap-13,
                                                            -0x1.00330ap-25,
                                                            -0x1.c80d6cp-5,
                                                            -0x1.23646p-8,
                                                            0x1.e439bp-16,
                                                            -0x1.94d55ep-24,
                                                            0x1.975168p-10,
                                                            -0x1.69cf44p-10,
                                                            -0x1.046cdcp-19,
                                                            -0x1.ddbf54p-25,
                                                            0x1.98f396p-6,
                                                            0x1.ed9676p-10,
                                                            0x1.1c171ep-17,
                                                            -0x1.bca8e8p-27,
                                                            -0x1.42954ep-7,
                                                            -0x1.4658dp-11,
                                                            0x1.214244p-19,
                                                            -0x1.60a2c4p-30});
inline constexpr auto kTanh32Centers =
    std::to_array<double>({0, 0x1.39bb5p0, 0x1.ce07ep1, 0x1.099a3p3});
inline constexpr auto kTanh32Selector = std::to_array<double>({0x1p1, 0x1.9eb852p1});
inline constexpr OddPieces kTanh32{
    .limit = 0x1.28p3,
    .selector = kTanh32Selector,
    .shift = 23,
    .centers = kTanh32Centers,
    .terms = kTanh32Terms,
};

/// tanh(r) = r + r^3 p(r^2), for |r| <= ln(2) / 4.
inline constexpr auto kTanhSeries64 =
    std::to_array<double>({-0x1.55555555554bcp-2, 0x1.11111110e09e1p-3, -0x1.ba1ba116d3bf3p-5,
                           0x1.664ec9dfe1954p-6, -0x1.223c760ac1e7ap-7, 0x1.c38431e6719c9p-9});

// Relative error: 2^-26.18.
inline constexpr auto kSinh32 = std::to_array<double>({0x1.5554bp-3, 0x1.122794p-7});
// Relative error: 2^-61.67.
inline constexpr auto kSinh64 =
    std::to_array<double>({0x1.5555555555559p-3, 0x1.111111110f657p-7, 0x1.a01a01b001dbfp-13,
                           0x1.71ddf8155f4ddp-19, 0x1.af5f1ee95f2b2p-26});
/// sinh(r) = r + r^3 p(r^2), for |r| <= ln(2) / 2.
inline constexpr PerFormat<Coefficients> kSinh{kSinh32, kSinh64};

// Relative error: 2^-33.21.
inline constexpr auto kCosh32 = std::to_array<double>({0x1p-1, 0x1.5554e4p-5, 0x1.6d514ap-10});
// Relative error: 2^-58.04.
inline constexpr auto kCosh64 =
    std::to_array<double>({0x1.000000000000bp-1, 0x1.5555555550268p-5, 0x1.6c16c1853d01dp-10,
                           0x1.a0199792e4086p-16, 0x1.28af740904e1dp-22});
/// cosh(r) = 1 + r^2 p(r^2), for |r| <= ln(2) / 2.
inline constexpr PerFormat<Coefficients> kCosh{kCosh32, kCosh64};

}  // namespace frit::math
