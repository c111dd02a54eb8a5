#pragma once

// Arrays of a fixed length, as fields of structs and as values of their own. On the device a field
// `T name[N]` is a `std::array<T, N>`. An index may be a device value. One that is out of range
// reads 0 or stores nothing, and the next wait throws.

#include "kiln/frontend/structs.hpp"

namespace kiln {

/// An array whose items are Vals.
template <class T, std::size_t N>
class Val<std::array<T, N>> {
  static_assert(N <= 256,
                "kiln: an array in a struct has at most 256 items. Give it a buffer of its own.");

 public:
  /// For Kiln's own templates.
  using KilnStruct = std::array<T, N>;

  /// From an array of the host or of the device. A Var is read now.
  template <class U>
    requires(detail::ValueOf<U, KilnStruct> || std::same_as<detail::Normal<U>, KilnStruct>)
  Val(const U& array, detail::Where where = detail::Where::current()) {
    items_.reserve(N);
    for (std::size_t i = 0; i < N; ++i) {
      if constexpr (std::derived_from<U, Val>) {
        items_.push_back(static_cast<const Val&>(array).items_[i]);
      } else {
        items_.push_back(detail::field_value<T>(array[i], where));
      }
    }
  }

  /// From a value for each item.
  template <class... Items>
    requires(sizeof...(Items) == N && !((detail::ValueOf<Items, KilnStruct> ||
                                         std::same_as<detail::Normal<Items>, KilnStruct> ||
                                         std::same_as<Items, detail::Where>) ||
                                        ...))
  Val(const Items&... items) : items_{detail::field_value<T>(items, {})...} {}

  /// The number of items, as a host number.
  static constexpr Index size() { return N; }
  /// The start of the items, for a loop on the host.
  auto begin() const { return items_.begin(); }
  /// Their end.
  auto end() const { return items_.end(); }

  /// One item.
  template <detail::Host U>
  Val<T> operator[](U index) const {
    return std::size_t(index) < N ? items_[index] : (*this)[detail::IndexOperand(index, {})];
  }
  Val<T> operator[](detail::IndexOperand index) const {
    std::vector<detail::Handle> leaves;
    for (const Val<T>& item : items_) {
      detail::append_leaves(item, leaves);
    }
    leaves = detail::record::item_at(leaves, N, index.handle, index.where);
    const detail::Handle* next = leaves.data();
    return detail::from_leaves<T>(next);
  }

 protected:
  /// Loads every item.
  explicit Val(const detail::Inset& inset) {
    items_.reserve(N);
    for (std::size_t i = 0; i < N; ++i) {
      const detail::Inset item = inset.item<KilnStruct>({i, inset.element.where});
      items_.emplace_back(detail::Cell<T, detail::Access::in>(item.as<T>()), inset.element.where);
    }
  }

 private:
  std::vector<Val<T>> items_;
};

/// An array whose items can be assigned. It is a local array, so it stays in registers only if
/// every index is known when the kernel is compiled.
template <class T, std::size_t N>
class Var<std::array<T, N>> {
 public:
  /// For Kiln's own templates.
  using KilnStruct = std::array<T, N>;

  /// From an array of the host or of the device.
  template <detail::ValueOf<KilnStruct> U>
  Var(const U& array, detail::Where where = detail::Where::current())
      : storage_(detail::record::new_array(false, detail::pattern<T>(), N, where)) {
    *this = Val<KilnStruct>(array, where);
  }
  /// A new variable with the other's present items.
  Var(const Var& other, detail::Where where = detail::Where::current())
      : Var(Val<KilnStruct>(other, where), where) {}
  ~Var() = default;

  /// All the items are read before any is assigned.
  Var& operator=(const Val<KilnStruct>& array) & {
    for (std::size_t i = 0; i < N; ++i) {
      (*this)[{i, {}}] = array[i];
    }
    return *this;
  }
  /// The copy assignment. `volatile` sends temporaries to the overload above.
  // NOLINTNEXTLINE(bugprone-unhandled-self-assignment)
  Var& operator=(const volatile Var& other) & {
    *this = Val<KilnStruct>(const_cast<const Var&>(other), detail::Where());
    return *this;
  }

  /// The number of items, as a host number.
  static constexpr Index size() { return N; }

  /// One item, which is used as an element of a buffer is.
  auto operator[](detail::IndexOperand index) {
    return detail::Cell<T, detail::Access::inout>(
        detail::Place{storage_, index.handle, index.where});
  }
  auto operator[](detail::IndexOperand index) const {
    return detail::Cell<T, detail::Access::in>(detail::Place{storage_, index.handle, index.where});
  }

 private:
  detail::Handle storage_;
};

namespace detail {

/// What an array in an `Out` has in place of its values.
struct NoSnapshot {
  explicit NoSnapshot(const Inset&) {}
};

/// An array in memory. Like any element it is loaded at once, and unused loads are dropped.
template <class T, std::size_t N, Access Allowed>
class Cell<std::array<T, N>, Allowed>
    : public std::conditional_t<Allowed == Access::out, NoSnapshot, Val<std::array<T, N>>> {
  using Array = std::array<T, N>;
  using Snapshot = std::conditional_t<Allowed == Access::out, NoSnapshot, Val<Array>>;

 public:
  explicit Cell(const Place& place) : Cell(Inset{place, sizeof(Array)}) {}
  explicit Cell(const Inset& inset) : Snapshot(inset), inset_(inset) {}
  Cell(const Cell&) = default;
  ~Cell() = default;

  /// An item of an unnamed element, which can be stored to.
  Cell<T, Allowed> operator[](IndexOperand index) && {
    return Cell<T, Allowed>(inset_.item<Array>(index).template as<T>());
  }
  /// An item of a named element, as it was when it was named.
  Val<T> operator[](IndexOperand index) const& {
    static_assert(Allowed != Access::out, "kiln: an Out buffer cannot be read. Make it InOut.");
    return Snapshot::operator[](index);
  }

  void operator=(const Val<Array>& array) && {
    for (std::size_t i = 0; i < N; ++i) {
      Cell<T, Allowed>(inset_.item<Array>({i, inset_.element.where}).template as<T>()) = array[i];
    }
  }
  // NOLINTNEXTLINE(bugprone-unhandled-self-assignment)
  Cell& operator=(const Cell&) & {
    static_assert(never<T>, "kiln: a named element is a snapshot. Store with buffer[i] = ...");
    return *this;
  }

 private:
  Inset inset_;
};

}  // namespace detail
}  // namespace kiln
