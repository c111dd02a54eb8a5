#pragma once

// The shapes of control flow that passes look for.

#include <functional>

#include "ir/function.hpp"

namespace kiln::ir {

/// Calls `visit(from, to)` for each place where values flow into results or arguments. `from` is a
/// loop or a terminator other than `exit`, and its last operands flow to the values of `to`.
/// What a `for` carries also flows to its results, with no instruction.
void for_each_edge(Function& function,
                   const std::function<void(Inst& from, std::span<const Value> to)>& visit);

/// The loop that a `break` or a `continue` names.
const Inst& loop_of(const Inst& jump);

/// The `break` or `continue` instructions that name a loop.
std::vector<const Inst*> jumps_to(const Inst& loop, Op jump);

/// Whether the loop's only `continue` ends its body.
bool continues_only_at_end(const Inst& loop);

/// Whether each trip runs to the end of the body: the loop has no `break` and no early `continue`.
bool runs_whole_trips(const Inst& loop);

/// Whether an instruction holds an `exit`, or a jump to a loop outside it. If `counts` is given,
/// only the jumps that it accepts count.
bool jumps_out(const Inst& inst, const std::function<bool(const Inst& jump)>& counts = {});

bool has_barrier(const Inst& inst);

/// The test at the top of a `loop`, as `while_` records it: after pure instructions only, an `if`
/// that does nothing but leave.
struct LoopGuard {
  Inst* branch = nullptr;
  Value condition;
  /// The value of the condition that stays in the loop.
  bool stays_if = true;
  const Inst* leave = nullptr;
};

/// The guard of a `loop`, if it has one. A `for` has none: its test is part of the op.
std::optional<LoopGuard> guard_of(const Inst& loop);

/// The guard of a loop that has no other `break`, and whose only `continue` ends its body.
std::optional<LoopGuard> sole_guard_of(const Inst& loop);

/// What a carried value becomes on the next trip. If every `continue` passes the same value, it is
/// that value. Otherwise it is a value of the continuing region, or no value for a `for`.
Value next_value(const Inst& loop, size_t carried);

}  // namespace kiln::ir
