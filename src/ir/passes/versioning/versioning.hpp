#pragma once

// Gives code a fast version, which one test at its start chooses. The original stays as the
// fallback, so every fault is still found by the check that it belongs to, in the same order.

#include <set>

#include "ir/function.hpp"
#include "kiln/core/target.hpp"

namespace kiln::ir {

/// For a GPU: versions the loops and the runs of accesses whose checks can be tested before them.
/// Checks and references must have been lowered.
void version_checks(Function& kernel, const Target& target);

/// Versions the loops and the runs of accesses of a kernel in lockstep. The fast version has no
/// checks, and no masks on its loads. Its indices have strides where they would but for a 32-bit
/// wrap, a clamp or a division. No test is moved out of one of `plane_loops`, since a border
/// would then slow all its planes down.
void version_planes(Function& kernel, const Target& target, const std::set<Label>& plane_loops);

/// Moves each pure instruction that only fallbacks use into them.
void sink_into_fallbacks(Function& kernel);

}  // namespace kiln::ir
