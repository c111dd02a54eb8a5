#pragma once

// What vectors, matrices and complex numbers share. Nothing here is for users but the compound
// assignments.

#include "kiln/frontend/control.hpp"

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

/// A number of the host or of the device.
template <class U>
concept PlainOperand = Host<U> || OnDevice<U>;

/// A T of these fields: on the host if all of them are, and otherwise a Val.
template <Struct T, class... Fields>
auto make_struct(const Fields&... fields) {
  if constexpr (((Host<Fields> || Struct<Fields>) && ...)) {
    return T{static_cast<FieldType<T, 0>>(fields)...};
  } else {
    return Val<T>{fields...};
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

template <class U>
concept ArithmeticStruct = StructValue<std::remove_cvref_t<U>> &&
                           kiln_has_arithmetic(Is<StructOf<std::remove_cvref_t<U>>>());

}  // namespace detail

// On a Var, an element, or a struct of the host.
#define KILN_DEFINE(compound, plain)               \
  template <detail::ArithmeticStruct A, class B>   \
  void operator compound(A&& target, const B& b) { \
    const auto result = target plain b;            \
    std::forward<A>(target) = result;              \
  }
KILN_DEFINE(+=, +)
KILN_DEFINE(-=, -)
KILN_DEFINE(*=, *)
KILN_DEFINE(/=, /)
#undef KILN_DEFINE

}  // namespace kiln
