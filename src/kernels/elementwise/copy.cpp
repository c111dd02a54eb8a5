// A copy is a `map`, unless input and output are contiguous along different axes. Then it is a
// tiled transpose.

#include <algorithm>

#include "kernels/checks.hpp"
#include "kernels/elementwise/map.hpp"
#include "kernels/elementwise/walk.hpp"
#include "kiln/blocks.hpp"
#include "kiln/frontend/general_plan.hpp"

namespace kiln::kernels {
namespace {

/// A tiled transpose does not pay if either contiguous axis is shorter than this.
constexpr Index shortest_transposed = 16;

void transpose_tile(const Strided& x, const Strided& output, Index rows, Index columns) {
  const Val<Index> across = divide_up(output.extent(-1), columns);
  const Val<Index> down = divide_up(output.extent(-2), rows);
  const auto origin = output.origin(cube_pos() / across / down, {cube_pos() / across % down * rows,
                                                                 cube_pos() % across * columns});
  output.store_block(origin, x.load_block(origin, {rows, columns}));
}

void plan_copy(std::string_view routine, const detail::Queue& queue, const AnyTensor& x,
               const AnyTensor& output) {
  Dimensions axes = merged_for(axes_of({output, x}), 0);
  const auto input_axis =
      std::ranges::find_if(axes, [](const Dimension& one) { return one.strides[1] == 1; });
  if (detail::plans_for_any_size() || input_axis >= axes.end() - 1 || axes.back().strides[0] != 1 ||
      std::min(input_axis->extent, axes.back().extent) < shortest_transposed) {
    map_as(routine, queue, {x}, output, [](auto same) { return same; }, type_of(x));
    return;
  }
  const auto& transposing = library_kernel(
      "transpose", [](TensorIn<Working> from, TensorOut<Any<>> to, Const<Index> rows,
                      Const<Index> columns) { transpose_tile(from, to, *rows, *columns); });
  std::rotate(input_axis, input_axis + 1, axes.end() - 1);
  const Index side = sizes_for(queue.device.target()).elements.transposed_side;
  const Index rows = axes[axes.size() - 2].extent;
  const Index columns = axes.back().extent;
  const auto side_for = [&](Index extent) {
    return std::min(side, Index(std::bit_floor(u64(extent))));
  };
  const Index tiles = count_of(axes) / (rows * columns) * divide_up(rows, side_for(rows)) *
                      divide_up(columns, side_for(columns));
  transposing.launch(queue, Grid::blocks(tiles, 1), viewed(x, axes, 1), viewed(output, axes, 0),
                     side_for(rows), side_for(columns));
}

void copy_as(std::string_view routine, const detail::Queue& queue, const AnyTensor& x,
             const AnyTensor& output) {
  const Call call(routine, queue, output);
  call.reads(x, true);
  const AnyTensor whole = call.broadcast(x);
  detail::with_general_plan(queue, [&] { plan_copy(routine, queue, whole, output); });
}

}  // namespace

void copy(const detail::Queue& queue, const AnyTensor& x, const AnyTensor& output) {
  Call("copy", queue, output).require(type_of(x) == type_of(output), x, "one type, unlike convert");
  copy_as("copy", queue, x, output);
}

void convert(const detail::Queue& queue, const AnyTensor& x, const AnyTensor& output) {
  copy_as("convert", queue, x, output);
}

void transpose(const detail::Queue& queue, const AnyTensor& x, const AnyTensor& output) {
  const Call call("transpose", queue, output);
  call.reads(x);
  call.require(x.shape().size() >= 2, x, "two axes or more");
  std::vector<int> order(x.shape().size());
  std::iota(order.begin(), order.end(), 0);
  std::swap(order[order.size() - 2], order.back());
  const AnyTensor swapped = x.permute(order);
  call.require(std::ranges::equal(swapped.shape(), output.shape()) && type_of(x) == type_of(output),
               x, "one type, and one shape but for the swap");
  copy_as("transpose", queue, swapped, output);
}

}  // namespace kiln::kernels
