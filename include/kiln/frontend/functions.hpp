#pragma once

// Conversions, integer functions and lines. docs/semantics.md says exactly what each gives.
// All of them work lane by lane on lines.

#include "kiln/frontend/values.hpp"

namespace kiln {

namespace detail {

/// Records the op of that name, with every operand converted to T. An `Any` that integer promotion
/// has widened keeps its wider type.
template <class T, class Result = T, class... Values>
Val<Result> call(std::string_view name, Where where, const Values&... values) {
  if constexpr (Marked<T> && std::same_as<LaneOf<T>, LaneOf<Result>>) {
    return Val<Result>(record::combine(name, {term_of(values, where)...}, pattern<Result>(),
                                       Conversion::fewest, where));
  } else {
    return Val<Result>(
        record::op(name, {handle_as<T>(values, where)...}, pattern<Result>(), where));
  }
}

/// The op of that name on a value that is first promoted, as by `+`.
template <class T>
auto compute_promoted(std::string_view name, Where where, const Val<T>& value) {
  require_arithmetic<T>();
  using Result = OperatorType<Val<T>, Val<T>>;
  return Val<Result>(
      record::combine(name, {term_of(value, where)}, pattern<Result>(), Conversion::usual, where));
}

template <class T, class... Values>
Val<T> compute(std::string_view name, Where where, const Values&... values) {
  require_arithmetic<T>();
  return call<T>(name, where, values...);
}

template <class T, class... Values>
Val<T> compute_on_integers(std::string_view name, Where where, const Values&... values) {
  static_assert(bool{Integer<T>}, "kiln: this function needs integers.");
  return call<T>(name, where, values...);
}

/// For a function whose result depends on the width of its operands, which must therefore agree.
template <class T, class... Values>
auto compute_in_one_width(std::string_view name, Where where, const Values&... values) {
  static_assert(std::same_as<LaneOf<T>, i64> ||
                    ((Host<Values> || SameLane<LaneOf<TermType<Values>>, LaneOf<T>>) && ...),
                "kiln: device types differ. Convert with cast<T>.");
  return compute_on_integers<T>(name, where, values...);
}

/// The result type of a cast: `To`, as a line of the same width if only `From` is a line.
template <class To, class From>
using CastTo = std::conditional_t<IsLine<To>, To, Like<To, From>>;

template <class... Values>
concept AnyOnDevice = (MeantForDevice<Values> || ...) && !(IsBlock<Values> || ...);

}  // namespace detail

/// Converts a value. Integers wrap; floats truncate and saturate to integers, and NaN gives 0.
template <class To, class From>
auto cast(const Val<From>& value, detail::Where where = detail::Where::current()) {
  static_assert(
      !std::same_as<detail::LaneOf<To>, e2m1x2> && !std::same_as<detail::LaneOf<From>, e2m1x2>,
      "kiln: e2m1x2 holds two numbers. Use pack and unpack.");
  using Result = detail::CastTo<To, From>;
  return Val<Result>(detail::record::op("cast", {detail::term_of(value, where).handle},
                                        detail::pattern<Result>(), where));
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
  return detail::compute<detail::Common<A, B>>("min", where, a, b);
}

/// The greater. A NaN operand is ignored, and -0 is below +0.
template <class A, class B>
  requires detail::AnyOnDevice<A, B>
auto max(const A& a, const B& b, detail::Where where = detail::Where::current()) {
  return detail::compute<detail::Common<A, B>>("max", where, a, b);
}

/// The magnitude. As in C++ a narrow integer is promoted first. That of the least i32 or i64 wraps.
template <class T>
auto abs(const Val<T>& x, detail::Where where = detail::Where::current()) {
  return detail::compute_promoted("abs", where, x);
}

/// `min(max(x, low), high)`, so a NaN gives `low`.
template <class X, class Low, class High>
  requires detail::AnyOnDevice<X, Low, High>
auto clamp(const X& x, const Low& low, const High& high,
           detail::Where where = detail::Where::current()) {
  using T = detail::Common<X, Low, High>;
  return detail::compute<T>("min", where, detail::compute<T>("max", where, x, low), high);
}

#define KILN_ON_ONE(name)                                                        \
  template <class T>                                                             \
  Val<T> name(const Val<T>& x, detail::Where where = detail::Where::current()) { \
    return detail::compute_on_integers<T>(#name, where, x);                      \
  }
#define KILN_ON_TWO(name)                                                             \
  template <class A, class B>                                                         \
    requires detail::AnyOnDevice<A, B>                                                \
  auto name(const A& a, const B& b, detail::Where where = detail::Where::current()) { \
    return detail::compute_in_one_width<detail::Common<A, B>>(#name, where, a, b);    \
  }
/// The number of bits that are set.
KILN_ON_ONE(popcount)
/// The number of zeros above the highest bit that is set. Of 0, the width.
KILN_ON_ONE(countl_zero)
/// The number of zeros below the lowest bit that is set. Of 0, the width.
KILN_ON_ONE(countr_zero)
/// The bits in the opposite order.
KILN_ON_ONE(bit_reverse)
/// The upper half of the whole product.
KILN_ON_TWO(mul_hi)
/// The sum, or the type's limit where it would wrap.
KILN_ON_TWO(add_sat)
/// The difference, or the type's limit where it would wrap.
KILN_ON_TWO(sub_sat)
#undef KILN_ON_ONE
#undef KILN_ON_TWO

/// `sum` plus the four products of the bytes of `a` and `b`, wrapping. The bytes of an i32 are i8,
/// and those of a u32 are u8.
template <class A, class B, class Sum>
  requires detail::AnyOnDevice<A, B, Sum>
auto dp4a(const A& a, const B& b, const Sum& sum, detail::Where where = detail::Where::current()) {
  using T = detail::Common<A, B, Sum>;
  static_assert(detail::Marked<T> || sizeof(detail::LaneOf<T>) == 4,
                "kiln: dp4a needs three i32 or three u32.");
  return detail::compute_in_one_width<T>("dp4a", where, a, b, sum);
}

/// The number of lanes of T in the kernel being recorded: 1 unless T is a line.
template <class T>
int line_width(detail::Where where = detail::Where::current()) {
  return detail::record::resolve(detail::pattern<T>(), where).width;
}

/// What T, which may have markers, stands for in the kernel being recorded.
template <class T>
ElementType element_type(detail::Where where = detail::Where::current()) {
  return detail::record::resolve(detail::pattern<T>(), where);
}

/// Binds the markers in T, such as `Any<N>`, to a type while it lives. So a kernel's body can
/// choose a type itself, and not take it from an argument.
///
/// A value is converted to its markers' type where it is used, so use it while the Choice lives.
/// Choices must be destroyed in the reverse order of their construction.
template <class T>
class Choice {
 public:
  /// Throws UsageError if the parts of T that are not markers differ from `type`.
  explicit Choice(ElementType type, detail::Where where = detail::Where::current())
      : handle_(detail::record::choose(detail::pattern<T>(), type, where)) {}
  Choice(const Choice&) = delete;
  Choice& operator=(const Choice&) = delete;
  ~Choice() { detail::record::undo_choice(handle_); }

 private:
  detail::Handle handle_;
};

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
                              std::type_identity_t<detail::Update<T, false>> value) {
  return Val<Line<T, Width>>(detail::record::with_lane(detail::term_of(line, value.where).handle,
                                                       lane, value.term, value.where));
}

/// The same by an index of the device. Out of range it changes no lane, and the next wait throws.
template <class T, int Width>
Val<Line<T, Width>> with_lane(const Val<Line<T, Width>>& line, detail::DeviceIndex lane,
                              std::type_identity_t<detail::Update<T, false>> value) {
  return Val<Line<T, Width>>(detail::record::with_lane_at(detail::term_of(line, value.where).handle,
                                                          lane.handle, value.term, value.where));
}

/// The sum of the lanes' products: adjacent pairs first, then pairs of those. Narrow integers are
/// promoted, as by `*`.
template <class T, int Width>
auto dot(const Val<Line<T, Width>>& a, const Val<Line<T, Width>>& b,
         detail::Where where = detail::Where::current()) {
  using Whole = detail::OperatorType<Val<Line<T, Width>>, Val<Line<T, Width>>>;
  using Lane = detail::LaneOf<Whole>;
  const Val<Whole> products = detail::OwnOperand<Line<T, Width>>(a, where) * b;
  const auto sum = [&](const auto& self, int first, int count) -> Val<Lane> {
    if (count == 1) {
      return products[first];
    }
    const Val<Lane> lower = self(self, first, count / 2);
    return detail::OwnOperand<Lane>(lower, where) + self(self, first + count / 2, count / 2);
  };
  return sum(sum, 0, line_width<Whole>(where));
}

/// The numbers of an e2m1x2, or of a line of up to 8, as a line twice as wide.
template <class T>
  requires std::same_as<detail::LaneOf<T>, e2m1x2>
auto unpack(const Val<T>& packed, detail::Where where = detail::Where::current()) {
  using Numbers = Line<e2m1, 2 * detail::Shape<T>::width>;
  static_assert(detail::Shape<T>::width > 0, "kiln: unpack needs a line of a fixed width.");
  return Val<Numbers>(detail::record::unpack(detail::handle_as<T>(packed, where), where));
}

/// The opposite of `unpack`.
template <int Width>
auto pack(const Val<Line<e2m1, Width>>& numbers, detail::Where where = detail::Where::current()) {
  using Packed = std::conditional_t<Width == 2, e2m1x2, Line<e2m1x2, Width / 2>>;
  static_assert(Width > 0, "kiln: pack needs a line of a fixed width.");
  return Val<Packed>(
      detail::record::pack(detail::handle_as<Line<e2m1, Width>>(numbers, where), where));
}

}  // namespace kiln
