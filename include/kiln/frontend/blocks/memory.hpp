#pragma once

// Loads, stores and atomics of blocks. Tensors and views declare their `load` and `store`.

#include "kiln/frontend/atomics.hpp"
#include "kiln/frontend/blocks/block.hpp"

namespace kiln {
namespace detail {

template <class T, Access Allowed>
struct IncludeKilnBlocksHpp {
  template <class Fill>
  static Block<T> load(Handle tensor, const Indices& origin, const BlockSides& shape,
                       const Fill& fill, Where where) {
    static_assert(Allowed != Access::out, "kiln: an Out buffer cannot be read. Make it InOut.");
    return Block<T>(
        record::load_block(tensor, origin.all, shape.all, handle_as<T>(fill, where), where));
  }

  template <class Values>
  static void store(Handle tensor, const Indices& origin, const Values& block, Where where) {
    static_assert(Allowed != Access::in, "kiln: an In buffer cannot be written. Make it InOut.");
    static_assert(IsBlock<Values>, "kiln: store takes a Block. For a Val, use tensor[{i, j}] = x.");
    if constexpr (IsBlock<Values>) {
      record::store_block(tensor, origin.all, block_as<T>(block, where), where);
    }
  }

  template <class... Operands>
  static Block<T> gather(const View<T, Allowed>& memory, Where where, const Operands&... operands) {
    static_assert(Allowed != Access::out, "kiln: an Out buffer cannot be read. Make it InOut.");
    const auto read = [&](const auto& index, const auto& mask, const auto& fill) {
      const Val<bool> is_wanted(handle_as<bool>(mask, {}));
      const Val<T> found(record::load_where(memory.place(index), is_wanted.handle()));
      return select(is_wanted, found, Val<T>(handle_as<T>(fill, {})));
    };
    return map_blocks(read, true, where, operands...);
  }

  template <class... Operands>
  static void scatter(const View<T, Allowed>& memory, Where where, const Operands&... operands) {
    static_assert(Allowed != Access::in, "kiln: an In buffer cannot be written. Make it InOut.");
    const auto write = [&](const auto& index, const auto& value, const auto& mask) {
      const Place place = memory.place(index);
      const Handle stored = handle_as<T>(value, {});
      record::store_where(place, stored, handle_as<bool>(mask, {}));
    };
    map_blocks(write, true, where, operands...);
  }
};

/// Records `update` where the mask is true. It gives what that does, and else 0.
template <class Mask, class Update>
auto update_where(const Mask& mask, const Update& update) {
  const Val<bool> is_wanted(handle_as<bool>(mask, {}));
  if constexpr (std::is_void_v<decltype(update())>) {
    if_(is_wanted, update);
  } else {
    return select(is_wanted, update, 0);
  }
}

}  // namespace detail

#define KILN_ATOMIC(name)                                                                         \
  template <class T, detail::Access Allowed, detail::IsBlock Indices, detail::Broadcasts Values,  \
            detail::Broadcasts Mask = bool>                                                       \
  auto name(const detail::View<T, Allowed>& memory, const Indices& indices, const Values& values, \
            const Mask& mask = true, detail::Where where = detail::Where::current()) {            \
    const auto update = [&](const auto& index, const auto& value, const auto& is_wanted) {        \
      return detail::update_where(is_wanted, [&] { return name(memory, index, value); });         \
    };                                                                                            \
    return detail::map_blocks(update, true, where, indices, values, mask);                        \
  }
/// A relaxed atomic for each of a block of indices, where the mask is true, in no fixed order. On
/// an InOut it gives the block of old values, with 0 where the mask is false.
/// @{
KILN_ATOMIC(atomic_add)
KILN_ATOMIC(atomic_sub)
KILN_ATOMIC(atomic_min)
KILN_ATOMIC(atomic_max)
KILN_ATOMIC(atomic_and)
KILN_ATOMIC(atomic_or)
KILN_ATOMIC(atomic_xor)
KILN_ATOMIC(atomic_exchange)
/// @}
#undef KILN_ATOMIC

}  // namespace kiln
