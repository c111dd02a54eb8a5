#pragma once

#include <utility>

#include "kiln/frontend/operand.hpp"

// Each of these expands once for every operator, and is undefined at the end of this file.
// clang-format off
#define KILN_BINARY(X)                                                             \
  X(+, add, numbers) X(-, sub, numbers) X(*, mul, numbers) X(/, div, numbers)      \
  X(%, rem, integers) X(<<, shl, counts) X(>>, shr, counts)                        \
  X(&, and, bits) X(|, or, bits) X(^, xor, bits)
#define KILN_COMPOUND(X)                                                           \
  X(+=, add, numbers) X(-=, sub, numbers) X(*=, mul, numbers) X(/=, div, numbers)  \
  X(%=, rem, integers) X(<<=, shl, counts) X(>>=, shr, counts)                     \
  X(&=, and, bits) X(|=, or, bits) X(^=, xor, bits)
#define KILN_COMPARISONS(X) X(==) X(!=) X(<) X(<=) X(>) X(>=)
// clang-format on

namespace kiln {
namespace detail {

template <class U>
concept MeantForDevice = OnDevice<U> || Unreadable<U>;

/// What an operator takes.
enum class Takes : u8 { numbers, integers, counts, bits };

template <Takes Kind, class T>
constexpr void require_operands() {
  require_arithmetic<T>();
  static_assert(Kind != Takes::numbers || !Boolean<T>,
                "kiln: bool has no arithmetic. Use cast or select.");
  static_assert((Kind != Takes::integers && Kind != Takes::counts) || Integer<T>,
                "kiln: %, << and >> need integers.");
  static_assert(Kind != Takes::bits || Integer<T> || Boolean<T>,
                "kiln: &, | and ^ need integers or booleans.");
}

/// Records a binary operator whose left operand is an A and whose right is a B. `own` is the left
/// operand, unless that is a host number, and `other` is the remaining one.
template <Takes Kind, class A, class B, class T, class Other>
auto operate(std::string_view name, const OwnOperand<T>& own, const Other& other) {
  using Result = OperatorType<A, B, Kind == Takes::counts>;
  if constexpr (std::is_void_v<Result>) {
    explain_mismatch<A, B>();
    return Val<T>(own.term.handle);
  } else {
    require_operands<Kind, Result>();
    const Term second = term_of(other, own.where);
    return Val<Result>(record::combine(name,
                                       {Host<A> ? second : own.term, Host<A> ? own.term : second},
                                       pattern<Result>(), Conversion::usual, own.where));
  }
}

/// The comparisons of the values that convert to T. All integers of one shape share them.
template <class T>
class Comparisons {
  using Other = OtherOperand<T>;
  /// Compilers print this name when a native `if` or `?:` is given a comparison.
  // NOLINTNEXTLINE(readability-identifier-naming)
  using use_if_or_select_on_a_device_condition = Val<Like<bool, T>>;
  using Mask = use_if_or_select_on_a_device_condition;

#define KILN_DEFINE(symbol, name, first, second)                                    \
  friend use_if_or_select_on_a_device_condition operator symbol(Other a, Other b) { \
    require_arithmetic<T>();                                                        \
    return Mask(record::combine(#name, {(first).term, (second).term}, pattern<T>(), \
                                Conversion::usual, b.where));                       \
  }
  KILN_DEFINE(==, eq, a, b)
  KILN_DEFINE(!=, ne, a, b)
  KILN_DEFINE(<, lt, a, b)
  KILN_DEFINE(<=, le, a, b)
  KILN_DEFINE(>, lt, b, a)
  KILN_DEFINE(>=, le, b, a)
#undef KILN_DEFINE
};

}  // namespace detail

/// A value on the device, assigned once. Whatever derives from it reads as one.
///
/// Integers promote and convert as in C++. Native `if`, `while` and `?:` refuse it: use `if_`,
/// `while_` and `select`.
template <class T>
class Val
    : detail::Comparisons<std::conditional_t<detail::PlainInteger<T>, detail::Like<Index, T>, T>> {
  using Own = detail::OwnOperand<T>;

 public:
  /// From a host number, which must fit.
  template <detail::HostConverts<T> U>
  Val(U value, detail::Where where = detail::Where::current())
      : handle_(detail::handle_as<T>(value, where)) {}
  /// From a device value that converts or broadcasts to T. A Var is read now.
  template <detail::Converts<T> U>
    requires(!detail::Host<U>)
  Val(const U& value, detail::Where where = detail::Where::current())
      : handle_(detail::handle_as<T>(value, where)) {}
  /// A copy. A Var is read now.
  Val(const Val& other, detail::Where where = detail::Where::current())
      : handle_(other.handle_.is_variable ? detail::handle_as<T>(other, where) : other.handle_) {}
  /// For Kiln's own templates.
  explicit Val(detail::Handle handle) : handle_(handle) {}
  ~Val() = default;

  /// For Kiln's own templates.
  detail::Handle handle() const { return handle_; }

  /// One lane of a line.
  Val<detail::LaneOf<T>> operator[](int lane) const
    requires detail::IsLine<T>
  {
    return Val<detail::LaneOf<T>>(detail::record::lane(detail::term_of(*this, {}).handle, lane));
  }
  /// The same by an index of the device. Out of range it gives 0, and the next wait throws.
  Val<detail::LaneOf<T>> operator[](detail::DeviceIndex lane) const
    requires detail::IsLine<T>
  {
    return Val<detail::LaneOf<T>>(detail::record::lane_at(detail::term_of(*this, lane.where).handle,
                                                          lane.handle, lane.where));
  }

#define KILN_DEFINE(symbol, name, kind)                               \
  template <detail::MeantForDevice B>                                 \
  friend auto operator symbol(Own a, const B& b) {                    \
    return detail::operate<detail::Takes::kind, Val, B>(#name, a, b); \
  }                                                                   \
  template <detail::Host B>                                           \
  friend auto operator symbol(Own a, B b) {                           \
    return detail::operate<detail::Takes::kind, Val, B>(#name, a, b); \
  }                                                                   \
  template <detail::Host A>                                           \
  friend auto operator symbol(A a, Own b) {                           \
    return detail::operate<detail::Takes::kind, A, Val>(#name, b, a); \
  }
  /// Arithmetic, shifts and bitwise operators, with C++'s types. One operand may be a host number.
  /// The six comparisons give a `Val<bool>`, or for lines a line of bools.
  KILN_BINARY(KILN_DEFINE)
#undef KILN_DEFINE

  /// The value, with a narrow integer promoted.
  friend auto operator+(Own a) {
    return Val<detail::OperatorType<Val, Val>>(Val(a.term.handle), a.where);
  }
  /// The negated value.
  friend auto operator-(Own a) {
    detail::require_operands<detail::Takes::numbers, T>();
    return apply("neg", a);
  }
  /// The complement of an integer.
  friend auto operator~(Own a) {
    static_assert(detail::Integer<T>, "kiln: ~ needs an integer. For a bool, use !.");
    return apply("not", a);
  }
  /// The opposite of a bool. It takes a Val, so as to be a better match than the built-in `!`.
  friend auto operator!(const Val& a) {
    static_assert(detail::Boolean<T>, "kiln: ! needs a bool. Compare with 0.");
    return apply("not", Own(a, {}));
  }

  /// These exist only to give a clear compile error.
  /// @{
  // NOLINTNEXTLINE(bugprone-unhandled-self-assignment)
  Val& operator=(const Val&) {
    refuse_assignment();
    return *this;
  }
#define KILN_DEFINE(symbol, ...)         \
  template <class U>                     \
  void operator symbol(const U&) const { \
    refuse_assignment();                 \
  }
  KILN_COMPOUND(KILN_DEFINE)
  KILN_DEFINE(=, assign)
#undef KILN_DEFINE
  void operator++() const { refuse_assignment(); }
  void operator--() const { refuse_assignment(); }
  void operator++(int) const { refuse_assignment(); }
  void operator--(int) const { refuse_assignment(); }
  /// @}

  /// Gives a clear compile error for a native `if`. `volatile&` keeps it from binding temporaries,
  /// so that the built-in `&&` and `||` do not compete with Kiln's.
  explicit operator bool() const volatile& {
    static_assert(detail::never<T>,
                  "kiln: a device value cannot steer the host. Use if_(condition, [&] { ... }), "
                  "while_ or select.");
    return false;
  }

 protected:
  /// What a compound assignment stores.
  template <detail::Takes Kind>
  Val combined(std::string_view name,
               const detail::Update<T, Kind == detail::Takes::counts>& other) const {
    detail::require_operands<Kind, T>();
    constexpr detail::TypePattern type = detail::pattern<T>();
    const detail::Handle result =
        detail::record::combine(name, {detail::term_of(*this, other.where), other.term}, type,
                                detail::Conversion::usual, other.where);
    return Val(detail::record::convert(result, type, other.where));
  }

 private:
  static void refuse_assignment() {
    static_assert(detail::never<T>,
                  "kiln: a Val cannot be assigned. Use Var<T> for a variable, and "
                  "v = with_lane(v, lane, x) for a lane of a line.");
  }
  static auto apply(std::string_view name, const Own& a) {
    using Result = detail::OperatorType<Val, Val>;
    return Val<Result>(detail::record::combine(name, {a.term}, detail::pattern<Result>(),
                                               detail::Conversion::usual, a.where));
  }

  detail::Handle handle_;
};

namespace detail {

template <class A, class B>
concept ForKilnsOperators =
    (MeantForDevice<A> && (MeantForDevice<B> || Host<B>)) || (Host<A> && MeantForDevice<B>);

}  // namespace detail

#define KILN_DEFINE(symbol, ...)                                        \
  template <class A, class B>                                           \
    requires(detail::ForKilnsOperators<A, B> && !detail::OnDevice<A> && \
             (detail::Unreadable<A> || detail::Unreadable<B>))          \
  Val<Index> operator symbol(const A&, const B&) {                      \
    detail::explain_mismatch<A, B>();                                   \
    return 0;                                                           \
  }
/// These exist only to give a clear compile error.
KILN_BINARY(KILN_DEFINE)
#undef KILN_DEFINE
#define KILN_DEFINE(symbol)                                                                 \
  template <class A, class B>                                                               \
    requires(detail::ForKilnsOperators<A, B> && std::is_void_v<detail::OperatorType<A, B>>) \
  Val<bool> operator symbol(const A&, const B&) {                                           \
    detail::explain_mismatch<A, B>();                                                       \
    return false;                                                                           \
  }
/// These exist only to give a clear compile error.
KILN_COMPARISONS(KILN_DEFINE)
#undef KILN_DEFINE

/// A variable on the device. It copies like an `int`: two never share storage.
///
/// It belongs to the block that declared it, and is set anew each time that block runs.
template <class T>
class Var : public Val<T> {
 public:
  /// Exists only to give a clear compile error.
  Var() : Val<T>(detail::Handle{}) {
    static_assert(detail::never<T>, "kiln: a Var needs an initial value.");
  }
  /// Starts as a host number, which must fit.
  template <detail::Host U>
  Var(U value, detail::Where where = detail::Where::current())
      : Val<T>(detail::record::new_variable(detail::handle_as<T>(value, where), where)) {}
  /// Starts as a device value that converts to T.
  template <detail::MeantForDevice U>
  Var(const U& value, detail::Where where = detail::Where::current())
      : Val<T>(detail::record::new_variable(detail::handle_as<T>(value, where), where)) {}
  /// A new variable with the other's present value.
  // NOLINTNEXTLINE(bugprone-copy-constructor-init): the copy is a new variable.
  Var(const Var& other, detail::Where where = detail::Where::current())
      : Val<T>(detail::record::new_variable(detail::handle_as<T>(other, where), where)) {}
  ~Var() { detail::record::release_variable(this->handle()); }

  /// Assigns a host number, or a device value that converts to T.
  Var& operator=(detail::Given<T> value) & {
    detail::record::assign(this->handle(), value.handle, value.where);
    return *this;
  }
  /// The copy assignment, which a struct that holds a Var needs. `volatile` keeps it from binding
  /// temporaries, so that they take the overload above, which learns its caller's line.
  // NOLINTNEXTLINE(bugprone-unhandled-self-assignment)
  Var& operator=(const volatile Var& other) & {
    *this = detail::Given<T>(const_cast<const Var&>(other), detail::Where());
    return *this;
  }

// NOLINTBEGIN(bugprone-macro-parentheses): the & qualifies the function.
#define KILN_DEFINE(symbol, name, kind)                                                           \
  Var& operator symbol(detail::Update<T, detail::Takes::kind == detail::Takes::counts> value) & { \
    const Val<T> result = this->template combined<detail::Takes::kind>(#name, value);             \
    detail::record::assign(this->handle(), result.handle(), value.where);                         \
    return *this;                                                                                 \
  }
  /// Compound assignments. The result is converted back to T, so a narrow integer wraps.
  KILN_COMPOUND(KILN_DEFINE)
#undef KILN_DEFINE
  // NOLINTEND(bugprone-macro-parentheses)

  /// Adds or subtracts 1, as on an `int`.
  /// @{
  Var& operator++() & { return *this += {1, detail::Where()}; }
  Var& operator--() & { return *this -= {1, detail::Where()}; }
  Val<T> operator++(int) & {
    Val<T> old(*this, detail::Where());
    ++*this;
    return old;
  }
  Val<T> operator--(int) & {
    Val<T> old(*this, detail::Where());
    --*this;
    return old;
  }
  /// @}
};

/// `Var v = value;` takes the value's type.
template <class T>
Var(const Val<T>&) -> Var<T>;

namespace detail {

/// An element of a buffer or array. It is loaded at once, so a named one is a snapshot, and only
/// the unnamed one can be stored to.
template <class T, Access Allowed>
class Cell : public Val<T> {
 public:
  explicit Cell(const Place& place) : Val<T>(record::load(place)), place_(place) {}
  Cell(const Cell&) = default;
  ~Cell() = default;

  /// For Kiln's own templates.
  const Place& place() const { return place_; }

  Val<T> operator=(Given<T> value) && { return store(value.handle); }
  // NOLINTNEXTLINE(bugprone-unhandled-self-assignment)
  Cell& operator=(const Cell&) & {
    refuse_named();
    return *this;
  }
  template <class U>
  void operator=(const U&) & {
    refuse_named();
  }

#define KILN_DEFINE(symbol, name, kind)                                        \
  Val<T> operator symbol(Update<T, Takes::kind == Takes::counts> value) && {   \
    return store(this->template combined<Takes::kind>(#name, value).handle()); \
  }                                                                            \
  template <class U>                                                           \
  void operator symbol(const U&) & {                                           \
    refuse_named();                                                            \
  }
  KILN_COMPOUND(KILN_DEFINE)
#undef KILN_DEFINE
  Val<T> operator++() && { return std::move(*this) += {1, place_.where}; }
  Val<T> operator--() && { return std::move(*this) -= {1, place_.where}; }
  Val<T> operator++(int) && {
    store(this->template combined<Takes::numbers>("add", {1, place_.where}).handle());
    return Val<T>(this->handle());
  }
  Val<T> operator--(int) && {
    store(this->template combined<Takes::numbers>("sub", {1, place_.where}).handle());
    return Val<T>(this->handle());
  }

 private:
  Val<T> store(Handle value) const {
    static_assert(Allowed != Access::in, "kiln: an In buffer cannot be written. Make it InOut.");
    record::store(place_, value);
    return Val<T>(value);
  }
  static void refuse_named() {
    static_assert(
        never<T>,
        "kiln: a named element is a snapshot. Store with buffer[i] = ..., or use Var<T>.");
  }

  Place place_;
};

/// An element of an `Out`, which can only be stored to.
template <class T>
  requires(!Struct<T>)
class Cell<T, Access::out> {
 public:
  using CannotBeRead = void;

  explicit Cell(const Place& place) : place_(place) {}
  Cell(const Cell&) = delete;
  Cell& operator=(const Cell&) & = delete;
  ~Cell() = default;

  /// For Kiln's own templates.
  const Place& place() const { return place_; }

  Val<T> operator=(Given<T> value) && {
    record::store(place_, value.handle);
    return Val<T>(value.handle);
  }

#define KILN_DEFINE(symbol, ...)         \
  template <class U>                     \
  void operator symbol(const U&) const { \
    explain_mismatch<Cell, U>();         \
  }
  KILN_COMPOUND(KILN_DEFINE)
#undef KILN_DEFINE

 private:
  Place place_;
};

}  // namespace detail
}  // namespace kiln

#undef KILN_BINARY
#undef KILN_COMPARISONS
#undef KILN_COMPOUND
