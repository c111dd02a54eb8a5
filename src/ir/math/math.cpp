// The definitions of the math functions. f32 and f64 share each formula, and differ in a Format.
//
// No product here feeds a sum except through an explicit `fma`, so contraction changes nothing.

#include "ir/math/math.hpp"

#include <cmath>
#include <limits>
#include <numbers>

#include "ir/math/coefficients.hpp"
#include "ir/math/expr.hpp"
#include "ir/rewrite.hpp"

namespace kiln::ir {
namespace {

using Limits = std::numeric_limits<f64>;
using std::numbers::ln2;

/// What the formulas need to know of a float type.
struct Format {
  int fraction_bits;
  int bias;
  /// What is left of log(2) after rounding it to this type.
  f64 ln2_rest;
  /// `exp` rounds to 0 at the first and to infinity at the second.
  f64 exp_lowest;
  f64 exp_highest;
  /// `erf` rounds to 1 here, where its fit ends.
  f64 erf_highest;
  std::span<const f64> exp;
  std::span<const f64> log;
  std::span<const f64> erf;
};

constexpr Format single_format = {
    .fraction_bits = 23,
    .bias = 127,
    .ln2_rest = ln2 - f64(f32(ln2)),
    .exp_lowest = -105,
    .exp_highest = 89,
    .erf_highest = 4,
    .exp = coefficients::exp_f32,
    .log = coefficients::log_f32,
    .erf = coefficients::erf_f32,
};

constexpr Format double_format = {
    .fraction_bits = 52,
    .bias = 1023,
    .ln2_rest = 0x1.abc9e3b39803fp-56,
    .exp_lowest = -746,
    .exp_highest = 710,
    .erf_highest = 6,
    .exp = coefficients::exp_f64,
    .log = coefficients::log_f64,
    .erf = coefficients::erf_f64,
};

/// x = n log(2) + r, for the nearest integer n.
struct Reduction {
  Expr n;
  /// Leaves out `n * ln2_rest`.
  Expr r;
  /// An integer whose low bits are n plus the offset that was asked for.
  Expr exponent;
};

Reduction reduce_by_ln2(Expr x, int offset, const Format& format) {
  // Floats of this size are one apart, so the sum rounds to an integer and has it in its low bits.
  const Expr shifter = x.real(std::ldexp(1.5, format.fraction_bits) + offset);
  const Expr shifted = fma(x, x.real(std::numbers::log2e), shifter);
  const Expr n = shifted - shifter;
  return {n, fma(n, x.real(-ln2), x), shifted.bits()};
}

/// The float whose exponent field holds the low bits of an integer.
Expr power_of_two(Expr biased_exponent, const Format& format) {
  return (biased_exponent << format.fraction_bits).as_float();
}

/// x + x^2 P(x), which keeps the relative error small near zero.
Expr identity_plus_tail(Expr x, std::span<const f64> tail) {
  const Expr square = x * x;
  return fma(polynomial(x, tail), square, x);
}

Expr expand_rsqrt(Expr x, const Format& /*format*/) {
  return x.real(1) / sqrt(x);
}

/// exp(x) = 2^n exp(r).
Expr expand_exp(Expr x, const Format& format) {
  const Expr one = x.real(1);
  const Expr clamped = at_most(at_least(x, format.exp_lowest), format.exp_highest);
  const auto [n, rough, exponent] = reduce_by_ln2(clamped, 2 * format.bias, format);
  const Expr r = fma(n, x.real(-format.ln2_rest), rough);
  const Expr exp_r = fma(fma(polynomial(r, format.exp), r, one), r, one);
  // 2^n may be out of range, but its halves are not. The last product overflows or underflows.
  const Expr half = exponent >> 1;
  const Expr partial = exp_r * power_of_two(half, format);
  return partial * power_of_two(exponent - half, format);
}

/// log(x) = n log(2) + log(m), where x = 2^n m and m lies between sqrt(1/2) and sqrt(2).
Expr expand_log(Expr x, const Format& format) {
  const int shift = format.fraction_bits;
  const Expr subnormal = x < x.real(std::ldexp(1.0, 1 - format.bias));
  const Expr bits = select(subnormal, x * x.real(std::ldexp(1.0, shift)), x).bits();
  const Expr exponent = (bits - x.real(std::numbers::sqrt2 / 2).bits()) >> shift;
  const Expr m = (bits - (exponent << shift)).as_float();
  // Through i32, because x86 converts no i64 lanes before AVX-512.
  const Expr scaled_n = exponent.cast(Scalar::i32).cast(x.type().scalar);
  const Expr n = select(subnormal, scaled_n - x.real(shift), scaled_n);

  Expr result = fma(n, x.real(ln2), identity_plus_tail(m - x.real(1), format.log));
  result = select(x < x.real(Limits::infinity()), result, x);
  result = select(x < x.real(0), x.real(Limits::quiet_NaN()), result);
  return select(equal(x, x.real(0)), x.real(-Limits::infinity()), result);
}

/// erf(|x|) = 1 - exp(y) = (1 - 2^n) - 2^n expm1(r), where y = log(erfc(|x|)).
///
/// y is smooth enough for one polynomial, and near zero n is 0, so nothing cancels.
Expr expand_erf(Expr x, const Format& format) {
  const Expr a = at_most(abs(x), format.erf_highest);
  const Expr tail = polynomial(a, format.erf);
  const Reduction y = reduce_by_ln2(fma(tail, a, -a), format.bias, format);
  const Expr expm1_r = identity_plus_tail(y.r, format.exp);
  const Expr scale = power_of_two(y.exponent, format);
  const Expr head = x.real(1) - scale;
  const Expr magnitude = fma(-scale, expm1_r, head).bits();
  const Expr bits = x.bits();
  return (magnitude | (bits & x.real(-0.0).bits())).as_float();
}

struct Expansion {
  Op op;
  Expr (*expand)(Expr, const Format&);
};

constexpr Expansion expansions[] = {
    {Op::rsqrt, expand_rsqrt},
    {Op::exp, expand_exp},
    {Op::log, expand_log},
    {Op::erf, expand_erf},
};

}  // namespace

void expand_math(Function& kernel) {
  rewrite(kernel, [](Builder& builder, Inst& inst) -> Edit {
    for (const auto& [op, expand] : expansions) {
      if (op == inst.op) {
        const Expr x(builder, inst.operands[0]);
        return expand(x, x.type().scalar == Scalar::f32 ? single_format : double_format).value();
      }
    }
    return {};
  });
}

}  // namespace kiln::ir
