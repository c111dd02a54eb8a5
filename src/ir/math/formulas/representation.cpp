// The functions that read or change the fields of a float. All are exact.

#include "ir/math/formulas.hpp"
#include "kiln/core/narrow_floats.hpp"

namespace kiln::ir::math {

Unpacked unpack(Expr a) {
  const int shift = fraction_bits(a);
  const Expr subnormal = a < least_normal(a);
  const Expr bits = select(subnormal, a * std::ldexp(1.0, shift), a).bits();
  const Expr bias =
      select(subnormal, bits.integer(exponent_bias(a) + shift), bits.integer(exponent_bias(a)));
  const Wide hidden_bit = Wide{1} << shift;
  const Expr significand = (bits & bits.integer(hidden_bit - 1)) | bits.integer(hidden_bit);
  return {significand, (bits >> shift) - bias};
}

/// Three normal powers of two span the whole range. The most extreme comes last, so a product that
/// is rounded before then is followed by one that leaves 0 or infinity anyway.
Expr times_power_of_two(Expr x, Expr n) {
  const int bias = exponent_bias(x);
  const Scalar word = integer_type(bit_width(x.type().scalar), true);
  const auto normal_part = [&](Expr exponent) {
    return exponent.apply(Op::max, n.integer(1 - bias)).apply(Op::min, n.integer(bias));
  };
  const Expr last = normal_part(n);
  const Expr rest = n - last;
  const Expr middle = normal_part(rest);
  const Expr first = normal_part(rest - middle);
  for (const Expr& part : {first, middle, last}) {
    x = x * power_of_two((part + n.integer(bias)).cast(word));
  }
  return x;
}

Expr logb(Expr x) {
  const Expr a = abs(x);
  return with_ends(a, unpack(a).exponent.cast(Scalar::i32).cast(x.type().scalar));
}

Expr ldexp(Expr x, Expr n) {
  // The cast truncates, saturates, and takes a NaN for 0.
  return times_power_of_two(x, n.cast(Scalar::i32));
}

/// The floats of one sign are in the order of their bits.
Expr nextafter(Expr x, Expr y) {
  const Scalar type = x.type().scalar;
  const Scalar compared = is_narrow(type) ? Scalar::f32 : type;
  const Expr from = x.cast(compared);
  const Expr to = y.cast(compared);
  const Expr rises = from < to;
  const Expr moves = rises | (to < from);

  const Wide ulp = Wide{1} << detail::format_of(type).padding;
  const Expr bits = x.bits();
  const Expr shrinks = rises ^ (from > 0);
  const Expr neighbour = bits + select(shrinks, bits.integer(-ulp), bits.integer(ulp));
  const Expr least = sign_bit(y) | bits.integer(ulp);
  const Expr moved = select(equal(from, 0), least, neighbour).bit_cast(type);
  const Expr unmoved = select(equal(from, to), y, x.real(not_a_number));
  return select(moves, moved, unmoved);
}

}  // namespace kiln::ir::math
