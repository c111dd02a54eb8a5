// The functions of signs and roots, and `round`.

#include "ir/math/formulas.hpp"

namespace kiln::ir::math {

Expr round(Expr x) {
  // Adding exactly 1/2 would round the float just below 1/2 up to 1.
  const f64 almost_half = 0.5 - std::ldexp(0.25, -fraction_bits(x));
  return trunc(x + with_sign_of(x, x.real(almost_half)));
}

Expr copysign(Expr x, Expr y) {
  const Expr bits = x.bits();
  const Expr magnitude = bits & bits.integer(highest(bits.type().scalar));
  return (magnitude | sign_bit(y)).as_float();
}

Expr rsqrt(Expr x) {
  const Expr first = 1 / sqrt(x);
  Expr y = first;
  for (int step = 0; step < newton_steps(x); ++step) {
    const Expr error = fma(x * y, y, -1);
    // The error is NaN where x is 0 or infinite.
    const Expr mended = fma(y * -0.5, error, y);
    y = select(abs(error) < 1, mended, first);
  }
  return y;
}

/// cbrt(2^(3 k) z) = 2^k cbrt(z). A polynomial gives more than half of the bits, and a step of
/// Newton's method the rest.
Expr cbrt(Expr x) {
  constexpr f64 cbrt_of_4 = 1.5874010519681994;
  const Expr a = abs(x);
  const Factored parts = factor(a);
  const auto [k, exponent] = nearest_integer(parts.n, 1.0 / 3, exponent_bias(x));
  // z = 2^j (1 + f), where j is -1, 0 or 1.
  const Expr j = fma(k, -3, parts.n);
  const Expr is_halved = j < 0;
  const Expr is_doubled = j > 0;
  const auto to_the_j = [&](f64 base) {
    return select(is_halved, 1 / base, select(is_doubled, base, x.real(1)));
  };
  const Expr m = parts.f + 1;
  const Expr z = m * to_the_j(2);
  const Expr unscaled = polynomial(parts.f, coefficients::cbrt);
  const Expr inverse_square = unscaled * to_the_j(1 / cbrt_of_4);

  const Expr y = z * inverse_square;
  const Sum square = exact_product(y, y);
  const Expr minus_y = -y;
  const Expr residual = fma(square.tail, minus_y, cancelling_fma(square.head, minus_y, z));
  const Expr refined = fma(residual, inverse_square * (1.0 / 3), y);
  const Expr result = with_sign_of(x, refined * power_of_two(exponent));
  const Expr is_finite = a < infinity;
  return select((a > 0) & is_finite, result, x);
}

Expr hypot(Expr x, Expr y) {
  const Expr a = abs(x);
  const Expr b = abs(y);
  const Expr swapped = a < b;
  const Expr large = select(swapped, b, a);
  const Expr small = select(swapped, a, b);

  // The exponent field without its two lowest bits, so that both scales are normal numbers.
  const int shift = fraction_bits(x);
  const Wide top = 2 * Wide{exponent_bias(x)} - 2;
  const Expr bits = large.bits();
  const Expr exponent = bits & bits.integer(top << shift);
  const Expr scale = (bits.integer((top + 1) << shift) - exponent).as_float();
  const Expr unscale = (exponent | bits.integer(Wide{1} << shift)).as_float();

  const Expr u = large * scale;
  const Expr v = small * scale;
  const Expr length = root(fma(u, u, v * v)) * unscale;
  // An infinity wins over a NaN.
  const Expr a_is_infinite = equal(a, infinity);
  return select(a_is_infinite | equal(b, infinity), infinity, length);
}

}  // namespace kiln::ir::math
