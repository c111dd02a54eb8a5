#pragma once

#include "kiln/frontend/blocks/recording.hpp"
#include "kiln/frontend/math.hpp"

namespace kiln {

/// A small array of up to four axes, which a whole cube holds as one value. It is assigned once.
///
/// Operators and functions work on each element as on a Val, with NumPy's broadcasting. A Val or a
/// host number broadcasts too. Wherever an axis is named, a negative one counts from the end.
template <class T>
class Block {
  static_assert(!detail::IsLine<T> && !detail::Struct<T>,
                "kiln: a block holds numbers. Use another axis, or a block for each field.");
  using Own = detail::BlockOperand<T>;
  using Where = detail::Where;
  /// The type of `a + b`. That of an `Any` is known only while recording.
  using Sum = std::conditional_t<detail::Boolean<T>, i32, detail::OperatorType<Val<T>, Val<T>>>;

 public:
  /// For Kiln's own templates.
  using BlockElement = T;

  /// A Var is read now.
  Block(const Block& other, Where where = Where::current())
      : handle_(other.handle_.is_variable ? detail::record::read_block(other.handle_, where)
                                          : other.handle_) {}
  /// For Kiln's own templates.
  explicit Block(detail::Handle handle) : handle_(handle) {}
  ~Block() = default;

  /// Every element is `value`.
  static Block full(const detail::BlockSides& shape, detail::Given<T> value) {
    return Block(detail::record::full_block(shape.all, value.handle, value.where));
  }
  /// Each element is its own position on the axis.
  static Block iota(const detail::BlockSides& shape, int axis, Where where = Where::current()) {
    const detail::Handle positions = detail::record::iota_block(shape.all, axis, where);
    return Block(detail::record::convert_block(positions, detail::pattern<T>(), where));
  }

  /// For Kiln's own templates.
  detail::Handle handle() const { return handle_; }

  /// The sides, as host numbers.
  std::vector<Index> shape(Where where = Where::current()) const {
    return detail::record::block_shape(handle_, where);
  }

  /// The element of a block that has only one.
  Val<T> item(Where where = Where::current()) const {
    return Val<T>(detail::record::block_item(handle_, where));
  }

  /// With the last two axes swapped.
  Block transposed(Where where = Where::current()) const {
    return Block(detail::record::transpose_block(handle_, where));
  }
  /// The same elements in another shape, with the last axis fastest in both.
  Block reshape(const detail::BlockSides& shape, Where where = Where::current()) const {
    return Block(detail::record::reshape_block(handle_, shape.all, where));
  }
  /// `count` positions of an axis, from `first` on. Both are host numbers.
  Block slice(int axis, detail::BlockSide first, detail::BlockSide count,
              Where where = Where::current()) const {
    return Block(detail::record::slice_block(handle_, axis, first.length, count.length, where));
  }

  /// `function` of each element. It takes a Val, and gives one or nothing.
  template <class Function>
  auto map(const Function& function, Where where = Where::current()) const {
    return detail::map_blocks(function, false, where, *this);
  }

  /// Combines the elements along an axis, which stays, with a side of 1.
  ///
  /// The order is fixed by the side. With h the greatest power of two below it, element i becomes
  /// `combine(x[i], x[i + h])` if it has such a partner, and the first h go on to the next round.
  template <class Function>
  Block reduce(int axis, const Function& combine, Where where = Where::current()) const {
    return detail::combine_block<T>(detail::BlockFunction::reduce, handle_, axis, combine, false,
                                    where);
  }
  /// Narrow integers are promoted, as by `+`, and bools are counted.
  Block<Sum> sum(int axis, Where where = Where::current()) const {
    return add_up(detail::BlockFunction::reduce, axis, where);
  }
  /// The greatest along an axis, which stays, with a side of 1. A NaN is ignored.
  Block max(int axis, Where where = Where::current()) const {
    return fold(axis, where, [](const Val<T>& a, const Val<T>& b) { return kiln::max(a, b); });
  }
  /// The least, likewise.
  Block min(int axis, Where where = Where::current()) const {
    return fold(axis, where, [](const Val<T>& a, const Val<T>& b) { return kiln::min(a, b); });
  }
  /// The first position of the greatest. A NaN is ignored, and 0 stands for none.
  Block<Index> argmax(int axis, Where where = Where::current()) const {
    return position_of(axis, where, [](const Val<T>& a, const Val<T>& b) { return a > b; });
  }
  /// The first position of the least, likewise.
  Block<Index> argmin(int axis, Where where = Where::current()) const {
    return position_of(axis, where, [](const Val<T>& a, const Val<T>& b) { return a < b; });
  }

