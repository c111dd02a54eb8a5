#pragma once

// Control flow on the device. Each lambda runs once on the host, to record its block.
// A native `return` in one leaves only that lambda: use `returning` or `exit_unit()`.

#include <vector>

#include "kiln/frontend/structs.hpp"

namespace kiln {

namespace detail {

template <class Body, class... Arguments>
void record_block(Body& body, Where where, const Arguments&... arguments) {
  static_assert(std::is_void_v<decltype(body(arguments...))>,
                "kiln: a block cannot return a value. Assign a Var, or use select or returning.");
  body(arguments...);
  record::close_block(where);
}

/// Converts a switch's selector or a range's bound to T. It refuses an `Any` that integer promotion
/// has made wider than T.
template <class T, class U>
Handle unpromoted(const U& value, Where where) {
  if constexpr (Marked<T> && OnDevice<U>) {
    record::require_unpromoted(value.handle(), where);
  }
  return handle_as<T>(value, where);
}

/// What `if_` returns.
class IfChain {
 public:
  explicit IfChain(Handle branch) : branch_(branch) {}

  /// The condition is computed only where the earlier ones failed.
  template <class Body>
  IfChain else_if(Given<bool> condition, Body&& body) && {
    const Handle inner = record::open_else_if(branch_, condition.handle, condition.where);
    record_block(body, condition.where);
    return IfChain(inner);
  }

  /// Runs where every condition failed.
  template <class Body>
  void else_(Body&& body, Where where = Where::current()) && {
    record::open_else(branch_, where);
    record_block(body, where);
  }

 private:
  Handle branch_;
};

/// What `switch_` returns. No case falls through.
template <class T>
class SwitchChain {
 public:
  explicit SwitchChain(Handle branch) : branch_(branch) {}

  /// Runs where the selector equals the label, a host number.
  template <Host Label, class Body>
  SwitchChain case_(Label label, Body&& body, Where where = Where::current()) && {
    return std::move(*this).case_({label}, body, where);
  }

  /// The same for any of several labels.
  template <Host Label, class Body>
  SwitchChain case_(std::initializer_list<Label> labels, Body&& body,
                    Where where = Where::current()) && {
    std::vector<Handle> handles;
    handles.reserve(labels.size());
    for (const Label label : labels) {
      handles.push_back(handle_as<T>(label, where));
    }
    record::open_case(branch_, handles, where);
    record_block(body, where);
    return *this;
  }

  /// Runs where no label matched.
  template <class Body>
  void default_(Body&& body, Where where = Where::current()) && {
    record::open_else(branch_, where);
    record_block(body, where);
  }

 private:
  Handle branch_;
};

/// The left operand of `&&` or `||`. Converting to it opens the block that the right operand is
/// recorded in, and the operator closes it.
template <bool GoesOnIf>
struct ShortCircuit {
  template <Converts<bool> U>
  ShortCircuit(const U& value, Where where = Where::current())
      : branch(record::open_if(handle_as<bool>(value, where), where)) {
    if constexpr (!GoesOnIf) {
      record::close_block_with(branch, handle_as<bool>(true, where), where);
      record::open_else(branch, where);
    }
  }

