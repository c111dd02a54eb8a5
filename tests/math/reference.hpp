#pragma once

// The true values of the math functions, from MPFR, and the distance from them.

#include <cmath>
#include <random>
#include <vector>

#include "ir/op.hpp"

namespace test {

using namespace kiln;

/// It has at least 11 bits more than an f64, and a far wider range.
using Exact = long double;

/// Of a math function, `div` or `sqrt`. Special values are those of C's Annex F.
///
/// `logb`, `ldexp` and `nextafter` come from the C library, and the last two depend on the type.
Exact true_value(ir::Op op, Scalar type, f64 x, f64 y);

/// The spacing of an f32 or an f64 at this size.
Exact ulp(Scalar type, Exact size);

/// In ulps of the true value. It is infinite unless every sign is right, and every true NaN, zero
/// or infinity is matched. An overflow counts as the power of two after the largest number.
f64 ulp_error(Scalar type, f64 found, Exact exact);

/// The numbers m 2^exponent, with m of up to `digits` bits, that lie nearer to a multiple of pi/2
/// than any with a smaller m.
std::vector<f64> nearest_to_right_angles(int exponent, int digits);

/// The same numbers on every run and every host.
class Random {
 public:
  u64 bits() { return engine_(); }
  f64 between(f64 low, f64 high) { return low + (high - low) * 0x1p-64 * f64(bits()); }
  /// 2^low to 2^high, evenly in the exponent.
  f64 size(f64 low, f64 high) { return std::exp2(between(low, high)); }
  f64 sign() { return bits() % 2 == 0 ? 1 : -1; }

 private:
  std::mt19937_64 engine_{1};  // NOLINT(bugprone-random-generator-seed)
};

}  // namespace test
