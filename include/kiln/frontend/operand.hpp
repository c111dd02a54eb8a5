#pragma once

// Which values convert to which device types, and the conversions that carry source lines.

#include <bit>

#include "kiln/frontend/recording.hpp"

namespace kiln {

template <class T>
class Val;

/// Stands for a number type that each launch chooses, by the buffers that it passes.
/// Markers with different numbers, 0 to 7, are chosen apart.
template <int Marker = 0>
struct Any {
  static_assert(Marker >= 0 && Marker < detail::marker_count, "kiln: markers run from 0 to 7");
};

/// A line whose width each launch chooses, by passing `buffer.lines(width)`.
template <class T, int Marker = 0>
  requires(Marker >= 0 && Marker < detail::marker_count)
using Lines = Line<T, -1 - Marker>;

namespace detail {

template <class...>
inline constexpr bool never = false;

template <class T>
inline constexpr int marker_of = -1;
template <int Marker>
inline constexpr int marker_of<Any<Marker>> = Marker;

template <class T>
concept Marked = (marker_of<LaneOf<T>> >= 0);
template <class T>
concept IsLine = (Shape<T>::width != 1);
template <class T>
concept Boolean = std::same_as<LaneOf<T>, bool>;
/// `Any` satisfies both of these. Its real type is checked while recording.
template <class T>
concept Integer = Marked<T> || (std::integral<LaneOf<T>> && !Boolean<T>);
template <class T>
concept Floating = Marked<T> || Float<LaneOf<T>>;

/// A float of 8 bits or fewer.
template <class T>
concept OnlyStored = Float<LaneOf<T>> && sizeof(LaneOf<T>) == 1;

template <class T>
constexpr void require_arithmetic() {
  static_assert(!OnlyStored<T>, "kiln: this type is only for storage. Convert with cast<f32>.");
}

template <class T>
constexpr TypePattern pattern() {
  static_assert(Marked<T> || Number<LaneOf<T>> || Struct<T>,
                "kiln: a device type is a number, Any, a line of one, or a KILN_STRUCT");
  if constexpr (Struct<T>) {
    return {element_of<T>.scalar, -1, 1, sizeof(T), element_of<T>.struct_fields};
  } else if constexpr (Number<LaneOf<T>>) {
    return {scalar_of<LaneOf<T>>(), -1, Shape<T>::width};
  } else {
    return {Scalar::boolean, marker_of<LaneOf<T>>, Shape<T>::width};
  }
}

template <class T>
  requires(!Struct<T>)
T held_type(const Val<T>&);

/// A Val, or anything derived from one.
template <class U>
concept OnDevice = requires(const U& value) { held_type(value); };
template <OnDevice U>
using Held = decltype(held_type(std::declval<const U&>()));

/// An element of an `Out`.
template <class U>
concept Unreadable = requires { typename U::CannotBeRead; };

/// A Block, or a Var of one.
template <class U>
concept IsBlock = requires { typename U::BlockElement; };

/// An integer type that is known at compile time, unlike `Any`.
template <class T>
concept PlainInteger = std::integral<LaneOf<T>> && !Boolean<T>;

template <class From, class To>
concept SameLane =
    std::same_as<From, To> || (Number<From> && Number<To> && scalar_of<From>() == scalar_of<To>());

/// Whether To holds every value of From.
template <class From, class To>
concept LaneWidens =
    SameLane<From, To> || (PlainInteger<From> && PlainInteger<To> && sizeof(From) < sizeof(To) &&
                           (std::is_signed_v<To> || std::is_unsigned_v<From>));

template <class U, class T>
concept HostConverts = Host<U> && Boolean<U> == Boolean<T> && (!Float<U> || Floating<T>);

template <class From, class To>
concept ShapeConverts = !IsLine<From> || Shape<From>::width == Shape<To>::width;

/// Whether a U becomes a device value of type T and keeps its value.
template <class U, class T>
concept Widens = HostConverts<U, T> || (OnDevice<U> && LaneWidens<LaneOf<Held<U>>, LaneOf<T>> &&
                                        ShapeConverts<Held<U>, T>);

/// Whether a U may be given where a device value of type T is wanted. As in C++, any integer
/// converts to any other, and wraps.
template <class U, class T>
concept Converts = Widens<U, T> || (OnDevice<U> && PlainInteger<Held<U>> && PlainInteger<T> &&
                                    ShapeConverts<Held<U>, T>);

/// Says at compile time why these values have no type in common.
template <class... Values>
constexpr auto explain_mismatch() {
  if constexpr ((Unreadable<Values> || ...)) {
    static_assert(never<Values...>, "kiln: an Out buffer cannot be read. Make it InOut.");
  } else if constexpr ((IsBlock<Values> || ...)) {
    static_assert(never<Values...>,
                  "kiln: a Block stands where one number is needed. Use item() for a block of one "
                  "element, select for a condition on each, or buffer.load(indices, mask).");
  } else if constexpr ((Float<Values> || ...)) {
    static_assert(never<Values...>,
                  "kiln: a host float does not convert to a device integer. Use cast<f32>.");
  } else {
    static_assert(never<Values...>, "kiln: device types differ. Convert with cast<T>.");
  }
}

/// The first device type among the candidates that all the values widen to; else void.
template <class... Values>
struct CommonOf {
  template <class Candidate, class... Rest>
  static auto pick() {
    if constexpr (requires { requires(Widens<Values, Held<Candidate>> && ...); }) {
      return Is<Held<Candidate>>{};
    } else if constexpr (sizeof...(Rest) > 0) {
      return pick<Rest...>();
    } else {
      return Is<void>{};
    }
  }
};

template <class... Values>
using CommonOrVoid = typename decltype(CommonOf<Values...>::template pick<Values...>())::Type;

/// The type that an operation on these works in. Host numbers alone give `Fallback`.
template <class Fallback, class... Values>
auto common_type() {
  if constexpr ((Host<Values> && ...)) {
    return Is<Fallback>{};
  } else if constexpr (!std::is_void_v<CommonOrVoid<Values...>>) {
    return Is<CommonOrVoid<Values...>>{};
  } else {
    explain_mismatch<Values...>();
    return Is<Index>{};
  }
}

template <class... Values>
using Common = typename decltype(common_type<void, Values...>())::Type;

/// The device type of a value, or for a host number its own.
template <class U>
auto type_of_term() {
  if constexpr (OnDevice<U>) {
    return Is<Held<U>>{};
  } else if constexpr (std::is_enum_v<U>) {
    return Is<decltype(+U())>{};
  } else {
    return Is<U>{};
  }
}

template <class U>
using TermType = typename decltype(type_of_term<U>())::Type;

template <class A, class B>
concept TwoIntegers = PlainInteger<TermType<A>> && PlainInteger<TermType<B>> &&
                      (ShapeConverts<TermType<A>, TermType<B>> || !IsLine<TermType<B>>);

/// One name for each type, where C++ has both `long` and `long long`.
template <class Lane>
using Canonical = std::conditional_t<sizeof(Lane) == 8,
                                     std::conditional_t<std::is_signed_v<Lane>, i64, u64>, Lane>;

/// The type of a binary operator's result: for integers C++'s, lane by lane. Void if it has none.
template <bool IsShift, class A, class B>
auto operator_type() {
  if constexpr (TwoIntegers<A, B>) {
    using Left = LaneOf<TermType<A>>;
    using Right = std::conditional_t<IsShift, Left, LaneOf<TermType<B>>>;
    using Whole = std::conditional_t<IsLine<TermType<A>>, TermType<A>, TermType<B>>;
    return Is<Like<Canonical<decltype(Left() + Right())>, Whole>>{};
  } else if constexpr (IsShift && Marked<TermType<A>> && PlainInteger<TermType<B>> &&
                       ShapeConverts<TermType<B>, TermType<A>>) {
    return Is<TermType<A>>{};
  } else {
    return Is<CommonOrVoid<A, B>>{};
  }
}

template <class A, class B, bool IsShift = false>
using OperatorType = typename decltype(operator_type<IsShift, A, B>())::Type;

template <class U>
Term term_of(const U& value, Where where) {
  if constexpr (Host<U>) {
    return {{}, host_number(value), true};
  } else {
    return {record::read(value.handle(), pattern<Held<U>>(), where)};
  }
}

template <class T, class U>
Handle handle_as(const U& value, Where where) {
  if constexpr (!Converts<U, T> && Boolean<T> && !Unreadable<U> && !IsBlock<U> && !IsLine<T>) {
    static_assert(never<U>, "kiln: this must be a bool. Compare with 0.");
    return {};
  } else if constexpr (!Converts<U, T>) {
    explain_mismatch<U>();
    return {};
  } else if constexpr (Host<U>) {
    return record::constant(host_number(value), pattern<T>(), where);
  } else {
    return record::convert(value.handle(), pattern<T>(), where);
  }
}

/// An operand of an operator, with the caller's line. An operator cannot have a default argument to
/// capture that line, but an implicit conversion can.
///
/// Here and below a host number is taken by value: to bind a reference to a local `constexpr`, a
/// kernel would have to capture it.
template <class T>
struct Operand {
  template <HostConverts<T> U>
  Operand(U value, Where caller = Where::current())
      : handle(handle_as<T>(value, caller)), where(caller) {}
  template <Converts<T> U>
    requires(!Host<U>)
  Operand(const U& value, Where caller = Where::current())
      : handle(handle_as<T>(value, caller)), where(caller) {}

