#pragma once

// What SPIR-V lacks, lowered in the IR.

#include "ir/function.hpp"
#include "kiln/core/target.hpp"

namespace kiln::spirv {

/// Turns the fragments that have an instruction into `matrix` ops. It adds some shared memory for
/// each plane, and changes nothing if there is no room for that.
void use_opaque_matrices(ir::Function& kernel, const Target& target);

/// Leaves bit counts and reversal only on 32 bits, and no `mul_hi`.
void lower_bit_ops(ir::Function& kernel);

/// Leaves only jumps that name the innermost loop. Any other jump sets a flag and breaks, and is
/// repeated after that loop. Adds locals, so `promote_locals` must follow.
void lower_outer_jumps(ir::Function& kernel);

/// Gives each array one element type, its *cell*, and makes every access to it one cell wide.
///
/// SPIR-V's shared and local memory is typed, so it can be neither reinterpreted nor overlaid.
/// Arrays that overlay become one. Bools become bytes, and an access to a buffer that is less
/// aligned than its lanes goes in pieces. References must have been lowered.
void cut_into_cells(ir::Function& kernel, const Target& target);

/// Replaces `floor`, `ceil`, `trunc` and `rint` with additions of a large constant. lavapipe gets
/// them wrong where a plane of the type is wider than the processor's registers.
void round_by_adding(ir::Function& kernel);

/// Keeps the index of each load inside its memory, for a target that lacks Feature::skipped_code.
/// It changes no result. Runs after `polish`, which could remove the clamps.
void clamp_loads(ir::Function& kernel);

/// Turns `a[i] = x`, for a short local array, into `a[k] = i == k ? x : a[k]` for every k.
/// lavapipe would do the first lane by lane, through mask registers that its LLVM can fail to copy
/// on AVX-512, which aborts the process. Runs after `cut_into_cells`.
void store_by_selects(ir::Function& kernel);

}  // namespace kiln::spirv
