#pragma once

// Functions of blocks. Those that have the name of a function of Vals apply it to each element.

#include "kiln/frontend/blocks/block.hpp"

namespace kiln {

/// `function` of the elements of up to four operands, which broadcast. It takes a Val for each
/// block, and gives one or nothing. It may branch, loop and access memory, and the order of the
/// elements is unspecified.
template <class Function, class A, class B>
  requires detail::AnyBlock<A, B>
auto elementwise(const Function& function, const A& a, const B& b,
                 detail::Where where = detail::Where::current()) {
  return detail::map_blocks(function, false, where, a, b);
}
template <class Function, detail::IsBlock A>
auto elementwise(const Function& function, const A& a,
                 detail::Where where = detail::Where::current()) {
  return detail::map_blocks(function, false, where, a);
}
template <class Function, class A, class B, class C>
  requires detail::AnyBlock<A, B, C>
auto elementwise(const Function& function, const A& a, const B& b, const C& c,
                 detail::Where where = detail::Where::current()) {
  return detail::map_blocks(function, false, where, a, b, c);
}
template <class Function, class A, class B, class C, class D>
  requires detail::AnyBlock<A, B, C, D>
auto elementwise(const Function& function, const A& a, const B& b, const C& c, const D& d,
                 detail::Where where = detail::Where::current()) {
  return detail::map_blocks(function, false, where, a, b, c, d);
}

/// `sum + a b`, for blocks of {m, k}, {k, n} and {m, n}, with any equal axes before those.
///
/// The type of `sum` must hold those of `a` and `b` exactly. Each element is one chain of fused
/// multiply-adds along k, unless the target has matrix units for the factors' type.
template <class A, class B, class T>
Block<T> dot(const Block<A>& a, const Block<B>& b, const Block<T>& sum,
             detail::Where where = detail::Where::current()) {
  return Block<T>(detail::record::dot(a.handle(), b.handle(), sum.handle(), false, where));
}

/// The same from zero, as in `dot<f32>(a, b)`.
template <class T = void, class A, class B>
auto dot(const Block<A>& a, const Block<B>& b, detail::Where where = detail::Where::current()) {
  static_assert(!std::is_void_v<T>, "kiln: name the type of the sum, as in dot<f32>(a, b).");
  using Sum = std::conditional_t<std::is_void_v<T>, f32, T>;
  const detail::Handle zero = detail::handle_as<Sum>(0, where);
  return Block<Sum>(detail::record::dot(a.handle(), b.handle(), zero, true, where));
}

/// `a` and then `b` along an axis. Their other sides are equal.
template <class T>
Block<T> join(const Block<T>& a, const Block<T>& b, int axis,
              detail::Where where = detail::Where::current()) {
  return Block<T>(detail::record::join_blocks(a.handle(), b.handle(), axis, where));
}

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is the name of a template.
#define KILN_CONVERSION(name)                                                             \
  template <class To, class From>                                                         \
  auto name(const Block<From>& x, detail::Where where = detail::Where::current()) {       \
    return detail::map_blocks([](auto& each) { return name<To>(each); }, true, where, x); \
  }
// NOLINTEND(bugprone-macro-parentheses)
#define KILN_ON_ONE(name)                                                             \
  template <class T>                                                                  \
  auto name(const Block<T>& x, detail::Where where = detail::Where::current()) {      \
    return detail::map_blocks([](auto& each) { return name(each); }, true, where, x); \
  }
#define KILN_ON_TWO(name)                                                                      \
  template <class A, class B>                                                                  \
    requires detail::AnyBlock<A, B>                                                            \
  auto name(const A& a, const B& b, detail::Where where = detail::Where::current()) {          \
    return detail::map_blocks([](auto&... each) { return name(each...); }, true, where, a, b); \
  }
#define KILN_ON_THREE(name)                                                                       \
  template <class A, class B, class C>                                                            \
    requires detail::AnyBlock<A, B, C>                                                            \
  auto name(const A& a, const B& b, const C& c, detail::Where where = detail::Where::current()) { \
    return detail::map_blocks([](auto&... each) { return name(each...); }, true, where, a, b, c); \
  }

/// Converts each element, as the function of that name converts a Val.
/// @{
KILN_CONVERSION(cast)
KILN_CONVERSION(bit_cast)
/// @}
/// The function of that name on each element.
/// @{
KILN_ON_ONE(floor)
KILN_ON_ONE(ceil)
KILN_ON_ONE(trunc)
KILN_ON_ONE(rint)
KILN_ON_ONE(round)
KILN_ON_ONE(sqrt)
KILN_ON_ONE(rsqrt)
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
KILN_ON_ONE(ilogb)
KILN_ON_ONE(fabs)
KILN_ON_ONE(nearbyint)
KILN_ON_ONE(lround)
KILN_ON_ONE(lrint)
KILN_ON_ONE(signbit)
KILN_ON_ONE(isnan)
KILN_ON_ONE(isinf)
KILN_ON_ONE(isfinite)
KILN_ON_ONE(abs)
KILN_ON_ONE(popcount)
KILN_ON_ONE(countl_zero)
KILN_ON_ONE(countr_zero)
KILN_ON_ONE(bit_reverse)
/// @}
/// The function of that name on each element. The operands broadcast, and at least one is a block.
/// @{
KILN_ON_TWO(min)
KILN_ON_TWO(max)
KILN_ON_TWO(pow)
KILN_ON_TWO(atan2)
KILN_ON_TWO(hypot)
KILN_ON_TWO(copysign)
KILN_ON_TWO(fmod)
KILN_ON_TWO(remainder)
KILN_ON_TWO(nextafter)
KILN_ON_TWO(ldexp)
KILN_ON_TWO(scalbn)
KILN_ON_TWO(fmin)
KILN_ON_TWO(fmax)
KILN_ON_TWO(fdim)
KILN_ON_TWO(mul_hi)
KILN_ON_TWO(add_sat)
KILN_ON_TWO(sub_sat)
KILN_ON_THREE(select)
KILN_ON_THREE(clamp)
KILN_ON_THREE(fma)
KILN_ON_THREE(dp4a)
/// @}

#undef KILN_CONVERSION
#undef KILN_ON_ONE
#undef KILN_ON_TWO
#undef KILN_ON_THREE

}  // namespace kiln
