#pragma once

// The passes that only PTX needs.

#include "ir/function.hpp"
#include "kiln/core/target.hpp"

namespace llvm {
class Function;
}  // namespace llvm

namespace kiln::ptx {

/// Rounds two f32 that are packed into a word with one instruction. For bf16, ptxas would not.
void pair_conversions(llvm::Function& function);

/// Turns `keep_registers` into `setmaxnreg`, if the target can move registers.
void spell_register_moves(ir::Function& kernel, const Target& target);

/// Adds the proxy fences that order ordinary accesses before those of TMA and `wgmma` to the same
/// memory. Runs before `lower_async`.
void place_proxy_fences(ir::Function& kernel, const Target& target);

/// Turns the async ops that `lower_async` has left into `native`.
/// `repeats` says that `loop_over_buffer_grid` has put the body into a loop.
void spell_async_in_ptx(ir::Function& kernel, const Target& target, bool repeats);

/// Makes an innermost `for` count its trips down to 0, and carry its old index, which may then
/// wrap. This is for a constant step other than 1 or -1, with no `break` or early `continue`. ptxas
/// unrolls a loop only if it finds the trip count, which it cannot for an index that saturates or
/// might wrap.
///
/// Runs after `polish`, because the range of such an index is no longer known.
void count_down_trips(ir::Function& kernel);

/// Replaces each `abs` of an integer in the PTX with the greater of it and its negation. ptxas
/// takes the result of `abs` as never negative, but that of the least integer wraps. It works on
/// the text because LLVM makes `abs` from other spellings until its last step.
std::string spell_wrapping_abs(std::string_view text);

}  // namespace kiln::ptx
