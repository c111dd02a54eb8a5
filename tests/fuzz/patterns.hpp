#pragma once

// Random kernels of the accesses and loops that users write: strides, clamps, wraps, rows and
// gathers, in cubes of many shapes. Their indices reach the ends of the buffers and of their types,
// and in some kernels pass them.

#include "fuzz/compare.hpp"

namespace fuzz {

struct PatternSample {
  ir::Function kernel;
  std::array<Index, 3> cubes;
  /// The sides of the image that the grid covers.
  i64 width;
  i64 height;
  /// Near the end of the kernel's type of index.
  i64 far;
  /// The buffers have this many fewer elements for each unit than the kernel may touch.
  Index missing;
};

/// No index is beyond this many for each unit, unless it is meant to fault.
inline constexpr Index elements_per_unit = 20;

PatternSample generate_patterns(u64 seed);

/// Compares the memory and whether there is a fault. On the CPU, the fault must also be the one
/// that is reported without optimisation.
Verdict compare(const PatternSample& sample, u64 seed, const Side& side, std::string& details,
                bool& has_faulted);

}  // namespace fuzz
