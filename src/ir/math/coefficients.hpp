#pragma once

// Printed by scripts/fit_math.py.

#include <cstdint>
#include <span>

namespace kiln::ir::coefficients {

struct Table {
  std::span<const double> for_f32;
  std::span<const double> for_f64;
};

// clang-format off
// Polynomials P, lowest power first.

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
inline constexpr Table exp = {exp_f32, exp_f64};

/// exp2(r) = 1 + r P(r). On [-0.5, 0.5] the relative error is 3.6e-09.
inline constexpr double exp2_f32[] = {
    0x1.62e43p-1, 0x1.ebfbd8p-3, 0x1.c6af76p-5,
    0x1.3b30ap-7, 0x1.5f0b84p-10, 0x1.3fa22ep-13,
};
/// exp2(r) = 1 + r P(r). On [-0.5, 0.5] the relative error is 5.3e-18.
inline constexpr double exp2_f64[] = {
    0x1.62e42fefa39efp-1, 0x1.ebfbdff82c5a4p-3, 0x1.c6b08d704a122p-5,
    0x1.3b2ab6fba01b2p-7, 0x1.5d87fe78a11ddp-10, 0x1.4309130ebe96ep-13,
    0x1.ffcbfc58f29e1p-17, 0x1.62bfc7d7e7f31p-20, 0x1.b52540833d5cep-24,
    0x1.e61af3a6cd707p-28, 0x1.e945179b16a99p-32,
};
inline constexpr Table exp2 = {exp2_f32, exp2_f64};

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
inline constexpr Table log = {log_f32, log_f64};

/// 2 atanh(s/2) = s + s^3/12 + s^5 P(s^2). On [0, 0.343] the relative error is 8.5e-12.
inline constexpr double pow_f32[] = {
    0x1.999ap-7, 0x1.245282p-9, 0x1.dfa076p-12,
};
/// 2 atanh(s/2) = s + s^3/12 + s^5 P(s^2). On [0, 0.343] the relative error is 7.7e-23.
inline constexpr double pow_f64[] = {
    0x1.9999999999996p-7, 0x1.2492492492f44p-9, 0x1.c71c71c598d2ep-12,
    0x1.745d182817563p-14, 0x1.3b1365232303dp-16, 0x1.112061754b78dp-18,
    0x1.de3f9b6325be1p-21, 0x1.eab3f815f432cp-23,
};
inline constexpr Table pow = {pow_f32, pow_f64};

/// sin(x) = x + x^3 P(x^2). On [0, 0.791] the relative error is 4.2e-09.
inline constexpr double sin_f32[] = {
    -0x1.555544p-3, 0x1.1106dp-7, -0x1.99214ap-13,
};
/// sin(x) = x + x^3 P(x^2). On [0, 0.791] the relative error is 4.1e-18.
inline constexpr double sin_f64[] = {
    -0x1.5555555555547p-3, 0x1.111111110f5a5p-7, -0x1.a01a019bb7749p-13,
    0x1.71de3529a9c2ep-19, -0x1.ae5e291284ba7p-26, 0x1.5d813cba74e92p-33,
};
inline constexpr Table sin = {sin_f32, sin_f64};

/// cos(r) = 1 + r^2 P(r^2). On [0, 0.791] the relative error is 1.4e-10.
inline constexpr double cos_f32[] = {
    -0x1p-1, 0x1.55554ap-5, -0x1.6c0c1cp-10,
    0x1.99e22p-16,
};
/// cos(r) = 1 + r^2 P(r^2). On [0, 0.791] the relative error is 6.5e-20.
inline constexpr double cos_f64[] = {
    -0x1p-1, 0x1.555555555554ap-5, -0x1.6c16c16c14de8p-10,
    0x1.a01a019c58062p-16, -0x1.27e4f7c9106f8p-22, 0x1.1ee9bfc77c148p-29,
    -0x1.8f97bea7e0263p-37,
};
inline constexpr Table cos = {cos_f32, cos_f64};

/// tan(x) = x + x^3 P(x^2). On [0, 0.791] the relative error is 1.5e-09.
inline constexpr double tan_f32[] = {
    0x1.555562p-2, 0x1.110d1cp-3, 0x1.baf042p-5,
    0x1.5bda2ap-6, 0x1.67776ap-7, -0x1.5d8d22p-14,
    0x1.247a96p-8,
};
/// tan(x) = x + x^3 P(x^2). On [0, 0.791] the relative error is 1.6e-17.
inline constexpr double tan_f64[] = {
    0x1.55555555554d6p-2, 0x1.111111111a09ep-3, 0x1.ba1ba1b30a002p-5,
    0x1.664f49ea2c5fdp-6, 0x1.226e0b2a34fa2p-7, 0x1.d6da3573c3eb4p-9,
    0x1.7d4f34e9772p-10, 0x1.3860365c47e4ep-11, 0x1.cdc833b57ac21p-13,
    0x1.27b5c9d38178ep-13, -0x1.12169d34cab3ep-15, 0x1.8f5432b786b47p-14,
    -0x1.9268efa646d42p-15, 0x1.6a76c8f17c7f3p-16,
};
inline constexpr Table tan = {tan_f32, tan_f64};

/// asin(x) = x + x^3 P(x^2). On [0, 0.5] the relative error is 4.9e-09.
inline constexpr double asin_f32[] = {
    0x1.5555c8p-3, 0x1.330206p-4, 0x1.747b72p-5,
    0x1.8c415cp-6, 0x1.5959a6p-5,
};
/// asin(x) = x + x^3 P(x^2). On [0, 0.5] the relative error is 1.5e-17.
inline constexpr double asin_f64[] = {
    0x1.555555555539p-3, 0x1.333333336e804p-4, 0x1.6db6db427aff9p-5,
    0x1.f1c72c38b67f1p-6, 0x1.6e89f4472b8cep-6, 0x1.1c6be1372d03ep-6,
    0x1.c6fdca61bae77p-7, 0x1.8ec2c39fe241cp-7, 0x1.abd14319bcc91p-8,
    0x1.3ff363c7600aap-6, -0x1.09d1359c55857p-6, 0x1.056cc641b0bc8p-5,
};
inline constexpr Table asin = {asin_f32, asin_f64};

/// atan(x) = x + x^3 P(x^2). On [0, 1] the relative error is 1.7e-08.
inline constexpr double atan_f32[] = {
    -0x1.5554dcp-2, 0x1.9978eep-3, -0x1.230ab2p-3,
    0x1.b4dffep-4, -0x1.355464p-4, 0x1.61f8bcp-5,
    -0x1.0c262ap-6, 0x1.7ec704p-9,
};
/// atan(x) = x + x^3 P(x^2). On [0, 1] the relative error is 4.6e-18.
inline constexpr double atan_f64[] = {
    -0x1.5555555555526p-2, 0x1.99999999955bap-3, -0x1.249249237f754p-3,
    0x1.c71c717fd6e5cp-4, -0x1.745d11aefbfcbp-4, 0x1.3b1366a055d7cp-4,
    -0x1.110e5158d7f69p-4, 0x1.e1bba8b357513p-5, -0x1.ae5e7cb3a9567p-5,
    0x1.82daf8b6618eap-5, -0x1.59a4542e4443fp-5, 0x1.2c2f06962fd2ep-5,
    -0x1.e9fc1dc1bd076p-6, 0x1.683f46abf6892p-6, -0x1.c794694f2b61ep-7,
    0x1.d7bf945277bbbp-8, -0x1.7a401f21bad65p-9, 0x1.b403e054b0682p-11,
    -0x1.3f3e11ca0827p-13, 0x1.bbf9ec5790c7dp-17,
};
inline constexpr Table atan = {atan_f32, atan_f64};

/// tanh(x) = x + x^3 P(x^2). On [0, 0.625] the relative error is 4.5e-09.
inline constexpr double tanh_f32[] = {
    -0x1.555532p-2, 0x1.110704p-3, -0x1.b838ap-5,
    0x1.5211c4p-6, -0x1.758facp-8,
};
/// tanh(x) = x + x^3 P(x^2). On [0, 0.625] the relative error is 1.0e-17.
inline constexpr double tanh_f64[] = {
    -0x1.55555555554ffp-2, 0x1.111111110aca5p-3, -0x1.ba1ba1b504e17p-5,
    0x1.664f477aa65d8p-6, -0x1.226e162777ca6p-7, 0x1.d6cf2791e947fp-9,
    -0x1.7d689ecb22c1dp-10, 0x1.3365f942e4821p-11, -0x1.df54bebba3b04p-13,
    0x1.438f9decb448fp-14, -0x1.0da46f52846ebp-16,
};
inline constexpr Table tanh = {tanh_f32, tanh_f64};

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
inline constexpr Table erf = {erf_f32, erf_f64};

/// (1 + 2a) exp(a^2) erfc(a) = 1 + u P(u - 1/2), u = a / (a + 3). On [0, 0.774] the relative error is 3.8e-08.
inline constexpr double erfc_f32[] = {
    0x1.03148ep-1, -0x1.8df4dp+0, 0x1.5d3f9ap+1,
    -0x1.b0fcacp+1, 0x1.79aa74p+1, -0x1.86c38ep+0,
    -0x1.8e2564p-6, 0x1.3bac78p-1, -0x1.34f9ecp-4,
};
/// (1 + 2a) exp(a^2) erfc(a) = 1 + u P(u - 1/2), u = a / (a + 3). On [0, 0.902] the relative error is 2.9e-17.
inline constexpr double erfc_f64[] = {
    0x1.03148b5f9261dp-1, -0x1.8df4cdbd61a8ap+0, 0x1.5d40a2324c5c9p+1,
    -0x1.b0fdddbee4f9p+1, 0x1.79703b43807b9p+1, -0x1.86984b2d8d73fp+0,
    0x1.238721f68365p-7, 0x1.426c14e1087cdp-1, -0x1.2b78996c7cd6fp-2,
    -0x1.b58ab2f41f9e2p-3, 0x1.b203137aa8173p-3, 0x1.6abe7d1706692p-4,
    -0x1.17b830defaa0bp-3, -0x1.cb664dd1fdb41p-5, 0x1.69a0e8cd2af79p-4,
    0x1.9bd4cbf2a1f37p-5, -0x1.c036a93302e1p-5, -0x1.8bed80d03601p-5,
    0x1.caae7f0f0e512p-6, 0x1.3717c87dbc4d6p-5, -0x1.0d0acffe0fbb5p-7,
    -0x1.0c99e669b416dp-6,
};
inline constexpr Table erfc = {erfc_f32, erfc_f64};

/// cbrt(1 + f) = (1 + f) P(f). On [-0.293, 0.414] the relative error is 2.1e-05.
inline constexpr double cbrt_f32[] = {
    0x1.0000ccp+0, -0x1.55311p-1, 0x1.1b62d2p-1,
    -0x1.029b58p-1, 0x1.052d08p-1, -0x1.703066p-2,
};
/// cbrt(1 + f) = (1 + f) P(f). On [-0.293, 0.414] the relative error is 4.2e-10.
inline constexpr double cbrt_f64[] = {
    0x1.00000000b066ep+0, -0x1.555555c904e8ap-1, 0x1.1c71c455d3471p-1,
    -0x1.f9ad1cbc44d6dp-2, 0x1.cf8b61a78fda5p-2, -0x1.b0cc259fe9015p-2,
    0x1.989443156ae99p-2, -0x1.815acb2636fb1p-2, 0x1.7132ceb3400dp-2,
    -0x1.8c6ed2d353f06p-2, 0x1.a13368e668eep-2, -0x1.df5c774985adp-3,
};
inline constexpr Table cbrt = {cbrt_f32, cbrt_f64};

/// lgamma(2 + t) = t (t + 1) P(t). On [-1, 1] the relative error is 2.2e-08.
inline constexpr double lgamma_f32[] = {
    0x1.b0ee6p-2, -0x1.9ae64ap-4, 0x1.0e0dd6p-5,
    -0x1.95d43p-7, 0x1.472492p-8, -0x1.138f8ep-9,
    0x1.eecb5cp-11, -0x1.bd94fap-12, 0x1.131b3cp-13,
    -0x1.bcba6p-15, 0x1.470f12p-14, -0x1.432e78p-15,
};
/// lgamma(2 + t) = t (t + 1) P(t). On [-1, 1] the relative error is 3.2e-17.
inline constexpr double lgamma_f64[] = {
    0x1.b0ee6072093cep-2, -0x1.9ae6509ea10b6p-4, 0x1.0e0c9df2935fep-5,
    -0x1.95ce223a97743p-7, 0x1.47974853924c1p-8, -0x1.145121fc894eap-9,
    0x1.dfebcfa0a5d7cp-11, -0x1.a96a3e8f5aef8p-12, 0x1.7ed7300460c3p-13,
    -0x1.5c86ee30e5784p-14, 0x1.402f81f40d8bp-15, -0x1.284b4c027060fp-16,
    0x1.13db3308e85cbp-17, -0x1.027cda882b7d9p-18, 0x1.e64cf410bf9e6p-20,
    -0x1.c3c50641ffd07p-21, 0x1.a8a03e807a4dep-22, -0x1.c75cdd408bb52p-23,
    0x1.c20b52573016bp-24, -0x1.419feadef3a12p-26, 0x1.71cbe1c8af35ap-28,
    -0x1.016093bc78b76p-25, 0x1.1b959bf45ed82p-26, 0x1.06ba388fbc577p-27,
    -0x1.2fbee58324203p-28, -0x1.a4b30d32d7a28p-29, 0x1.b559d206bc049p-30,
};
inline constexpr Table lgamma = {lgamma_f32, lgamma_f64};

/// gamma(a) = sqrt(2 pi w) (a/e)^a exp(w P(w^2)), w = 1/a. On [0, 0.333] the relative error is 3.2e-09.
inline constexpr double stirling_f32[] = {
    0x1.555544p-4, -0x1.6b7022p-9, 0x1.6d91d2p-11,
};
/// gamma(a) = sqrt(2 pi w) (a/e)^a exp(w P(w^2)), w = 1/a. On [0, 0.333] the relative error is 2.9e-18.
inline constexpr double stirling_f64[] = {
    0x1.5555555555547p-4, -0x1.6c16c16bb7c49p-9, 0x1.a01a002c3e032p-11,
    -0x1.3812d80d8a85cp-11, 0x1.b926858f10afp-11, -0x1.f33078c6edb6ap-10,
    0x1.8c321b84e8ee8p-8, -0x1.705b5e5c076f7p-6, 0x1.3d74ffb88d14p-4,
    -0x1.890d2bd8ba091p-3, 0x1.e35322fcaceabp-3,
};
inline constexpr Table stirling = {stirling_f32, stirling_f64};

/// sin(pi r) = pi r exp(r^2 P(r^2)). On [0, 0.5] the relative error is 3.1e-09.
inline constexpr double log_sinc_f32[] = {
    -0x1.a51a5ap+0, -0x1.151a4ap-1, -0x1.59dc96p-2,
    -0x1.10bd68p-2, -0x1.d88c38p-4, -0x1.856624p-2,
};
/// sin(pi r) = pi r exp(r^2 P(r^2)). On [0, 0.5] the relative error is 1.4e-17.
inline constexpr double log_sinc_f64[] = {
    -0x1.a51a662530813p+0, -0x1.151322ac73d9ap-1, -0x1.5b40cb183b608p-2,
    -0x1.010b34f14ffccp-2, -0x1.9a025368e8deap-3, -0x1.5561d9843c05ep-3,
    -0x1.251326d3b531ep-3, -0x1.f6bd79e8519dfp-4, -0x1.02594319e5265p-3,
    -0x1.fcfb30c8644f4p-6, -0x1.354674735b212p-2, 0x1.44e9d049c277dp-2,
    -0x1.dd5c05c7708c1p-2,
};
inline constexpr Table log_sinc = {log_sinc_f32, log_sinc_f64};

/// exp(r) = 1 + r P(r). On [-0.347, 0.347] the relative error is 9.2e-08.
inline constexpr double fast_exp_f32[] = {
    0x1.fffff6p-1, 0x1.fffdc6p-2, 0x1.555a8p-3,
    0x1.573a1ap-5, 0x1.0f9f9ep-7,
};

/// exp2(r) - 1 = r P(r). On [-0.5, 0.5] the relative error is 4.5e-07.
inline constexpr double fast_exp2_f32[] = {
    0x1.62e42ep-1, 0x1.ebfa4ep-3, 0x1.c6b31ep-5,
    0x1.3cbe66p-7, 0x1.5d413cp-10,
};

/// log2(1 + f) = f P(f). On [-0.293, 0.414] the relative error is 1.9e-07.
inline constexpr double fast_log2_f32[] = {
    0x1.715476p+0, -0x1.715528p-1, 0x1.ec75cep-2,
    -0x1.70e13ep-2, 0x1.261a2ap-2, -0x1.fe0b56p-3,
    0x1.dde60ap-3, -0x1.27ee82p-3,
};

/// sin(x) = x + x^3 P(x^2). On [0, 1.57] the relative error is 6.3e-09.
inline constexpr double fast_sin_f32[] = {
    -0x1.55554cp-3, 0x1.110ed8p-7, -0x1.9f7056p-13,
    0x1.5dbe12p-19,
};

/// tanh(x) = x + x^3 P(x^2). On [0, 0.25] the relative error is 4.9e-07.
inline constexpr double fast_tanh_f32[] = {
    -0x1.553e5ep-2, 0x1.07b5a2p-3,
};

// Constants, as sums of ever smaller parts.

inline constexpr double ln2_f32[] = {
    0x1.62e43p-1, -0x1.05c61p-29, -0x1.950d88p-54,
};
inline constexpr double ln2_f64[] = {
    0x1.62e42fefa39efp-1, 0x1.abc9e3b39803fp-56, 0x1.7b57a079a1934p-111,
};
inline constexpr Table ln2 = {ln2_f32, ln2_f64};

inline constexpr double ln10_f32[] = {
    0x1.26bb1cp+1, -0x1.12aabap-25, -0x1.3e915ap-50,
};
inline constexpr double ln10_f64[] = {
    0x1.26bb1bbb55516p+1, -0x1.f48ad494ea3e9p-53, -0x1.9ebae3ae0260cp-107,
};
inline constexpr Table ln10 = {ln10_f32, ln10_f64};

inline constexpr double log2_e_f32[] = {
    0x1.715476p+0, 0x1.4ae0cp-26, -0x1.e8883p-52,
};
inline constexpr double log2_e_f64[] = {
    0x1.71547652b82fep+0, 0x1.777d0ffda0d24p-56, -0x1.60bb8a5442ab9p-110,
};
inline constexpr Table log2_e = {log2_e_f32, log2_e_f64};

inline constexpr double log10_2_f32[] = {
    0x1.344136p-2, -0x1.ec10cp-27, -0x1.0cee0ep-54,
};
inline constexpr double log10_2_f64[] = {
    0x1.34413509f79ffp-2, -0x1.9dc1da994fd21p-59, 0x1.22f04d5a618a8p-114,
};
inline constexpr Table log10_2 = {log10_2_f32, log10_2_f64};

inline constexpr double log10_e_f32[] = {
    0x1.bcb7b2p-2, -0x1.5b235ep-27, -0x1.cd5954p-54,
};
inline constexpr double log10_e_f64[] = {
    0x1.bcb7b1526e50ep-2, 0x1.95355baaafad3p-57, 0x1.ee191f71a3012p-112,
};
inline constexpr Table log10_e = {log10_e_f32, log10_e_f64};

inline constexpr double half_pi_f32[] = {
    0x1.921fb6p+0, -0x1.777a5cp-25, -0x1.ee59dap-50,
};
inline constexpr double half_pi_f64[] = {
    0x1.921fb54442d18p+0, 0x1.1a62633145c07p-54, -0x1.f1976b7ed8fbcp-110,
};
inline constexpr Table half_pi = {half_pi_f32, half_pi_f64};

inline constexpr double twelfth_f32[] = {
    0x1.555556p-4, -0x1.555556p-29, 0x1.555556p-54,
};
inline constexpr double twelfth_f64[] = {
    0x1.5555555555555p-4, 0x1.5555555555555p-58, 0x1.5555555555555p-112,
};
inline constexpr Table twelfth = {twelfth_f32, twelfth_f64};

inline constexpr double stirling_offset_f32[] = {
    0x1.acfe3ap-2, -0x1.e6d052p-27, -0x1.acb6b4p-52,
};
inline constexpr double stirling_offset_f64[] = {
    0x1.acfe390c97d69p-2, 0x1.3494bc9001442p-56, -0x1.b7f70c13dc1ccp-110,
};
inline constexpr Table stirling_offset = {stirling_offset_f32, stirling_offset_f64};

/// The bits of 2/pi after the point, highest first.
inline constexpr std::uint64_t two_over_pi[] = {
    0xa2f9836e4e441529, 0xfc2757d1f534ddc0, 0xdb6295993c439041,
    0xfe5163abdebbc561, 0xb7246e3a424dd2e0, 0x06492eea09d1921c,
    0xfe1deb1cb129a73e, 0xe88235f52ebb4484, 0xe99c7026b45f7e41,
    0x3991d639835339f4, 0x9c845f8bbdf9283b, 0x1ff897ffde05980f,
    0xef2f118b5a0a6d1f, 0x6d367ecf27cb09b7, 0x4f463f669e5fea2d,
    0x7527bac7ebe5f17b, 0x3d0739f78a5292ea, 0x6bfb5fb11f8d5d08,
    0x56033046fc7b6bab, 0xf0cfbc209af4361d,
};
// clang-format on

}  // namespace kiln::ir::coefficients
