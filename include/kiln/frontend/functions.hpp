#pragma once

// Conversions, arithmetic and lines. docs/semantics.md says exactly what each gives.
// All of them work lane by lane on lines.

#include "kiln/frontend/values.hpp"

namespace kiln {

namespace detail {

/// The op of that name, with every operand converted to T.
template <class T, class Result = T, class... Values>
Val<Result> call(std::string_view name, Where where, const Values&... values) {
  return Val<Result>(record::op(name, {handle_as<T>(values, where)...}, pattern<Result>(), where));
}

template <class T, class... Values>
Val<T> call_on_floats(std::string_view name, Where where, const Values&... values) {
  static_assert(Floating<T>, "kiln: this function needs f32 or f64. Convert with cast<T>.");
  return call<T>(name, where, values...);
}

/// `To` in the shape of `From`, unless it names a shape of its own.
template <class To, class From>
using CastTo = std::conditional_t<IsLine<To>, To, Like<To, From>>;

template <class... Values>
concept AnyOnDevice = (MeantForDevice<Values> || ...);

}  // namespace detail

/// Converts a value. Integers wrap; floats truncate and saturate to integers, and NaN gives 0.
template <class To, class From>
auto cast(const Val<From>& value, detail::Where where = detail::Where::current()) {
  return detail::call<From, detail::CastTo<To, From>>("cast", where, value);
}

/// A host number as a device value. It must fit.
template <class To, detail::Host From>
Val<To> cast(From value, detail::Where where = detail::Where::current()) {
  return Val<To>(detail::handle_as<To>(value, where));
}

/// The same bits as another type of the same size.
template <class To, class From>
auto bit_cast(const Val<From>& value, detail::Where where = detail::Where::current()) {
  static_assert(detail::Marked<To> || detail::Marked<From> ||
                    sizeof(detail::LaneOf<To>) == sizeof(detail::LaneOf<From>),
                "kiln: bit_cast needs two types of the same size.");
  return detail::call<From, detail::CastTo<To, From>>("bit_cast", where, value);
}

/// The lesser. A NaN operand is ignored, and -0 is below +0.
template <class A, class B>
  requires detail::AnyOnDevice<A, B>
auto min(const A& a, const B& b, detail::Where where = detail::Where::current()) {
  return detail::call<detail::Common<A, B>>("min", where, a, b);
}

/// The greater. A NaN operand is ignored, and -0 is below +0.
template <class A, class B>
  requires detail::AnyOnDevice<A, B>
auto max(const A& a, const B& b, detail::Where where = detail::Where::current()) {
  return detail::call<detail::Common<A, B>>("max", where, a, b);
}

/// The magnitude. That of a signed type's least value wraps to itself.
template <class T>
Val<T> abs(const Val<T>& x, detail::Where where = detail::Where::current()) {
  return detail::call<T>("abs", where, x);
}

/// `a * b + c` with one rounding, on every device.
template <class A, class B, class C>
  requires detail::AnyOnDevice<A, B, C>
auto fma(const A& a, const B& b, const C& c, detail::Where where = detail::Where::current()) {
  return detail::call_on_floats<detail::Common<A, B, C>>("fma", where, a, b, c);
}

/// The square root, correctly rounded.
template <class T>
Val<T> sqrt(const Val<T>& x, detail::Where where = detail::Where::current()) {
  return detail::call_on_floats<T>("sqrt", where, x);
}

/// The reciprocal of the square root.
template <class T>
Val<T> rsqrt(const Val<T>& x, detail::Where where = detail::Where::current()) {
  return detail::call_on_floats<T>("rsqrt", where, x);
}

/// e to the power of x.
template <class T>
Val<T> exp(const Val<T>& x, detail::Where where = detail::Where::current()) {
  return detail::call_on_floats<T>("exp", where, x);
}

/// The natural logarithm.
template <class T>
Val<T> log(const Val<T>& x, detail::Where where = detail::Where::current()) {
  return detail::call_on_floats<T>("log", where, x);
}

/// The error function.
template <class T>
Val<T> erf(const Val<T>& x, detail::Where where = detail::Where::current()) {
  return detail::call_on_floats<T>("erf", where, x);
}

/// The number of lanes of T in the kernel being recorded: 1 unless T is a line.
template <class T>
int line_width(detail::Where where = detail::Where::current()) {
  return detail::record::resolve(detail::pattern<T>(), where).width;
}

/// A line of 2, 4, 8 or 16 values.
template <class... Values>
  requires detail::AnyOnDevice<Values...>
auto make_line(const Values&... lanes) {
  using Lane = detail::Common<Values...>;
  return detail::call<Lane, Line<Lane, int(sizeof...(Values))>>("make_line", {}, lanes...);
}

/// A line with one lane replaced.
template <class T, int Width>
Val<Line<T, Width>> with_lane(const Val<Line<T, Width>>& line, int lane,
                              std::type_identity_t<detail::Given<T>> value) {
  using Whole = Line<T, Width>;
  return Val<Whole>(detail::record::with_lane(detail::handle_as<Whole>(line, value.where), lane,
                                              value.handle, value.where));
}

}  // namespace kiln
