#pragma once

// What reductions, scans and normalisations share. They view a tensor as *segments* along its last
// axis. A cube takes some neighbouring segments, and walks along them in *steps*, a block at a
// time. No order of additions depends on how many segments it takes, or on how they lie.

#include <functional>

#include "kernels/sizes.hpp"
#include "kernels/strided/axes.hpp"
#include "kernels/strided/strided.hpp"
#include "kiln/blocks.hpp"

namespace kiln::kernels {

using WorkingBlock = Block<Working>;

/// Reductions and scans cut a segment into chunks of this length, with a cube for each.
inline constexpr Index chunk_length = 4096;
/// A step of a reduction. Each of its positions has a partial accumulator.
inline constexpr Index usual_step = 128;

inline Index chunks_of(const AnyTensor& segments) {
  return std::max<Index>(1, divide_up(segments.shape().back(), chunk_length));
}

/// While a general plan is built: segments like these, of each length that takes other passes.
std::vector<AnyTensor> segments_to_build(const detail::Queue& queue, const AnyTensor& x);

/// The blocks in which a kernel covers the segments. It is part of the kernel's configuration.
struct SegmentTiling {
  friend bool operator==(const SegmentTiling&, const SegmentTiling&) = default;

  struct Wanted {
    /// The longest step. Short segments take the power of two that covers them.
    Index step = usual_step;
    /// How many elements of a block a unit of a GPU holds.
    Index in_unit = 4;
    /// Whether the kernel makes several passes over whole segments, and not one over a chunk.
    bool makes_passes = false;
  };

  /// `type` is the working type.
  static SegmentTiling of(const AnyTensor& x, Scalar type, const Target& target, Wanted wanted);
  /// Whether neighbouring segments are closer in memory than the elements of one, as columns are.
  static bool are_adjacent(const AnyTensor& x);

  Grid grid(const AnyTensor& x) const;

  /// Whether a block has a column for each segment. Otherwise it has a row.
  bool has_columns = false;
  Index segments = 1;
  Index step = 1;
  /// How many steps' loads a trip of the loop starts together.
  Index steps_in_trip = 1;
  /// Unless it is 0, so many steps cover a segment, with no loop.
  Index held_steps = 0;
  bool has_chunks = false;
  u32 planes = 1;
};

struct Step {
  /// The position in the segments at which it starts.
  Val<Index> first;
  /// Its number among the held steps.
  size_t number = 0;
  /// Set if the segments may end before it does: which of its positions they have.
  std::optional<Block<bool>> inside = {};
};

/// Records the block that something has at a step.
using Steps = std::function<WorkingBlock(const Step&)>;
using Combine = std::function<Number(const Number&, const Number&)>;

/// A part of the segments' positions, which starts at a multiple of the step.
struct Stretch {
  Val<Index> first;
  Val<Index> end;
};

/// The work of the calling cube: the same chunk, or all, of some neighbouring segments.
class SegmentTile {
 public:
  /// Every tensor that it is given has the axes of `x`, but for the last.
  SegmentTile(const SegmentTiling& tiling, const Strided& x);

  /// The axis of its blocks that runs along the segments.
  int axis() const { return tiling_.has_columns ? 0 : 1; }
  const Val<Index>& chunk() const { return place_[1]; }
  const Stretch& stretch() const { return stretch_; }

  /// A block with so many positions of each segment.
  WorkingBlock full(const Number& value, Index positions) const;
  /// The positions within a step.
  Block<i32> positions() const;
  /// The number of each segment in the tile.
  Block<Index> segments() const;
  /// How many of those exist, if that is not all.
  Val<Index> count() const { return x_.extent(-2) - place_[2]; }
  /// The address at which one of them starts in a tensor.
  Val<Index> start(const Strided& tensor, const Val<Index>& segment) const;

  WorkingBlock load(const Strided& tensor, const Val<Index>& first, Index positions) const;
  void store(const Strided& tensor, const Val<Index>& first, const WorkingBlock& block) const;

  /// Held steps are recorded now, once for all their uses. Others are recorded at each use.
  Steps kept(const Steps& blocks) const;
  Steps read(const Strided& tensor) const;
  void write(const Strided& tensor, const Steps& blocks) const;

  /// Visits the blocks in the order of the steps.
  void walk(const Stretch& stretch, const Steps& blocks,
            const std::function<void(const Step&, const WorkingBlock&)>& visit) const;
  /// Reduces each segment. Every position of a step has a partial accumulator, which starts with
  /// the identity and takes its element of each step in turn. Those are then combined in adjacent
  /// pairs, and pairs of those.
  WorkingBlock fold(const Stretch& stretch, const Steps& terms, const Number& identity,
                    const Combine& combine) const;

 private:
  std::vector<Index> shape(Index segments, Index positions) const;
  WorkingBlock in_pairs(const WorkingBlock& block, const Combine& combine) const;
  Step ragged(const Val<Index>& first, const Val<Index>& end, size_t number = 0) const;
  Step held(size_t number) const;

  const SegmentTiling& tiling_;
  Strided x_;
  /// The flat index over the axes before the last two, the chunk, and the first segment.
  std::array<Val<Index>, 3> place_;
  Stretch stretch_;
};

}  // namespace kiln::kernels
