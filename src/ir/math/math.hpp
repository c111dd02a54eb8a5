#pragma once

#include "ir/function.hpp"

namespace kiln::ir {

/// Replaces each `rsqrt`, `exp`, `log` and `erf` with branch-free, lane-wise arithmetic.
///
/// The expansions are the definitions of these ops, so every device gives the same bits, with
/// contraction or without. An op on a constant becomes a constant. docs/math.md has the errors.
void expand_math(Function& kernel);

}  // namespace kiln::ir
