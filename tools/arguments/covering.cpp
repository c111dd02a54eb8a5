#include "arguments/covering.hpp"

#include <algorithm>
#include <iostream>

#include "arguments/words.hpp"
#include "ir/text/text.hpp"

namespace kiln::cli {
namespace {

using detail::KernelState;
using detail::Specialization;
using Cube = std::array<u32, 3>;

constexpr Cube square = {16, 16, 1};

/// 1 for x or none, 2 for y, and 3 for z: the last on which it reads the position of its cube.
size_t grid_axes(const ir::Function& function) {
  size_t axes = 1;
  ir::walk(function.body, [&](const ir::Inst& inst) {
    if (inst.op == ir::Op::cube_pos && inst.as<ir::GridAxis>() != ir::GridAxis::flat) {
      axes = std::max(axes, size_t(inst.as<ir::GridAxis>()) + 1);
    }
  });
  return axes;
}

/// The IR has only a unit's flat position. So this records the kernel for two cubes that differ in
/// nothing but y and z.
bool reads_y_or_z_in_cube(const KernelState& kernel, Specialization variant) {
  const auto text_for = [&](const Cube& cube) {
    variant.cube = cube;
    ir::Function function = kernel.record(variant);
    function.cube = square;
    return ir::print(function);
  };
  try {
    return text_for(square) != text_for({square[0], square[2], square[1]});
  } catch (const UsageError&) {
    // A kernel that refuses these cubes keeps the one that it has.
    return false;
  }
}

/// The greatest extents of the buffers that have several axes.
Extent common_extent(const std::vector<Covered>& buffers) {
  std::array<Index, 3> most = {0, 0, 0};
  for (const Covered& buffer : buffers) {
    for (size_t axis = 0; axis < most.size() && buffer.extents.size() > 1; ++axis) {
      const Index extent = axis < buffer.extents.size() ? buffer.extents[axis] : 1;
      most.at(axis) = std::max(most.at(axis), extent);
    }
  }
  return {most[0], most[1], most[2]};
}

}  // namespace

Grid covering_grid(const KernelState& kernel, const Specialization& variant,
                   const std::vector<Covered>& buffers, bool may_reshape) {
  // The place of a mistake is the command line, not this file.
  const std::source_location nowhere;
  Extent units = {variant.cube[0], variant.cube[1], variant.cube[2]};
  if (buffers.empty()) {
    return {1, units, nowhere};
  }
  const auto rank_of = [](const Covered& buffer) { return buffer.extents.size(); };
  const size_t rank = rank_of(std::ranges::max(buffers, {}, rank_of));
  size_t axes = grid_axes(kernel.record(variant));
  if (axes == 1 && rank > 1 && may_reshape && reads_y_or_z_in_cube(kernel, variant)) {
    axes = 2;
    units = {square[0], square[1], square[2]};
  }
  if (axes > 1) {
    if (rank < 2 || rank > axes) {
      fail(
          "kernel '{}' reads positions on {}, and its buffers have up to {} ax{}s, so their shapes "
          "do not say what to cover. Give --cover, such as --cover 640x480 with x first, or "
          "--grid.",
          kernel.name(), axes == 2 ? "y" : "z", rank, rank == 1 ? "i" : "e");
    }
    const Extent extent = common_extent(buffers);
    if (extent.x != extent.y) {
      std::cerr << format(
          "kiln: covering {} positions on x, {} on y and {} on z. --cover gives others.\n",
          extent.x, extent.y, extent.z);
    }
    return Grid::covering(extent, units, nowhere);
  }
  const Covered largest = std::ranges::max(buffers, {}, &Covered::size);
  if (rank_of(largest) > 1 && rank_of(largest) == (units.z > 1 ? 3U : units.y > 1 ? 2U : 1U)) {
    return Grid::covering(common_extent({largest}), units, nowhere);
  }
  const Index each = units.x * units.y * units.z;
  return Grid::covering((largest.size + each - 1) / each * units.x, units, nowhere);
}

}  // namespace kiln::cli
