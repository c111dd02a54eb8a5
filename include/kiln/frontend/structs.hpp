#pragma once

// Structs as values, variables and elements. On the device a struct is its fields, side by side.

#include <array>
#include <tuple>

#include "kiln/frontend/values.hpp"

/// Declares all the fields of a struct, in their order and in the struct's namespace:
/// `KILN_STRUCT(Particle, position, mass);`. A field is a number, a line, another such struct, or
/// an array of up to 256 of these.
///
/// The struct can then be the T of Buffer, Val, Var, In, Out, InOut, their tensors, `shared` and
/// `local`.
// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names.
#define KILN_STRUCT(Type, ...)                                                            \
  constexpr auto kiln_field_offsets(::kiln::detail::Is<Type>) {                           \
    return std::array{KILN_EACH(KILN_FIELD_OFFSET, Type, __VA_ARGS__)};                   \
  }                                                                                       \
  [[maybe_unused]] constexpr ::kiln::u32 kiln_field_hash(::kiln::detail::Is<Type>) {      \
    return ::kiln::detail::hash_fields({KILN_EACH(KILN_FIELD_FACTS, Type, __VA_ARGS__)}); \
  }                                                                                       \
  template <class Holder>                                                                 \
  constexpr auto kiln_fields(::kiln::detail::Is<Type>, Holder& holder) {                  \
    return ::kiln::detail::tie_after(KILN_EACH(KILN_FIELD_OF, holder, __VA_ARGS__) 0);    \
  }                                                                                       \
  template <class Kind>                                                                   \
  auto kiln_mirror(::kiln::detail::Is<Type>, Kind) {                                      \
    struct Mirror {                                                                       \
      using KilnStruct [[maybe_unused]] = Type;                                           \
      KILN_EACH(KILN_FIELD_MIRROR, Type, __VA_ARGS__)                                     \
    };                                                                                    \
    return ::kiln::detail::Is<Mirror>();                                                  \
  }                                                                                       \
  static_assert(::kiln::detail::is_declared_whole<Type>(),                                \
                "kiln: KILN_STRUCT needs all the fields, in their order, of a plain struct.")

/// For Kiln's own macros.
/// @{
#define KILN_FIELD_OFFSET(Type, field) offsetof(Type, field),
#define KILN_FIELD_FACTS(Type, field) \
  {#field, offsetof(Type, field),     \
   ::kiln::detail::element_of<::kiln::detail::Normal<std::remove_cv_t<decltype(Type::field)>>>},
#define KILN_FIELD_OF(holder, field) holder.field,
#define KILN_FIELD_MIRROR(Type, field) \
  typename Kind::template Of<::kiln::detail::Normal<decltype(Type::field)>> field;

// Applies a macro to each of up to 40 fields. Each rescan by the preprocessor expands one more
// field.
#define KILN_EACH(...) KILN_SCAN_13(KILN_SCAN_13(KILN_SCAN_13(KILN_EACH_STEP(__VA_ARGS__))))
#define KILN_EACH_STEP(macro, first, field, ...) \
  macro(first, field) __VA_OPT__(KILN_EACH_AGAIN KILN_NO_ARGUMENTS(macro, first, __VA_ARGS__))
#define KILN_EACH_AGAIN() KILN_EACH_STEP
#define KILN_NO_ARGUMENTS ()
#define KILN_SCAN_13(...) KILN_SCAN_4(KILN_SCAN_4(KILN_SCAN_4(__VA_ARGS__)))
#define KILN_SCAN_4(...) KILN_SCAN(KILN_SCAN(KILN_SCAN(__VA_ARGS__)))
#define KILN_SCAN(...) __VA_ARGS__
/// @}
// NOLINTEND(bugprone-macro-parentheses)

