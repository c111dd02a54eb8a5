#pragma once

// What all the formulas share. f32 and f64 use one formula, and differ in its numbers.

#include <cmath>
#include <limits>

#include "ir/math/coefficients.hpp"
#include "ir/math/expr.hpp"

namespace kiln::ir::math {

using coefficients::Table;

inline constexpr f64 infinity = std::numeric_limits<f64>::infinity();
inline constexpr f64 not_a_number = std::numeric_limits<f64>::quiet_NaN();

// A plain number stands for a constant of the other operand's float type.
// clang-format off
inline Expr operator+(Expr a, f64 b) { return a + a.real(b); }
inline Expr operator-(Expr a, f64 b) { return a - a.real(b); }
inline Expr operator-(f64 a, Expr b) { return b.real(a) - b; }
inline Expr operator*(Expr a, f64 b) { return a * a.real(b); }
inline Expr operator/(f64 a, Expr b) { return b.real(a) / b; }
inline Expr operator<(Expr a, f64 b) { return a < a.real(b); }
inline Expr operator>(Expr a, f64 b) { return a.real(b) < a; }
inline Expr equal(Expr a, f64 b) { return equal(a, a.real(b)); }
inline Expr fma(Expr a, Expr b, f64 c) { return fma(a, b, a.real(c)); }
inline Expr fma(Expr a, f64 b, Expr c) { return fma(a, a.real(b), c); }
inline Expr fma(Expr a, f64 b, f64 c) { return fma(a, a.real(b), a.real(c)); }
inline Expr select(Expr condition, f64 a, Expr b) { return select(condition, b.real(a), b); }
inline Expr operator^(Expr a, Expr b) { return a.apply(Op::xor_, b); }
inline Expr trunc(Expr a) { return a.apply(Op::trunc); }
// clang-format on

/// The one of two values that goes with the width of x's lanes.
template <class T>
T by_width(Expr x, T for_32, T for_64) {
  return bit_width(x.type().scalar) == 32 ? for_32 : for_64;
}

inline int fraction_bits(Expr x) {
  return by_width(x, 23, 52);
}

inline int exponent_bias(Expr x) {
  return by_width(x, 127, 1023);
}

inline f64 least_normal(Expr x) {
  return std::ldexp(1.0, 1 - exponent_bias(x));
}

inline std::span<const f64> numbers_for(Expr x, const Table& table) {
  return by_width(x, table.for_f32, table.for_f64);
}

inline Expr polynomial(Expr x, const Table& table) {
  return polynomial(x, numbers_for(x, table));
}

/// x + x^2 P(x), which keeps the relative error small near zero.
inline Expr identity_plus_tail(Expr x, const Table& tail) {
  const Expr square = x * x;
  return fma(polynomial(x, tail), square, x);
}

/// x + x^3 P(x^2).
inline Expr odd_polynomial(Expr x, Expr square, std::span<const f64> tail) {
  const Expr cube = square * x;
  return fma(polynomial(square, tail), cube, x);
}

/// A number as a sum that has not been rounded yet.
struct Sum {
  Expr head;
  Expr tail;
};

/// Exactly a + b, if a is the larger in size.
inline Sum exact_sum(Expr a, Expr b) {
  const Expr head = a + b;
  return {head, (a - head) + b};
}

/// A rounded number, as a float and in the low bits of an integer.
struct Rounded {
  Expr n;
  /// An integer whose low bits are n plus the offset that was asked for.
  Expr low_bits;
};

/// The integer nearest to `x * factor`, which must be below 2^22 in size, or 2^51 for an f64.
inline Rounded nearest_integer(Expr x, f64 factor, int offset = 0) {
  // Floats of this size are one apart, so the sum rounds to an integer and has it in its low bits.
  const f64 shifter = std::ldexp(1.5, fraction_bits(x)) + offset;
  const Expr shifted = factor == 1 ? x + shifter : fma(x, factor, shifter);
  return {shifted - shifter, shifted.bits()};
}

/// The float whose exponent field holds the low bits of an integer.
inline Expr power_of_two(Expr biased_exponent) {
  return (biased_exponent << fraction_bits(biased_exponent)).as_float();
}

/// Clamps x, and keeps a NaN.
inline Expr clamp(Expr x, f64 low, f64 high) {
  return at_most(at_least(x, low), high);
}

/// An integer with the sign bit of a float, and no other.
inline Expr sign_bit(Expr x) {
  const Expr bits = x.bits();
  return bits & x.real(-0.0).bits();
}

/// `copysign`, for a magnitude whose own sign is clear.
inline Expr with_sign_of(Expr x, Expr magnitude) {
  const Expr bits = magnitude.bits();
  return (bits | sign_bit(x)).as_float();
}

/// f(x) for an odd function, given f(|x|).
inline Expr mirrored(Expr x, Expr result) {
  const Expr bits = result.bits();
  return (bits ^ sign_bit(x)).as_float();
}

/// Negates x where an integer is odd.
inline Expr negated_if_odd(Expr x, Expr integer) {
  const Expr sign = integer << int(bit_width(integer.type().scalar) - 1);
  return (x.bits() ^ sign).as_float();
}

}  // namespace kiln::ir::math
