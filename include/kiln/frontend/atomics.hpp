#pragma once

// Atomics work on integers of 16, 32 and 64 bits, and on f16, bf16, f32 and f64, in buffers and
// shared arrays. Each takes a view and an index, or an element such as `all[i].mass`. Each update
// returns the old value, or nothing for an Out.
//
// Unless it is given an order, an atomic orders no other memory. Its scope is `device`, or `cube`
// if no other cube uses the element meanwhile.

#include "kiln/frontend/memory.hpp"

namespace kiln {
namespace detail {

template <class T>
constexpr void require_atomic() {
  static_assert(
      Marked<T> || (Number<T> && sizeof(T) == 2) || (std::is_arithmetic_v<T> && sizeof(T) >= 4),
      "kiln: atomics work on integers of 16, 32 and 64 bits, f16, bf16, f32 and f64.");
}

/// The atomic op of that name. It gives the old value, unless the memory cannot be read.
template <class T, Access Allowed>
auto update(std::string_view name, const Place& place, std::initializer_list<Handle> values,
            Order order, Scope scope) {
  static_assert(Allowed != Access::in, "kiln: an In buffer cannot be written. Make it InOut.");
  require_atomic<T>();
  [[maybe_unused]] const Handle old = record::atomic(name, place, values, order, scope);
  if constexpr (Allowed == Access::inout) {
    return Val<T>(old);
  }
}

template <class T, Access Allowed>
Val<T> load_atomically(const Place& place, Order order, Scope scope) {
  static_assert(Allowed != Access::out, "kiln: an Out buffer cannot be read. Make it InOut.");
  require_atomic<T>();
  return Val<T>(record::atomic("atomic_load", place, {}, order, scope));
}

template <class T>
using GivenAs = std::type_identity_t<Given<T>>;

template <class T>
Handle negated(const Given<T>& value) {
  return record::op("neg", {value.handle}, pattern<T>(), value.where);
}

}  // namespace detail

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names.
#define KILN_ATOMIC_AS(name, op, operand, on_floats, Result)                                       \
  template <class T, detail::Access Allowed>                                                       \
  auto name(const detail::View<T, Allowed>& memory, detail::IndexOperand index,                    \
            detail::GivenAs<T> value, Order order = Order::relaxed, Scope scope = Scope::device) { \
    static_assert((on_floats) || !detail::Float<T>, "kiln: " #name " needs integers.");            \
    return Result(detail::update<T, Allowed>(#op, memory.place(index), {operand}, order, scope));  \
  }                                                                                                \
  template <class T, detail::Access Allowed>                                                       \
  auto name(detail::Cell<T, Allowed>&& element, detail::GivenAs<T> value,                          \
            Order order = Order::relaxed, Scope scope = Scope::device) {                           \
    static_assert((on_floats) || !detail::Float<T>, "kiln: " #name " needs integers.");            \
    return Result(detail::update<T, Allowed>(#op, element.place(), {operand}, order, scope));      \
  }
// NOLINTEND(bugprone-macro-parentheses)
#define KILN_ATOMIC(name, on_floats) KILN_ATOMIC_AS(name, name, value.handle, on_floats, )
/// A sum of floats depends on the order of the units, and a GPU may flush its subnormals.
KILN_ATOMIC(atomic_add, true)
/// Adds the negated value.
KILN_ATOMIC_AS(atomic_sub, atomic_add, detail::negated(value), true, )
/// As `min`.
KILN_ATOMIC(atomic_min, true)
/// As `max`.
KILN_ATOMIC(atomic_max, true)
/// As `&`.
KILN_ATOMIC(atomic_and, false)
/// As `|`.
KILN_ATOMIC(atomic_or, false)
/// As `^`.
KILN_ATOMIC(atomic_xor, false)
/// Stores the value.
KILN_ATOMIC(atomic_exchange, true)
/// Writes an element that other units may be reading or updating.
KILN_ATOMIC_AS(atomic_store, atomic_store, value.handle, true, void)
#undef KILN_ATOMIC
#undef KILN_ATOMIC_AS

/// Stores `value` if the element has the bits of `expected`.
template <class T, detail::Access Allowed>
auto atomic_compare_exchange(const detail::View<T, Allowed>& memory, detail::IndexOperand index,
                             detail::GivenAs<T> expected, detail::GivenAs<T> value,
                             Order order = Order::relaxed, Scope scope = Scope::device) {
  return detail::update<T, Allowed>("atomic_compare_exchange", memory.place(index),
                                    {expected.handle, value.handle}, order, scope);
}

/// The same on an element or a field.
template <class T, detail::Access Allowed>
auto atomic_compare_exchange(detail::Cell<T, Allowed>&& element, detail::GivenAs<T> expected,
                             detail::GivenAs<T> value, Order order = Order::relaxed,
                             Scope scope = Scope::device) {
  return detail::update<T, Allowed>("atomic_compare_exchange", element.place(),
                                    {expected.handle, value.handle}, order, scope);
}

/// Reads an element that other units may be updating.
template <class T, detail::Access Allowed>
Val<T> atomic_load(const detail::View<T, Allowed>& memory, detail::IndexOperand index,
                   Order order = Order::relaxed, Scope scope = Scope::device) {
  return detail::load_atomically<T, Allowed>(memory.place(index), order, scope);
}

/// The same on an element or a field.
template <class T, detail::Access Allowed>
Val<T> atomic_load(detail::Cell<T, Allowed>&& element, Order order = Order::relaxed,
                   Scope scope = Scope::device) {
  return detail::load_atomically<T, Allowed>(element.place(), order, scope);
}

/// A memory fence, as in C++: it makes this unit's later atomics release, and its earlier ones
/// acquire, as far as `order` says. It waits for no other unit.
inline void fence(Order order = Order::acq_rel, Scope scope = Scope::device,
                  detail::Where where = detail::Where::current()) {
  detail::record::fence(order, scope, where);
}

}  // namespace kiln
