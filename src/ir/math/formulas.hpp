#pragma once

// The definitions of the math functions, on f32 and f64, from the files in formulas/.
// Every formula keeps these rules:
//
// - No product feeds a sum except through an explicit `fma`, so contraction changes nothing.
// - A plain `fma` may round twice, and a plain quotient or root may be approximate. A step that
//   needs more comes from arithmetic.hpp.
// - A normal result needs no subnormal on the way, not even as the product inside an `fma`.
// - The bits of a NaN decide nothing but the bits of another NaN.

#include "ir/math/arithmetic.hpp"
#include "ir/math/branches.hpp"

namespace kiln::ir::math {

// algebraic.cpp
Expr round(Expr x);
Expr copysign(Expr x, Expr y);
Expr rsqrt(Expr x);
Expr cbrt(Expr x);
Expr hypot(Expr x, Expr y);

// exponentials.cpp
Expr exp(Expr x);
Expr exp2(Expr x);
Expr exp10(Expr x);
Expr expm1(Expr x);
Expr sinh(Expr x);
Expr cosh(Expr x);
Expr tanh(Expr x);
Expr erf(Expr x);
Expr erfc(Expr x);
/// A little more accurate than `exp`, so that a power which a float can hold comes out exactly.
Expr exp_of_sum(Sum x);

// logarithms.cpp
Expr log(Expr x);
Expr log2(Expr x);
Expr log10(Expr x);
Expr log1p(Expr x);
Expr asinh(Expr x);
Expr acosh(Expr x);
Expr atanh(Expr x);
Expr pow(Expr x, Expr y);

/// x = 2^n (1 + f), where 1 + f lies between sqrt(1/2) and sqrt(2).
struct Factored {
  Expr n;
  Expr f;
  /// n, as an integer.
  Expr exponent;
};

/// For a positive, normal number.
Factored factor_normal(Expr x);
/// For any positive, finite number. Of a subnormal, `exponent` is that of a scaled x.
Factored factor(Expr x);
/// Corrects a logarithm of x where x is zero, infinite or NaN.
Expr with_ends(Expr x, Expr logarithm);
/// The logarithm of a positive, finite number, with 10 bits or so beyond the type's own. `pow` and
/// `tgamma` multiply its error by several hundred.
Sum long_log(Expr a);
/// |x|^y with the sign of x^y.
Expr with_sign_of_power(Expr magnitude, Expr x, Expr y);

// trigonometry.cpp
Expr sin(Expr x, Branching branching);
Expr cos(Expr x, Branching branching);
Expr tan(Expr x, Branching branching);

/// An angle of `quadrant` right angles and r, where r is at most about pi/4 in size.
struct Angle {
  Expr r;
  /// An integer of which the two lowest bits count.
  Expr quadrant;
};

/// The tangent of a reduced angle.
Expr tan_of(Angle angle);

// huge_angles.cpp

/// Reduces the lanes of a magnitude that are finite and above 2^`exponent`. Others keep `ordinary`.
Angle reduce_if_huge(Expr a, int exponent, Angle ordinary, Branching branching);

// inverse_trigonometry.cpp
Expr asin(Expr x);
Expr acos(Expr x);
Expr atan(Expr x);
Expr atan2(Expr y, Expr x);

// gamma.cpp
Expr lgamma(Expr x, Branching branching);
Expr tgamma(Expr x, Branching branching);

// remainders.cpp
Expr fmod(Expr x, Expr y, Branching branching);
Expr remainder(Expr x, Expr y, Branching branching);

// representation.cpp
Expr logb(Expr x);
/// n is truncated, and a NaN counts as 0.
Expr ldexp(Expr x, Expr n);
/// Unlike the others, it takes narrow floats too, and steps by their own ulp.
Expr nextafter(Expr x, Expr y);

/// A number as `significand` 2^(`exponent` - `fraction_bits`), in integers as wide as it is.
struct Unpacked {
  /// Its leading bit is 2^`fraction_bits`, even for a subnormal.
  Expr significand;
  Expr exponent;
};

/// For a positive, finite number.
Unpacked unpack(Expr a);
/// x 2^n for any i32 n, rounded once.
Expr times_power_of_two(Expr x, Expr n);

}  // namespace kiln::ir::math
