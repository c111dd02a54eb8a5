#include <bit>

#include "backends/cpu/lockstep/lockstep.hpp"
#include "ir/analyses/control.hpp"
#include "ir/analyses/polynomial.hpp"
#include "ir/analyses/uniformity.hpp"
#include "ir/lowering/counted_loops.hpp"
#include "ir/rewrite.hpp"

namespace kiln::cpu {
namespace {

using namespace ir;

/// How many trips it takes for some lane's own accesses to cover a run that is moved at once.
i64 trips_in_run(Function& kernel, const Inst& loop, const Uniformity& lanes) {
  constexpr i64 run_bytes = 16;
  constexpr size_t most_instructions = 600;
  IndexPolynomials indices(kernel, false);
  i64 trips = 1;
  for (const Inst& inst : loop.body().insts) {
    if ((inst.op != Op::load && inst.op != Op::store) || kernel.bits(inst.mask()) != 1) {
      continue;
    }
    const auto stride = lanes.of(inst.operands[1]).stride;
    const Polynomial& index = indices.of(inst.operands[1]);
    const Polynomial step = index.cofactor(loop.index()) * i64(inst.pitch());
    const bool only_steps = !index.has_atom(
        [&](Value atom) { return atom != loop.index() && kernel.is_defined_in(atom, loop); });
    if ((!stride || std::abs(*stride) * i64(inst.pitch()) >= run_bytes) && only_steps &&
        step.is_constant() && step != 0) {
      trips = std::max(trips,
                       run_bytes / std::abs(step.constant() * i64(*kernel.integer(loop.step()))));
    }
  }
  trips = i64(std::bit_floor(u64(trips)));
  while (trips > 1 && trips * instruction_count(loop.body()) > most_instructions) {
    trips /= 2;
  }
  return trips;
}

/// A loop before the original takes `factor` trips at a time. The original takes the rest.
void unroll(Function& kernel, Inst& loop, i64 factor) {
  Builder b(kernel, loop);
  const Type type = kernel.type(loop.index());
  const Wide step = *kernel.integer(loop.step());
  const Value distance = step > 0 ? b.make(Op::sub, {loop.end(), loop.start()})
                                  : b.make(Op::sub, {loop.start(), loop.end()});
  const Value whole = b.select(is_before_end(b, loop, loop.start()),
                               b.both(distance, b.integer(type, -factor)), b.zero(type));
  const Value end = b.make(step > 0 ? Op::add : Op::sub, {loop.start(), whole});
  Inst& main = b.add_for(loop.start(), end, b.integer(kernel.type(loop.step()), step * factor),
                         Values(loop.first_values().begin(), loop.first_values().end()));
  Builder body = b.at_end(main.body());
  Values carried(main.carried().begin(), main.carried().end());
  ValueMap<Value> renamed;
  for (i64 trip = 0; trip < factor; ++trip) {
    renamed[loop.index()] = body.make(Op::add, {main.index(), b.integer(type, trip * step)});
    for (size_t i = 0; i < carried.size(); ++i) {
      renamed[loop.carried()[i]] = carried[i];
    }
    copy_insts(body, loop.body().insts.begin(), loop.body().terminator().position(), renamed);
    for (size_t i = 0; i < carried.size(); ++i) {
      carried[i] = renamed_or_same(renamed, loop.body().terminator().operands[i]);
    }
  }
  body.finish(Op::continue_, carried, main.label());
  loop.operands.set(Inst::start_operand, end);
  for (size_t i = 0; i < carried.size(); ++i) {
    loop.operands.set(Inst::first_value_operand + i, main.results[i]);
  }
}

void find_in(Function& kernel, Region& region, std::vector<Inst*>& loops) {
  for (Inst& inst : region.insts) {
    const auto step = inst.op == Op::for_ ? kernel.integer(inst.step()) : std::nullopt;
    if ((step == 1 || step == -1) && bit_width(kernel.type(inst.index()).scalar) >= 32 &&
        runs_whole_trips(inst) &&
        !contains(inst.body(), [](const Inst& each) { return is_loop(each.op); })) {
      loops.push_back(&inst);
    }
    for (Region& nested : std::span(inst.regions)
                              .first(inst.fallback() == Fallback::rare ? 1 : inst.regions.size())) {
      find_in(kernel, nested, loops);
    }
  }
}

}  // namespace

void unroll_row_loops(Function& kernel, const Target& target) {
  std::vector<Inst*> loops;
  find_in(kernel, kernel.body, loops);
  if (loops.empty()) {
    return;
  }
  const Uniformity lanes(kernel, target.plane_dim, true);
  std::vector<i64> factors;
  factors.reserve(loops.size());
  for (const Inst* loop : loops) {
    factors.push_back(trips_in_run(kernel, *loop, lanes));
  }
  for (size_t i = 0; i < loops.size(); ++i) {
    if (factors[i] > 1) {
      unroll(kernel, *loops[i], factors[i]);
    }
  }
}

}  // namespace kiln::cpu
