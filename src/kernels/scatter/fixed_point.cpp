#include "kernels/scatter/fixed_point.hpp"

#include <bit>
#include <cmath>

#include "kernels/strided/floats.hpp"

namespace kiln::kernels {
namespace {

constexpr i64 negative_infinity = i64{1} << 32;

bool is_double() {
  return element_type<Working>().scalar == Scalar::f64;
}

i32 bias() {
  return is_double() ? 1023 : 127;
}

Number power_of_two(const Val<i32>& exponent) {
  return is_double() ? bit_cast<Working>(cast<i64>(exponent + bias()) << 52)
                     : bit_cast<Working>((exponent + bias()) << 23);
}

/// The power may be out of range, but its halves are not.
Number scaled(const Number& number, const Val<i32>& exponent) {
  const Val<i32> half = exponent >> 1;
  const Number partial = number * power_of_two(half);
  return partial * power_of_two(exponent - half);
}

}  // namespace

i32 FixedPoint::bits_for(Index count) {
  return 62 - i32(std::bit_width(u64(count)));
}

Val<i32> FixedPoint::top_of(const Number& term) {
  const Val<i32> field =
      is_double() ? cast<i32>(bit_cast<i64>(term) >> 52) : bit_cast<i32>(term) >> 23;
  return kiln::max(field & (2 * bias() + 1), 1);
}

FixedPoint::FixedPoint(const Val<i32>& top, const Val<i32>& bits)
    : bits_(bits), is_finite_(top <= 2 * bias()), shift_(bits - (top - bias() + 1)) {}

std::vector<Val<i64>> FixedPoint::limbs_of(const Number& term) const {
  const Number exact = select(is_finite_, scaled(term, shift_), 0);
  const Number whole = rint(exact);
  const Val<i64> infinities =
      cast<i64>(!(term < infinity)) + cast<i64>(!(term > -infinity)) * negative_infinity;
  std::vector<Val<i64>> limbs = {cast<i64>(whole) + infinities};
  if (is_double()) {
    limbs.push_back(cast<i64>(rint((exact - whole) * power_of_two(bits_))));
  }
  return limbs;
}

Number FixedPoint::added_to(const Number& first, const std::vector<Val<i64>>& limbs) const {
  const Number upper = cast<Working>(limbs[0]);
  const Number sum = is_double() ? upper + cast<Working>(limbs[1]) * power_of_two(-bits_) : upper;
  const Number total = scaled(sum, -shift_);
  // A total that overflows may still cancel with `first`.
  const Number finite =
      select(isfinite(total), first + total, (first * 0.5 + scaled(sum, -shift_ - 1)) * 2);
  const Number special = select(limbs[0] < negative_infinity, Number(infinity),
                                select(limbs[0] % negative_infinity == 0, Number(-infinity), NAN));
  return select(is_finite_, finite, first + special);
}

}  // namespace kiln::kernels
