#pragma once

// The passes that turn a kernel for one unit into a program for one worker, still as IR.
//
// In the result a value has a lane for each unit of a plane, and all control flow is uniform. No
// barrier and no `unit_pos` is left: the code between two barriers is a loop over the cube's
// planes. A plane here has the schedule's width, which each pass takes as its target's `plane_dim`.
//
// A load that differs between lanes may give anything in those that are off.

#include "backends/cpu/schedule/schedule.hpp"
#include "ir/passes/pipeline.hpp"

namespace kiln::cpu {

/// Runs the passes of this file on a lowered kernel.
void make_lockstep(ir::Function& kernel, const Target& target, const Schedule& schedule,
                   bool optimize, ir::PassLog& log);

/// Moves local arrays to scratch memory. The lanes of one element lie side by side there, so a
/// uniform index is one vector access.
void place_local_arrays(ir::Function& kernel, const Target& target);

/// Expands each `for` that holds a barrier, and each whose lanes have different bounds, unless all
/// its trips are walked.
void expand_divergent_loops(ir::Function& kernel, const Target& target, const Walks& walks);

/// Peels each small inner loop whose test compares values with lane strides. A copy before it runs,
/// with no mask of its own, for as long as every lane passes the test.
void peel_full_trips(ir::Function& kernel, const Target& target);

/// In a strip, a report's unit is this times its row in the cube, plus its place along the strip.
inline constexpr i64 strip_row_pitch = i64{1} << 20;

/// For a kernel whose units never meet: makes the body run a whole *strip*, which is `strip_cubes`
/// cubes from `cube_pos` on, along x. It goes row by row, so that memory is read in long runs, and
/// a plane may span cubes.
void run_in_strips(ir::Function& kernel, const Target& target, const Schedule& schedule);

/// Turns divergent control flow into masks on accesses, and uniform tests of those masks. Around a
/// barrier, control flow is made uniform for the whole cube. The padding of a ragged plane is
/// masked. A loop of `walks` is run by each of its last lanes in turn, in scalar code. A device
/// function gets the mask of its call as its last parameter, and may count on some lane being on.
///
/// A barrier or plane op that some units skip is reported as a fault. Adds locals, so
/// `promote_locals` must follow.
void mask_divergence(ir::Function& kernel, const Target& target, const Walks& walks);

/// Cuts the body at each barrier into loops over planes. What the whole cube agrees on stays
/// outside them; other values that cross a cut are recomputed, or kept in scratch memory. Adds
/// locals, so `promote_locals` must follow.
void cut_at_barriers(ir::Function& kernel, const Target& target);

/// For a kernel that needs time slices: computes `unit_pos` from `plane_pos` and `lane_pos`.
void number_planes(ir::Function& kernel, const Target& target);

/// Shortens each loop over planes whose body is one branch, to the planes that can take it.
void skip_idle_planes(ir::Function& kernel, const Target& target);

/// Unrolls each inner loop in which a lane steps along a row of its own, so that the emitter finds
/// neighbouring elements in one trip and moves them together.
void unroll_row_loops(ir::Function& kernel, const Target& target);

/// For cubes of several rows that run one after another: prefetches each row of a buffer a few
/// cubes ahead. A processor does not follow so many streams of so few cache lines by itself.
void prefetch_next_cubes(ir::Function& kernel, const Target& target);

/// Does 32-bit arithmetic on bytes and shorts in 16 bits, where ranges prove the same result, so
/// that a register holds twice the lanes.
void narrow_to_16_bits(ir::Function& kernel, const Target& target);

}  // namespace kiln::cpu
