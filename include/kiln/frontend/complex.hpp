#pragma once

// Complex numbers. An operation gives a Val if an operand is on the device, and otherwise computes
// on the host.

#include <cmath>

#include "kiln/frontend/math.hpp"
#include "kiln/frontend/struct_templates.hpp"

namespace kiln {

/// It lies in memory as `std::complex<T>` does. Products and quotients use the plain formulas, so
/// an infinite part may give NaN.
template <class T>
struct Complex {
  friend bool operator==(const Complex&, const Complex&) = default;
  /// The real and the imaginary part.
  T re, im;
};
/// For Kiln's own templates.
KILN_STRUCT_TEMPLATE(Complex, re, im)

namespace detail {

template <class U>
concept ComplexValue = Instance<U, Complex>;

/// Two complex numbers, or a complex and a real one.
template <class A, class B>
concept ComplexOperands = (ComplexValue<A> && (SameShape<B, A> || PlainOperand<B>)) ||
                          (PlainOperand<A> && ComplexValue<B>);

}  // namespace detail

/// The conjugate.
template <detail::ComplexValue Z>
auto conj(const Z& z) {
  return detail::make_struct<Z>(+z.re, -z.im);
}

/// The square of the magnitude.
template <detail::ComplexValue Z>
auto norm(const Z& z) {
  return z.re * z.re + z.im * z.im;
}

/// The magnitude, without overflow on the way.
template <detail::ComplexValue Z>
auto abs(const Z& z) {
  using std::hypot;
  return hypot(z.re, z.im);
}

/// The same. It is a better match than the `abs` of a real number.
template <class T>
Val<T> abs(const Val<Complex<T>>& z, detail::Where where = detail::Where::current()) {
  return kiln::hypot(z.re, z.im, where);
}

/// The angle, from -π to π.
template <detail::ComplexValue Z>
auto arg(const Z& z) {
  using std::atan2;
  return atan2(z.im, z.re);
}

/// The number of that magnitude and angle.
template <class Radius, class T>
Val<Complex<T>> polar(const Radius& radius, const Val<T>& angle) {
  return {radius * cos(angle), radius * sin(angle)};
}

/// Negates both parts.
template <detail::ComplexValue Z>
auto operator-(const Z& z) {
  return detail::make_struct<Z>(-z.re, -z.im);
}

/// The sum. One operand may be real.
template <class A, class B>
  requires detail::ComplexOperands<A, B>
auto operator+(const A& a, const B& b) {
  if constexpr (detail::PlainOperand<A>) {
    return b + a;
  } else if constexpr (detail::PlainOperand<B>) {
    using T = detail::StructOf<A>;
    return detail::make_struct<T>(a.re + detail::field_or_number<detail::FieldType<T, 0>, 0>(b),
                                  a.im);
  } else {
    return detail::make_struct<A>(a.re + b.re, a.im + b.im);
  }
}

/// The difference. One operand may be real.
template <class A, class B>
  requires detail::ComplexOperands<A, B>
auto operator-(const A& a, const B& b) {
  if constexpr (detail::PlainOperand<B>) {
    using T = detail::StructOf<A>;
    return detail::make_struct<T>(a.re - detail::field_or_number<detail::FieldType<T, 0>, 0>(b),
                                  a.im);
  } else {
    return a + -b;
  }
}

/// The product. One operand may be real.
template <class A, class B>
  requires detail::ComplexOperands<A, B>
auto operator*(const A& a, const B& b) {
  if constexpr (detail::PlainOperand<A> || detail::PlainOperand<B>) {
    return detail::zip_fields([](const auto& p, const auto& q) { return p * q; }, a, b);
  } else {
    return detail::make_struct<A>(a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re);
  }
}

/// A complex divisor is first scaled to magnitude 1, so that its square cannot overflow.
template <class A, class B>
  requires detail::ComplexOperands<A, B>
auto operator/(const A& a, const B& b) {
  if constexpr (detail::PlainOperand<B>) {
    return detail::zip_fields([](const auto& p, const auto& q) { return p / q; }, a, b);
  } else {
    const auto size = abs(b);
    return a * conj(b / size) / size;
  }
}

}  // namespace kiln
