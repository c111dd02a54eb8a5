#pragma once

// What the units of a cube do together, with one number, line or struct each. The whole cube must
// reach each of these. No result depends on the width of a plane.

#include <bit>

#include "kiln/frontend/math.hpp"
#include "kiln/frontend/memory.hpp"
#include "kiln/frontend/planes.hpp"

namespace kiln {
namespace detail {

/// Hands values from unit to unit, through one shared array.
template <class T>
class Exchange {
 public:
  explicit Exchange(Where where) : slots_(shared<T>(cube_dim(where), where)), where_(where) {}

  /// The value of the unit at `from`, which must be in the cube.
  Val<T> across_cube(const Val<T>& value, const Val<Index>& from) const {
    slots_[{unit_pos(where_), where_}] = value;
    sync_cube(where_);
    Val<T> found = slots_[{from, where_}];
    sync_cube(where_);
    return found;
  }

  /// The same, where `from` is in the unit's own aligned group of `group` units, a power of two.
  Val<T> within(int group, const Val<T>& value, const Val<Index>& from) const {
    const int width = plane_dim(where_);
    return group <= width ? plane_shuffle(value, {from & (width - 1), where_})
                          : across_cube(value, from);
  }

 private:
  InOut<T> slots_;
  Where where_;
};

/// Sklansky's scan: each step joins pairs of finished groups.
template <class T, class Combine>
Val<T> scan_cube(const Exchange<T>& exchange, const Val<T>& value, const Combine& combine,
                 Where where) {
  const Val<Index> unit = unit_pos(where);
  Var<T> total = value;
  for (int half = 1; half < cube_dim(where); half *= 2) {
    const Val<bool> is_upper = (unit & half) != 0;
    const Val<T> lower =
        exchange.within(2 * half, total, select(is_upper, (unit & -half) - 1, unit));
    if_({is_upper, where}, [&] { total = combine(lower, Val<T>(total)); });
  }
  return total;
}

/// `<`, with NaNs last.
struct Ascending {
  template <class T>
  Val<bool> operator()(const Val<T>& a, const Val<T>& b) const {
    static_assert(!Struct<T> && !IsLine<T>, "kiln: to sort structs or lines, give a comparison.");
    if constexpr (Boolean<T>) {
      return (!a) & b;
    } else {
      return (a < b) | ((a == a) & (b != b));  // NOLINT(misc-redundant-expression): tests for NaN.
    }
  }
};

}  // namespace detail

/// The value of the unit at `unit`. One that the cube lacks is a fault.
template <class U>
auto cube_shuffle(const U& value, detail::IndexOperand unit) {
  return detail::Exchange<detail::ItemOf<U>>(unit.where)
      .across_cube(value, Val<Index>(unit.handle));
}

/// The values of this unit and those before it, combined. `combine(earlier, later)` must be
/// associative, and need not commute. The last unit gets the bits of `cube_reduce`.
template <class U, class Combine>
auto cube_inclusive_scan(const U& value, const Combine& combine,
                         detail::Where where = detail::Where::current()) {
  using T = detail::ItemOf<U>;
  return detail::scan_cube<T>(detail::Exchange<T>(where), value, combine, where);
}

/// `first` in the first unit, and elsewhere `combine(first, the previous unit's inclusive scan)`.
template <class U, class Combine>
auto cube_exclusive_scan(const U& value, const std::type_identity_t<Val<detail::ItemOf<U>>>& first,
                         const Combine& combine, detail::Where where = detail::Where::current()) {
  using T = detail::ItemOf<U>;
  const detail::Exchange<T> exchange(where);
  const Val<Index> unit = unit_pos(where);
  const Val<T> before =
      exchange.across_cube(detail::scan_cube<T>(exchange, value, combine, where), max(unit - 1, 0));
  Var<T> result = first;
  if_({unit > 0, where}, [&] { result = combine(first, before); });
  return Val<T>(result);
}

/// All units' values combined, in every unit: adjacent pairs first, then pairs of those.
template <class U, class Combine>
auto cube_reduce(const U& value, const Combine& combine,
                 detail::Where where = detail::Where::current()) {
  using T = detail::ItemOf<U>;
  const detail::Exchange<T> exchange(where);
  return exchange.across_cube(detail::scan_cube<T>(exchange, value, combine, where),
                              cube_dim(where) - 1);
}

/// Unit n gets the nth value in the order of `less(a, b)`. Equal values keep their order. By
/// default numbers ascend, with NaNs last. Whatever `less` gives, no value is lost.
template <class U, class Less = detail::Ascending>
auto cube_sort(const U& value, const Less& less = {},
               detail::Where where = detail::Where::current()) {
  using T = detail::ItemOf<U>;
  const detail::Exchange<T> items(where);
  const detail::Exchange<i32> origins(where);
  const int count = cube_dim(where);
  const Val<Index> unit = unit_pos(where);
  Var<T> own = value;
  Var<i32> origin = cast<i32>(unit);
  const auto order_pairs = [&](int mask) {
    // In this form of the bitonic network every pair ascends, so absent units never move.
    const Val<Index> partner = select((unit ^ mask) < count, unit ^ mask, unit);
    const int group = int(std::bit_ceil(unsigned(mask) + 1));
    const Val<T> other = items.within(group, own, partner);
    const Val<i32> other_origin = origins.within(group, origin, partner);
    // Both units ask the same question: whether the value that came later is less.
    const Val<bool> came_first = origin < other_origin;
    const Val<bool> is_inverted =
        less(Val<T>(select(came_first, other, own)), Val<T>(select(came_first, own, other)));
    const Val<bool> swaps = (came_first != is_inverted) != (unit < partner);
    own = select(swaps, other, own);
    origin = select(swaps, other_origin, origin);
  };
  for (int half = 1; half < count; half *= 2) {
    order_pairs(2 * half - 1);
    for (int distance = half / 2; distance > 0; distance /= 2) {
      order_pairs(distance);
    }
  }
  return Val<T>(own);
}

}  // namespace kiln
