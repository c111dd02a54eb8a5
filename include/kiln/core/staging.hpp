#pragma once

// How the operands of a product are staged in shared memory, for the lowering of blocks and for the
// tile layer alike. A *run* is a row, or a column of a column-major matrix.
//
// N is the caller's type for an index on the device. It takes `+`, and `*`, `/` and `%` by a host
// number. Nothing here is for users.

#include <numeric>
#include <utility>

#include "kiln/core/matrices.hpp"

namespace kiln::detail {

/// The widest swizzle whose rows divide a run.
inline Swizzle widest_swizzle(Index run_bytes) {
  const Index bytes = std::gcd(run_bytes, Index(Swizzle::bytes128));
  return bytes >= Index(Swizzle::bytes32) ? Swizzle(bytes) : Swizzle::none;
}

/// Where an element lies before the swizzle, in panels of `runs` runs of `width` elements.
template <class N>
N offset_in_panels(const N& run, const N& along, Index runs, Index width) {
  const N panels = along / width * runs;
  const N row = (panels + run) * width;
  return row + along % width;
}

/// Deals the slices of a stage to the units round-robin, in the order of global memory. Gives the
/// run of a unit's slice in one round, and the slice's number in that run.
template <class N>
std::pair<N, N> deal_slices(Index slices_in_run, Index units, const N& unit, const N& round) {
  // A unit then stays in one column of slices, and only its run moves on.
  if (units % slices_in_run == 0) {
    const N first = round * (units / slices_in_run);
    return {first + unit / slices_in_run, unit % slices_in_run};
  }
  const N number = round * units + unit;
  return {number / slices_in_run, number % slices_in_run};
}

/// The start of a step of a loop in which all planes both load and compute. `wait` covers at least
/// this unit's own copies of the step, and `start(ahead)` fills the step that is so far ahead.
template <class Wait, class Sync, class Start>
void turn_ring(Index stages, const Wait& wait, const Sync& sync_cube, const Start& start) {
  wait();
  // Every unit's copies of this step can now be seen, and the last step's stage is free.
  sync_cube();
  start(stages - 1);
}

}  // namespace kiln::detail
