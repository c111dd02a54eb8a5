#pragma once

// The cost model's choices: in what order a CPU runs a lowered kernel's units and cubes. They do
// not change the results of a kernel without races, nor which fault is reported.

#include <set>

#include "ir/function.hpp"
#include "kiln/core/target.hpp"

namespace kiln::cpu {

/// The divergent loops whose lanes are *walked*: run one after another, in scalar code.
struct Walks {
  /// A loop is walked once at most this many lanes are left in it. 0 means never.
  u32 from(ir::Label loop) const {
    const auto found = lanes.find(loop);
    return found != lanes.end() ? found->second : 0;
  }

  std::map<ir::Label, u32> lanes;
};

/// How many rows of cubes form a *band*.
inline constexpr u64 band_height = 16;

struct Schedule {
  /// The units in lockstep. For a kernel that cannot tell, this may be several of the target's
  /// planes, or part of one.
  u32 width = 1;
  /// The most cubes in a strip, or 0 if the kernel is not run in strips.
  u32 strip_cubes = 0;
  /// A strip starts at a multiple of this on x, so that few planes are partly empty.
  u32 granule = 1;
  /// A step to the next cube on x moves some access by a whole row, as in a transpose. The cubes of
  /// each band then run column by column, so that the accesses have locality in both directions.
  bool in_bands = false;
  Walks walks;
};

/// Gives the schedule more to choose from. A loop such as `range(i * n, i * n + n)` counts from 0,
/// so that its lanes agree on the index. A divergent loop is left by a `break` in place of an
/// `exit`, so that it can be walked.
void prepare_loops(ir::Function& kernel, const Target& target);

Schedule choose_schedule(const ir::Function& original, const Target& target);

/// For a device function, which runs one plane of its kernel's width.
Schedule schedule_function(const ir::Function& original, const Target& target, u32 width);

/// The buffers of *totals*, such as counters or a histogram, each with one of its atomics. The
/// kernel only updates them, by one integer op whose result it does not use, and nothing orders the
/// updates. So a worker may gather its own in private, and add them later.
std::map<ir::Value, const ir::Inst*> find_totals(const ir::Function& kernel);

/// Whether planes wait for each other. The kernel is then not cut, and the emitter runs its planes
/// in time slices.
bool needs_time_slices(const ir::Function& kernel);

/// If all that the units of a strip do is a grid-stride loop, makes the whole strip take each trip
/// before the next, so that memory is read in long runs. `strip_loops` are those over its planes.
void interchange_grid_stride(ir::Function& kernel, const Target& target,
                             const std::set<ir::Label>& strip_loops);

}  // namespace kiln::cpu
