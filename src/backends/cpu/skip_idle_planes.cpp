#include <algorithm>

#include "backends/cpu/lockstep.hpp"
#include "ir/analyses/control.hpp"
#include "ir/analyses/known_values.hpp"

namespace kiln::cpu {
namespace {

using namespace ir;

/// The mask that all of a loop's work depends on, if its body is only such a test.
Value deciding_mask(const Function& kernel, const Inst& loop, const LoopGuard& guard) {
  const auto does_work = [](const Inst& inst) {
    return !is_pure(inst.op) && inst.op != Op::plane_any;
  };
  const auto branch = std::find_if(std::next(guard.branch), loop.body().insts.end(), does_work);
  if (branch->op != Op::if_ || branch->regions[1].insts.front().op != Op::yield ||
      std::next(branch)->op != Op::continue_) {
    return {};
  }
  const Inst* vote = kernel.defined_by(branch->operands[0], Op::plane_any);
  return vote != nullptr ? vote->operands[0] : branch->operands[0];
}

void shorten(Function& kernel, Inst& loop, u32 plane_dim) {
  const auto guard =
      loop.operands.size() == 1 && loop.results.empty() ? sole_guard_of(loop) : std::nullopt;
  Inst* test = guard && guard->stays_if ? kernel.defined_by(guard->condition, Op::lt) : nullptr;
  if (test == nullptr) {
    return;
  }
  const Value plane = loop.body().args[0];
  const Inst* step = kernel.defined_by(next_value(loop, 0), Op::add);
  const Wide count = kernel.integer(test->operands[1]).value_or(-1);
  const Value mask = deciding_mask(kernel, loop, *guard);
  if (!mask || test->operands[0] != plane || kernel.integer(loop.operands[0]) != 0 || count < 0 ||
      count > kernel.cube_dim() || step == nullptr || step->operands[0] != plane ||
      kernel.integer(step->operands[1]) != 1 || count_uses(kernel).at(guard->condition) != 1) {
    return;
  }
  const auto is_idle = [&](u64 trip) {
    for (u32 lane = 0; lane < plane_dim; ++lane) {
      KnownValues known(kernel);
      known.give_unit(lane, plane_dim);
      known.give(plane, trip);
      if (known(mask) != 0) {
        return false;
      }
    }
    return true;
  };
  u64 first = 0;
  auto end = u64(count);
  while (end > 0 && is_idle(end - 1)) {
    --end;
  }
  while (first < end && is_idle(first)) {
    ++first;
  }
  loop.operands[0] = kernel.constant(kernel.type(plane), first);
  test->operands[1] = kernel.constant(kernel.type(plane), end);
}

}  // namespace

void skip_idle_planes(Function& kernel, const Target& target) {
  walk(kernel.body, [&](Inst& inst) {
    if (inst.op == Op::loop) {
      shorten(kernel, inst, target.plane_dim);
    }
  });
}

}  // namespace kiln::cpu
