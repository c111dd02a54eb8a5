#pragma once

// Device functions: which may exist, how they are inlined, and how backends lower them.
//
// A function sees only its parameters. Its references are buffers of the kernel, each at most once,
// and it has no op that knows of other units or of its own position.

#include "ir/function.hpp"

namespace kiln::ir {

/// What a device function takes over from its kernel's header.
Header header_of_function(const Header& kernel);

/// Whether the instruction may stand in a device function as recorded.
bool may_stand_in_function(const Function& function, const Inst& inst);

/// Throws UsageError unless each function may exist, and each `call` fits the one that it names.
void require_sound_calls(const Function& kernel);

/// Removes the functions that the kernel never reaches, and renumbers the calls.
void remove_unused_functions(Function& kernel);

/// Inlines the functions that are short or seldom called, unless they are marked `noinline`.
void inline_short_functions(Function& kernel);

/// Inlines every function. Throws UsageError if that would make the kernel too long.
void inline_all_functions(Function& kernel);

/// Calls `lower` on the kernel and on each of its functions, callers first. They share the kernel's
/// list of fault sites.
void lower_each_function(Function& kernel, const std::function<void(Function&)>& lower);

/// Once checks are lowered, a `call` ends as a `report` does: with a cube, a unit and a mask. The
/// function takes that cube and that unit as two more parameters, and its faults name them.
inline bool names_faulting_unit(Op op) {
  return op == Op::report || op == Op::call;
}

/// The position of the cube among the operands of such an op. The unit follows it.
inline size_t cube_operand(const Inst& inst) {
  return inst.operands.size() - 3;
}

/// Whether `test(function, inst)` holds for an instruction of one of the kernel's functions.
template <class Test>
bool functions_contain(const Function& kernel, const Test& test) {
  return std::ranges::any_of(kernel.functions, [&](const Function& function) {
    return contains(function.body, [&](const Inst& inst) { return test(function, inst); });
  });
}

}  // namespace kiln::ir
