#pragma once

// The test and the step of a `for`, as plain instructions.

#include "ir/builder.hpp"
#include "kiln/core/target.hpp"

namespace kiln::ir {

/// Whether a `for` would make a trip with this index.
Value is_before_end(Builder& builder, const Inst& loop, Value index);

/// Turns each `for` into a `loop`, since no emitter knows one. Its index saturates, unless ranges
/// prove that it cannot wrap.
void expand_counted_loops(Function& kernel, const Target& target);

/// Like `expand_counted_loops`, for those that `is_wanted` accepts. Gives whether there were any.
///
/// A saturating index would lose its stride from lane to lane. So here a loop that might wrap
/// counts its distance from the start, in a type that holds it.
bool expand_for_lockstep(Function& kernel, const Target& target,
                         const std::function<bool(const Inst&)>& is_wanted);

}  // namespace kiln::ir
