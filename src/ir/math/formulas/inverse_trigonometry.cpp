// asin, acos, atan and atan2: each is some right angles and an odd polynomial.

#include "ir/math/formulas.hpp"

namespace kiln::ir::math {
namespace {

/// quadrants pi/2 + u + u z P(z), for 0, 1 or 2 quadrants.
Expr plus_right_angles(Expr quadrants, Expr u, Expr z, const Table& table) {
  const std::span<const f64> half_pi = numbers_for(u, coefficients::half_pi);
  const Expr head = fma(quadrants, half_pi[0], u);
  const Expr rest = quadrants * half_pi[1];
  const Expr factor = u * z;
  return head + fma(polynomial(z, table), factor, rest);
}

/// Beyond a = 1/2, acos(a) = 2 asin(sqrt(z)), where z = (1 - a) / 2. Up to there, z = a^2.
struct HalfAngle {
  Expr is_far;
  Expr z;
  /// 2 sqrt(z) where a is far, and NaN beyond 1.
  Expr chord;
};

HalfAngle halve(Expr a) {
  const Expr is_far = a > 0.5;
  const Expr square = a * a;
  return {is_far, select(is_far, fma(a, -0.5, 0.5), square), root(fma(a, -2, 2))};
}

/// A device may divide by way of the reciprocal, which this factor keeps in range.
Expr scale_for_divisor(Expr divisor) {
  const Expr is_large = divisor > 0x1p64;
  if (divisor.promises().exact_division) {
    return select(is_large, 0.25, divisor.real(1));
  }
  return select(is_large, 0x1p-64, select(divisor < 0x1p-64, 0x1p64, divisor.real(1)));
}

}  // namespace

Expr asin(Expr x) {
  const Expr a = abs(x);
  const auto [is_far, z, chord] = halve(a);
  const Expr quadrants = select(is_far, 1, x.real(0));
  return with_sign_of(
      x, plus_right_angles(quadrants, select(is_far, -chord, a), z, coefficients::asin));
}

Expr acos(Expr x) {
  const auto [is_far, z, chord] = halve(abs(x));
  const Expr quadrants = select(is_far, select(x < 0, 2, x.real(0)), x.real(1));
  const Expr far = with_sign_of(x, chord);
  return plus_right_angles(quadrants, select(is_far, far, -x), z, coefficients::asin);
}

/// Beyond 1, atan(a) = pi/2 + atan(-1 / a).
Expr atan(Expr x) {
  const Expr a = abs(x);
  const Expr is_steep = a > 1;
  const Expr u = select(is_steep, quotient(a.real(-1), a), a);
  const Expr quadrants = select(is_steep, 1, x.real(0));
  return with_sign_of(x, plus_right_angles(quadrants, u, u * u, coefficients::atan));
}

Expr atan2(Expr y, Expr x) {
  const Expr run = abs(x);
  const Expr rise = abs(y);
  const Expr is_steep = run < rise;
  const Expr large = select(is_steep, rise, run);
  const Expr scale = scale_for_divisor(large);
  const Expr divisor = large * scale;
  const Expr ratio = quotient(select(is_steep, run, rise) * scale, divisor);
  // Two zeros and two infinities have no quotient.
  const Expr diagonal = select(equal(run, 0), 0, x.real(1));
  const Expr slope = select(equal(run, rise), diagonal, ratio);

  const Expr bits = x.bits();
  const Expr is_left = bits < bits.integer(0);
  const Expr quadrants = select(is_steep, 1, select(is_left, 2, x.real(0)));
  const Expr falls = is_steep ^ is_left;
  const Expr u = select(falls, -slope, slope);
  return with_sign_of(y, plus_right_angles(quadrants, u, u * u, coefficients::atan));
}

}  // namespace kiln::ir::math