  Handle branch;
};

/// An arm of `select`: a value, or a lambda that gives one.
template <class Arm>
decltype(auto) arm_value(const Arm& arm) {
  if constexpr (std::invocable<const Arm&>) {
    return arm();
  } else {
    return (arm);
  }
}

template <class Arm>
using ArmType = std::remove_cvref_t<decltype(arm_value(std::declval<const Arm&>()))>;

/// The type of a `select`. That of two host numbers is what C++ would give them.
template <class A, class B>
auto selected_type() {
  if constexpr (Host<A> && Host<B>) {
    return Is<std::common_type_t<A, B>>{};
  } else if constexpr (TwoIntegers<A, B>) {
    // The usual arithmetic conversions, as for `?:`. But where one arm's type holds both values and
    // would be promoted to the same type, the result keeps that narrower type.
    using Own = CommonOrVoid<A, B>;
    using Usual = OperatorType<A, B>;
    if constexpr (std::is_void_v<Own>) {
      return Is<Usual>{};
    } else {
      return Is<
          std::conditional_t<std::same_as<OperatorType<Val<Own>, Val<Own>>, Usual>, Own, Usual>>{};
    }
  } else {
    return common_type<void, A, B>();
  }
}

}  // namespace detail

/// Runs `body` in the units where the condition holds. Chain `.else_if(c, f)` and `.else_(f)`.
template <class Body>
detail::IfChain if_(detail::Given<bool> condition, Body&& body) {
  const detail::Handle branch = detail::record::open_if(condition.handle, condition.where);
  detail::record_block(body, condition.where);
  return detail::IfChain(branch);
}

/// Branches on an integer. Chain `.case_(label, f)` and `.default_(f)`.
template <class T>
detail::SwitchChain<T> switch_(const Val<T>& selector,
                               detail::Where where = detail::Where::current()) {
  static_assert(detail::Integer<T> && !detail::IsLine<T>, "kiln: switch_ needs an integer.");
  return detail::SwitchChain<T>(
      detail::record::begin_switch(detail::unpromoted<T>(selector, where), where));
}

namespace detail {

/// Compilers print this name when a native `if` or `?:` is given the result of `&&` or `||`.
// NOLINTNEXTLINE(readability-identifier-naming)
using use_if_or_select_on_a_device_condition = Val<bool>;

/// An lvalue device bool. The built-in `&&` and `||` would accept it too, so it needs overloads
/// that match better.
template <class U>
concept NamedCondition = std::is_lvalue_reference_v<U> && OnDevice<std::remove_cvref_t<U>> &&
                         Converts<std::remove_cvref_t<U>, bool>;

}  // namespace detail

/// The right operand is computed only where the left is true.
inline detail::use_if_or_select_on_a_device_condition operator&&(detail::ShortCircuit<true> left,
                                                                 detail::Operand<bool> right) {
  detail::record::close_block_with(left.branch, right.handle, right.where);
  detail::record::open_else(left.branch, right.where);
  const detail::Handle no = detail::handle_as<bool>(false, right.where);
  return Val<bool>(detail::record::close_block_with(left.branch, no, right.where));
}

/// The right operand is computed only where the left is false.
inline detail::use_if_or_select_on_a_device_condition operator||(detail::ShortCircuit<false> left,
                                                                 detail::Operand<bool> right) {
  return Val<bool>(detail::record::close_block_with(left.branch, right.handle, right.where));
}

#define KILN_DEFINE(symbol, plain)                                                \
  template <detail::NamedCondition A, detail::NamedCondition B>                   \
  detail::use_if_or_select_on_a_device_condition operator symbol(A&& a, B&& b) {  \
    return Val<bool>(a, {}) plain Val<bool>(b, {});                               \
  }                                                                               \
  template <detail::NamedCondition A>                                             \
  detail::use_if_or_select_on_a_device_condition operator symbol(A&& a, bool b) { \
    return Val<bool>(a, {}) plain Val<bool>(b, {});                               \
  }                                                                               \
  template <detail::NamedCondition B>                                             \
  detail::use_if_or_select_on_a_device_condition operator symbol(bool a, B&& b) { \
    return Val<bool>(a, {}) plain Val<bool>(b, {});                               \
  }
/// The same where the right operand has been computed already, so there is nothing to skip.
/// @{
KILN_DEFINE(&&, &)
KILN_DEFINE(||, |)
/// @}
#undef KILN_DEFINE

/// `a` where the condition holds, else `b`. Both are computed, unless they are lambdas.
/// A line of bools chooses lane by lane.
template <class C, class A, class B>
  requires(!detail::StructValue<A> && !detail::StructValue<B> && !detail::IsBlock<A> &&
           !detail::IsBlock<B>)
auto select(const Val<C>& condition, const A& a, const B& b,
            detail::Where where = detail::Where::current()) {
  static_assert(detail::Boolean<C>, "kiln: a condition must be a bool. Compare with 0.");
  using Arms =
      typename decltype(detail::selected_type<detail::ArmType<A>, detail::ArmType<B>>())::Type;
  using T = std::conditional_t<detail::IsLine<Arms>, Arms, detail::Like<Arms, C>>;
  const detail::Handle chosen = detail::handle_as<C>(condition, where);
  const auto value = [&](const auto& arm) -> detail::Term {
    if constexpr (detail::Marked<T>) {
      return detail::term_of(detail::arm_value(arm), where);
    } else {
      return {detail::handle_as<T>(detail::arm_value(arm), where)};
    }
  };
  constexpr detail::TypePattern type = detail::pattern<T>();
  if constexpr (std::invocable<const A&> || std::invocable<const B&>) {
    static_assert(!detail::IsLine<C>, "kiln: a select of lambdas needs one bool, not a line.");
    const detail::Handle branch = detail::record::open_if(chosen, where);
    detail::record::close_block_with(branch, detail::record::arm(value(a), type, where), where);
    detail::record::open_else(branch, where);
    return Val<T>(detail::record::close_block_with(
        branch, detail::record::arm(value(b), type, where), where));
  } else {
    return Val<T>(detail::record::combine("select", {{chosen}, value(a), value(b)}, type,
                                          detail::Conversion::fewest, where));
  }
}

/// The same for two structs, field by field. Both are computed.
template <detail::StructValue A, detail::StructValue B>
auto select(detail::Given<bool> condition, const A& a, const B& b) {
  using Whole = Val<detail::StructOf<A>>;
  const auto choose = [&](const auto& first, const auto& second) {
    if constexpr (detail::StructValue<std::remove_cvref_t<decltype(first)>>) {
      return select(condition, first, second);
    } else {
      return select(Val<bool>(condition.handle), first, second, condition.where);
    }
  };
  return detail::map_fields(choose, Whole(a, condition.where), Whole(b, condition.where));
}

/// Names a loop for `break_` and `continue_`: a `range` index, or a `while_` body's parameter.
class Loop {
 public:
  /// For Kiln's own templates.
  explicit Loop(detail::Handle loop) : loop_(loop) {}