  Handle handle;
  Where where;
};

/// An operand of exactly the device type T. Converting to it captures the operator's line.
template <class T>
struct OwnOperand {
  template <OnDevice U>
    requires std::same_as<Held<U>, T>
  OwnOperand(const U& value, Where caller = Where::current())
      : term(term_of(value, caller)), where(caller) {}

  Term term;
  Where where;
};

/// An operand that converts to T: a number, or a line of T's width.
template <class T>
struct OtherOperand {
  template <HostConverts<T> U>
  OtherOperand(U value, Where caller = Where::current())
      : term(term_of(value, caller)), where(caller) {}
  template <Converts<T> U>
    requires(!Host<U>)
  OtherOperand(const U& value, Where caller = Where::current())
      : term(term_of(value, caller)), where(caller) {}

  Term term;
  Where where;
};

/// The right operand of a compound assignment, or the value for `with_lane`. It accepts any type,
/// so that a wrong one gets Kiln's own compile error.
template <class T, bool IsShift>
struct Update {
  template <Host U>
  Update(U value, Where caller = Where::current()) : term(checked(value, caller)), where(caller) {}
  template <class U>
    requires(!Host<U>)
  Update(const U& value, Where caller = Where::current())
      : term(checked(value, caller)), where(caller) {}

  template <class U>
  static Term checked(const U& value, Where where) {
    if constexpr (Converts<U, T> || (IsShift && std::same_as<OperatorType<Val<T>, U, true>, T>)) {
      return term_of(value, where);
    } else {
      return {handle_as<T>(value, where)};
    }
  }

