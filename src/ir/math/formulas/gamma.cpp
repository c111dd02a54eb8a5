// lgamma and tgamma. Both come from log|gamma(x)| as a sum of two floats, whose absolute error
// stays small enough for `tgamma` to be its exponential.

#include "ir/math/formulas.hpp"

namespace kiln::ir::math {
namespace {

/// Knuth's two-sum of the heads, which holds whichever is the larger.
Sum operator+(Sum a, Sum b) {
  const Expr head = a.head + b.head;
  const Expr from_b = head - a.head;
  const Expr lost_of_a = a.head - (head - from_b);
  const Expr lost = lost_of_a + (b.head - from_b);
  return {head, lost + a.tail + b.tail};
}

Sum choose(Expr condition, Sum a, Sum b) {
  return {select(condition, a.head, b.head), select(condition, a.tail, b.tail)};
}

/// a b + c, where c is the larger in size by so much that the product's own error is small.
Sum add_product(Expr a, Expr b, Sum c) {
  const Expr head = fma(a, b, c.head);
  return {head, fma(a, b, c.head - head) + c.tail};
}

/// log(gamma(a)) for a positive a.
///
/// From 3 on it is Stirling's (a - 1/2) (log(a) - 1) + (log(2 pi) - 1) / 2 + P(1/a^2) / a. From 1
/// to 3 it is a polynomial with the zeros at 1 and 2 as factors. Below 1, gamma(a) is
/// gamma(a + 1) / a.
Sum log_gamma_of_positive(Expr a, Sum log_a) {
  const Expr zero = a.real(0);
  const Expr weight = a - 0.5;
  Sum leading = exact_product(weight, log_a.head - 1);
  leading.tail = fma(weight, log_a.tail, leading.tail);
  const Expr w = quotient(a.real(1), a);
  const std::span<const f64> offset = numbers_for(a, coefficients::stirling_offset);
  const Sum series = add_product(w, polynomial(w * w, coefficients::stirling),
                                 {a.real(offset[0]), a.real(offset[1])});

  const Expr is_small = a < 1;
  const Expr less_one = a - 1;
  const Expr t = select(is_small, less_one, a - 2);
  const Expr zeros = t * select(is_small, a, less_one);
  const Sum near = {zeros * polynomial(t, coefficients::lgamma), zero};
  const Sum shift = choose(is_small, {-log_a.head, -log_a.tail}, {zero, zero});

  const Expr is_near = a < 3;
  const Sum first = choose(is_near, shift, leading);
  return first + choose(is_near, near, series);
}

/// log|gamma(-a)|, given log(a gamma(a)). Their gammas' product is pi / |sin(pi a)|.
Sum reflected(Expr a, Sum log_factorial) {
  const Expr r = abs(a - a.apply(Op::rint));
  const Expr square = r * r;
  const Sum log_r = long_log(r);
  const Sum log_sine = add_product(square, polynomial(square, coefficients::log_sinc), log_r);
  const Sum sum = log_sine + log_factorial;
  return {-sum.head, -sum.tail};
}

/// Whether x is 0, a negative integer or minus infinity.
Expr is_pole(Expr x) {
  const Expr is_whole = equal(x.apply(Op::floor), x);
  return x.apply(Op::le, x.real(0)) & is_whole;
}

/// log|gamma(x)|, except at a pole. If the head is infinite, the tail is NaN.
Sum log_gamma(Expr x, Branching branching) {
  const Expr a = abs(x);
  const Sum log_a = long_log(a);
  const Sum positive = log_gamma_of_positive(a, log_a);
  const Expr is_negative = x < 0;
  const std::vector<Expr> parts =
      mend_if(is_negative, {positive.head, positive.tail}, branching, [&](Builder& builder) {
        const Sum log_factorial = Sum{positive.head.in(builder), positive.tail.in(builder)} +
                                  Sum{log_a.head.in(builder), log_a.tail.in(builder)};
        const Sum negative = reflected(a.in(builder), log_factorial);
        const Sum chosen = choose(is_negative.in(builder), negative, positive);
        return std::vector{chosen.head, chosen.tail};
      });
  return {parts[0], parts[1]};
}

}  // namespace

Expr lgamma(Expr x, Branching branching) {
  const Sum sum = log_gamma(x, branching);
  const Expr rounded = sum.head + sum.tail;
  const Expr result = select(sum.head < infinity, rounded, sum.head);
  return select(is_pole(x), infinity, result);
}

Expr tgamma(Expr x, Branching branching) {
  const Expr magnitude = exp_of_sum(log_gamma(x, branching));
  const Expr at_pole = select(equal(x, 0), infinity, x.real(not_a_number));
  const Expr result = select(is_pole(x), at_pole, magnitude);

  // It has the sign of x, except above a negative even number.
  const Expr half = x.apply(Op::floor) * 0.5;
  const Expr is_above_even = equal(half.apply(Op::floor), half);
  return with_sign_of(select((x < 0) & is_above_even, 1, x), result);
}

}  // namespace kiln::ir::math
