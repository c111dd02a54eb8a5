#include <ranges>

#include "backends/cpu/schedule/schedule.hpp"
#include "ir/analyses/control.hpp"
#include "ir/analyses/uniformity.hpp"
#include "ir/passes/passes.hpp"
#include "ir/passes/versioning/entry_test.hpp"

namespace kiln::cpu {
namespace {

using namespace ir;

/// How far a `for` counts, modulo its type's size, if its bounds differ between lanes and that does
/// not.
std::optional<Polynomial> common_length(const Function& kernel, const Inst& loop,
                                        const Uniformity& lanes) {
  if (loop.op != Op::for_ || kernel.integer(loop.step()).value_or(0) <= 0 ||
      lanes.of(loop.start()).is_uniform() || bit_width(kernel.type(loop.index()).scalar) < 32) {
    return std::nullopt;
  }
  IndexPolynomials bounds(kernel, bit_width(kernel.type(loop.index()).scalar) == 64);
  const Polynomial end = bounds.of(loop.end());
  const Polynomial length = end - bounds.of(loop.start());
  return length.has_atom([&](Value atom) { return !lanes.of(atom).is_uniform(); })
             ? std::nullopt
             : std::optional(length);
}

/// The lanes whose end has wrapped to below their start make no trip, so they skip the loop.
void count_from_zero(Function& kernel, Inst& loop, const Polynomial& length) {
  Builder b(kernel, loop);
  const Type type = kernel.type(loop.index());
  const Scalar counter = integer_type(bit_width(type.scalar), false);
  const Value start = loop.start();
  Levels levels(kernel);
  const Value end = emit_polynomial(b, length, counter, levels, [](Value atom) { return atom; });
  Inst& branch = b.add_if(b.make(Op::lt, {start, loop.end()}));
  for (const Value result : loop.results) {
    kernel.replace_uses(result, branch.results.add(kernel.type(result)));
  }
  b.at_end(branch.regions[0]).take(loop);
  b.at_end(branch.regions[0]).finish(Op::yield, loop.results);
  b.at_end(branch.regions[1])
      .finish(Op::yield, {loop.first_values().begin(), loop.first_values().end()});

  loop.operands.set(Inst::start_operand, b.zero(counter));
  loop.operands.set(Inst::end_operand, end);
  loop.operands.set(Inst::step_operand, b.cast(loop.step(), counter));
  kernel.retype(loop.index(), counter);
  Builder top = b.before(loop.body().insts.front());
  const Inst& distance = top.add(Op::cast, {loop.index()}, {type});
  kernel.replace_uses(loop.index(), top.make(Op::add, {start, distance.result()}),
                      [&](const Inst& user) { return &user != &distance; });
}

void exit_afterwards(Function& kernel, Inst& loop) {
  Builder b(kernel, loop);
  const Value has_exited = b.variable(Scalar::boolean);
  b.set(has_exited, b.boolean(false));
  walk(loop.body(), [&](Inst& inst) {
    if (inst.op == Op::exit) {
      b.before(inst).set(has_exited, b.boolean(true));
      inst.op = Op::break_;
      inst.attribute = loop.label();
      for (const Value result : loop.results) {
        inst.operands.push_back(b.zero(kernel.type(result)));
      }
    }
  });
  Builder after = b.before(*std::next(loop.position()));
  after.when(after.get(has_exited), [](Builder& leaving) { leaving.finish(Op::exit); });
}

}  // namespace

void prepare_loops(Function& kernel, const Target& target) {
  std::vector<Inst*> loops;
  walk(kernel.body, [&](Inst& inst) {
    if (is_loop(inst.op) &&
        !contains(inst, [](const Inst& each) { return has_effect(each.op, collective); })) {
      loops.push_back(&inst);
    }
  });
  if (loops.empty()) {
    return;
  }
  const Uniformity lanes(kernel, target.plane_dim);
  std::vector<std::pair<Inst*, Polynomial>> lengths;
  bool has_changed = false;
  // Outer loops come first, and take the exits of those in them.
  for (Inst* loop : loops) {
    if (auto length = common_length(kernel, *loop, lanes)) {
      lengths.emplace_back(loop, std::move(*length));
    }
    if (lanes.loop_scope(*loop) < Scope::plane &&
        contains(*loop, [](const Inst& inst) { return inst.op == Op::exit; })) {
      exit_afterwards(kernel, *loop);
      has_changed = true;
    }
  }
  // An inner loop's length may hold an outer one's index, so it is emitted before that changes.
  for (const auto& [loop, length] : lengths | std::views::reverse) {
    count_from_zero(kernel, *loop, length);
  }
  if (has_changed || !lengths.empty()) {
    promote_locals(kernel);
    simplify(kernel);
  }
}

}  // namespace kiln::cpu
