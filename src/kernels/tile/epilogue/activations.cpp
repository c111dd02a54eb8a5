#include "kernels/tile/epilogue/activations.hpp"

#include <numbers>
#include <span>

#include "kiln/frontend/control.hpp"
#include "kiln/frontend/math.hpp"

namespace kiln::kernels {
namespace {

using Numbers = Val<TileLine>;

// Polynomials in (a - 4) / (a + 4), with the highest power first, that interpolate `erfc(a /
// sqrt(2)) / 2 * exp(a^2 / 2) * (a + 4)` at Chebyshev's nodes. The f32 fit is within 1.1e-8 up to
// an a of 15, and the f64 fit within 2e-17 up to 39.
constexpr std::array f32_fit = {-0.000125558386, 0.000188996519, 0.00156688169, -0.00352097282,
                                -0.00752540242,  0.0604061855,   -0.186523307,  0.387136683,
                                -0.607896594,    0.755285139};
constexpr std::array f64_fit = {
    -9.653425420228504e-10,  7.26954547902669e-11,   1.392402399350171e-08,
    1.457859334703646e-08,   -7.63808205349045e-08,  -1.5426320536771075e-07,
    2.6368248576407624e-07,  1.0198048518135172e-06, -6.25132104047868e-07,
    -5.918892731763236e-06,  7.150055959216099e-07,  3.5144181157760973e-05,
    -1.9078665316613576e-06, -0.0002310948183193762, 0.00013334425401904912,
    0.0016308184418903596,   -0.0034796923622425332, -0.007540188965593059,
    0.06039657489069947,     -0.18652185795969417,   0.38713740074221886,
    -0.6078966419718917,     0.7552851304157515};

bool is_f64() {
  return element_type<TileNumber>().scalar == Scalar::f64;
}

/// An activation as `max(x, 0) - shortfall(|x|)`, where `shortfall(a)` is `a` times the probability
/// of the tail beyond it. A CPU is slow where a result underflows, so the shortfall is not computed
/// from
/// `-end` down, where it rounds to 0, or from `top` up, where it vanishes beside x.
template <class Shortfall>
Numbers from_tail(const Numbers& x, f64 end, f64 top, const Shortfall& shortfall) {
  const Numbers lacking = shortfall(select((x > -end) & (x < top), abs(x), 0));
  return select(x < 0, -lacking, x - lacking);
}

/// `a / (1 + exp(-2 * half))`. It applies the square root of the exponential twice, so that nothing
/// underflows before the result does.
Numbers logistic_shortfall(const Numbers& a, const Numbers& half) {
  const Numbers root = exp(half);
  return a * root / (1 + root * root) * root;
}

}  // namespace

Numbers gelu(const Numbers& x) {
  return from_tail(x, is_f64() ? 39 : 14.5, 9, [](const Numbers& a) {
    const Numbers inverse = 1 / (a + 4);
    const Numbers place = (a - 4) * inverse;
    const auto fit = is_f64() ? std::span<const f64>(f64_fit) : std::span<const f64>(f32_fit);
    Var<TileLine> ratio = fit[0];
    for (const f64 coefficient : fit.subspan(1)) {
      ratio = ratio * place + coefficient;
    }
    // `exp` would magnify the square's rounding error, so that is computed by splitting `a`, and
    // corrected for.
    const Numbers square = a * a;
    const Numbers high = rint(a * 256) * 0x1p-8;
    const Numbers rounding = (high * high - square) + (a - high) * (a + high);
    return a * inverse * ratio * (1 - rounding * 0.5) * exp(square * -0.5);
  });
}

Val<Any<4>> gelu_of_number(const Val<Any<4>>& x) {
  const Choice<TileLine> number(element_type<Any<4>>());
  return cast<Any<4>>(gelu(cast<TileNumber>(x))[0]);
}

Numbers gelu_tanh(const Numbers& x) {
  return from_tail(x, is_f64() ? 22 : 11, 9, [](const Numbers& a) {
    const f64 slope = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
    return logistic_shortfall(a, a * (a * a * 0.044715 + 1) * (slope / -2));
  });
}

Numbers silu(const Numbers& x) {
  return from_tail(x, is_f64() ? 760 : 110, 40,
                   [](const Numbers& a) { return logistic_shortfall(a, a * -0.5); });
}

}  // namespace kiln::kernels