  /// Combines each element with all those before it on the axis. `combine` need not commute.
  ///
  /// For runs of 1, 2, 4 and so on, every element of an odd-numbered run becomes
  /// `combine(the last of the run before it, itself)`.
  template <class Function>
    requires std::invocable<const Function&, Val<T>, Val<T>>
  Block scan(int axis, const Function& combine, Where where = Where::current()) const {
    return detail::combine_block<T>(detail::BlockFunction::scan, handle_, axis, combine, false,
                                    where);
  }
  /// The running sums.
  Block<Sum> scan(int axis, Where where = Where::current()) const {
    return add_up(detail::BlockFunction::scan, axis, where);
  }

  /// Exists only to give a clear compile error.
  // NOLINTNEXTLINE(bugprone-unhandled-self-assignment)
  Block& operator=(const Block&) {
    static_assert(detail::never<T>, "kiln: a Block cannot be assigned. Use Var<Block<T>>.");
    return *this;
  }

 private:
  template <class Function>
  Block fold(int axis, Where where, const Function& combine) const {
    return detail::combine_block<T>(detail::BlockFunction::reduce, handle_, axis, combine, true,
                                    where);
  }

  Block<Sum> add_up(detail::BlockFunction kind, int axis, Where where) const {
    const auto promote = [](const Val<T>& x) {
      if constexpr (detail::Boolean<T>) {
        return cast<Sum>(x);
      } else {
        // Unlike a unary `+`, this promotes an `Any`. It changes no number, not even -0.
        return x - 0;
      }
    };
    const auto add = [](const Val<Sum>& a, const Val<Sum>& b) { return a + b; };
    const auto terms = detail::map_blocks(promote, true, where, *this);
    return detail::combine_block<Sum>(kind, terms.handle(), axis, add, true, where);
  }

  template <class Beats>
  Block<Index> position_of(int axis, Where where, const Beats& beats) const {
    namespace record = detail::record;
    const std::array blocks = {handle_, Block<i32>::iota(shape(where), axis, where).handle()};
    const detail::Handle op =
        record::open_block_function(detail::BlockFunction::reduce, blocks, axis, true, where);
    const Val<T> a(record::block_function_argument(op, 0));
    const Val<i32> a_at(record::block_function_argument(op, 1));
    const Val<T> b(record::block_function_argument(op, 2));
    const Val<i32> b_at(record::block_function_argument(op, 3));
    // NOLINTNEXTLINE(misc-redundant-expression): only a NaN differs from itself.
    const auto wins = [&](const Val<T>& x, const Val<T>& y) {
      return beats(x, y) | ((x == x) & (y != y));
    };
    const Val<bool> b_wins = wins(b, a);
    const Val<bool> takes_b = b_wins | ((!wins(a, b)) & (b_at < a_at));
    const detail::Handle positions = record::close_block_function(
        op, {select(takes_b, b, a).handle(), select(takes_b, b_at, a_at).handle()}, where);
    return Block<Index>(record::convert_block(positions, detail::pattern<Index>(), where));
  }

  detail::Handle handle_;

  // clang-format off
// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are operators.
#define KILN_DEFINE(symbol, plain)                                                              \
  template <detail::Broadcasts B>                                                               \
  friend auto operator symbol(Own a, const B& b) {                                              \
    return detail::map_blocks([](auto& x, auto& y) { return x plain y; }, true, a.where, a, b); \
  }                                                                                             \
  template <detail::Broadcasts A>                                                               \
    requires(!detail::IsBlock<A>)                                                               \
  friend auto operator symbol(const A& a, Own b) {                                              \
    return detail::map_blocks([](auto& x, auto& y) { return x plain y; }, true, b.where, a, b); \
  }
  /// On each element, with broadcasting. `&&` and `||` compute both sides.
  /// @{
  KILN_DEFINE(+, +) KILN_DEFINE(-, -) KILN_DEFINE(*, *) KILN_DEFINE(/, /) KILN_DEFINE(%, %)
  KILN_DEFINE(<<, <<) KILN_DEFINE(>>, >>) KILN_DEFINE(&, &) KILN_DEFINE(|, |) KILN_DEFINE(^, ^)
  KILN_DEFINE(<, <) KILN_DEFINE(<=, <=) KILN_DEFINE(>, >) KILN_DEFINE(>=, >=)
  KILN_DEFINE(==, ==) KILN_DEFINE(!=, !=) KILN_DEFINE(&&, &) KILN_DEFINE(||, |)
  /// @}
#undef KILN_DEFINE
#define KILN_DEFINE(symbol)                                                        \
  friend auto operator symbol(Own a) {                                             \
    return detail::map_blocks([](auto& x) { return symbol x; }, true, a.where, a); \
  }
  /// On each element.
  KILN_DEFINE(+) KILN_DEFINE(-) KILN_DEFINE(~) KILN_DEFINE(!)
#undef KILN_DEFINE
// NOLINTEND(bugprone-macro-parentheses)
  // clang-format on
};

namespace detail {

/// The right operand of an assignment to a variable of blocks, with the caller's line.
template <class T>
struct Assigned {
  template <Broadcasts U>
  Assigned(const U& value, Where caller = Where::current()) : is_block(IsBlock<U>), where(caller) {
    if constexpr (IsBlock<U>) {
      handle = block_as<T>(value, caller);
    } else {
      handle = handle_as<T>(value, caller);
    }
  }

