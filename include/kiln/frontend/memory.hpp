#pragma once

#include <iterator>

#include "kiln/frontend/struct_arrays.hpp"

namespace kiln {

namespace detail {

/// Loads and stores blocks of T. <kiln/blocks.hpp> defines it.
template <class T, Access Allowed>
struct IncludeKilnBlocksHpp;

/// A span of elements in a buffer, an array or a table. Copies point to the same
/// memory.
template <class T, Access Allowed>
class View {
 public:
  /// For Kiln's own templates.
  explicit View(Handle handle) : handle_(handle) {}
  /// An InOut serves as an In or an Out.
  template <Access Other>
    requires(Other == Access::inout && Allowed != Access::inout)
  View(const View<T, Other>& other) : handle_(other.handle()) {}

  /// For Kiln's own templates.
  Handle handle() const { return handle_; }
  Place place(const IndexOperand& index) const { return {handle_, index.handle, index.where}; }

  /// The number of elements.
  Val<Index> size(Where where = Where::current()) const {
    return Val<Index>(record::size(handle_, pattern<T>(), where));
  }

  /// An element. Out of range, a load gives 0, a store is dropped, and the next wait throws.
  Cell<T, Allowed> operator[](IndexOperand index) const { return Cell<T, Allowed>(place(index)); }

  /// The element, or `fallback` where the index is out of range. That is no fault.
  Val<T> load_or(IndexOperand index, const ElementValue<T>& fallback) const {
    static_assert(Allowed != Access::out, "kiln: an Out buffer cannot be read. Make it InOut.");
    return detail::load_or<T>(place(index), fallback);
  }

  /// Stores, unless the index is out of range. That is no fault.
  void store_if_inside(IndexOperand index, const ElementValue<T>& value) const {
    static_assert(Allowed != Access::in, "kiln: an In buffer cannot be written. Make it InOut.");
    detail::store_if_inside<T>(place(index), value);
  }

  /// The elements at a block of indices, and `fill` where the mask is false. The indices are
  /// checked where it is true. Like `store`, it needs <kiln/blocks.hpp>.
  template <IsBlock Indices, class Mask = bool,
            class Fill = std::conditional_t<Boolean<T>, bool, int>>
  auto load(const Indices& indices, const Mask& mask = true, const Fill& fill = {},
            Where where = Where::current()) const {
    return IncludeKilnBlocksHpp<T, Allowed>::gather(*this, where, indices, mask, fill);
  }

  /// Stores at a block of indices, where the mask is true. Two elements for one index are a race.
  template <IsBlock Indices, class Values, class Mask = bool>
  void store(const Indices& indices, const Values& values, const Mask& mask = true,
             Where where = Where::current()) const {
    IncludeKilnBlocksHpp<T, Allowed>::scatter(*this, where, indices, values, mask);
  }

  /// `count` elements from `offset` on. If they are not all there, it is empty and that is a fault.
  View slice(IndexOperand offset, IndexOperand count) const {
    return View(record::slice(handle_, pattern<T>(), offset.handle, count.handle, offset.where));
  }

  /// The same bytes as elements of another type, as many as fit. Not for local arrays.
  template <class U>
  View<U, Allowed> as(Where where = Where::current()) const {
    return View<U, Allowed>(record::reinterpret(handle_, pattern<U>(), where));
  }

 private:
  Handle handle_;
  HostAssigned assigned_;
};

template <Access A, Access B>
constexpr Access common_access() {
  static_assert(A == B || A == Access::inout || B == Access::inout,
                "kiln: an In and an Out have no use in common. Make one InOut.");
  return A == Access::inout ? B : A;
}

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

/// Asks a CPU to bring the start of an element into its caches. Any index will do, even one out of
/// range. It changes no result, and other devices ignore it.
template <class T, detail::Access Allowed>
void prefetch(const detail::View<T, Allowed>& memory, detail::IndexOperand index) {
  static_assert(!detail::Struct<T>, "kiln: prefetch takes numbers or lines. View structs with as.");
  detail::record::prefetch(memory.place(index));
}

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

/// A table of up to 64 KiB that is compiled into the kernel. Like any host state, its contents are
/// read at each launch, and new contents make a new variant.
template <class List>
auto constant_table(const List& elements, detail::Where where = detail::Where::current()) {
  using T = detail::Normal<std::remove_cvref_t<decltype(*std::data(elements))>>;
  static_assert(detail::Storable<T>,
                "kiln: a table holds numbers, lines, arrays or a KILN_STRUCT.");
  const std::string_view bytes(reinterpret_cast<const char*>(std::data(elements)),
                               std::size(elements) * sizeof(T));
  return In<T>(detail::record::new_table(detail::pattern<T>(), bytes, where));
}

/// The same from a list, as in `constant_table<i32>({1, 4, 6, 4, 1})`.
template <class T>
In<T> constant_table(std::initializer_list<T> elements,
                     detail::Where where = detail::Where::current()) {
  return constant_table(std::span(elements.begin(), elements.size()), where);
}

/// The view that is `a` where the condition holds, and `b` elsewhere. An In and an InOut give an
/// In.
template <class C, class T, detail::Access A, detail::Access B>
auto select(const Val<C>& condition, const detail::View<T, A>& a, const detail::View<T, B>& b,
            detail::Where where = detail::Where::current()) {
  return detail::View<T, detail::common_access<A, B>()>(detail::record::either(
      detail::handle_as<bool>(condition, where), a.handle(), b.handle(), where));
}

}  // namespace kiln
