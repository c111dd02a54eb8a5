#include "ir/calls/calls.hpp"

#include <ranges>
#include <set>
#include <utility>

#include "core/format.hpp"

namespace kiln::ir {
namespace {

bool is_same_buffer(const Param& a, const Param& b) {
  return a.position == b.position && a.access == b.access && a.alignment == b.alignment;
}

bool passes_parameters(const Function& caller, const Inst& call, const Function& callee) {
  if (call.operands.size() != callee.params.size() + 1 || caller.bits(call.mask()) != 1) {
    return false;
  }
  std::set<Value> buffers;
  for (size_t i = 0; i < callee.params.size(); ++i) {
    const Value operand = call.operands[i];
    const Param* buffer = caller.param(operand);
    if (caller.type(operand) != callee.type(callee.params[i].value) ||
        (caller.type(operand).is_reference() &&
         (buffer == nullptr || !is_same_buffer(*buffer, callee.params[i]) ||
          !buffers.insert(operand).second))) {
      return false;
    }
  }
  return true;
}

/// A function that never ends has no `give`.
bool takes_results(const Function& caller, const Inst& call, const Function& callee) {
  const auto give = std::ranges::find(callee.body.insts, Op::give, &Inst::op);
  return give == callee.body.insts.end() ||
         std::ranges::equal(
             call.results, give->operands, {}, [&](Value value) { return caller.type(value); },
             [&](Value value) { return callee.type(value); });
}

void require_sound_calls(const Function& caller, std::span<const Function> earlier) {
  walk(caller.body, [&](const Inst& inst) {
    const auto refuse = [&](const std::string& problem) {
      fail_at(inst.location, format("in '{}', {}.", caller.name, problem));
    };
    if (caller.is_called && !may_stand_in_function(caller, inst)) {
      refuse(format("this '{}' cannot stand in a function", info(inst.op).name));
    }
    if (inst.op != Op::call) {
      return;
    }
    if (inst.number() >= earlier.size()) {
      refuse(format("'call' names function {}, and {} may be called here. There is no recursion",
                    inst.number(), earlier.size()));
    }
    const Function& callee = earlier[inst.number()];
    if (!passes_parameters(caller, inst, callee)) {
      refuse(
          format("'call' must pass the parameters of '{}', each buffer whole, once and as it is "
                 "declared there, and then true",
                 callee.name));
    }
    if (!takes_results(caller, inst, callee)) {
      refuse(format("the results of 'call' are not what '{}' gives", callee.name));
    }
  });
}

}  // namespace

Header header_of_function(const Header& kernel) {
  return {.cube = kernel.cube,
          .target = kernel.target,
          .contract = kernel.contract,
          .fast_math = kernel.fast_math,
          .small = kernel.small,
          .distinct = kernel.distinct,
          .is_called = true};
}

bool may_stand_in_function(const Function& function, const Inst& inst) {
  using enum Family;
  if (inst.op == Op::array || inst.op == Op::local) {
    const Type type = function.type(inst.result());
    return type.space != Space::shared && type.shape.rank() == 0;
  }
  if (inst.op == Op::exit) {
    return inst.region() == &function.body;
  }
  return !has_effect(inst.op, collective) && !is_async(inst.op) && !is_block_op(inst.op) &&
         !is_of(inst.op, unit_position, grid_position, fragment) && inst.op != Op::print &&
         inst.op != Op::keep_registers;
}

void require_sound_calls(const Function& kernel) {
  const std::span all(kernel.functions);
  for (size_t i = 0; i < all.size(); ++i) {
    require_sound_calls(all[i], all.first(i));
  }
  require_sound_calls(kernel, all);
}

void remove_unused_functions(Function& kernel) {
  if (kernel.functions.empty()) {
    return;
  }
  std::vector<std::vector<Inst*>> calls(kernel.functions.size());
  const auto find_calls = [&](Function& caller) {
    walk(caller.body, [&](Inst& inst) {
      if (inst.op == Op::call) {
        calls[inst.number()].push_back(&inst);
      }
    });
  };
  find_calls(kernel);
  for (size_t i = calls.size(); i-- > 0;) {
    if (!calls[i].empty()) {
      find_calls(kernel.functions[i]);
    }
  }
  std::vector<Function> kept;
  for (size_t i = 0; i < calls.size(); ++i) {
    for (Inst* call : calls[i]) {
      call->attribute = Number{kept.size()};
    }
    if (!calls[i].empty()) {
      kept.push_back(std::move(kernel.functions[i]));
    }
  }
  kernel.functions = std::move(kept);
}

void lower_each_function(Function& kernel, const std::function<void(Function&)>& lower) {
  lower(kernel);
  for (Function& function : kernel.functions | std::views::reverse) {
    std::swap(function.fault_sites, kernel.fault_sites);
    lower(function);
    std::swap(function.fault_sites, kernel.fault_sites);
  }
}

}  // namespace kiln::ir
