#pragma once

#include "kiln/core/types.hpp"

namespace kiln {

/// How a GPU might best run a kernel of blocks. A hint changes no result, and 0 leaves the choice
/// to the compiler. A target that cannot follow one does the nearest thing that it can.
struct BlockHints {
  /// The most that `planes` may be.
  static constexpr u32 max_planes = 32;
  /// The most that `stages` may be.
  static constexpr u32 max_stages = 8;

  friend bool operator==(BlockHints, BlockHints) = default;

  /// The planes of a cube: a power of two.
  u32 planes = 0;
  /// How many trips' operands of `dot` a loop keeps in shared memory. 1 turns pipelining off.
  u32 stages = 0;
};

}  // namespace kiln
