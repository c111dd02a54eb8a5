#pragma once

#include "kiln/frontend/values.hpp"

namespace kiln {

namespace detail {

/// A run of elements in a buffer, a shared array or a local array. Copies point to the same memory.
template <class T, Access Allowed>
class View {
 public:
  explicit View(Handle handle) : handle_(handle) {}
  /// An InOut serves as an In or an Out.
  template <Access Other>
    requires(Other == Access::inout && Allowed != Access::inout)
  View(const View<T, Other>& other) : handle_(other.handle()) {}

  /// For Kiln's own templates.
  Handle handle() const { return handle_; }
  Place place(const IndexOperand& index) const { return {handle_, index.handle, index.where}; }

  /// In elements.
  Val<Index> size(Where where = Where::current()) const {
    return Val<Index>(record::op("length", {handle_}, pattern<Index>(), where));
  }

  /// An element. Out of range, a load gives 0, a store is dropped, and the next wait throws.
  Cell<T, Allowed> operator[](IndexOperand index) const { return Cell<T, Allowed>(place(index)); }

  /// The element, or `fallback` where the index is out of range. That is no fault.
  Val<T> load_or(IndexOperand index, Given<T> fallback) const {
    static_assert(Allowed != Access::out, "kiln: an Out buffer cannot be read. Make it InOut.");
    return Val<T>(record::load_or(place(index), fallback.handle));
  }

  /// Stores, unless the index is out of range. That is no fault.
  void store_if_inside(IndexOperand index, Given<T> value) const {
    static_assert(Allowed != Access::in, "kiln: an In buffer cannot be written. Make it InOut.");
    record::store_if_inside(place(index), value.handle);
  }

  /// `count` elements from `offset` on. If they are not all there, it is empty and that is a fault.
  View slice(IndexOperand offset, IndexOperand count) const {
    return View(record::slice(handle_, offset.handle, count.handle, offset.where));
  }

  /// The same bytes as elements of another type, as many as fit. Not for local arrays.
  template <class U>
  View<U, Allowed> as(Where where = Where::current()) const {
    return View<U, Allowed>(record::reinterpret(handle_, pattern<U>(), where));
  }

 private:
  Handle handle_;
};

/// The atomic op of that name. It gives the old value, unless the memory cannot be read.
template <class T, Access Allowed>
auto update(std::string_view name, const View<T, Allowed>& memory, const IndexOperand& index,
            std::initializer_list<Handle> values) {
  static_assert(Allowed != Access::in, "kiln: an In buffer cannot be written. Make it InOut.");
  static_assert(Integer<T> && !IsLine<T> && (Marked<T> || sizeof(T) >= 4),
                "kiln: atomics work on i32, u32, i64 and u64.");
  [[maybe_unused]] const Handle old = record::atomic(name, memory.place(index), values);
  if constexpr (Allowed == Access::inout) {
    return Val<T>(old);
  }
}

template <class T>
using GivenAs = std::type_identity_t<Given<T>>;

}  // namespace detail

/// A buffer that the kernel only reads.
template <class T>
using In = detail::View<T, detail::Access::in>;
/// A buffer that the kernel only writes. What it does not write is kept.
template <class T>
using Out = detail::View<T, detail::Access::out>;
/// A buffer or array that the kernel reads and writes.
template <class T>
using InOut = detail::View<T, detail::Access::inout>;

/// A new array that the units of a cube share. Its first contents are unspecified.
template <class T>
InOut<T> shared(Index size, detail::Where where = detail::Where::current()) {
  return InOut<T>(detail::record::new_array(true, detail::pattern<T>(), size, where));
}

/// A new array for each unit. Its first contents are unspecified.
template <class T>
InOut<T> local(Index size, detail::Where where = detail::Where::current()) {
  return InOut<T>(detail::record::new_array(false, detail::pattern<T>(), size, where));
}

// Atomics work on buffers and shared arrays, and order no other memory. Each update returns the
// old value, or nothing for an Out.

#define KILN_ATOMIC(name)                                                       \
  template <class T, detail::Access Allowed>                                    \
  auto name(const detail::View<T, Allowed>& memory, detail::IndexOperand index, \
            detail::GivenAs<T> value) {                                         \
    return detail::update(#name, memory, index, {value.handle});                \
  }
KILN_ATOMIC(atomic_add)
KILN_ATOMIC(atomic_min)
KILN_ATOMIC(atomic_max)
KILN_ATOMIC(atomic_and)
KILN_ATOMIC(atomic_or)
KILN_ATOMIC(atomic_xor)
KILN_ATOMIC(atomic_exchange)
#undef KILN_ATOMIC

template <class T, detail::Access Allowed>
auto atomic_sub(const detail::View<T, Allowed>& memory, detail::IndexOperand index,
                detail::GivenAs<T> value) {
  const auto negated = detail::record::op("neg", {value.handle}, detail::pattern<T>(), value.where);
  return detail::update("atomic_add", memory, index, {negated});
}

/// Stores `value` if the element equals `expected`.
template <class T, detail::Access Allowed>
auto atomic_compare_exchange(const detail::View<T, Allowed>& memory, detail::IndexOperand index,
                             detail::GivenAs<T> expected, detail::GivenAs<T> value) {
  return detail::update("atomic_compare_exchange", memory, index, {expected.handle, value.handle});
}

/// Reads an element that other units may be updating.
template <class T, detail::Access Allowed>
Val<T> atomic_load(const detail::View<T, Allowed>& memory, detail::IndexOperand index) {
  static_assert(Allowed != detail::Access::out,
                "kiln: an Out buffer cannot be read. Make it InOut.");
  return Val<T>(detail::record::atomic("atomic_load", memory.place(index), {}));
}

/// Writes an element that other units may be reading or updating.
template <class T, detail::Access Allowed>
void atomic_store(const detail::View<T, Allowed>& memory, detail::IndexOperand index,
                  detail::GivenAs<T> value) {
  detail::update("atomic_store", memory, index, {value.handle});
}

}  // namespace kiln
