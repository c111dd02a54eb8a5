#include <algorithm>

#include "backends/cpu/lockstep/lockstep.hpp"
#include "ir/analyses/control.hpp"
#include "ir/analyses/uniformity.hpp"
#include "ir/rewrite.hpp"

namespace kiln::cpu {
namespace {

using namespace ir;

/// Whether this is a small inner loop whose test compares values with lane strides, so that one
/// scalar comparison tests all its lanes.
bool is_worth_peeling(const Function& kernel, const Inst& loop, const Uniformity& lanes) {
  constexpr size_t max_size = 200;
  const auto guard = sole_guard_of(loop);
  const Inst* test = guard ? kernel.definition(guard->condition) : nullptr;
  // A divergent `for` is left only if it is to be walked, and its copy would not be.
  const auto rules_out = [&](const Inst& inst) {
    return has_effect(inst.op, collective) || (inst.op == Op::loop && &inst != &loop) ||
           (inst.op == Op::for_ && lanes.loop_scope(inst) < Scope::plane);
  };
  return test != nullptr && (test->op == Op::lt || test->op == Op::le) &&
         !lanes.of(guard->condition).is_uniform() &&
         std::ranges::all_of(test->operands,
                             [&](Value v) { return lanes.of(v).stride.has_value(); }) &&
         !jumps_out(loop) && !contains(loop, rules_out) &&
         instruction_count(loop.body()) <= max_size;
}

void peel(Function& kernel, Inst& loop) {
  Builder builder(kernel, loop);
  ValueMap<Value> renamed;
  Inst& full = copy_inst(builder, loop, renamed);

  // The copy leaves when any lane would, and hands its arguments to the original.
  const LoopGuard guard = guard_of(full).value();
  const Op vote = guard.stays_if ? Op::plane_all : Op::plane_any;
  guard.branch->operands.set(0, builder.before(*guard.branch).make(vote, {guard.condition}));
  guard.branch->regions[guard.stays_if ? 1 : 0].terminator().operands.assign(full.body().args);
  full.results.clear();
  loop.operands.transform([&](Value first) { return full.results.add(kernel.type(first)); });
}

void peel_in(Function& kernel, Region& region, const Uniformity& lanes) {
  for (Inst& inst : region.insts) {
    if (inst.op == Op::loop && is_worth_peeling(kernel, inst, lanes)) {
      peel(kernel, inst);
      continue;
    }
    for (Region& nested : inst.regions) {
      peel_in(kernel, nested, lanes);
    }
  }
}

}  // namespace

void peel_full_trips(Function& kernel, const Target& target) {
  peel_in(kernel, kernel.body, Uniformity(kernel, target.plane_dim));
}

}  // namespace kiln::cpu