  /// For Kiln's own templates.
  detail::Handle loop_handle() const { return loop_; }

 private:
  detail::Handle loop_;
};

/// Leaves the loop, which may be an outer one.
inline void break_(const Loop& loop, detail::Where where = detail::Where::current()) {
  detail::record::break_loop(loop.loop_handle(), where);
}

/// Goes on to the loop's next trip.
inline void continue_(const Loop& loop, detail::Where where = detail::Where::current()) {
  detail::record::continue_loop(loop.loop_handle(), where);
}

/// Ends this unit's run of the kernel.
inline void exit_unit(detail::Where where = detail::Where::current()) {
  detail::record::exit_unit(where);
}

/// Runs `body` while the lambda `condition` gives true. The body may take a `Loop`.
template <class Condition, class Body>
void while_(Condition&& condition, Body&& body, detail::Where where = detail::Where::current()) {
  static_assert(std::invocable<Condition&>,
                "kiln: the condition of while_ must be a lambda, so that each trip computes it.");
  if constexpr (std::invocable<Condition&>) {
    const detail::Handle loop = detail::record::open_loop(where);
    detail::record::break_unless(loop, detail::handle_as<bool>(condition(), where), where);
    if constexpr (std::invocable<Body&>) {
      detail::record_block(body, where);
    } else {
      detail::record_block(body, where, Loop(loop));
    }
  }
}

namespace detail {

template <class T>
class LoopIndex : public Val<T>, public Loop {
 public:
  explicit LoopIndex(record::Counting counting) : Val<T>(counting.index), Loop(counting.loop) {}
};

/// What `range` returns. A native `for` runs its body once, between the loop's opening and closing.
template <class T>
class Range {
 public:
  struct End {};

  class Cursor {
   public:
    explicit Cursor(const Range& range)
        : counting_(record::open_range(range.start_, range.end_, range.step_, range.where_)),
          where_(range.where_) {}
    Cursor(const Cursor&) = delete;
    Cursor& operator=(const Cursor&) = delete;
    ~Cursor() {
      if (open_) {
        record::abandon_loop(counting_.loop, where_);
      }
    }

    LoopIndex<T> operator*() const { return LoopIndex<T>(counting_); }
    void operator++() {
      record::close_block(where_);
      open_ = false;
    }
    bool operator!=(End) const { return open_; }

   private:
    record::Counting counting_;
    Where where_;
    bool open_ = true;
  };

  Range(Handle start, Handle end, Handle step, Where where)
      : start_(start), end_(end), step_(step), where_(where) {}

  Cursor begin() const { return Cursor(*this); }
  End end() const { return {}; }

 private:
  Handle start_;
  Handle end_;
  Handle step_;
  Where where_;
};

/// The type of a range's index: the common type of its bounds and step. Unsigned bounds keep their
/// own type if the step is signed.
template <class Start, class End, class Step>
auto counted_type() {
  using Bounds = CommonOrVoid<Start, End>;
  if constexpr (std::is_unsigned_v<Bounds> && std::is_void_v<CommonOrVoid<Start, End, Step>>) {
    return Is<Bounds>{};
  } else {
    return common_type<Index, Start, End, Step>();
  }
}

/// As in a native loop, an index that starts from a 64-bit host integer has 64 bits.
template <class Start, class T>
using IndexType = std::conditional_t<std::integral<Start> && sizeof(Start) == 8 &&
                                         PlainInteger<T> && !IsLine<T> && (sizeof(T) < 8),
                                     Index, T>;

}  // namespace detail

/// A loop on the device, for a native range-`for`: from `start` up or down to `end`, which is left
/// out. The index never wraps, and a step that is 0 at run time gives no trips.
template <class Start, class End, class Step = int>
auto range(const Start& start, const End& end, const Step& step = 1,
           detail::Where where = detail::Where::current()) {
  using T =
      detail::IndexType<Start, typename decltype(detail::counted_type<Start, End, Step>())::Type>;
  static_assert(detail::Integer<T> && !detail::IsLine<T>, "kiln: a range counts in integers.");
  const auto step_handle = [&] {
    if constexpr (detail::Host<Step>) {
      return detail::handle_as<Index>(step, where);
    } else if constexpr (std::is_unsigned_v<T> && !detail::Widens<Step, T>) {
      using Signed = std::make_signed_t<T>;
      static_assert(detail::Widens<Step, Signed>,
                    "kiln: device types differ. Convert with cast<T>.");
      return detail::handle_as<Signed>(step, where);
    } else {
      return detail::unpromoted<T>(step, where);
    }
  };
  return detail::Range<T>{detail::unpromoted<T>(start, where), detail::unpromoted<T>(end, where),
                          step_handle(), where};
}

/// From 0 up to `end`.
template <class End>
auto range(const End& end, detail::Where where = detail::Where::current()) {
  return range(0, end, 1, where);
}

}  // namespace kiln
