#pragma once

// How a kernel's work is cut into tiles, and which tile a unit works on.

#include <optional>
#include <string>
#include <vector>

#include "kiln/core/error.hpp"
#include "kiln/core/target.hpp"
#include "kiln/frontend/values.hpp"
#include "kiln/runtime/grid.hpp"

namespace kiln::kernels {

/// One axis of a space.
struct Axis {
  /// What a Partitioning and a Position call it.
  std::string name;
  /// Its length in this launch.
  Index extent = 0;
  /// Whether a kernel is recorded for this extent. Otherwise it learns the extent at run time.
  bool is_fixed = false;
};

/// The axes of a problem. Cubes and planes count through it with the last axis fastest.
using Space = std::vector<Axis>;

/// The levels of the tiling, from the outermost. Each subdivides the tile of the level before.
enum class Level : u8 {
  cube,
  /// The trips of a cube's main loop.
  step,
  /// Four planes that work as one: a warpgroup.
  group,
  plane,
  /// One multiplication of fragments.
  instruction,
};

/// Whether a tile can cross the edge of its tensor.
enum class Overhang : u8 {
  /// It cannot: its size divides a fixed extent.
  never,
  /// Not in this launch, whose extent its size divides.
  proven,
  /// It can. What lies outside reads as zero, and writes to it are dropped.
  masked,
};

/// The tiling of a space, level by level. A kernel has one, for all its operands.
///
/// The name of an axis that the space lacks is a UsageError.
class Partitioning {
 public:
  /// With no cuts yet.
  explicit Partitioning(Space space);

  /// Sets the level's tile size on the axis. An axis that a level does not cut stays whole.
  Partitioning& cut(Level level, std::string_view axis, Index size);
  /// Split-K: divides the steps of an axis among `slices` cubes. It replaces a cut at the level
  /// `cube`.
  Partitioning& split(std::string_view axis, Index slices);
  /// Appends a producer to the cube: a plane that only loads, and has no tile. A cube with groups
  /// holds only whole groups, so there three idle planes follow the producer.
  Partitioning& add_producer();

  /// Why these cuts do not divide each other, or do not fit the target.
  std::optional<Refusal> validate(const Target& target) const;

  /// The space that it was made from.
  const Space& space() const { return space_; }
  /// The level's tile size on the axis. It is 0 for an uncut axis whose extent is not fixed.
  Index size(Level level, std::string_view axis) const;
  /// How many tiles of the level lie along the axis, in one tile of the level before.
  Index count(Level level, std::string_view axis) const;
  /// Whether the tiles can cross the tensor's edge on that axis.
  Overhang overhang(std::string_view axis) const;
  /// The planes of a cube that have a tile.
  Index working_planes() const;
  /// All planes of a cube, including the producer and its idle planes.
  Index planes() const;
  /// The launch's grid. Both its cubes and its units are one-dimensional.
  Grid grid(const Target& target) const;
  /// A text that is equal for two partitionings if one recording serves both.
  std::string key() const;

 private:
  friend class Position;

  struct Cuts {
    /// The tile size at each level; 0 where that level does not cut.
    std::array<Index, 5> sizes{};
    Index slices = 1;
  };

  std::size_t number_of(std::string_view axis) const;
  Index members(Level level) const;
  bool has_groups() const;

  Space space_;
  std::vector<Cuts> cuts_;
  bool has_producer_ = false;
};

/// One side of a tile in a matrix.
struct Side {
  /// Where it starts in the matrix.
  Val<Index> first;
  /// Its length.
  Index size = 0;
  /// The extent of the whole matrix on this side.
  Val<Index> extent;
  /// Whether it can reach beyond that extent.
  Overhang overhang = Overhang::masked;
};

/// Where a tile lies in one of a batch of matrices.
struct Window {
  /// Its rows.
  Side rows;
  /// Its columns.
  Side columns;
  /// The matrix's flat index in the batch, with the last batch axis fastest.
  Val<Index> batch;
};

/// Which tiles of a partitioning a unit works on, in a kernel that runs on that partitioning's
/// grid.
class Position {
 public:
  /// There is an extent for each axis. `cube` is `cube_pos()`, or a Sink's `cube`.
  Position(Partitioning partitioning, std::vector<Val<Index>> extents, const Val<Index>& cube);

  /// The index along the axis of the tile of the unit's cube, group or plane. For a split axis, the
  /// index of the cube's split-K slice.
  Val<Index> index(Level level, std::string_view axis) const;
  /// Where that tile starts: a cube's in the space, and a group's or plane's in the step's tile.
  Val<Index> origin(Level level, std::string_view axis) const;
  /// How many steps this cube takes along the axis. It may be none.
  Val<Index> steps(std::string_view axis) const;
  /// False in the producer and its idle planes.
  Val<bool> is_worker() const;
  /// The window of the cube's first step, in the matrix whose axes are `rows` and `columns`. Its
  /// batch index is the cube's origin on the axis `batch`, or 0 without one.
  Window window(std::string_view rows, std::string_view columns, std::string_view batch = {}) const;

 private:
  friend class BoxWalk;

  /// `cube_indices` has the index of the cube's tile on each axis, with the last axis first.
  Position(Partitioning partitioning, std::vector<Val<Index>> extents,
           std::vector<Val<Index>> cube_indices)
      : partitioning_(std::move(partitioning)),
        extents_(std::move(extents)),
        cube_indices_(std::move(cube_indices)) {}

  Val<Index> extent(std::string_view axis) const;
  Val<Index> all_steps(std::string_view axis) const;
  Val<Index> steps_of_slice(std::string_view axis) const;

  Partitioning partitioning_;
  std::vector<Val<Index>> extents_;
  std::vector<Val<Index>> cube_indices_;
};

}  // namespace kiln::kernels
