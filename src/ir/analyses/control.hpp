#pragma once

// The shapes of control flow that passes look for.

#include <functional>

#include "ir/function.hpp"

namespace kiln::ir {

/// Calls `visit(from, to)` for each place where values flow into results or arguments: `from` is a
/// loop, whose operands are its first values, or a terminator other than `exit`.
void for_each_edge(Function& function, const std::function<void(Inst& from, Values& to)>& visit);

/// The `break` or `continue` instructions that name a loop.
std::vector<const Inst*> jumps_to(const Inst& loop, Op jump);

/// Whether the loop's only `continue` ends its body.
bool continues_only_at_end(const Inst& loop);

/// Whether an instruction holds a jump to a loop outside it, or an `exit`, for which `counts`
/// holds.
bool jumps_out(const Inst& inst, const std::function<bool(const Inst& jump)>& counts = {});

bool has_barrier(const Inst& inst);

/// The test at the top of a loop: after pure instructions only, an `if` that does nothing but
/// leave.
struct LoopGuard {
  InstList::const_iterator branch;
  Value condition;
  /// The value of the condition that stays in the loop.
  bool stays_if = true;
  const Inst* leave = nullptr;
};

std::optional<LoopGuard> guard_of(const Inst& loop);

/// The guard of a loop that has no other `break`, and whose only `continue` ends its body.
std::optional<LoopGuard> sole_guard_of(const Inst& loop);

/// What a body's argument becomes on the next trip. It is a value of the body, where every
/// `continue` passes that one value.
Value next_value(const Inst& loop, size_t argument);

}  // namespace kiln::ir
