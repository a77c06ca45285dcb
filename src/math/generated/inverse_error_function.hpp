#pragma once

// Written by tools/generate_math_constants.sh from tools/sollya/inverse_error_function.sollya. Do
// not edit.

#include "math/constants.hpp"

namespace frit::math {

/// Up to this w = -log(1 - x^2), `kErfinvBody` holds, and `kErfinvTail` beyond.
inline constexpr PerFormat<double> kErfinvBodyLimit{0x1.8p2, 0x1.9p2};

/// The c of `kErfinvBody`.
inline constexpr PerFormat<double> kErfinvBodyCenter{0x1.8p1, 0x1.9p1};

// Relative error: 2^-24.16.
inline constexpr auto kErfinvBody32 = std::to_array<double>(
    {0x1.9fa074p0, 0x1.eedbep-3, -0x1.781516p-8, -0x1.b6560cp-11, 0x1.99ed68p-13, -0x1.ac3442p-17,
     -0x1.f9c7dcp-20, 0x1.e9d0e8p-22, -0x1.2dd3dp-28, -0x1.925a74p-28});
// Relative error: 2^-55.45.
inline constexpr auto kErfinvBody64 =
    std::to_array<double>({0x1.a755e7c99ae86p0,    0x1.ebd80d9b13df7p-3,   -0x1.8b6c33114edfap-8,
                           -0x1.8457694833ee8p-11, 0x1.879c2a20d547p-13,   -0x1.d1d1f7cb1b22bp-17,
                           -0x1.6e8a53ed4faccp-20, 0x1.c6b4f8b1ce982p-22,  -0x1.f36ce569477e5p-26,
                           -0x1.1a9eb75cb62c5p-28, 0x1.20f4ec2c689acp-30,  -0x1.dc3dbe3289ca3p-35,
                           -0x1.c8962fb638acap-37, 0x1.72302e76a788cp-39,  -0x1.6d8ba50d22feep-44,
                           -0x1.682e97010b4acp-45, 0x1.db2d108091304p-48,  -0x1.8cf1e55a2aaf8p-55,
                           -0x1.2bcc6e872151dp-53, 0x1.22f00c1dc0378p-56,  0x1.5180889643eb2p-60,
                           -0x1.a6afea0001ec9p-62, -0x1.2c11613731a8ep-70, 0x1.ff6582a498882p-69});
/// erfinv(x) = x p(w - c).
inline constexpr PerFormat<Coefficients> kErfinvBody{kErfinvBody32, kErfinvBody64};

/// The c of `kErfinvTail`.
inline constexpr PerFormat<double> kErfinvTailCenter{0x1.ap1, 0x1.1p2};

// Relative error: 2^-23.17.
inline constexpr auto kErfinvTail32 =
    std::to_array<double>({-0x1.5448bp-3, 0x1.68c922p-8, 0x1.30ddcp-8, -0x1.406666p-9,
                           0x1.c40716p-11, -0x1.df38ep-13, 0x1.fcced2p-18, 0x1.ca5b84p-16});
// Relative error: 2^-52.19.
inline constexpr auto kErfinvTail64 = std::to_array<double>(
    {-0x1.43206189375b2p-3,  0x1.46f9e1e23225ap-7,   0x1.752de9e3bd1d8p-11,  -0x1.3d677239f7018p-11,
     0x1.b338f6d178ad7p-13,  -0x1.e4b35f29e8a0ep-15, 0x1.e4df997df2ccp-17,   -0x1.b8e807c47af7fp-19,
     0x1.51ec9fa9a94fcp-21,  -0x1.0401b86d342bfp-24, -0x1.02ba047805c8ep-25, 0x1.ba8e451d9a375p-26,
     -0x1.9e3a1fecb1d19p-27, 0x1.0e128f2ec995ep-28,  -0x1.9530e42f7ee4bp-31, -0x1.6fbf00d08642fp-34,
     0x1.222d0cdc01609p-33,  -0x1.dd7a737f19aa7p-35, 0x1.a228b54a470fap-37,  -0x1.0cbb09d02b88ap-40,
     -0x1.bc18367f6bd63p-41, 0x1.95bb9680d6b6dp-41,  -0x1.e091e0c7d6ea5p-43, -0x1.b9604089f2ad8p-46,
     0x1.89fa8741ac4bdp-46,  -0x1.64085d90911ebp-50, -0x1.138e2b92d8dafp-51});
/// erfinv(x) = s + p(s - c), where s = sqrt(w) and x > 0.
inline constexpr PerFormat<Coefficients> kErfinvTail{kErfinvTail32, kErfinvTail64};

/// Beyond this w, `kErfinvFar` holds.
inline constexpr PerFormat<double> kErfinvTailLimit{0x1.fp3, 0x1.2p5};

/// The c of `kErfinvFar`.
inline constexpr PerFormat<double> kErfinvFarCenter{0x1.ap-2, 0x1.3p-2};

// Relative error: 2^-22.21.
inline constexpr auto kErfinvFar32 = std::to_array<double>(
    {-0x1.1dbcc4p-3, -0x1.23ac1cp-2, 0x1.3fcf8ap-1, 0x1.6c0368p-1, -0x1.bbc37ap-1, -0x1.cb1486p-3});
// Relative error: 2^-50.34.
inline constexpr auto kErfinvFar64 = std::to_array<double>(
    {-0x1.a1911a339fd62p-4, -0x1.90efe4bba8734p-2, 0x1.5261077650f07p-2, 0x1.177a8d90d4bebp0,
     -0x1.ffc09cbadf2f5p-1, 0x1.f806d51740252p-1, -0x1.749d62fdd2387p1, 0x1.ee2d53f2d4953p1,
     -0x1.da60d2db21705p2, 0x1.4c45fe6a92931p4, -0x1.70decf567afe1p5, 0x1.ba81340225971p6,
     -0x1.2303d3f29537cp8, 0x1.52dd2a0a646c6p9, -0x1.aef6240a698afp10, 0x1.f4beff5e3a624p12,
     -0x1.64e56c75f13eap14});
/// erfinv(x) = s + p(1 / sqrt(s) - c).
inline constexpr PerFormat<Coefficients> kErfinvFar{kErfinvFar32, kErfinvFar64};

}  // namespace frit::math
