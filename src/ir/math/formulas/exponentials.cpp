// The exponentials, and the functions that are made of them.

#include <numbers>

#include "ir/math/formulas.hpp"

namespace kiln::ir::math {
namespace {

/// `exp` rounds to 0 at the lower limit and to infinity at the upper one.
Expr clamp_for_exp(Expr x) {
  return clamp(x, by_width(x, -105, -746), by_width(x, 89, 710));
}

/// Below this, x^2 is lost beside x.
f64 negligible(Expr x) {
  return std::ldexp(0.25, -fraction_bits(x));
}

/// x = n log(2) + r, for the nearest integer n.
struct Reduction {
  Expr n;
  /// Exact except that log(2) is rounded. Adding `n * minus_ln2_rest` corrects that.
  Expr r;
  /// An integer whose low bits are n plus the offset that was asked for.
  Expr exponent;
};

Reduction reduce_by_ln2(Expr x, int offset) {
  const auto [n, exponent] = nearest_integer(x, std::numbers::log2e, offset);
  return {n, add_multiple(n, -std::numbers::ln2, x), exponent};
}

f64 minus_ln2_rest(Expr x) {
  return -numbers_for(x, coefficients::ln2)[1];
}

Expr exp_near_zero(Expr r) {
  return fma(fma(polynomial(r, coefficients::exp), r, 1), r, 1);
}

/// expm1(r) - r + rest, where `rest` is what the caller's own r lacks.
Expr expm1_tail(Expr r, Expr rest) {
  const Expr square = r * r;
  return fma(polynomial(r, coefficients::exp), square, rest);
}

/// x 2^n, given n plus twice the bias.
Expr scaled(Expr x, Expr exponent) {
  // 2^n may be out of range, but its halves are not. The last product overflows or underflows.
  const Expr half = exponent >> 1;
  const Expr partial = x * power_of_two(half);
  return partial * power_of_two(exponent - half);
}

/// The terms of P(x) with even powers (0) or odd ones (1), as a polynomial in x^2.
Expr alternate_terms(Expr square, const Table& table, size_t parity) {
  const std::span<const f64> all = numbers_for(square, table);
  std::vector<f64> some;
  for (size_t power = parity; power < all.size(); power += 2) {
    some.push_back(all[power]);
  }
  return polynomial(square, some);
}

/// With a = n log(2) + r, exp(+-a) / 4 = 2^(+-n-2) (cosh(r) +- sinh(r)): no division is needed.
/// The quarter keeps 2^n in range for as long as the results are.
struct Hyperbolic {
  /// 2^(n-2).
  Expr rising;
  /// 2^(-n-2), or another number that is lost beside `rising`.
  Expr falling;
  Sum sinh_r;
  /// cosh(r) = 1 + square * even.
  Expr square;
  Expr even;
};

Hyperbolic reduce_hyperbolic(Expr a) {
  const Expr clamped = at_most(a, by_width(a, 89.5, 710.5));
  const auto [n, rough, exponent] = reduce_by_ln2(clamped, exponent_bias(a) - 2);
  const Expr rising = power_of_two(exponent);
  const Expr capped = at_most(rising, 0x1p60).bits();
  const Expr quarter = a.real(0.25).bits();
  const Expr falling = ((quarter + quarter) - capped).as_float();

  const Expr rest = n * minus_ln2_rest(a);
  const Expr r = fma(n, minus_ln2_rest(a), rough);
  const Expr square = r * r;
  const Expr cube = square * r;
  const Expr odd = fma(alternate_terms(square, coefficients::exp, 1), cube, rest);
  return {rising, falling, {rough, odd}, square, alternate_terms(square, coefficients::exp, 0)};
}

}  // namespace

/// exp(x) = 2^n exp(r).
Expr exp(Expr x) {
  const auto [n, rough, exponent] = reduce_by_ln2(clamp_for_exp(x), 2 * exponent_bias(x));
  return scaled(exp_near_zero(fma(n, minus_ln2_rest(x), rough)), exponent);
}

Expr exp_of_sum(Sum x) {
  const Expr clamped = clamp_for_exp(x.head);
  const Expr tail = select(equal(clamped, x.head), x.tail, clamped.real(0));
  const auto [n, rough, exponent] = reduce_by_ln2(clamped, 2 * exponent_bias(clamped));
  const Expr rest = fma(n, minus_ln2_rest(n), tail);
  const Expr higher = expm1_tail(rough + rest, rest);
  const Sum linear = exact_sum(n.real(1), rough);
  return scaled(linear.head + (linear.tail + higher), exponent);
}

Expr exp2(Expr x) {
  const int bias = exponent_bias(x);
  const Expr clamped = clamp(x, -bias - fraction_bits(x) - 1, bias + 1);
  const auto [n, exponent] = nearest_integer(clamped, 1, 2 * bias);
  const Expr r = clamped - n;
  return scaled(fma(polynomial(r, coefficients::exp2), r, 1), exponent);
}

Expr exp10(Expr x) {
  const std::span<const f64> ln10 = numbers_for(x, coefficients::ln10);
  const Sum product = exact_product(x, x.real(ln10[0]));
  return exp_of_sum({product.head, fma(x, ln10[1], product.tail)});
}

/// expm1(x) = (2^n - 1) + 2^n expm1(r). It is summed at half its size, where 2^n is in range.
Expr expm1(Expr x) {
  const Expr clamped = clamp(x, by_width(x, -18, -38), by_width(x, 89, 710));
  const auto [n, rough, exponent] = reduce_by_ln2(clamped, exponent_bias(x) - 1);
  const Expr rest = n * minus_ln2_rest(x);
  const Expr higher = expm1_tail(fma(n, minus_ln2_rest(x), rough), rest);
  const Expr scale = power_of_two(exponent);
  const Expr result = fma(scale, higher, fma(scale, rough, scale - 0.5)) * 2;
  return select(abs(x) < negligible(x), x, result);
}

Expr sinh(Expr x) {
  const Expr a = abs(x);
  const Hyperbolic h = reduce_hyperbolic(a);
  const Expr sum = h.rising + h.falling;
  const Expr difference = h.rising - h.falling;
  const Expr head = fma(sum, h.sinh_r.head, difference);
  const Expr half = head + fma(sum, h.sinh_r.tail, difference * (h.square * h.even));
  const Expr result = half * with_sign_of(x, x.real(2));
  return select(a < negligible(x), x, result);
}

Expr cosh(Expr x) {
  const Hyperbolic h = reduce_hyperbolic(abs(x));
  const Expr sinh_r = h.sinh_r.head + h.sinh_r.tail;
  const Expr lower = fma(h.falling, fma(h.square, h.even, -sinh_r), h.falling);
  return (fma(h.rising, fma(h.square, h.even, sinh_r), lower) + h.rising) * 2;
}

/// tanh(a) = 1 - 2 / (exp(2 a) + 1), or a polynomial where that would cancel.
Expr tanh(Expr x) {
  const Expr a = at_most(abs(x), by_width(x, 10, 20));
  // The error of a rounded log(2) grows with n, but its weight in the result falls faster.
  const Reduction twice = reduce_by_ln2(a * 2, exponent_bias(x));
  const Expr scale = power_of_two(twice.exponent);
  const Expr far = 1 - quotient(x.real(2), fma(exp_near_zero(twice.r), scale, 1));
  const Expr near = odd_polynomial(a, a * a, numbers_for(x, coefficients::tanh));
  return with_sign_of(x, select(a < 0.625, near, far));
}

/// erf(|x|) = 1 - exp(y) = (1 - 2^n) - 2^n expm1(r), where y = log(erfc(|x|)).
///
/// y is smooth enough for one polynomial, and near zero n is 0, so nothing cancels.
Expr erf(Expr x) {
  // It rounds to 1 here, where its fit ends.
  const Expr a = at_most(abs(x), by_width(x, 4, 6));
  const Expr tail = polynomial(a, coefficients::erf);
  // Near the subnormals, a split `fma` may flush its product, which is an eighth of the result.
  const Expr logarithm = x.promises().fused_fma ? fma(tail, a, -a) : (tail - 1) * a;
  const Reduction y = reduce_by_ln2(logarithm, exponent_bias(x));
  const Expr expm1_r = identity_plus_tail(y.r, coefficients::exp);
  const Expr scale = power_of_two(y.exponent);
  const Expr head = 1 - scale;
  return with_sign_of(x, fma(-scale, expm1_r, head));
}

/// erfc(a) = exp(-a^2) g / (1 + 2 a), where g stays between 1 and 1.3. erfc(-a) = 2 - erfc(a).
Expr erfc(Expr x) {
  // It rounds to 0 here, where its fit ends.
  const Expr a = at_most(abs(x), by_width(x, 10.25, 27.5));
  const Expr u = quotient(a, a + 3);
  const Expr g_less_one = polynomial(u - 0.5, coefficients::erfc) * u;
  const Expr gaussian = exp_of_sum(exact_product(-a, a));
  const Expr numerator = fma(gaussian, g_less_one, gaussian);
  const Expr result = quotient(numerator, fma(a, 2, 1));
  const Expr complement = 2 - result;
  return select(x < 0, complement, result);
}

}  // namespace kiln::ir::math
