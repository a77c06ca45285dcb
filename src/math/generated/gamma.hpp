#pragma once

// Written by tools/generate_math_constants.sh from tools/sollya/gamma.sollya. Do not edit.

#include "math/constants.hpp"

namespace frit::math {

/// From this x on, `kStirling` and `kDigammaTail` hold.
inline constexpr double kGammaTailStart = 4;

/// log(2 pi) / 2.
inline constexpr double kLogRootTwoPi = 0x1.d67f1c864beb5p-1;

// Relative error: 2^-24.84.
inline constexpr auto kLgamma32 = std::to_array<double>(
    {0x1.eeb95ap-2, -0x1.c06382p-2, 0x1.06cf88p-3, -0x1.34de52p-3, 0x1.5cfb7cp-4, -0x1.7c635ap-4,
     0x1.0c4b2p-4, -0x1.271d74p-4, 0x1.3cb60ep-5, -0x1.c734dap-6, 0x1.502cccp-4, -0x1.b7140cp-4});
// Relative error: 2^-54.65.
inline constexpr auto kLgamma64 = std::to_array<double>(
    {0x1.eeb95b094c191p-2,  -0x1.c0638869c10d1p-2, 0x1.06ce2b0811d0ep-3, -0x1.34d888b7a165ep-3,
     0x1.5d6973209e6f6p-4,  -0x1.7dca512a6a159p-4, 0x1.0570a2afa2982p-4, -0x1.1547407298c76p-4,
     0x1.a11a0a2719858p-5,  -0x1.b3c560c20e19p-5,  0x1.5abed6a75d46fp-5, -0x1.6706428698ac3p-5,
     0x1.288cfd8112dcfp-5,  -0x1.3162cbb59089bp-5, 0x1.044187ba39b69p-5, -0x1.08e2fb794ae13p-5,
     0x1.b77d5a53d7bebp-6,  -0x1.e28aab0598e1ep-6, 0x1.11d4343ea1a8dp-5, -0x1.5cda8ebd519c6p-6,
     -0x1.b432278e52045p-7, -0x1.4fa8b87c6b051p-5, 0x1.035b426fbe84bp-3, 0x1.7377c9a92c1c4p-6,
     -0x1.5448ab577eae1p-3, -0x1.3d8c40d00d98ep-4, 0x1.678edd8c2cadbp-3});
/// lgamma(1 + d) = d (d - 1) p((d - 1 / 2) / (d + 5 / 2)), for -1 / 2 <= d <= 3.
inline constexpr PerFormat<Coefficients> kLgamma{kLgamma32, kLgamma64};

// Relative error: 2^-24.00.
inline constexpr auto kStirling32 =
    std::to_array<double>({0x1.555554p-4, -0x1.6beep-9, 0x1.85152ap-11});
// Relative error: 2^-51.90.
inline constexpr auto kStirling64 =
    std::to_array<double>({0x1.5555555555554p-4, -0x1.6c16c16bf95efp-9, 0x1.a01a00d1b2a2ap-11,
                           -0x1.3812f57733ap-11, 0x1.b921fa37bed5p-11, -0x1.f1f45b88bb8aap-10,
                           0x1.7fbc17d04cc66p-8, -0x1.319857bba36b9p-6, 0x1.31ffd581156cdp-5});
/// lgamma(x) = (x - 1 / 2) log(x) - x + log(2 pi) / 2 + p(1 / x^2) / x.
inline constexpr PerFormat<Coefficients> kStirling{kStirling32, kStirling64};

/// The positive root r of digamma, as a sum.
inline constexpr PerFormat<std::array<double, 2>> kDigammaRoot{
    {0x1.762d86p0, 0x1.ab5f2p-27}, {0x1.762d86356be3fp0, 0x1.b86a722197829p-54}};

// Relative error: 2^-25.40.
inline constexpr auto kDigamma32 = std::to_array<double>(
    {0x1.57ec4p0, 0x1.941f66p0, -0x1.2e8df2p-6, 0x1.68e81ep-1, -0x1.206466p-3, 0x1.1dd52ap-1,
     -0x1.b05b9p-3, 0x1.d8b278p-2, -0x1.62c968p-3, 0x1.6929a2p-1, -0x1.130924p-1});
// Relative error: 2^-54.45.
inline constexpr auto kDigamma64 = std::to_array<double>(
    {0x1.57ec3ff81eac8p0,   0x1.941f5e22177aap0,   -0x1.2e7b9ead0b22bp-6, 0x1.68f09dacd52e3p-1,
     -0x1.2103f7465de33p-3, 0x1.1c91f091d9d07p-1,  -0x1.a217af213f0a7p-3, 0x1.fefcbc07d2a5cp-2,
     -0x1.ed4ee256ea39bp-3, 0x1.dfff52380e5b3p-2,  -0x1.0e695cc32aaap-2,  0x1.cc6294bf71d88p-2,
     -0x1.1e854a46aec8bp-2, 0x1.be72a1af1bfacp-2,  -0x1.2acc4fbee1e1ep-2, 0x1.b8175a47d9b6dp-2,
     -0x1.2c3844ccde0bp-2,  0x1.8fe5dc3e898a9p-2,  -0x1.6a69b8718ee71p-2, 0x1.2323cb5769f94p-1,
     -0x1.acfda02517457p-4, -0x1.d557f00575d61p-4, -0x1.95a3a0ff52524p-1, 0x1.4fc467ffb7918p0});
/// digamma(x) = (x - r) p((x - 5 / 4) / (x + 13 / 4)) / x, for 0 <= x <= 4.
inline constexpr PerFormat<Coefficients> kDigamma{kDigamma32, kDigamma64};

// Relative error: 2^-21.54.
inline constexpr auto kDigammaTail32 =
    std::to_array<double>({0x1.55554ep-4, -0x1.10cf78p-7, 0x1.dab382p-9});
// Relative error: 2^-47.91.
inline constexpr auto kDigammaTail64 =
    std::to_array<double>({0x1.555555555553fp-4, -0x1.1111111099d8bp-7, 0x1.04103f62a79eap-8,
                           -0x1.110ff60757c2fp-8, 0x1.f01ab30999426p-8, -0x1.54c205f07fb56p-6,
                           0x1.2fa66f550f4f1p-4, -0x1.08e74880ab907p-2, 0x1.16cdb42113231p-1});
/// digamma(x) = log(x) - 1 / (2 x) - p(1 / x^2) / x^2.
inline constexpr PerFormat<Coefficients> kDigammaTail{kDigammaTail32, kDigammaTail64};

}  // namespace frit::math
