#pragma once

// Parameters that are made of others: an aggregate of parameters, or a Val of a struct. The library
// sees only their fields, and its messages count each field as an argument.

#include "kiln/frontend/parameters.hpp"

namespace kiln::detail {

template <class Param>
concept Group = requires { Passed<Param>::infos; };

template <class Item, std::size_t Size>
constexpr void append(Item*& next, const std::array<Item, Size>& items) {
  for (const Item& item : items) {
    *next++ = item;
  }
}

/// A list of parameters in which each aggregate is replaced by its fields.
template <class... Params>
struct Flattened {
  template <class Param>
  static constexpr auto infos_of() {
    if constexpr (Group<Param>) {
      return Passed<Param>::infos;
    } else {
      return std::array{Passed<Param>::info};
    }
  }

  static constexpr auto infos = [] {
    std::array<ParamInfo, (infos_of<Params>().size() + ... + 0)> all;
    [[maybe_unused]] ParamInfo* next = all.data();
    (append(next, infos_of<Params>()), ...);
    return all;
  }();

  Flattened(const Taken<Params>&... given) {
    [[maybe_unused]] Argument* next = arguments.data();
    (append(next, arguments_of<Params>(given)), ...);
  }

  /// Calls `function` with the parameters of the kernel being recorded, from `position` on.
  template <class Function>
  static auto call(const Function& function, [[maybe_unused]] std::size_t position) {
    const std::array<std::size_t, sizeof...(Params)> starts = {
        std::exchange(position, position + infos_of<Params>().size())...};
    return [&]<std::size_t... I>(std::index_sequence<I...>) {
      return function(Passed<Params>::make(starts[I])...);
    }(std::index_sequence_for<Params...>());
  }

  std::array<Argument, infos.size()> arguments;

 private:
  template <class Param>
  static auto arguments_of(const Passed<Param>& passed) {
    if constexpr (Group<Param>) {
      return passed.arguments;
    } else {
      return std::array<Argument, 1>{passed};
    }
  }
};

template <class Whole, class... Parts>
struct PassedParts : Flattened<Parts...> {
  using Flattened<Parts...>::Flattened;

  static Whole make(std::size_t position) {
    return Flattened<Parts...>::call([](const Parts&... parts) { return Whole{parts...}; },
                                     position);
  }
};

inline constexpr std::size_t max_parts = 12;

/// The number of an aggregate's fields; 0 if it has none, or too many.
template <class Whole, std::size_t Most = max_parts>
constexpr std::size_t part_count() {
  if constexpr (Most == 0 || takes_fields<Whole>(std::make_index_sequence<Most>())) {
    return Most;
  } else {
    return part_count<Whole, Most - 1>();
  }
}

template <class Whole, class... Parts>
Is<PassedParts<Whole, Parts...>> passed_parts(const Parts&...) {
  return {};
}

template <class Whole>
auto take_apart(const Whole& whole) {
#define KILN_CASE(count, ...)                     \
  if constexpr (part_count<Whole>() == (count)) { \
    const auto& [__VA_ARGS__] = whole;            \
    return passed_parts<Whole>(__VA_ARGS__);      \
  }
  KILN_CASE(1, a)
  KILN_CASE(2, a, b)
  KILN_CASE(3, a, b, c)
  KILN_CASE(4, a, b, c, d)
  KILN_CASE(5, a, b, c, d, e)
  KILN_CASE(6, a, b, c, d, e, f)
  KILN_CASE(7, a, b, c, d, e, f, g)
  KILN_CASE(8, a, b, c, d, e, f, g, h)
  KILN_CASE(9, a, b, c, d, e, f, g, h, i)
  KILN_CASE(10, a, b, c, d, e, f, g, h, i, j)
  KILN_CASE(11, a, b, c, d, e, f, g, h, i, j, k)
  KILN_CASE(12, a, b, c, d, e, f, g, h, i, j, k, l)
#undef KILN_CASE
}

template <class Whole>
using PartsOf = typename decltype(take_apart(std::declval<Whole>()))::Type;

/// An aggregate of parameters. Its launch argument is a list in braces.
template <class Whole>
  requires(std::is_aggregate_v<Whole> && !Struct<Whole> && part_count<Whole>() > 0)
struct Passed<Whole> : PartsOf<Whole> {
  using PartsOf<Whole>::PartsOf;
};

template <class T, std::size_t... I>
PassedParts<Val<T>, Val<FieldType<T, I>>...> passed_fields(std::index_sequence<I...>);

template <Struct T>
struct Passed<Val<T>> : decltype(passed_fields<T>(EachField<T>())) {
  Passed(const T& value) : Passed(value, EachField<T>()) {}
  template <class Item, std::size_t N>
    requires std::same_as<Normal<Item[N]>, T>
  Passed(const Item (&items)[N]) : Passed(std::bit_cast<T>(items)) {}

 private:
  template <std::size_t... I>
  Passed(const T& value, std::index_sequence<I...> each)
      : decltype(passed_fields<T>(each))(field_of<I>(value)...) {}
};

}  // namespace kiln::detail