namespace kiln {
namespace detail {

struct FieldFacts {
  std::string_view name;
  std::size_t offset;
  ElementType type;
};

/// FNV-1a, and never 0. Modules store it, so it may not change.
constexpr u32 hash_fields(std::initializer_list<FieldFacts> fields) {
  u32 hash = 2166136261;
  const auto mix = [&](std::size_t part) { hash = (hash ^ u32(part)) * 16777619; };
  for (const auto& [name, offset, type] : fields) {
    for (const char letter : name) {
      mix(u8(letter));
    }
    mix(offset);
    mix(u8(type.scalar));
    mix(type.width);
    mix(type.struct_fields);
  }
  return hash == 0 ? 1 : hash;
}

template <class T>
struct NormalOf : Is<T> {};
template <class T, std::size_t N>
struct NormalOf<T[N]> : Is<std::array<typename NormalOf<T>::Type, N>> {};

/// T, with each built-in array as the std::array of the same layout.
template <class T>
using Normal = typename NormalOf<T>::Type;

template <class T>
inline constexpr bool is_array = false;
template <class T, std::size_t N>
inline constexpr bool is_array<std::array<T, N>> = true;

// An array counts as a struct whose fields are its items.
template <Storable T, std::size_t N>
  requires(N > 0)
constexpr auto kiln_field_offsets(Is<std::array<T, N>>) {
  std::array<std::size_t, N> offsets = {};
  for (std::size_t i = 0; i < N; ++i) {
    offsets[i] = i * sizeof(T);
  }
  return offsets;
}

template <Storable T, std::size_t N>
constexpr u32 kiln_field_hash(Is<std::array<T, N>>) {
  return hash_fields({{"[]", N, element_of<T>}});
}

/// References to all but the last argument, which is a dummy after the macro's trailing comma.
template <class... Fields>
constexpr auto tie_after(Fields&&... fields) {
  return [all = std::tie(fields...)]<std::size_t... I>(std::index_sequence<I...>) {
    return std::tie(std::get<I>(all)...);
  }(std::make_index_sequence<sizeof...(Fields) - 1>());
}

/// Converts to a field of any type, so as to count an aggregate's fields.
template <std::size_t>
struct AnyField {
  template <class T>
  operator T() const;
};

template <class T, std::size_t... I>
constexpr bool takes_fields(std::index_sequence<I...>) {
  return requires { T{AnyField<I>()...}; };
}

template <Struct T>
inline constexpr auto field_offsets = kiln_field_offsets(Is<T>());

template <Struct T>
using EachField = std::make_index_sequence<field_offsets<T>.size()>;

template <class T, std::size_t I>
using DeclaredField = std::remove_reference_t<
    std::tuple_element_t<I, decltype(kiln_fields(Is<T>(), std::declval<T&>()))>>;

template <class T, std::size_t I>
struct FieldOf : NormalOf<DeclaredField<T, I>> {};
template <class T, std::size_t N, std::size_t I>
struct FieldOf<std::array<T, N>, I> : Is<T> {};

template <Struct T, std::size_t I>
using FieldType = typename FieldOf<T, I>::Type;

/// How many initialisers the declared fields take. A built-in array takes one for each item.
template <class T, std::size_t... I>
constexpr std::size_t initializer_count(std::index_sequence<I...>) {
  // NOLINTNEXTLINE(bugprone-sizeof-expression): a field that is no array counts as one.
  return ((sizeof(DeclaredField<T, I>) / sizeof(std::remove_all_extents_t<DeclaredField<T, I>>)) +
          ...);
}

template <class T>
constexpr bool is_declared_whole() {
  constexpr auto offsets = kiln_field_offsets(Is<T>());
  constexpr std::size_t taken = initializer_count<T>(std::make_index_sequence<offsets.size()>());
  bool fine = std::is_trivially_copyable_v<T> &&
              !(std::is_aggregate_v<T> && takes_fields<T>(std::make_index_sequence<taken + 1>()));
  for (std::size_t i = 1; i < offsets.size(); ++i) {
    fine = fine && offsets[i - 1] < offsets[i];
  }
  return fine;
}

/// A struct like T, with a `Kind::Of<F>` for each field of type F.
template <Struct T, class Kind>
using Mirror = typename decltype(kiln_mirror(Is<T>(), Kind()))::Type;

struct ValKind {
  template <class F>
  using Of = Val<F>;
};

struct VarKind {
  template <class F>
  using Of = Var<F>;
};

template <Access Allowed>
struct CellKind {
  template <class F>
  using Of = Cell<F, Allowed>;
};

/// A struct of the host, or a Val, a Var or an element that holds one.
template <class U>
concept StructValue = Struct<U> || requires { typename U::KilnStruct; };

template <StructValue U>
auto struct_of() {
  if constexpr (Struct<U>) {
    return Is<U>();
  } else {
    return Is<typename U::KilnStruct>();
  }
}

template <class U>
using StructOf = typename decltype(struct_of<std::remove_const_t<U>>())::Type;

template <class U, class T>
concept ValueOf = StructValue<U> && std::same_as<StructOf<U>, T>;

template <std::size_t I, class U>
decltype(auto) field_of(U& value) {
  if constexpr (is_array<StructOf<U>>) {
    return value[I];
  } else {
    return std::get<I>(kiln_fields(Is<StructOf<U>>(), value));
  }
}

/// Converts a value for a field of type F. Unlike an operand, it may be a host `Line`.
template <class F, class U>
Val<F> field_value(const U& value, Where where) {
  if constexpr (Struct<F>) {
    return Val<F>(value, where);
  } else if constexpr (IsLine<F> && std::same_as<U, F>) {
    std::array<Handle, Shape<F>::width> lanes;
    for (std::size_t i = 0; i < lanes.size(); ++i) {
      lanes[i] = handle_as<LaneOf<F>>(value[i], where);
    }
    return Val<F>(record::op("make_line", lanes, pattern<F>(), where));
  } else {
    return Val<F>(handle_as<F>(value, where));
  }
}

/// Where a struct lies within an element, which may be a larger struct.
struct Inset {
  template <class T, std::size_t I>
  Inset field() const {
    if constexpr (is_array<T>) {
      return item<T>({I, element.where});
    } else {
      return {element, element_bytes, offset + u32(field_offsets<T>[I])};
    }
  }

