#include "kernels/reductions/scaled.hpp"

#include "kernels/strided/floats.hpp"

namespace kiln::kernels {
namespace {

constexpr f64 step = 0x1p32;
/// Large terms are scaled down by this many steps, so that no count of them can overflow a sum.
constexpr int steps_of_sum = 2;
constexpr f64 sum_factor = step * step;

using Terms = std::function<Scaled(const Val<Index>&)>;

Val<bool> can_be_scaled(const Number& number) {
  return isfinite(number) & (number != 0);
}

/// Multiplies the mantissa by `step` while `direction(mantissa, steps)` is 1, and divides it while
/// that is -1. The exponent compensates.
template <class Direction>
Scaled shifted(const Scaled& number, const Direction& direction) {
  Var<Working> mantissa = number.mantissa;
  Var<Working> steps = number.steps;
  while_([&] { return can_be_scaled(mantissa) & (direction(mantissa, steps) != 0); },
         [&] {
           const Number sign = direction(mantissa, steps);
           mantissa *= select(sign > 0, Number(step), 1 / step);
           steps -= sign;
         });
  return {mantissa, steps};
}

/// The same number with a mantissa from 2^-16 to 2^16, so that two can be multiplied.
Scaled normalized(const Scaled& number) {
  return shifted(number, [](const Number& mantissa, const Number& /*steps*/) {
    return cast<Working>(abs(mantissa) < 0x1p-16) - cast<Working>(abs(mantissa) > 0x1p16);
  });
}

/// Sums the terms scaled down. Small terms, which that could make subnormal, are summed apart.
Scaled add(const Val<Index>& count, const Terms& term) {
  CompensatedSum<> large;
  CompensatedSum<> small;
  for (const auto position : range(count)) {
    const Scaled next = term(position);
    const Val<bool> is_plain = next.steps == 0;
    if_(is_plain & (abs(next.mantissa) < 1), [&] { small.add(next.mantissa); }).else_([&] {
      large.add(select(is_plain, next.mantissa * (1 / sum_factor), next.mantissa));
    });
    if_(isnan(large.total), [&] { break_(position); });
  }
  const Number plain = large.total * sum_factor + small.total;
  return {select(isfinite(plain), plain, large.total),
          select(isfinite(plain), Number(0), steps_of_sum)};
}

Scaled multiply(const Val<Index>& count, const Terms& term) {
  Var<Working> mantissa = 1;
  Var<Working> steps = 0;
  for (const auto position : range(count)) {
    const Scaled next = normalized(term(position));
    const Scaled product = normalized({mantissa * next.mantissa, steps + next.steps});
    mantissa = product.mantissa;
    steps = product.steps;
  }
  return {mantissa, steps};
}

}  // namespace

Val<bool> stayed_in_range(Operator::Kind kind, const Number& result) {
  const f64 least = by_precision(std::numeric_limits<f32>::min(), std::numeric_limits<f64>::min());
  return kind == Operator::sum ? isfinite(result) : isfinite(result) & (abs(result) >= least);
}

Scaled combine_scaled(Operator::Kind kind, const Val<Index>& count, const Terms& term) {
  return kind == Operator::sum ? add(count, term) : multiply(count, term);
}

Number value_of(const Scaled& number) {
  const auto towards_none = [](const Number& /*mantissa*/, const Number& steps) {
    return clamp(steps, -1, 1);
  };
  return shifted(number, towards_none).mantissa;
}

Number mean_of(const Scaled& sum, const Number& count) {
  const Number mean = sum.mantissa / count;
  return select(sum.steps == 0, mean, unscaled_mean(mean, sum_factor));
}

}  // namespace kiln::kernels
