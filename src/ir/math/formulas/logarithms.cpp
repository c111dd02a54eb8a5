// The logarithms, and the functions that are made of them.

#include <numbers>
#include <optional>

#include "ir/math/formulas.hpp"

namespace kiln::ir::math {
namespace {

using std::numbers::ln2;

/// Like `with_ends`, and gives NaN where x is negative.
Expr with_special_values(Expr x, Expr logarithm) {
  const Expr result = with_ends(x, logarithm);
  return select(x < 0, not_a_number, result);
}

/// log(1 + f) times a constant, as `f * constant[0]` and the rest, which this returns.
Expr scaled_log_tail(Expr f, std::span<const f64> constant) {
  const Expr ratio = polynomial(f, coefficients::log) * f;
  return fma(ratio, constant[0], constant[1]) * f;
}

/// log(x) + `doublings` log(2), for a positive, normal and finite head.
Expr log_of_sum(Sum x, std::optional<Expr> doublings = {}) {
  const auto [n, f, exponent] = factor_normal(x.head);
  // The tail adds tail / head, which is near tail 2^-n (1 - f), and nothing for a large n.
  const Expr capped = exponent.apply(Op::min, exponent.integer(64));
  const Expr scaled = x.tail * power_of_two(exponent.integer(exponent_bias(f)) - capped);
  const Expr correction = fma(-scaled, f, scaled);
  const Expr square = f * f;
  const Expr log_m = f + fma(polynomial(f, coefficients::log), square, correction);
  return fma(doublings ? n + *doublings : n, ln2, log_m);
}

/// 1 + x, which is exact until x is so large that the 1 no longer matters.
Sum one_plus(Expr x) {
  const Expr head = x + 1;
  return {head, x - (head - 1)};
}

/// Whether `asinh` and `acosh` are computed as log(2 a). The limit is below where a^2 overflows.
Expr is_large(Expr a) {
  return a > std::ldexp(16.0, fraction_bits(a));
}

}  // namespace

Factored factor_normal(Expr x) {
  const int shift = fraction_bits(x);
  const Expr bits = x.bits();
  const Expr exponent = (bits - x.real(std::numbers::sqrt2 / 2).bits()) >> shift;
  const Expr m = (bits - (exponent << shift)).as_float();
  // Through i32, because x86 converts no i64 lanes before AVX-512.
  return {exponent.cast(Scalar::i32).cast(x.type().scalar), m - 1, exponent};
}

Factored factor(Expr x) {
  const int shift = fraction_bits(x);
  const Expr subnormal = x < least_normal(x);
  Factored parts = factor_normal(select(subnormal, x * std::ldexp(1.0, shift), x));
  parts.n = select(subnormal, parts.n - shift, parts.n);
  return parts;
}

Expr with_ends(Expr x, Expr logarithm) {
  const Expr result = select(x < infinity, logarithm, x);
  return select(equal(x, 0), -infinity, result);
}

/// log(1 + f) = 2 atanh(s/2) = s + s^3/12 + s^5 P(s^2), where s = f / (1 + f/2).
Sum long_log(Expr a) {
  const auto [n, f, exponent] = factor(a);
  const Expr half_f = f * 0.5;
  const Expr inverse = quotient(f.real(1), fma(f, 0.5, 1));
  const Expr s = f * inverse;
  const Expr minus_s = -s;
  // The remainder makes up for the error of the quotient.
  const Expr s_rest = cancelling_fma(minus_s, half_f, fma(s, -1, f)) * inverse;

  const Sum square = exact_product(s, s);
  const Sum cube = exact_product(square.head, s);
  const Expr cube_rest = fma(square.tail, s, cube.tail);
  const std::span<const f64> twelfth = numbers_for(a, coefficients::twelfth);
  const Expr head = fma(cube.head, twelfth[0], s);
  Expr tail = cancelling_fma(cube.head, a.real(twelfth[0]), fma(head, -1, s));
  tail = fma(cube_rest, twelfth[0], tail);
  // The slope in s is 1 / (1 - s^2/4).
  tail = fma(s_rest, fma(fma(square.head, 0.0625, 0.25), square.head, 1), tail);
  const Expr higher = fma(polynomial(square.head, coefficients::pow), square.head, twelfth[1]);
  tail = fma(higher, cube.head, tail);

  const Expr total = fma(n, ln2, head);
  const Expr lost = add_multiple(n, ln2, -total) + head;
  return exact_sum(total, fma(n, numbers_for(a, coefficients::ln2)[1], lost + tail));
}

/// log(x) = n log(2) + log(1 + f).
Expr log(Expr x) {
  const Factored parts = factor(x);
  return with_special_values(x, fma(parts.n, ln2, identity_plus_tail(parts.f, coefficients::log)));
}

Expr log2(Expr x) {
  const Factored parts = factor(x);
  const std::span<const f64> log2_e = numbers_for(x, coefficients::log2_e);
  return with_special_values(x,
                             parts.n + fma(parts.f, log2_e[0], scaled_log_tail(parts.f, log2_e)));
}

Expr log10(Expr x) {
  const Factored parts = factor(x);
  const std::span<const f64> log10_e = numbers_for(x, coefficients::log10_e);
  const std::span<const f64> log10_2 = numbers_for(x, coefficients::log10_2);
  const Expr tail = fma(parts.n, log10_2[1], scaled_log_tail(parts.f, log10_e));
  return with_special_values(x, fma(parts.n, log10_2[0], fma(parts.f, log10_e[0], tail)));
}

Expr log1p(Expr x) {
  Expr result = log_of_sum(one_plus(x));
  result = select(x < infinity, result, x);
  result = select(equal(x, 0), x, result);
  result = select(equal(x, -1), -infinity, result);
  return select(x < -1, not_a_number, result);
}

/// asinh(a) = log(a + sqrt(a^2 + 1)), and the root less 1 is a^2 / (sqrt(a^2 + 1) + 1).
Expr asinh(Expr x) {
  const Expr a = abs(x);
  const Expr ratio = quotient(a, root(fma(a, a, 1)) + 1);
  const Expr large = is_large(a);
  const Sum sum = one_plus(select(large, a, fma(a, ratio, a)));
  const Expr result = log_of_sum(sum, select(large, 1, a.real(0)));
  return with_sign_of(x, select(a < infinity, result, a));
}

/// acosh(x) = log(x + sqrt(x^2 - 1)).
Expr acosh(Expr x) {
  const Expr large = is_large(x);
  const Expr radicand = select(large, 0, cancelling_fma(x, x, x.real(-1)));
  const Expr radical = root(radicand);
  Sum sum = exact_sum(x, radical);
  // Near 1 the result is mostly the root, so a step of Newton's method refines an approximate one.
  // Negating its bits gives 1 / (2 root) to an eighth, which is enough.
  const Expr slope = (x.real(1).bits() + x.real(0.5).bits() - radical.bits()).as_float();
  sum.tail = fma(cancelling_fma(-radical, radical, radicand), slope, sum.tail);
  Expr result = log_of_sum(sum, select(large, 1, x.real(0)));
  result = select(x < infinity, result, x);
  return select(x < 1, not_a_number, result);
}

/// atanh(a) = log(1 + 2 a + 2 a^2 / (1 - a)) / 2.
Expr atanh(Expr x) {
  const Expr a = abs(x);
  const Expr twice = a + a;
  const Expr inside = log_of_sum(one_plus(fma(twice, quotient(a, 1 - a), twice))) * 0.5;
  const Expr outside = select(equal(a, 1), infinity, x.real(not_a_number));
  return with_sign_of(x, select(a < 1, inside, outside));
}

Expr with_sign_of_power(Expr magnitude, Expr x, Expr y) {
  const Expr is_odd = equal(abs(fma(trunc(y * 0.5), -2, y)), 1);
  return select(is_odd, with_sign_of(x, magnitude), magnitude);
}

/// |x|^y = exp(y log|x|). The product is infinite, as it should be, at most of the special values.
Expr pow(Expr x, Expr y) {
  const Expr a = abs(x);
  const Sum log_a = long_log(a);
  const Sum product = exact_product(y, with_ends(a, log_a.head));
  const Expr magnitude = exp_of_sum({product.head, fma(y, log_a.tail, product.tail)});
  Expr result = with_sign_of_power(magnitude, x, y);

  const Expr is_fraction = trunc(y).apply(Op::ne, y);
  const Expr is_negative = x < 0;
  const Expr is_finite = a < infinity;
  result = select(is_fraction & is_negative & is_finite, not_a_number, result);

  // These are 1 even where the product is NaN: x^0, 1^y, and -1 to an infinite power.
  const Expr base = select(equal(abs(y), infinity), a, x);
  const Expr base_is_one = equal(base, 1);
  return select(base_is_one | equal(y, 0), 1, result);
}

}  // namespace kiln::ir::math