  template <class Array>
  Inset item(const IndexOperand& index) const {
    const Place whole = {element.reference, element.index, index.where};
    return {record::item(whole, index.handle, std::tuple_size_v<Array>,
                         sizeof(typename Array::value_type)),
            element_bytes, offset};
  }

  /// The argument for the constructor of a `Cell<F>`: this for a struct, and otherwise a Place.
  template <class F>
  auto as() const {
    if constexpr (Struct<F>) {
      return *this;
    } else {
      return record::field(element, element_bytes, offset, pattern<F>());
    }
  }

  Place element;
  u32 element_bytes;
  u32 offset = 0;
};

}  // namespace detail

/// A struct whose fields are Vals.
template <detail::Struct T>
class Val<T> : public detail::Mirror<T, detail::ValKind> {
 public:
  /// From a struct of the host or of the device. A Var is read now.
  template <detail::ValueOf<T> U>
  Val(const U& value, detail::Where where = detail::Where::current())
      : Val(value, where, detail::EachField<T>()) {}

  /// From a value for each field.
  template <class... Fields>
    requires(sizeof...(Fields) == detail::field_offsets<T>.size() &&
             !((detail::ValueOf<Fields, T> || std::same_as<Fields, detail::Where>) || ...))
  Val(const Fields&... fields) : Val(detail::EachField<T>(), std::tie(fields...)) {}

 private:
  using Base = detail::Mirror<T, detail::ValKind>;

  template <class U, std::size_t... I>
  Val(const U& value, detail::Where where, std::index_sequence<I...>)
      : Base{detail::field_value<detail::FieldType<T, I>>(detail::field_of<I>(value), where)...} {}

  template <std::size_t... I, class... Fields>
  Val(std::index_sequence<I...>, const std::tuple<Fields...>& fields)
      : Base{detail::field_value<detail::FieldType<T, I>>(std::get<I>(fields), {})...} {}
};

/// A struct whose fields are Vars.
template <detail::Struct T>
class Var<T> : public detail::Mirror<T, detail::VarKind> {
 public:
  /// From a struct of the host or of the device.
  template <detail::ValueOf<T> U>
  Var(const U& value, detail::Where where = detail::Where::current())
      : Var(detail::EachField<T>(), Val<T>(value, where), where) {}

  /// From a value for each field.
  template <class... Fields>
    requires(sizeof...(Fields) == detail::field_offsets<T>.size() &&
             !((detail::ValueOf<Fields, T> || std::same_as<Fields, detail::Where>) || ...))
  Var(const Fields&... fields) : Var(detail::EachField<T>(), Val<T>(fields...), {}) {}

  /// A new variable with the other's present fields.
  Var(const Var& other, detail::Where where = detail::Where::current())
      : Var(detail::EachField<T>(), Val<T>(other, where), where) {}

  ~Var() = default;

  /// All the fields are read before any is assigned.
  Var& operator=(const Val<T>& value) & {
    [&]<std::size_t... I>(std::index_sequence<I...>) {
      ((detail::field_of<I>(*this) = detail::field_of<I>(value)), ...);
    }(detail::EachField<T>());
    return *this;
  }

  /// The copy assignment. `volatile` keeps it from binding temporaries, so that they take the
  /// overload above.
  // NOLINTNEXTLINE(bugprone-unhandled-self-assignment)
  Var& operator=(const volatile Var& other) & {
    *this = Val<T>(const_cast<const Var&>(other), detail::Where());
    return *this;
  }

