// sin, cos and tan: the magnitude is reduced by right angles, and then a polynomial takes over.

#include <numbers>

#include "ir/math/formulas.hpp"

namespace kiln::ir::math {
namespace {

/// How often the reduced angle is rounded.
enum class Rounding : u8 { twice, once };

/// Subtracts n pi/2 in three parts. The first leaves an exact difference, and so does the second
/// wherever much cancels.
Angle reduce(Expr a, Rounding rounding, Branching branching) {
  const std::span<const f64> half_pi = numbers_for(a, coefficients::half_pi);
  const auto [n, quadrant] = nearest_integer(a, 2 / std::numbers::pi);
  const Expr rough = add_multiple(n, -half_pi[0], a);
  const auto less_the_rest = [&](Expr x) {
    return fma(n, -half_pi[2], add_multiple(n, -half_pi[1], x));
  };
  Expr r = rough;
  if (rounding == Rounding::once) {
    const Expr head = rough - fma(n, half_pi[1], n * half_pi[2]);
    r = head + less_the_rest(rough - head);
  } else {
    r = less_the_rest(rough);
  }
  const int huge = a.promises().fused_fma ? by_width(a, 17, 40) : half_precision(a);
  return reduce_if_huge(a, huge, {r, quadrant}, branching);
}

Expr is_odd(Expr integer) {
  return (integer & integer.integer(1)).apply(Op::ne, integer.integer(0));
}

Expr sin_of(Angle angle) {
  const Expr r = angle.r;
  const Expr square = r * r;
  const Expr sine = odd_polynomial(r, square, numbers_for(r, coefficients::sin));
  const Expr cosine = fma(polynomial(square, coefficients::cos), square, 1);
  const Expr unsigned_result = select(is_odd(angle.quadrant), cosine, sine);
  return negated_if_odd(unsigned_result, angle.quadrant >> 1);
}

}  // namespace

Expr tan_of(Angle angle) {
  const Expr r = angle.r;
  const Expr tangent = odd_polynomial(r, r * r, numbers_for(r, coefficients::tan));
  const Expr minus_cotangent = close_quotient(r.real(-1), tangent);
  return select(is_odd(angle.quadrant), minus_cotangent, tangent);
}

Expr sin(Expr x, Branching branching) {
  return mirrored(x, sin_of(reduce(abs(x), Rounding::twice, branching)));
}

Expr cos(Expr x, Branching branching) {
  const auto [r, quadrant] = reduce(abs(x), Rounding::twice, branching);
  return sin_of({r, quadrant + quadrant.integer(1)});
}

Expr tan(Expr x, Branching branching) {
  // The reciprocal may double the error of r in ulps.
  return mirrored(x, tan_of(reduce(abs(x), Rounding::once, branching)));
}

}  // namespace kiln::ir::math
