#pragma once

#include <array>
#include <source_location>

#include "kiln/core/block_hints.hpp"
#include "kiln/runtime/buffer.hpp"

namespace kiln {

/// A count on each of three axes, written `n`, `{x, y}` or `{x, y, z}`.
struct Extent {
  /// An axis that is left out has 1.
  template <std::integral X, std::integral Y = int, std::integral Z = int>
  constexpr Extent(X along_x, Y along_y = 1, Z along_z = 1)
      : x(Index(along_x)), y(Index(along_y)), z(Index(along_z)) {}

  /// The count on that axis.
  /// @{
  Index x;
  Index y;
  Index z;
  /// @}
};

/// How many cubes a launch runs, and how many units each has.
class Grid {
 public:
  /// Throws UsageError for a negative count, an empty cube, or more than 2^62 units in all.
  Grid(Extent cubes, Extent units, std::source_location where = std::source_location::current());

  /// Enough cubes to give each item of `work` a unit. The last cubes may have units beyond it.
  /// A launch refuses it for a kernel that has blocks and no code for units.
  static Grid covering(Extent work, Extent units = 256,
                       std::source_location where = std::source_location::current());

  /// For a kernel of blocks: one cube for each block of `work` that has these sides. The compiler
  /// chooses the units, and the kernel runs as if each cube were one thread.
  static Grid blocks(Extent work, Extent sides, BlockHints hints = {},
                     std::source_location where = std::source_location::current());

  /// A grid whose cube counts, on one to three axes, are what `counts` holds when the launch
  /// starts on the device. The host does not wait for them.
  static Grid from(const Buffer<u32>& counts, Extent units,
                   std::source_location where = std::source_location::current());

  /// The buffer given to `from`; else empty.
  const Buffer<u32>& counts() const { return counts_; }
  /// The number of cubes on each axis. For a grid from a buffer, it is the fixed number that a GPU
  /// launches, and that loops over the real grid.
  const std::array<Index, 3>& cubes() const { return cubes_; }
  /// The units of a cube, on each axis. They are 0 for a grid of blocks.
  const std::array<u32, 3>& units() const { return units_; }
  /// What `blocks` was given.
  BlockHints hints() const { return hints_; }
  /// Whether it was made by `covering`.
  bool is_covering() const { return is_covering_; }

 private:
  std::array<Index, 3> cubes_;
  std::array<u32, 3> units_;
  Buffer<u32> counts_;
  BlockHints hints_;
  bool is_covering_ = false;
};

}  // namespace kiln
