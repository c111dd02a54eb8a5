// fmod and remainder, which are exact.
//
// A small quotient is rounded to an integer, and that multiple is subtracted. Otherwise the work is
// done on the significands, as integers: the dividend's is multiplied by a power of two, modulo the
// divisor's. The power comes from repeated squaring, so no loop is needed however large it is.

#include "ir/math/formulas.hpp"

namespace kiln::ir::math {
namespace {

/// Products modulo a significand m, by Barrett's method, in signed words as wide as the float.
class Modulus {
 public:
  Modulus(Expr m, Scalar type)
      : m_(m), spare_bits_(by_width(m, 8, 11)), reciprocal_(reciprocal_of(type)) {}

  /// A number that is congruent to a b, and below 0.7 m in size. |a| <= m and |b| <= 2 m.
  Expr product(Expr a, Expr b) const {
    const Expr scaled = a << (spare_bits_ - 2);
    const Expr high = scaled.apply(Op::mul_hi, b << (spare_bits_ - 2));
    // a b / m in fixed point, within 3/16 before it is truncated.
    const Expr ratio = high.apply(Op::mul_hi, reciprocal_);
    const int point = spare_bits_ - 7;
    const Expr nearest = (ratio + m_.integer(Wide{1} << (point - 1))) >> point;
    // Both products wrap, and their difference fits.
    const Expr multiple = nearest * m_;
    return a * b - multiple;
  }

 private:
  /// 2^(2 precision + spare bits - 3) / m, within about 1.
  Expr reciprocal_of(Scalar type) const {
    const Scalar word = m_.type().scalar;
    const Expr real = m_.cast(type);
    const Expr inverse = quotient(real.real(1), real);
    const Expr rough = (inverse * std::ldexp(4.0, 2 * fraction_bits(m_))).cast(word);
    // 2^(2 precision) wraps to 0, so this is the remainder of that division.
    const Expr rest = (-(rough * m_)).cast(type);
    const int extra_bits = spare_bits_ - 3;
    const Expr correction = (rest * inverse * std::ldexp(1.0, extra_bits)).cast(word);
    return (rough << extra_bits) + correction;
  }

  Expr m_;
  /// The bits of a word that a significand leaves free.
  int spare_bits_;
  Expr reciprocal_;
};

/// a mod b, for any finite a >= b > 0.
Expr long_modulo(Expr a, Expr b) {
  const Scalar type = a.type().scalar;
  const Unpacked dividend = unpack(a);
  const Unpacked divisor = unpack(b);
  const Modulus modulus(divisor.significand, type);

  // The gap is at most 276, or 2097 for f64, so its leading bits give a power below the modulus.
  const Expr gap = dividend.exponent - divisor.exponent;
  const int squarings = by_width(a, 4, 6);
  Expr power = gap.integer(1).apply(Op::shl, gap >> squarings);
  for (int bit = squarings - 1; bit >= 0; --bit) {
    power = modulus.product(power, power.apply(Op::shl, (gap >> bit) & gap.integer(1)));
  }

  const Expr r = modulus.product(power, dividend.significand);
  const Expr raised = r + divisor.significand;
  const Expr units = select(r < r.integer(0), raised, r).cast(type);
  const Expr exponent = divisor.exponent - gap.integer(fraction_bits(a));
  return times_power_of_two(units, exponent.cast(Scalar::i32));
}

/// a mod b, for magnitudes. It is NaN if a is infinite or b is 0.
Expr modulo(Expr a, Expr b, Branching branching) {
  const Promises promises = a.promises();
  const Expr n = quotient(a, b).apply(Op::rint);
  const Expr r = cancelling_fma(-n, b, a);
  const Expr raised = r + b;
  const Expr ordinary = select(r < 0, raised, r);

  // Up to here, even a rough quotient is within 1 of the true one, and the product is exact.
  const int most_bits = promises.fused_fma ? fraction_bits(a) - 3 : half_precision(a) - 1;
  const f64 extreme = std::ldexp(1.0, exponent_bias(a) - 2 * fraction_bits(a));
  Expr is_long = n > std::ldexp(1.0, most_bits);
  // With a tiny divisor, r may be a subnormal that is flushed.
  is_long = is_long | (b < 1 / extreme);
  if (!promises.fused_fma || !promises.exact_division) {
    // With a huge one, a split product may overflow, and a rough quotient may be 0.
    is_long = is_long | (b > extreme);
  }
  const Expr result = mend_if(is_long, {ordinary}, branching, [&](Builder& builder) {
    const Expr dividend = a.in(builder);
    const Expr divisor = b.in(builder);
    const Expr is_finite = dividend < infinity;
    const Expr applies = (divisor > 0) & is_finite & is_long;
    return std::vector{select(applies, long_modulo(dividend, divisor), ordinary)};
  })[0];
  return select(a < b, a, result);
}

}  // namespace

Expr fmod(Expr x, Expr y, Branching branching) {
  const Expr a = abs(x);
  return with_sign_of(x, modulo(a, abs(y), branching));
}

/// The remainder by twice the divisor tells whether the quotient is odd, which settles a tie.
Expr remainder(Expr x, Expr y, Branching branching) {
  const Expr a = abs(x);
  const Expr b = abs(y);
  const Expr by_twice = modulo(a, b + b, branching);
  const Expr is_odd = b.apply(Op::le, by_twice);
  const Expr r = select(is_odd, by_twice - b, by_twice);

  const Expr doubled = r + r;
  const Expr is_odd_tie = equal(doubled, b) & is_odd;
  const Expr rounds_up = (b < doubled) | is_odd_tie;
  return mirrored(x, select(rounds_up, r - b, r));
}

}  // namespace kiln::ir::math
