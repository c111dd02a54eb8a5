#pragma once

// The passes that every target shares. Each keeps what the kernel computes, bit for bit, and all
// but `promote_locals` expect locals to have been promoted.

#include "ir/function.hpp"
#include "kiln/core/target.hpp"

namespace kiln::ir {

/// Turns every local variable into SSA values. One that is read before it is set gives 0.
void promote_locals(Function& kernel);

/// Turns each small local array into SSA values, if all its indices are constants in range.
void promote_arrays(Function& kernel);

/// Folds constants, applies the rules of algebra.hpp, and removes control flow that decides
/// nothing.
void simplify(Function& kernel);

/// Replaces a short `if` whose arms are pure with selects. This is what flattens `&&` and `||`.
void flatten_branches(Function& kernel);

/// Gives each side of a short circuit that ends a loop a `break` of its own, as in
/// `while (k < n && x[k] != 0)`. The first side then bounds the second's indices.
void split_loop_tests(Function& kernel);

/// Reuses an earlier pure instruction, check or report, and an earlier load or stored value where
/// nothing can have changed the memory since.
void reuse_common_subexpressions(Function& kernel);

/// Moves loop-invariant instructions out of their loops.
///
/// A check or a load moves only if the first trip was sure to reach it, and is then masked by the
/// loop's first test: neither is ever speculated.
void hoist_invariants(Function& kernel);

/// Unrolls each loop with a known number of trips, if that gives at most `budget` instructions.
void unroll_loops(Function& kernel, size_t budget);

/// Uses integer ranges to fold comparisons and the loops that make no trip, and to find cheaper
/// forms of saturating addition and of division.
void apply_ranges(Function& kernel, const Target& target);

/// Removes each bounds check that cannot fail.
void remove_proven_checks(Function& kernel, const Target& target);

/// Does 64-bit integer arithmetic in 32 bits where ranges prove the same result.
///
/// In `lockstep` it leaves alone what has a lane stride, since that is one scalar for a whole
/// plane.
void narrow_integers(Function& kernel, const Target& target, bool lockstep);

/// Gives each shared array its offset. Two arrays overlay if a barrier that the whole cube always
/// reaches already stands between the last use of one and the first use of the other.
///
/// An async copy uses its array until a commit and a wait for all groups, outside any branch or
/// loop. Other async ops use theirs for the whole kernel.
void pack_shared_memory(Function& kernel);

/// Removes each `sync_cube` that orders nothing.
///
/// In a kernel with an atomic, a fence, an async op or clusters they all stay, since they may order
/// accesses for another cube or for a copy. Runs after `pack_shared_memory`, because an overlay
/// relies on the barrier between its arrays.
void remove_idle_barriers(Function& kernel);

/// Removes what no store, fault or jump depends on, and stores to arrays that nothing reads.
/// Every loop has a jump, and so stays.
void remove_dead_code(Function& kernel);

}  // namespace kiln::ir
