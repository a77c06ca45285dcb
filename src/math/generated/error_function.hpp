#pragma once

// Written by tools/generate_math_constants.sh from tools/sollya/error_function.sollya. Do not edit.

#include "math/constants.hpp"

namespace frit::math {

// Up to 0.80, the error is 0.08 ULP.
// Up to 1.85, the error is 0.26 ULP.
// Up to 2.89, the error is 0.07 ULP.
// Up to 3.93, the error is 0.01 ULP.
inline constexpr auto kErf32Terms = std::to_array<double>({0,
                                                           0x1.caa7fap-1,
                                                           0x1.ff2d86p-1,
                                                           0x1.ffff5ep-1,
                                                           0x1.06eba8p-3,
                                                           0x1.34a04p-2,
                                                           0x1.fe17bep-8,
                                                           0x1.117332p-15,
                                                           0x1.19d7ep-21,
                                                           -0x1.6299cp-2,
                                                           -0x1.1c7988p-6,
                                                           -0x1.ba0526p-14,
                                                           -0x1.812c1ep-2,
                                                           0x1.5174ep-3,
                                                           0x1.7c9b6ep-6,
                                                           0x1.c51702p-13,
                                                           0x1.e66be8p-13,
                                                           0x1.544654p-6,
                                                           -0x1.49e18ep-6,
                                                           -0x1.493ebep-12,
                                                           0x1.c85b4ap-4,
                                                           -0x1.e1aae2p-5,
                                                           0x1.677188p-7,
                                                           0x1.692p-12,
                                                           0x1.3c21e6p-8,
                                                           0x1.13c9cp-6,
                                                           -0x1.5f34d2p-9,
                                                           -0x1.31a584p-12,
                                                           -0x1.2942dep-5,
                                                           0x1.f5a0b2p-8,
                                                           -0x1.b7f63ap-11,
                                                           0x1.6ddc58p-13,
                                                           0x1.50f82ap-7,
                                                           -0x1.2db7f8p-8,
                                                           0x1.5c520cp-11,
                                                           -0x1.bbf374p-15});
inline constexpr auto kErf32Centers =
    std::to_array<double>({0, 0x1.2622bp0, 0x1.1d8b6p1, 0x1.9dd25p1});
inline constexpr auto kErf32Selector = std::to_array<double>({0x1.87851ep3, 0x1.eb020cp-1});
inline constexpr OddPieces kErf32{
    .limit = 0x1.f6p1,
    .selector = kErf32Selector,
    .shift = 20,
    .centers = kErf32Centers,
    .terms = kErf32Terms,
};

// Up to 0.26, the error is 0.10 ULP.
// Up to 0.81, the error is 0.08 ULP.
// Up to 1.40, the error is 0.08 ULP.
// Up to 2.04, the error is 0.08 ULP.
// Up to 2.76, the error is 0.11 ULP.
// Up to 3.59, the error is 0.11 ULP.
// Up to 4.61, the error is 0.08 ULP.
// Up to 6.00, the error is 0.05 ULP.
inline constexpr auto kErf64Terms = std::to_array<double>({0,
                                                           0x1.e3279f64cd039p-2,
                                                           0x1.a85d6d9a7b572p-1,
                                                           0x1.f4d763f90f73ep-1,
                                                           0x1.ff5a88f0b5e37p-1,
                                                           0x1.fffdf4ac8500ep-1,
                                                           0x1.ffffff32e62fep-1,
                                                           0x1.fffffffffeff5p-1,
                                                           0x1.06eba8214db69p-3,
                                                           0x1.d97fd3841ba4p-1,
                                                           0x1.c4ff5ecd28ae7p-2,
                                                           0x1.4cc7648a644c2p-4,
                                                           0x1.989e32e286ad2p-8,
                                                           0x1.a33aa972eca2dp-14,
                                                           0x1.a0fcfd5a658d2p-23,
                                                           0x1.4e789faedfa07p-38,
                                                           -0x1.a42b7a68b6606p-48,
                                                           -0x1.a6677df815f57p-2,
                                                           -0x1.b65912e22fd2p-2,
                                                           -0x1.0de4a9f759aeep-3,
                                                           -0x1.d1d29142ff6e3p-7,
                                                           -0x1.40296fb9364adp-12,
                                                           -0x1.9b6aa82b73fb3p-21,
                                                           -0x1.abf7e7477cf29p-36,
                                                           -0x1.812746b0340bfp-2,
                                                           -0x1.7c1e007a0c31dp-3,
                                                           0x1.07907f962ce62p-3,
                                                           0x1.d8c88e936497fp-4,
                                                           0x1.3ff8de5fc686p-6,
                                                           0x1.3489ecadf9b4ap-11,
                                                           0x1.05ecfbea7c57dp-19,
                                                           0x1.661b9a089f829p-34,
                                                           -0x1.cf5ac213a318cp-35,
                                                           0x1.6e60a93e75cf1p-3,
                                                           0x1.496c46a24a387p-4,
                                                           -0x1.9706337a3f3cep-5,
                                                           -0x1.1f212f503213fp-6,
                                                           -0x1.a1e590cb487p-11,
                                                           -0x1.e29139b71a558p-19,
                                                           -0x1.b843804f1a5f1p-33,
                                                           0x1.ce2f22248b159p-4,
                                                           0x1.855587f74f191p-6,
                                                           -0x1.1da58343d8fb9p-4,
                                                           -0x1.3955977f662p-9,
                                                           0x1.4bbd2cb9ca68ep-7,
                                                           0x1.a211bb7d89b47p-11,
                                                           0x1.559b53f122c8cp-18,
                                                           0x1.a79cfffc51f11p-32,
                                                           -0x1.78e5bc5a3dbe2p-25,
                                                           -0x1.a3bf06a2af0a8p-5,
                                                           0x1.1292872fc5efep-10,
                                                           0x1.dc83559a2fe73p-7,
                                                           -0x1.8bf062d373054p-9,
                                                           -0x1.3a4326d2d431dp-11,
                                                           -0x1.810c0945b8a36p-18,
                                                           -0x1.4c4b7bc88813fp-31,
                                                           -0x1.b82a1c97065edp-6,
                                                           0x1.c933e2c451b1ep-11,
                                                           0x1.0b4cc16a35a69p-6,
                                                           -0x1.945f95ce349b8p-8,
                                                           -0x1.d022cc2a4e383p-12,
                                                           0x1.5d7d6ea1c67a5p-12,
                                                           0x1.60d65ffe3155fp-18,
                                                           0x1.b48ed353dbd0bp-31,
                                                           -0x1.ca36904a14e2ap-18,
                                                           0x1.64989dfe94d5ep-7,
                                                           -0x1.115d7219e6eb9p-8,
                                                           -0x1.41ec82e1443a9p-11,
                                                           0x1.d7a72f4b61b5ep-11,
                                                           -0x1.086fc4d219b14p-13,
                                                           -0x1.099e3c7f18752p-18,
                                                           -0x1.e5c1ee5b98036p-31,
                                                           0x1.59913e05aaaa3p-8,
                                                           -0x1.4739ee0a89831p-10,
                                                           -0x1.2a3d13267ce2ap-9,
                                                           0x1.748702403de02p-10,
                                                           -0x1.83aec4017b4dcp-12,
                                                           0x1.5cb89ff9fe4b7p-16,
                                                           0x1.48baab1a0df59p-19,
                                                           0x1.cccbe35928c96p-31,
                                                           -0x1.ff522b66c1a0dp-13,
                                                           -0x1.ddfd2799dcc1fp-10,
                                                           0x1.35e32fc402afap-10,
                                                           -0x1.70f79e182b8efp-12,
                                                           0x1.239dd2f36643fp-17,
                                                           0x1.4606362048452p-17,
                                                           -0x1.49fceb1b26c5bp-20,
                                                           -0x1.83279d68b4406p-31,
                                                           -0x1.d0a111d786511p-16,
                                                           0x1.71e91c936a5d3p-12,
                                                           0x1.58d163451867bp-13,
                                                           -0x1.0d6aa7a6adf7ep-13,
                                                           0x1.dc2661445b6ccp-15,
                                                           -0x1.264e0db402b04p-17,
                                                           0x1.01505b9a186ddp-21,
                                                           0x1.3136109ef2cbbp-31,
                                                           -0x1.de24e483f53bap-10,
                                                           0x1.05ef8e3840957p-12,
                                                           -0x1.b5c9239aa3ec4p-13,
                                                           0x1.7014c48337571p-14,
                                                           -0x1.7febc2269c515p-16,
                                                           0x1.8e6fd732f8676p-19,
                                                           -0x1.127d7b8847d27p-23,
                                                           -0x1.a6726570b7134p-32,
                                                           0x1.4511d8412ba7fp-9,
                                                           -0x1.30b284a2d961dp-14,
                                                           0x1.22676a5c626aep-16,
                                                           -0x1.67d1e14e9d601p-18,
                                                           0x1.a34d507b40f6ap-21,
                                                           -0x1.ff8675fb37389p-23,
                                                           0x1.edb286a2ca67ap-27,
                                                           0x1.927376a9b1a26p-33,
                                                           -0x1.6615019e8eff6p-10,
                                                           -0x1.d3a4a47a94f71p-17,
                                                           0x1.cdc7e299e5d0bp-17,
                                                           -0x1.b21ab08a04b69p-18,
                                                           0x1.8b31d0dbacd7bp-20,
                                                           -0x1.02f22ed07e033p-23,
                                                           0x1.ffe15cafdcdddp-30,
                                                           -0x1.63f2cb658922fp-35});
inline constexpr auto kErf64Centers = std::to_array<double>(
    {0, 0x1.c8c01769d2ed8p-2, 0x1.ef713b3096b18p-1, 0x1.9f3f272391628p0, 0x1.23d6ba2e612fp1,
     0x1.87029c6f7aca8p1, 0x1.f928acb0f4bep1, 0x1.478bcdd8949bp2});
inline constexpr auto kErf64Selector =
    std::to_array<double>({0x1.8p52, 0x1.f70a3d70a3d71p0, -0x1.ebedfa43fe5c9p-4});
inline constexpr OddPieces kErf64{
    .limit = 0x1.8p2,
    .selector = kErf64Selector,
    .shift = 0,
    .centers = kErf64Centers,
    .terms = kErf64Terms,
};

inline constexpr PerFormat<OddPieces> kErf{kErf32, kErf64};

/// From this a on, even a * ndtr(-a) rounds to zero.
inline constexpr PerFormat<double> kTailLimit{0x1.dp3, 0x1.36p5};

/// The k of `kTail`.
inline constexpr PerFormat<double> kTailPole{0x1.8p1, 0x1p2};

// Relative error: 2^-23.91.
inline constexpr auto kTail32 = std::to_array<double>(
    {0x1.754a74p-65, -0x1.04c734p-64, 0x1.d71484p-65, -0x1.831e56p-66, -0x1.5771fcp-67,
     0x1.c5996ep-67, 0x1.1a4d08p-68, -0x1.d76b74p-68, -0x1.1594b2p-68});
// Relative error: 2^-53.00.
inline constexpr auto kTail64 = std::to_array<double>(
    {0x1.82b4bb8c94dcep-65, -0x1.373e3a893c27fp-64, 0x1.8c6dbf2cfc2e3p-64,  -0x1.7dff2bff6964bp-64,
     0x1.eec4cc3e45a4cp-65, -0x1.ee2760fffe3a7p-67, -0x1.c81719ca2c8e4p-67, 0x1.ab825ec5c0204p-67,
     0x1.17a4a5ed99f99p-69, -0x1.e4a3e9c8fe2d3p-68, -0x1.000fb0e85668p-73,  0x1.26cc60a8f3f4ap-68,
     0x1.7fa9f0e1a3d9ap-73, -0x1.8cec4c3ff7769p-69, -0x1.4edda9ccda8cdp-71, 0x1.0fa4e1c44da45p-69,
     0x1.17bc86f1bfc7ep-70, -0x1.383226abb8604p-70, -0x1.35cdb562e8711p-70, 0x1.325c0041e98ep-72,
     0x1.731c6bf5f8832p-71, 0x1.bfa4bc05ccdfp-73});
/// ndtr(-a) = 2^64 exp(-a^2 / 2) p(a / (a + k) - 1 / 2) / (a + k), for a >= 0.
inline constexpr PerFormat<Coefficients> kTail{kTail32, kTail64};

}  // namespace frit::math
