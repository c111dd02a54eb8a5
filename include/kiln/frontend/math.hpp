#pragma once

// Functions of floats, lane by lane. docs/math.md has their errors. On a float narrower than f32,
// each is the f32 function, rounded.

#include <limits>

#include "kiln/frontend/control.hpp"
#include "kiln/frontend/functions.hpp"

namespace kiln {
namespace detail {

template <class T, class... Values>
Val<T> compute_on_floats(std::string_view name, Where where, const Values&... values) {
  static_assert(bool{Floating<T>}, "kiln: this function needs floats. Convert with cast<T>.");
  return compute<T>(name, where, values...);
}

}  // namespace detail

/// `a * b + c` with one rounding. A Vulkan device without Feature::fused_fma may round twice.
template <class A, class B, class C>
  requires detail::AnyOnDevice<A, B, C>
auto fma(const A& a, const B& b, const C& c, detail::Where where = detail::Where::current()) {
  return detail::compute_on_floats<detail::Common<A, B, C>>("fma", where, a, b, c);
}

#define KILN_ON_ONE(name)                                                        \
  template <class T>                                                             \
  Val<T> name(const Val<T>& x, detail::Where where = detail::Where::current()) { \
    return detail::compute_on_floats<T>(#name, where, x);                        \
  }
#define KILN_ON_TWO(name)                                                             \
  template <class A, class B>                                                         \
    requires detail::AnyOnDevice<A, B>                                                \
  auto name(const A& a, const B& b, detail::Where where = detail::Where::current()) { \
    return detail::compute_on_floats<detail::Common<A, B>>(#name, where, a, b);       \
  }

/// The greatest whole number that is not above x.
KILN_ON_ONE(floor)
/// The least whole number that is not below x.
KILN_ON_ONE(ceil)
/// The whole number next to x, toward zero.
KILN_ON_ONE(trunc)
/// The nearest whole number; of two, the even one.
KILN_ON_ONE(rint)
/// The nearest whole number; of two, the one further from zero.
KILN_ON_ONE(round)
/// The square root, correctly rounded.
KILN_ON_ONE(sqrt)
/// The reciprocal of the square root.
KILN_ON_ONE(rsqrt)

/// The function of that name in C's math library. Angles are in radians.
/// @{
KILN_ON_ONE(exp)
KILN_ON_ONE(exp2)
KILN_ON_ONE(expm1)
KILN_ON_ONE(log)
KILN_ON_ONE(log2)
KILN_ON_ONE(log10)
KILN_ON_ONE(log1p)
KILN_ON_ONE(sin)
KILN_ON_ONE(cos)
KILN_ON_ONE(tan)
KILN_ON_ONE(asin)
KILN_ON_ONE(acos)
KILN_ON_ONE(atan)
KILN_ON_ONE(sinh)
KILN_ON_ONE(cosh)
KILN_ON_ONE(tanh)
KILN_ON_ONE(asinh)
KILN_ON_ONE(acosh)
KILN_ON_ONE(atanh)
KILN_ON_ONE(erf)
KILN_ON_ONE(erfc)
KILN_ON_ONE(exp10)
KILN_ON_ONE(cbrt)
KILN_ON_ONE(lgamma)
KILN_ON_ONE(tgamma)
KILN_ON_ONE(logb)
/// @}
/// The same for the functions of two floats.
/// @{
KILN_ON_TWO(pow)
KILN_ON_TWO(atan2)
KILN_ON_TWO(hypot)
KILN_ON_TWO(copysign)
KILN_ON_TWO(fmod)
KILN_ON_TWO(remainder)
KILN_ON_TWO(nextafter)
/// @}

#undef KILN_ON_ONE
#undef KILN_ON_TWO

/// `abs`, on floats.
template <class T>
Val<T> fabs(const Val<T>& x, detail::Where where = detail::Where::current()) {
  return detail::compute_on_floats<T>("abs", where, x);
}

/// `min`, on floats.
template <class A, class B>
  requires detail::AnyOnDevice<A, B>
auto fmin(const A& a, const B& b, detail::Where where = detail::Where::current()) {
  return detail::compute_on_floats<detail::Common<A, B>>("min", where, a, b);
}

/// `max`, on floats.
template <class A, class B>
  requires detail::AnyOnDevice<A, B>
auto fmax(const A& a, const B& b, detail::Where where = detail::Where::current()) {
  return detail::compute_on_floats<detail::Common<A, B>>("max", where, a, b);
}

/// `a - b` if that is positive or a NaN, and otherwise 0.
template <class A, class B>
  requires detail::AnyOnDevice<A, B>
auto fdim(const A& a, const B& b, detail::Where where = detail::Where::current()) {
  using T = detail::Common<A, B>;
  const Val<T> difference = detail::compute_on_floats<T>("sub", where, a, b);
  return select(detail::call<T, detail::Like<bool, T>>("le", where, a, b), 0, difference, where);
}

/// Another name for `rint`.
template <class T>
Val<T> nearbyint(const Val<T>& x, detail::Where where = detail::Where::current()) {
  return rint(x, where);
}

/// `round`, as an i64. It saturates, and a NaN gives 0.
template <class T>
auto lround(const Val<T>& x, detail::Where where = detail::Where::current()) {
  return cast<i64>(round(x, where), where);
}

/// `rint`, as an i64. It saturates, and a NaN gives 0.
template <class T>
auto lrint(const Val<T>& x, detail::Where where = detail::Where::current()) {
  return cast<i64>(rint(x, where), where);
}

/// Whether the sign bit is set, as it is in -0.
template <class T>
auto signbit(const Val<T>& x, detail::Where where = detail::Where::current()) {
  return detail::call<T, detail::Like<bool, T>>("lt", where, copysign(1, x, where), 0);
}

/// Whether x is a NaN.
template <class T>
auto isnan(const Val<T>& x, detail::Where where = detail::Where::current()) {
  const Val<T> magnitude = detail::compute_on_floats<T>("abs", where, x);
  return detail::call<T, detail::Like<bool, T>>("ne", where, magnitude, magnitude);
}

/// Whether x is an infinity.
template <class T>
auto isinf(const Val<T>& x, detail::Where where = detail::Where::current()) {
  return detail::call<T, detail::Like<bool, T>>("eq", where,
                                                detail::compute_on_floats<T>("abs", where, x),
                                                std::numeric_limits<f32>::infinity());
}

/// Whether x is neither a NaN nor an infinity.
template <class T>
auto isfinite(const Val<T>& x, detail::Where where = detail::Where::current()) {
  return detail::call<T, detail::Like<bool, T>>("lt", where,
                                                detail::compute_on_floats<T>("abs", where, x),
                                                std::numeric_limits<f32>::infinity());
}

/// x times 2 to the power of an integer, rounded once.
template <class T, class Exponent>
  requires(detail::Host<Exponent> || detail::OnDevice<Exponent>)
Val<T> ldexp(const Val<T>& x, const Exponent& exponent,
             detail::Where where = detail::Where::current()) {
  static_assert(bool{detail::Floating<T>},
                "kiln: this function needs floats. Convert with cast<T>.");
  static_assert(bool{detail::Integer<detail::TermType<Exponent>>},
                "kiln: an exponent is an integer.");
  // A narrow float could not hold the exponent.
  const auto in = [&]<class Wide>(detail::Is<Wide>) {
    const auto scaled = detail::call<detail::Like<Wide, T>>("ldexp", where, cast<Wide>(x, where),
                                                            cast<Wide>(exponent, where));
    return Val<T>(cast<detail::LaneOf<T>>(scaled, where));
  };
  return element_type<T>(where).scalar == Scalar::f64 ? in(detail::Is<f64>())
                                                      : in(detail::Is<f32>());
}

/// The same for a float of the host.
template <std::floating_point T, detail::OnDevice Exponent>
auto ldexp(T x, const Exponent& exponent, detail::Where where = detail::Where::current()) {
  return ldexp(Val<detail::Like<T, detail::Held<Exponent>>>(x, where), exponent, where);
}

/// Another name for `ldexp`.
template <class T, class Exponent>
  requires(detail::Host<Exponent> || detail::OnDevice<Exponent>)
Val<T> scalbn(const Val<T>& x, const Exponent& exponent,
              detail::Where where = detail::Where::current()) {
  return ldexp(x, exponent, where);
}

/// `logb`, as an i32. Of 0 and NaN it is the least i32, and of an infinity the greatest.
template <class T>
auto ilogb(const Val<T>& x, detail::Where where = detail::Where::current()) {
  return select(isnan(x, where), std::numeric_limits<i32>::min(), cast<i32>(logb(x, where), where),
                where);
}

/// The pair of a fraction, from 0.5 up to 1 in size, and an i32, for which `ldexp` gives x. For 0,
/// an infinity or a NaN they are x and 0.
template <class T>
auto frexp(const Val<T>& x, detail::Where where = detail::Where::current()) {
  const Val<T> power = logb(x, where);
  const auto exponent = select(isfinite(power, where), cast<i32>(power, where) + 1, 0, where);
  return std::pair(ldexp(x, -exponent, where), exponent);
}

/// The pair of the fraction and the whole part of x, each with its sign.
template <class T>
auto modf(const Val<T>& x, detail::Where where = detail::Where::current()) {
  const Val<T> whole = trunc(x, where);
  const Val<T> rest = select(isinf(x, where), 0, detail::call<T>("sub", where, x, whole), where);
  return std::pair(copysign(rest, x, where), whole);
}

}  // namespace kiln
