#pragma once

// What vectors, matrices and complex numbers share. Nothing here is for users but `cast` and the
// compound assignments.

#include "kiln/frontend/control.hpp"
#include "kiln/frontend/functions.hpp"

/// KILN_STRUCT for a template of one type.
// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names.
#define KILN_STRUCT_TEMPLATE(Name, ...)                                                      \
  template <class T>                                                                         \
  constexpr bool kiln_has_arithmetic(::kiln::detail::Is<Name<T>>) {                          \
    return true;                                                                             \
  }                                                                                          \
  template <class T>                                                                         \
  constexpr auto kiln_field_offsets(::kiln::detail::Is<Name<T>>) {                           \
    return std::array{KILN_EACH(KILN_FIELD_OFFSET, Name<T>, __VA_ARGS__)};                   \
  }                                                                                          \
  template <class T>                                                                         \
  constexpr ::kiln::u32 kiln_field_hash(::kiln::detail::Is<Name<T>>) {                       \
    return ::kiln::detail::hash_fields({KILN_EACH(KILN_FIELD_FACTS, Name<T>, __VA_ARGS__)}); \
  }                                                                                          \
  template <class T, class Holder>                                                           \
  constexpr auto kiln_fields(::kiln::detail::Is<Name<T>>, Holder& holder) {                  \
    return ::kiln::detail::tie_after(KILN_EACH(KILN_FIELD_OF, holder, __VA_ARGS__) 0);       \
  }                                                                                          \
  template <class T, class Kind>                                                             \
  auto kiln_mirror(::kiln::detail::Is<Name<T>>, Kind) {                                      \
    struct Mirror {                                                                          \
      using KilnStruct [[maybe_unused]] = Name<T>;                                           \
      KILN_EACH(KILN_FIELD_MIRROR, Name<T>, __VA_ARGS__)                                     \
    };                                                                                       \
    return ::kiln::detail::Is<Mirror>();                                                     \
  }
// NOLINTEND(bugprone-macro-parentheses)

namespace kiln {
namespace detail {

template <class T, template <class> class Template>
inline constexpr bool is_instance = false;
template <class T, template <class> class Template>
inline constexpr bool is_instance<Template<T>, Template> = true;

/// A `Template<T>` of the host, or a Val, a Var or an element that holds one.
template <class U, template <class> class Template>
concept Instance = StructValue<U> && is_instance<StructOf<U>, Template>;

template <class U>
concept ArithmeticStruct = StructValue<std::remove_cvref_t<U>> &&
                           kiln_has_arithmetic(Is<StructOf<std::remove_cvref_t<U>>>());

/// A number of the host or of the device.
template <class U>
concept PlainOperand = Host<U> || OnDevice<U>;

template <class Number, template <class> class Template, class T>
Template<Number> with_numbers(Is<Template<T>>);

/// The struct of U, with another type of number.
template <class U, class Number>
using WithNumbers = decltype(with_numbers<Number>(Is<StructOf<U>>()));

/// B is the struct that A is, but perhaps for the type of its numbers.
template <class B, class A>
concept SameShape = ArithmeticStruct<B> && std::same_as<WithNumbers<A, int>, WithNumbers<B, int>>;

template <class U>
auto number_type() {
  if constexpr (StructValue<U>) {
    return number_type<FieldType<StructOf<U>, 0>>();
  } else if constexpr (OnDevice<U>) {
    return Is<Held<U>>();
  } else {
    return Is<U>();
  }
}

/// The struct of U that holds these fields, with the first one's type of number. It is on the host
/// if all of them are, and otherwise a Val.
template <class U, class First, class... Others>
auto make_struct(const First& first, const Others&... others) {
  using T = WithNumbers<U, typename decltype(number_type<First>())::Type>;
  if constexpr ((Host<First> || Struct<First>) && ((Host<Others> || Struct<Others>) && ...)) {
    return T{first, static_cast<First>(others)...};
  } else {
    return Val<T>{first, others...};
  }
}

template <class First, class... Others>
auto first_struct() {
  if constexpr (StructValue<First>) {
    return Is<StructOf<First>>();
  } else {
    return first_struct<Others...>();
  }
}

/// Field I of a struct, or a number itself. As on the device, a host float takes the type of a
/// field that is a float.
template <class Field, std::size_t I, class U>
decltype(auto) field_or_number(const U& value) {
  if constexpr (StructValue<U>) {
    return field_of<I>(value);
  } else if constexpr (std::floating_point<U> && std::floating_point<Field>) {
    return Field(value);
  } else {
    return (value);
  }
}

/// The struct of what `function` gives for each field of the operands, of which some may be
/// numbers.
template <class Function, class... Operands>
auto zip_fields(const Function& function, const Operands&... operands) {
  using T = typename decltype(first_struct<Operands...>())::Type;
  const auto one = [&]<std::size_t I>(std::integral_constant<std::size_t, I>) {
    return function(field_or_number<FieldType<T, I>, I>(operands)...);
  };
  return [&]<std::size_t... I>(std::index_sequence<I...>) {
    return make_struct<T>(one(std::integral_constant<std::size_t, I>())...);
  }(EachField<T>());
}

/// Converts each number: as `cast` does if `Explicit`, and otherwise as an assignment does.
template <class To, bool Explicit, class U>
auto convert_numbers(const U& value, Where where) {
  if constexpr (StructValue<U>) {
    return zip_fields(
        [&](const auto& field) { return convert_numbers<To, Explicit>(field, where); }, value);
  } else if constexpr (Host<U>) {
    return static_cast<To>(value);
  } else if constexpr (Explicit) {
    return cast<To>(value, where);
  } else {
    return Val<To>(value, where);
  }
}

}  // namespace detail

/// The vector, matrix or complex number with each of its numbers cast.
template <class To, class U>
  requires detail::ArithmeticStruct<U>
auto cast(const U& value, detail::Where where = detail::Where::current()) {
  static_assert(detail::Number<To>, "kiln: name the type of the parts, as in cast<f32>(vector).");
  return detail::convert_numbers<To, true>(value, where);
}

/// The same. It is a better match than the `cast` of one number.
template <class To, class From>
  requires detail::ArithmeticStruct<From>
auto cast(const Val<From>& value, detail::Where where = detail::Where::current()) {
  static_assert(detail::Number<To>, "kiln: name the type of the parts, as in cast<f32>(vector).");
  return detail::convert_numbers<To, true>(value, where);
}

#define KILN_DEFINE(compound, plain)                                                             \
  template <detail::ArithmeticStruct A, class B>                                                 \
  void operator compound(A&& target, const B& b) {                                               \
    using Number = typename decltype(detail::number_type<std::remove_cvref_t<A>>())::Type;       \
    const auto result = detail::convert_numbers<Number, false>(target plain b, detail::Where()); \
    std::forward<A>(target) = result;                                                            \
  }
/// On a vector, matrix or complex number that is a Var, an element, or a struct of the host.
/// @{
KILN_DEFINE(+=, +)
KILN_DEFINE(-=, -)
KILN_DEFINE(*=, *)
KILN_DEFINE(/=, /)
/// @}
#undef KILN_DEFINE

}  // namespace kiln
