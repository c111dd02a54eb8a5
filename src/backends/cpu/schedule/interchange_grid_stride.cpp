#include "backends/cpu/schedule/schedule.hpp"
#include "ir/analyses/control.hpp"
#include "ir/analyses/uniformity.hpp"
#include "ir/builder.hpp"
#include "ir/passes/passes.hpp"

namespace kiln::cpu {
namespace {

using namespace ir;

/// The `for` that is all that a region does, if there is one.
Inst* sole_loop(Region& region) {
  const auto acts =
      std::ranges::find_if(region.insts, [](const Inst& inst) { return !is_pure(inst.op); });
  return acts->op == Op::for_ && acts->results.empty() && is_terminator(std::next(acts)->op)
             ? &*acts
             : nullptr;
}

bool is_grid_stride(const Function& kernel, const Inst& loop, const Inst& strip,
                    const Uniformity& lanes) {
  constexpr Wide far = Wide{1} << 40;
  const auto is_fixed = [&](Value bound) {
    return lanes.of(bound).is_uniform() && !kernel.is_defined_in(bound, strip);
  };
  return lanes.of(loop.start()).stride > 0 && is_fixed(loop.end()) && is_fixed(loop.step()) &&
         kernel.type(loop.index()) != Scalar::u64 &&
         lanes.ranges().of(loop.start()).within({-far, far}) &&
         lanes.ranges().of(loop.step()).within({1, far}) && runs_whole_trips(loop) &&
         !jumps_out(loop);
}

void interchange(Function& kernel, Inst& strip, Inst& loop) {
  Builder b(kernel, strip);
  const Value is_left = b.variable(Scalar::boolean);
  const Value step = b.cast(loop.step(), Scalar::i64);
  const Value end = b.cast(loop.end(), Scalar::i64);
  Inst& trips = b.add_loop({b.index(0)});
  const Value offset = trips.body().args[0];
  Builder trip = b.at_end(trips.body());
  trip.set(is_left, b.boolean(false));
  const Value limit = trip.make(Op::sub, {end, offset});
  trip.take(strip);
  trip.break_unless(trip.make(Op::plane_any, {trip.get(is_left)}), trips.label());
  trip.finish(Op::continue_, {}, trips.label());
  Builder next = b.at_end(trips.continuing());
  next.finish(Op::yield, {next.make(Op::add, {offset, step})});

  Builder unit(kernel, loop);
  const Value start = unit.cast(loop.start(), Scalar::i64);
  const Value goes_on = unit.make(Op::lt, {unit.make(Op::add, {start, step}), limit});
  unit.set(is_left, unit.either(unit.get(is_left), goes_on));
  unit.when(unit.make(Op::lt, {start, limit}), [&](Builder& body) {
    const Value index = body.make(Op::add, {start, offset});
    kernel.replace_uses(loop.index(), body.cast(index, kernel.type(loop.index()).scalar));
    while (!is_terminator(loop.body().insts.front().op)) {
      body.take(loop.body().insts.front());
    }
  });
  loop.erase();
}

}  // namespace

void interchange_grid_stride(Function& kernel, const Target& target,
                             const std::set<Label>& strip_loops) {
  Inst* strip = sole_loop(kernel.body);
  Inst* loop = strip;
  while (loop != nullptr && strip_loops.contains(loop->label())) {
    loop = sole_loop(loop->body());
  }
  if (loop == nullptr || loop == strip ||
      Uniformity(kernel, target.plane_dim).of(loop->start()).is_uniform()) {
    return;
  }
  hoist_invariants(kernel);
  const Uniformity lanes(kernel, target.plane_dim);
  if (is_grid_stride(kernel, *loop, *strip, lanes)) {
    interchange(kernel, *strip, *loop);
    promote_locals(kernel);
  }
}

}  // namespace kiln::cpu
