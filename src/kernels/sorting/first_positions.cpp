// The k first keys of a row lie in the k groups of neighbours whose own first keys come first. So
// only the groups' first keys, and then the keys of those k groups, need to be searched. A short
// row is searched for its kth rank a bit at a time, and only the k keys up to that are sorted.

#include <cmath>

#include "kernels/elementwise/walk.hpp"
#include "kernels/reductions/operators.hpp"
#include "kernels/sorting/ranks.hpp"
#include "kernels/sorting/sort_rows.hpp"
#include "kernels/strided/matrices.hpp"
#include "kiln/blocks.hpp"
#include "kiln/frontend/general_plan.hpp"

namespace kiln::kernels {
namespace {

/// Sorting a row of up to so many keys costs less than searching it.
constexpr Index longest_sorted_row = 64;
constexpr Index longest_searched_row = 1024;
constexpr Index keys_in_cube = 1024;

struct TakeConfig {
  friend bool operator==(const TakeConfig&, const TakeConfig&) = default;
  size_t hash_of_config() const { return size_t(group); }

  TeamLayout layout;
  /// Each position stands for a group of so many neighbours. For a search, the keys in its block.
  Index group = 1;
  bool descending = false;
};

/// A key that precedes none.
Number last_key(bool descending) {
  const Scalar type = element_type<Working>().scalar;
  return is_whole_number(type)
             ? TypedOperator::of(descending ? Operator::max : Operator::min, type, type).identity()
             : cast<Working>(Val<f32>(NAN));
}

/// A block's `max` and `min` pass over a NaN, which sorts last.
void find_first_keys(const TakeConfig& config, const TensorIn<Working>& x,
                     const TensorOut<Working>& firsts) {
  const Index groups = keys_in_cube / config.group;
  const Val<Index> cubes = divide_up(x.extent(1), keys_in_cube);
  const Val<Index> row = cube_pos() / cubes;
  const Val<Index> number = cube_pos() % cubes;
  const Block<Working> keys =
      x.load({row, number * keys_in_cube}, {keys_in_cube}, last_key(config.descending))
          .reshape({groups, config.group});
  firsts.store({row, number * groups},
               (config.descending ? keys.max(1) : keys.min(1)).reshape({groups}));
}

/// A cube takes one row, of at most `config.group` keys.
void search_row(const TakeConfig& config, const TensorIn<Key>& x, const TensorOut<i32>& positions) {
  const Choice<Rank> wide(rank_type());
  const Choice<SignedRank> has_sign(signed_rank_type());
  const Val<Index> row = cube_pos();
  const Val<i32> count = cast<i32>(positions.extent(1));
  const Block<i32> columns = Block<i32>::iota({config.group}, 0);
  const Var<Block<SignedRank>> ranks =
      signed_ranks(x.load({row, 0}, {config.group}, cast<Key>(Val<u32>(0))),
                   columns < cast<i32>(x.extent(1)), config.descending);
  const auto count_below = [&](const Val<Rank>& rank) {
    return (ranks < with_sign(rank)).sum(0).item();
  };
  Var<Rank> last = 0;
  for (const auto bit : range(Val<i32>(8 * size_of(element_type<Key>()) - 1), -1, -1)) {
    const Val<Rank> trial = last | Val<Rank>(1) << bit;
    last = select(count_below(trial) < count, trial, last);
  }
  // Of the keys that have the last rank, the earliest fill the places that are left.
  const Block<bool> is_early = ranks < with_sign(last);
  const Block<bool> is_tied = ranks == with_sign(last);
  const Val<i32> room = count - count_below(last);
  // One scan counts both kinds, in the two halves of a word.
  const Block<i32> before = (cast<i32>(is_early) + (cast<i32>(is_tied) << 16)).scan(0);
  const auto keep = [&](const Val<i32>& column, const Val<i32>& counts, const Val<bool>& early,
                        const Val<bool>& tied) {
    const Val<i32> ties = counts >> 16;
    if_(early | (tied & (ties <= room)),
        [&] { positions[{row, (counts & 0xffff) + kiln::min(ties, room) - 1}] = column; });
  };
  elementwise(keep, columns, before, is_early, is_tied);
}

/// Where in the row a member of one of these groups is.
Val<i32> position_of(const TakeConfig& config, const TensorIn<i32>& groups, const Val<Index>& row,
                     const Val<i32>& member) {
  const auto size = i32(config.group);
  return groups[{row, member >> std::countr_zero(u32(size))}] * size + (member & (size - 1));
}

/// Launches a kernel that walks over a new matrix, and takes it last.
AnyTensor filled(const detail::Queue& queue, const auto& kernel, TakeConfig config, Scalar type,
                 const std::vector<Index>& shape, const auto&... inputs) {
  AnyTensor output = scratch(queue.stream, type, shape);
  const Dimensions axes = axes_of({output});
  config.layout = walking_layout(axes, 1, queue.device.target());
  kernel.launch(queue, walking_grid(config.layout, axes, queue.device.target()), config, inputs...,
                output);
  return output;
}

AnyTensor members_of(const detail::Queue& queue, const AnyTensor& x, const AnyTensor& groups,
                     const TakeConfig& config) {
  const auto& take =
      library_kernel("take_from_rows", [](Const<TakeConfig> own, TensorIn<Working> from,
                                          TensorIn<i32> which, TensorOut<Working> to) {
        walk(own->layout, to, [&](const Val<Index>& row, const Val<Index>& column) {
          const Val<i32> position = position_of(*own, which, row, cast<i32>(column));
          // The last group may reach beyond the row.
          to[{row, column}] = own->group == 1
                                  ? Number(from[{row, position}])
                                  : from.load_or({row, position}, last_key(own->descending));
        });
      });
  return filled(queue, take, config, type_of(x), {x.shape()[0], groups.shape()[1] * config.group},
                x, groups);
}

/// The positions of the `count` first keys, in the order of the row, so that equal keys keep
/// theirs.
// NOLINTNEXTLINE(misc-no-recursion): each level at least halves the rows.
AnyTensor chosen_positions(const detail::Queue& queue, const AnyTensor& x, Index count,
                           bool descending) {
  const Index rows = x.shape()[0];
  const Index length = x.shape()[1];
  const auto root = Index(std::sqrt(f64(length) / f64(count)));
  const TakeConfig config = {.group = std::min(Index(std::bit_floor(u64(root))), keys_in_cube),
                             .descending = descending};
  if (length <= longest_searched_row) {
    const auto& search =
        library_kernel("search_rows", [](Const<TakeConfig> own, TensorIn<Key> from,
                                         TensorOut<i32> to) { search_row(*own, from, to); });
    AnyTensor positions = scratch(queue.stream, Scalar::i32, {rows, count});
    search.launch(queue, Grid::blocks(rows, 1),
                  {.group = Index(std::bit_ceil(u64(length))), .descending = descending}, x,
                  positions);
    return positions;
  }
  if (config.group < 2) {
    AnyTensor positions = scratch(queue.stream, Scalar::i32, {rows, count});
    sort_rows(queue, sorting_positions(queue, x, descending).slice(1, 0, count), {positions},
              false);
    return positions;
  }
  const auto& find =
      library_kernel("first_keys", [](Const<TakeConfig> own, TensorIn<Working> from,
                                      TensorOut<Working> to) { find_first_keys(*own, from, to); });
  const AnyTensor firsts =
      scratch(queue.stream, type_of(x), {rows, divide_up(length, config.group)});
  find.launch(queue, Grid::blocks(rows * divide_up(length, keys_in_cube), 1), config, x, firsts);
  const AnyTensor groups = chosen_positions(queue, firsts, count, descending);
  const AnyTensor members =
      chosen_positions(queue, members_of(queue, x, groups, config), count, descending);
  const auto& locate = library_kernel(
      "locate_members",
      [](Const<TakeConfig> own, TensorIn<i32> which, TensorIn<i32> chosen, TensorOut<i32> to) {
        walk(own->layout, to, [&](const Val<Index>& row, const Val<Index>& column) {
          to[{row, column}] = position_of(*own, which, row, chosen[{row, column}]);
        });
      });
  return filled(queue, locate, {.group = config.group}, Scalar::i32, {rows, count}, groups,
                members);
}

AnyTensor find_first(const detail::Queue& queue, const AnyTensor& x, Index count, bool descending) {
  if (detail::plans_for_any_size() || x.shape()[1] <= longest_sorted_row ||
      (x.shape()[1] > longest_searched_row && x.shape()[1] < 4 * count)) {
    return sorting_positions(queue, x, descending).slice(1, 0, count);
  }
  const AnyTensor chosen = chosen_positions(queue, x, count, descending);
  return taken_from_rows(queue, chosen,
                         sorting_positions(queue, taken_from_rows(queue, x, chosen), descending));
}

}  // namespace

AnyTensor taken_from_rows(const detail::Queue& queue, const AnyTensor& x,
                          const AnyTensor& positions) {
  AnyTensor taken = x;
  detail::with_general_plan(queue, [&] { taken = members_of(queue, x, positions, {}); });
  return taken;
}

AnyTensor first_positions(const detail::Queue& queue, const AnyTensor& x, Index count,
                          bool descending) {
  AnyTensor positions = x;
  detail::with_general_plan(queue, [&] { positions = find_first(queue, x, count, descending); });
  return positions;
}

}  // namespace kiln::kernels