  Handle handle;
  bool is_block;
  Where where;
};

}  // namespace detail

/// A variable that holds blocks of one shape: that of its first value.
template <class T>
class Var<Block<T>> : public Block<T> {
  using Where = detail::Where;

 public:
  /// Starts as a copy of the block, converted to T.
  template <detail::IsBlock U>
  Var(const U& block, Where where = Where::current())
      : Block<T>(detail::record::new_variable(detail::block_as<T>(block, where), where)) {}
  // NOLINTNEXTLINE(bugprone-copy-constructor-init): the copy is a new variable.
  /// A new variable with the other's present value.
  Var(const Var& other, Where where = Where::current())
      : Block<T>(detail::record::new_variable(detail::block_as<T>(other, where), where)) {}
  ~Var() { detail::record::release_variable(this->handle()); }

  /// Exists only to give a clear compile error.
  template <detail::Host U>
  Var(U) : Block<T>(detail::Handle{}) {
    static_assert(detail::never<U>,
                  "kiln: a Var of blocks needs a shape. Use Block<T>::full(shape, 0).");
  }

  /// Takes a block of its shape, or a number for every element.
  Var& operator=(detail::Assigned<T> value) & {
    detail::record::assign_block(this->handle(), value.handle, value.where);
    return *this;
  }
  /// As for a `Var<T>`, `volatile` sends temporaries to the overload above.
  // NOLINTNEXTLINE(bugprone-unhandled-self-assignment)
  Var& operator=(const volatile Var& other) & {
    *this = detail::Assigned<T>(const_cast<const Var&>(other), Where());
    return *this;
  }

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are operators.
#define KILN_DEFINE(symbol, plain)                                                           \
  template <detail::Broadcasts U>                                                            \
  friend void operator symbol(Target variable, const U& value) {                             \
    const auto result = detail::map_blocks([](auto& x, auto& y) { return x plain y; }, true, \
                                           variable.where, variable.own, value);             \
    variable.own = detail::Assigned<T>(result, variable.where);                              \
  }
  /// For Kiln's own templates: the left of a compound assignment, with its line.
  struct Target {
    Target(Var& variable, Where caller = Where::current()) : own(variable), where(caller) {}

    Var& own;
    Where where;
  };
  // clang-format off
  /// Compound assignments, on each element. The right side broadcasts.
  /// @{
  KILN_DEFINE(+=, +) KILN_DEFINE(-=, -) KILN_DEFINE(*=, *) KILN_DEFINE(/=, /) KILN_DEFINE(%=, %)
  KILN_DEFINE(<<=, <<) KILN_DEFINE(>>=, >>) KILN_DEFINE(&=, &) KILN_DEFINE(|=, |) KILN_DEFINE(^=, ^)
  /// @}
  // clang-format on
#undef KILN_DEFINE
  // NOLINTEND(bugprone-macro-parentheses)
};

/// `Var v = block;` takes the block's type.
template <class T>
Var(const Block<T>&) -> Var<Block<T>>;

namespace detail {

template <class U>
concept PlainBlock =
    std::same_as<std::remove_cvref_t<U>, Block<typename std::remove_cvref_t<U>::BlockElement>>;

}  // namespace detail

#define KILN_DEFINE(symbol)                                                                  \
  template <detail::PlainBlock A, class B>                                                   \
  void operator symbol(A&&, const B&) {                                                      \
    static_assert(detail::never<A>, "kiln: a Block cannot be assigned. Use Var<Block<T>>."); \
  }
/// These exist only to give a clear compile error.
/// @{
KILN_DEFINE(+=)
KILN_DEFINE(-=)
KILN_DEFINE(*=)
KILN_DEFINE(/=)
/// @}
#undef KILN_DEFINE

}  // namespace kiln
