#pragma once

// Blocks: arrays that a whole cube holds as one value. docs/blocks.md says what their ops mean, and
// docs/architecture.md how they are lowered.

#include "ir/passes/pipeline.hpp"

namespace kiln::ir {

/// Whether the kernel has a block, or leaves its cube to the compiler.
bool uses_blocks(const Function& kernel);

/// Throws UsageError if the units of a cube may differ in whether they reach an op on blocks, or in
/// a number that it takes.
void require_uniform_blocks(Function& kernel, const Target& target);

/// Gives a kernel for `Grid::blocks` a cube of so many units, in which the code between its blocks
/// still acts as one thread would. Every unit computes the numbers, the first one stores and prints
/// them, and a barrier comes before each access.
void run_scalar_code_once(Function& kernel, u32 units);

/// The definition of the ops on blocks, for the interpreter. Each block becomes a shared array, and
/// each op a loop over its elements, between barriers.
void expand_blocks(Function& kernel);

/// Replaces the blocks with code for units, fragments and async copies. Locals must have been
/// promoted. Throws UsageError if the blocks cannot be cut to fit the target.
void lower_blocks(Function& kernel, const Target& target, PassLog& log);

/// Whether planes are the SIMD vectors of a CPU. One plane then does all the work on blocks.
inline bool has_vectors(const Target& target) {
  return target.architecture == Architecture::x86_64 ||
         target.architecture == Architecture::aarch64;
}

}  // namespace kiln::ir
