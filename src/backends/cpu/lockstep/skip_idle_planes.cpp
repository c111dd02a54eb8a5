#include <algorithm>

#include "backends/cpu/lockstep/lockstep.hpp"
#include "ir/analyses/known_values.hpp"

namespace kiln::cpu {
namespace {

using namespace ir;

/// The mask that all of a loop's work depends on, if its body is only such a test.
Value deciding_mask(const Function& kernel, const Inst& loop) {
  const auto does_work = [](const Inst& inst) {
    return !is_pure(inst.op) && inst.op != Op::plane_any;
  };
  const auto branch = std::ranges::find_if(loop.body().insts, does_work);
  if (branch->op != Op::if_ || branch->regions[1].insts.front().op != Op::yield ||
      std::next(branch)->op != Op::continue_) {
    return {};
  }
  const Inst* vote = kernel.defined_by(branch->operands[0], Op::plane_any);
  return vote != nullptr ? vote->operands[0] : branch->operands[0];
}

void shorten(Function& kernel, Inst& loop, u32 plane_dim) {
  const Value plane = loop.index();
  const Value mask = loop.results.empty() ? deciding_mask(kernel, loop) : Value();
  // The kernel's own loops may have any bounds.
  constexpr Wide most_planes = 1024;
  const Wide trips = kernel.integer(loop.end()).value_or(-1);
  if (!mask || kernel.integer(loop.start()) != 0 || kernel.integer(loop.step()) != 1 || trips < 0 ||
      trips > most_planes) {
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
  auto end = u64(trips);
  while (end > 0 && is_idle(end - 1)) {
    --end;
  }
  while (first < end && is_idle(first)) {
    ++first;
  }
  loop.operands.set(Inst::start_operand, kernel.constant(kernel.type(plane), first));
  loop.operands.set(Inst::end_operand, kernel.constant(kernel.type(plane), end));
}

}  // namespace

void skip_idle_planes(Function& kernel, const Target& target) {
  walk(kernel.body, [&](Inst& inst) {
    if (inst.op == Op::for_) {
      shorten(kernel, inst, target.plane_dim);
    }
  });
}

}  // namespace kiln::cpu