  Term term;
  Where where;
};

/// An Operand for functions that are not overloaded on it. It accepts any type, so that a wrong one
/// gets Kiln's own compile error.
template <class T>
struct Given {
  template <Host U>
  Given(U value, Where caller = Where::current())
      : handle(handle_as<T>(value, caller)), where(caller) {}
  template <class U>
    requires(!Host<U>)
  Given(const U& value, Where caller = Where::current())
      : handle(handle_as<T>(value, caller)), where(caller) {}

  Handle handle;
  Where where;
};

/// Any integer, as an Index.
struct IndexOperand {
  template <Host U>
  IndexOperand(U value, Where caller = Where::current())
      : handle(handle_as<Index>(value, caller)), where(caller) {}
  template <class U>
    requires(!Host<U>)
  IndexOperand(const U& value, Where caller = Where::current()) : where(caller) {
    if constexpr (!OnDevice<U>) {
      handle = handle_as<Index>(value, caller);
    } else {
      static_assert(Integer<Held<U>> && !IsLine<Held<U>>, "kiln: an index must be an integer");
      handle = term_of(value, caller).handle;
      if constexpr (!std::same_as<Held<U>, Index>) {
        handle = record::op("cast", {handle}, pattern<Index>(), caller);
      }
    }
  }

  Handle handle;
  Where where;
};

/// An IndexOperand that is a value of the device.
struct DeviceIndex : IndexOperand {
  template <OnDevice U>
  DeviceIndex(const U& value, Where caller = Where::current()) : IndexOperand(value, caller) {}
};

}  // namespace detail
}  // namespace kiln
