// A copy is a `map`, unless input and output are contiguous along different axes. Then it is a
// tiled transpose.

#include <algorithm>

#include "kernels/checks.hpp"
#include "kernels/elementwise/map.hpp"
#include "kernels/elementwise/walk.hpp"
#include "kernels/strided/transposed_square.hpp"

namespace kiln::kernels {
namespace {

/// A tiled transpose does not pay if either contiguous axis is shorter than this.
constexpr Index shortest_transposed = 16;

/// The side of a cube's tile. A CPU needs long contiguous stretches in both input and output.
Index side_on(const Target& target) {
  return target.backend == Backend::cpu ? 256 : 32;
}

/// A cube's square tile, which it reads down the columns and writes along the rows.
struct Square {
  /// The address of its corner in the input and in the output.
  Val<Index> from;
  Val<Index> to;
  /// How much of it lies inside the matrix.
  Val<Index> rows;
  Val<Index> columns;
};

Square square_of(const Strided& x, const Strided& output, Index side) {
  const Val<Index> across = divide_up(output.extent(-1), side);
  const Val<Index> down = divide_up(output.extent(-2), side);
  const Val<Index> first_column = cube_pos() % across * side;
  const Val<Index> first_row = cube_pos() / across % down * side;
  const Val<Index> matrix = cube_pos() / across / down;
  return {x.start(matrix, 2) + first_row + first_column * x.stride(-1),
          output.start(matrix, 2) + first_row * output.stride(-2) + first_column,
          kiln::min(output.extent(-2) - first_row, side),
          kiln::min(output.extent(-1) - first_column, side)};
}

void transpose_in_shared(const Strided& x, const Strided& output, Index side) {
  // Padding each row by one element keeps a column's elements in different banks.
  const auto held = shared<Working>(side * (side + 1));
  const Square square = square_of(x, output, side);
  if_(unit_pos_x() < square.rows, [&] {
    for (const auto column : range(unit_pos_y(), square.columns, cube_dim_y())) {
      held[column * (side + 1) + unit_pos_x()] =
          x.load(square.from + column * x.stride(-1) + unit_pos_x(), 1)[0];
    }
  });
  sync_cube();
  if_(unit_pos_x() < square.columns, [&] {
    for (const auto row : range(unit_pos_y(), square.rows, cube_dim_y())) {
      output.store(square.to + row * output.stride(-2) + unit_pos_x(),
                   {Number(held[unit_pos_x() * (side + 1) + row])});
    }
  });
}

/// For a CPU, where the cube is one plane.
void transpose_in_lanes(const Strided& x, const Strided& output, Index side) {
  const Index lanes = plane_dim();
  const Index rows_ahead = 8;
  // Padding each row by a plane's width keeps a column's elements in different cache sets.
  const Index pitch = side + lanes;
  const auto held = shared<Working>(side * pitch);
  const Square square = square_of(x, output, side);
  for (const auto column : range(0, square.columns, lanes)) {
    for (const auto row : range(0, square.rows, lanes)) {
      // At the matrix's edge, columns beyond it repeat the last one.
      Numbers columns;
      for (Index i = 0; i < lanes; ++i) {
        const Val<Index> address = square.from + row + lane_pos() +
                                   kiln::min(column + i, square.columns - 1) * x.stride(-1);
        x.prefetch(address + lanes * x.stride(-1));
        columns.push_back(x.load(address, 1, row + lane_pos() < square.rows)[0]);
      }
      for (Index i = 0; const Number& number : transposed_square(columns)) {
        held[(row + i++) * pitch + column + lane_pos()] = number;
      }
    }
  }
  for (const auto row : range(square.rows)) {
    for (const auto column : range(lane_pos(), square.columns, lanes)) {
      const Val<Index> address = square.to + row * output.stride(-2) + column;
      output.prefetch(address + rows_ahead * output.stride(-2));
      output.store(address, {Number(held[row * pitch + column])});
    }
  }
}

void copy_as(std::string_view routine, const detail::Queue& queue, const AnyTensor& x,
             const AnyTensor& output) {
  const Call call(routine, queue, output);
  call.reads(x, true);
  Dimensions axes = merged_for(axes_of({output, call.broadcast(x)}), 0);
  const auto input_axis =
      std::ranges::find_if(axes, [](const Dimension& one) { return one.strides[1] == 1; });
  if (input_axis >= axes.end() - 1 || axes.back().strides[0] != 1 ||
      std::min(input_axis->extent, axes.back().extent) < shortest_transposed) {
    map_as(routine, queue, {x}, output, [](auto same) { return same; }, type_of(x));
    return;
  }
  const auto& transposing =
      library_kernel("transpose", [](TensorIn<Working> from, TensorOut<Any<>> to) {
        const Target& own = current_target();
        (own.backend == Backend::cpu ? transpose_in_lanes : transpose_in_shared)(from, to,
                                                                                 side_on(own));
      });
  std::rotate(input_axis, input_axis + 1, axes.end() - 1);
  const Target& target = queue.device.target();
  const Index side = side_on(target);
  const Index rows = axes[axes.size() - 2].extent;
  const Index columns = axes.back().extent;
  const Index squares =
      count_of(axes) / (rows * columns) * divide_up(rows, side) * divide_up(columns, side);
  const Grid grid =
      target.backend == Backend::cpu ? Grid{squares, target.plane_dim} : Grid{squares, {side, 4}};
  transposing.launch(queue, grid, viewed(x, axes, 1), viewed(output, axes, 0));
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