 private:
  template <std::size_t... I>
  Var(std::index_sequence<I...>, const Val<T>& value, detail::Where where)
      : detail::Mirror<T, detail::VarKind>{
            Var<detail::FieldType<T, I>>(detail::field_of<I>(value), where)...} {}
};

namespace detail {

/// An element that is a struct. Each field is an element of its own.
template <Struct T, Access Allowed>
class Cell<T, Allowed> : public Mirror<T, CellKind<Allowed>> {
 public:
  explicit Cell(const Place& place) : Cell(Inset{place, sizeof(T)}) {}
  explicit Cell(const Inset& inset) : Cell(inset, EachField<T>()) {}
  Cell(const Cell&) = default;
  ~Cell() = default;

  void operator=(const Val<T>& value) && {
    [&]<std::size_t... I>(std::index_sequence<I...>) {
      ((std::move(field_of<I>(*this)) = field_of<I>(value)), ...);
    }(EachField<T>());
  }

  // NOLINTNEXTLINE(bugprone-unhandled-self-assignment)
  Cell& operator=(const Cell&) & {
    static_assert(never<T>, "kiln: a named element is a snapshot. Store with buffer[i] = ...");
    return *this;
  }

 private:
  template <std::size_t... I>
  Cell(const Inset& inset, std::index_sequence<I...>)
      : Mirror<T, CellKind<Allowed>>{
            Cell<FieldType<T, I>, Allowed>(inset.field<T, I>().template as<FieldType<T, I>>())...} {
  }
};

/// The struct of what `function` gives for each field of the operands.
template <class Function, Struct T, class... Others>
Val<T> map_fields(const Function& function, const Val<T>& first, const Others&... others) {
  const auto one = [&]<std::size_t I>(std::integral_constant<std::size_t, I>) {
    return function(field_of<I>(first), field_of<I>(others)...);
  };
  return [&]<std::size_t... I>(std::index_sequence<I...>) {
    return Val<T>{one(std::integral_constant<std::size_t, I>())...};
  }(EachField<T>());
}

/// Appends the handle of each number and line in the value.
template <class T>
void append_leaves(const Val<T>& value, std::vector<Handle>& leaves) {
  if constexpr (Struct<T>) {
    [&]<std::size_t... I>(std::index_sequence<I...>) {
      (append_leaves<FieldType<T, I>>(field_of<I>(value), leaves), ...);
    }(EachField<T>());
  } else {
    leaves.push_back(term_of(value, {}).handle);
  }
}

/// The opposite of `append_leaves`. It moves `next` past what it takes.
template <class T>
Val<T> from_leaves(const Handle*& next) {
  if constexpr (Struct<T>) {
    return [&]<std::size_t... I>(std::index_sequence<I...>) {
      return Val<T>{from_leaves<FieldType<T, I>>(next)...};
    }(EachField<T>());
  } else {
    return Val<T>(*next++);
  }
}

template <class U>
auto item_type() {
  if constexpr (StructValue<U>) {
    return Is<StructOf<U>>();
  } else {
    static_assert(OnDevice<U>, "kiln: this takes a device value. Write Val<T>(number).");
    return Is<Held<U>>();
  }
}

/// The T of a Val<T>, a Var<T> or an element.
template <class U>
using ItemOf = typename decltype(item_type<U>())::Type;

/// What a function takes for an element of type T.
template <class T>
using ElementValue = std::conditional_t<Struct<T>, Val<T>, Given<T>>;

template <class T, class U>
Handle given(const U& value) {
  if constexpr (std::same_as<U, Given<T>>) {
    return value.handle;
  } else {
    return handle_as<T>(value, {});
  }
}

/// `at` is a Place, or for a struct an Inset.
template <class T, class At, class Fallback>
Val<T> load_or(const At& at, const Fallback& fallback) {
  if constexpr (!Struct<T>) {
    return Val<T>(record::load_or(at, given<T>(fallback)));
  } else if constexpr (std::same_as<At, Place>) {
    return load_or<T>(Inset{at, sizeof(T)}, fallback);
  } else {
    return [&]<std::size_t... I>(std::index_sequence<I...>) {
      return Val<T>{load_or<FieldType<T, I>>(
          at.template field<T, I>().template as<FieldType<T, I>>(), field_of<I>(fallback))...};
    }(EachField<T>());
  }
}

template <class T, class At, class Stored>
void store_if_inside(const At& at, const Stored& value) {
  if constexpr (!Struct<T>) {
    record::store_if_inside(at, given<T>(value));
  } else if constexpr (std::same_as<At, Place>) {
    store_if_inside<T>(Inset{at, sizeof(T)}, value);
  } else {
    [&]<std::size_t... I>(std::index_sequence<I...>) {
      (store_if_inside<FieldType<T, I>>(at.template field<T, I>().template as<FieldType<T, I>>(),
                                        field_of<I>(value)),
       ...);
    }(EachField<T>());
  }
}

}  // namespace detail
}  // namespace kiln
