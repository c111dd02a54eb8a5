// The k first keys of a row lie in the k groups of neighbours whose own first keys come first. So
// only the groups' first keys, and then the keys of those k groups, need to be sorted.

#include <cmath>

#include "kernels/elementwise/walk.hpp"
#include "kernels/reductions/operators.hpp"
#include "kernels/sorting/sort_rows.hpp"
#include "kernels/strided/matrices.hpp"
#include "kiln/blocks.hpp"

namespace kiln::kernels {
namespace {

/// Sorting a row of up to so many keys costs less than the launches that would shorten it.
constexpr Index longest_sorted_row = 64;
constexpr Index keys_in_cube = 1024;

struct TakeConfig {
  friend bool operator==(const TakeConfig&, const TakeConfig&) = default;
  size_t hash_of_config() const { return size_t(group); }

  TeamLayout layout;
  /// Each position stands for a group of so many neighbours.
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

}  // namespace

AnyTensor taken_from_rows(const detail::Queue& queue, const AnyTensor& x,
                          const AnyTensor& positions) {
  return members_of(queue, x, positions, {});
}

// NOLINTNEXTLINE(misc-no-recursion): each level at least halves the rows.
AnyTensor first_positions(const detail::Queue& queue, const AnyTensor& x, Index count,
                          bool descending) {
  const Index rows = x.shape()[0];
  const Index length = x.shape()[1];
  const auto root = Index(std::sqrt(f64(length) / f64(count)));
  const TakeConfig config = {.group = std::min(Index(std::bit_floor(u64(root))), keys_in_cube),
                             .descending = descending};
  if (length <= longest_sorted_row || config.group < 2) {
    return sorting_positions(queue, x, descending).slice(1, 0, count);
  }
  const auto& find =
      library_kernel("first_keys", [](Const<TakeConfig> own, TensorIn<Working> from,
                                      TensorOut<Working> to) { find_first_keys(*own, from, to); });
  const AnyTensor firsts =
      scratch(queue.stream, type_of(x), {rows, divide_up(length, config.group)});
  find.launch(queue, Grid::blocks(rows * divide_up(length, keys_in_cube), 1), config, x, firsts);
  // In the order of the row, so that equal keys keep theirs.
  const AnyTensor groups = scratch(queue.stream, Scalar::i32, {rows, count});
  sort_rows(queue, first_positions(queue, firsts, count, descending), {groups}, false);
  const AnyTensor members =
      first_positions(queue, members_of(queue, x, groups, config), count, descending);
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

}  // namespace kiln::kernels
