#pragma once

// Printed by scripts/fit_math.py. Each table is a polynomial P, lowest power first.

namespace kiln::ir::coefficients {

// clang-format off
/// expm1(r) = r + r^2 P(r). On [-0.347, 0.347] the relative error is 1.4e-08.
inline constexpr double exp_f32[] = {
    0x1.fffffep-2, 0x1.5554bp-3, 0x1.555714p-5,
    0x1.12278ep-7, 0x1.6b7588p-10,
};
/// expm1(r) = r + r^2 P(r). On [-0.347, 0.347] the relative error is 1.9e-17.
inline constexpr double exp_f64[] = {
    0x1.0000000000005p-1, 0x1.555555555553bp-3, 0x1.555555555210ep-5,
    0x1.1111111118814p-7, 0x1.6c16c17f2e1a6p-10, 0x1.a01a017801597p-13,
    0x1.a019a6a58febdp-16, 0x1.71de80e225814p-19, 0x1.28a28a3b530cp-22,
    0x1.ae77b8d9f5457p-26,
};
/// log1p(f) = f + f^2 P(f). On [-0.293, 0.414] the relative error is 3.0e-08.
inline constexpr double log_f32[] = {
    -0x1.fffffap-2, 0x1.5556f4p-2, -0x1.0004b2p-2,
    0x1.98d2b8p-3, -0x1.535992p-3, 0x1.3181f6p-3,
    -0x1.251a06p-3, 0x1.660a4p-4,
};
/// log1p(f) = f + f^2 P(f). On [-0.293, 0.414] the relative error is 8.2e-18.
inline constexpr double log_f64[] = {
    -0x1.0000000000003p-1, 0x1.555555555551cp-2, -0x1.fffffffffdeeap-3,
    0x1.99999999a1811p-3, -0x1.55555556e2018p-3, 0x1.2492492244724p-3,
    -0x1.fffffef6e5a2dp-4, 0x1.c71c71d9592ddp-4, -0x1.9999c901318ap-4,
    0x1.745d44f22dcfdp-4, -0x1.555074e5b669fp-4, 0x1.3b0acd13de187p-4,
    -0x1.24dc48a157c5cp-4, 0x1.11d7f55995f39p-4, -0x1.fb6e17ff54d24p-5,
    0x1.cfb949fda3752p-5, -0x1.d15e0d17d1fdp-5, 0x1.0b528d895bc48p-4,
    -0x1.eb3617d28a8dfp-5, 0x1.abcf2b45cb399p-6,
};
/// log(erfc(a)) = -a + a P(a). On [0, 4] the relative error is 3.9e-08.
inline constexpr double erf_f32[] = {
    -0x1.06ebaep-3, -0x1.45f296p-1, -0x1.a52152p-4,
    0x1.3c97bp-6, -0x1.b3d552p-13, -0x1.47c0cap-10,
    0x1.8efaf4p-12, -0x1.54ec0cp-15,
};
/// log(erfc(a)) = -a + a P(a). On [0, 6] the relative error is 7.2e-17.
inline constexpr double erf_f64[] = {
    -0x1.06eba8214db66p-3, -0x1.45f306dc9c98ap-1, -0x1.a4f4e2a19433dp-4,
    0x1.3966858870e35p-6, 0x1.b6b6d4de51002p-13, -0x1.bca6c289a7c9p-10,
    0x1.35682652f9c5bp-11, -0x1.b3736d19a96bcp-16, -0x1.0da79388cba01p-14,
    0x1.ebfc1a7366f5ep-16, -0x1.776cd070dec6ap-19, -0x1.de47f6b9c3f6cp-19,
    0x1.45ffd7816ef4p-19, -0x1.ca0ae851e986bp-21, 0x1.754f530143706p-23,
    -0x1.1c4f39c8ce57ep-27, -0x1.0c627f7f44694p-27, 0x1.b242784ef0741p-29,
    -0x1.770e87cac3464p-31, 0x1.a48ff214fc6e7p-34, -0x1.33479815804f1p-37,
    0x1.0c0b91dd7fb63p-41, -0x1.a9b94fa635c83p-47,
};
// clang-format on

}  // namespace kiln::ir::coefficients
