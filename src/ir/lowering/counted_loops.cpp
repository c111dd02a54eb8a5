#include "ir/lowering/counted_loops.hpp"

#include "ir/analyses/ranges.hpp"

namespace kiln::ir {
namespace {

/// A `for`, with what the ranges say where it stands.
struct CountedLoop {
  Inst* inst;
  Interval steps;
  bool may_wrap;
  /// What the start can be.
  Interval starts;
};

Value rises(Builder& b, Value step, Interval steps) {
  return steps.low > 0 || steps.high <= 0 ? b.boolean(steps.low > 0)
                                          : b.make(Op::lt, {b.zero(b.type(step)), step});
}

Value falls(Builder& b, Value step, Interval steps) {
  return steps.high < 0 || steps.low >= 0 ? b.boolean(steps.high < 0)
                                          : b.make(Op::lt, {step, b.zero(b.type(step))});
}

/// Whether the loop makes a trip with `index`. The tests of the step's sign are added to `outside`,
/// and those of the index to `b`.
Value test_index(Builder& outside, Builder& b, const Inst& loop, Value index, Interval steps) {
  const auto when = [&](Value direction, Value low, Value high) {
    return b.function().bits(direction) == 0 ? direction
                                             : b.both(direction, b.make(Op::lt, {low, high}));
  };
  const Value up = when(rises(outside, loop.step(), steps), index, loop.end());
  return b.either(up, when(falls(outside, loop.step(), steps), loop.end(), index));
}

/// The index of the next trip. It saturates if it might wrap, which leaves it at or past any end.
Value next_index(Builder& outside, Builder& b, const CountedLoop& loop, Value index) {
  const Scalar type = b.type(index).scalar;
  const Value amount = outside.cast(loop.inst->step(), type);
  if (!loop.may_wrap || is_signed(type) || loop.steps.low >= 0) {
    return b.make(loop.may_wrap ? Op::add_sat : Op::add, {index, amount});
  }
  const Value lower = b.make(Op::sub_sat, {index, outside.make(Op::neg, {amount})});
  if (loop.steps.high <= 0) {
    return lower;
  }
  const Value higher = b.make(Op::add_sat, {index, amount});
  return b.select(rises(outside, loop.inst->step(), loop.steps), higher, lower);
}

void expand(Function& kernel, const CountedLoop& counted) {
  Inst& old = *counted.inst;
  Values first(old.first_values().begin(), old.first_values().end());
  first.push_back(old.start());
  Inst& loop = Builder(kernel, old).add_loop(first);
  loop.attribute = old.label();
  Builder outside(kernel, loop);
  const Value index = loop.carried().back();
  const Values carried(loop.carried().begin(), loop.carried().end() - 1);

  Builder body = outside.at_end(loop.body());
  body.break_unless(test_index(outside, body, old, index, counted.steps), loop.label(), carried);
  loop.body().insts.splice(loop.body().insts.end(), old.body().insts);

  Values next;
  for (const Value value : carried) {
    next.push_back(loop.continuing().args.add(kernel.type(value)));
    loop.results.add(kernel.type(value));
  }
  Builder continuing = outside.at_end(loop.continuing());
  next.push_back(next_index(outside, continuing, counted, index));
  continuing.finish(Op::yield, next);

  kernel.replace_uses(old.index(), index);
  kernel.replace_uses(old.carried(), carried);
  kernel.replace_uses(old.results, loop.results);
  old.erase();
}

/// Makes a loop that might wrap count in 64 bits that do not, where there is a way.
void count_without_wrapping(Function& kernel, CountedLoop& counted) {
  Inst& loop = *counted.inst;
  const Type type = kernel.type(loop.index());
  const bool is_narrow =
      bit_width(type.scalar) < 64 && counted.steps.within({-(Wide{1} << 62), Wide{1} << 62});
  const Wide least = std::min<Wide>(counted.starts.low, 0);
  if (!is_narrow && !(type == Scalar::i64 && counted.steps.low >= 0 &&
                      counted.steps.high - least <= highest(Scalar::i64))) {
    return;
  }
  Builder before(kernel, loop);
  const Scalar wide = is_narrow ? Scalar::i64 : Scalar::u64;
  const Value base = is_narrow ? loop.start() : before.index(least);
  const auto from_base = [&](Value bound) {
    return before.make(Op::sub, {before.cast(bound, wide), before.cast(base, wide)});
  };
  const Value end = from_base(is_narrow ? loop.end() : before.make(Op::max, {loop.end(), base}));
  loop.operands.set(Inst::start_operand, is_narrow ? before.index(0) : from_base(loop.start()));
  loop.operands.set(Inst::end_operand, end);
  kernel.retype(loop.index(), wide);
  Builder top = before.before(loop.body().insts.front());
  const Inst& distance = top.add(Op::cast, {loop.index()}, {type});
  kernel.replace_uses(loop.index(), top.make(Op::add, {base, distance.result()}),
                      [&](const Inst& user) { return &user != &distance; });
  counted.may_wrap = false;
}

std::vector<CountedLoop> find_loops(Function& kernel, const Target& target,
                                    const std::function<bool(const Inst&)>& is_wanted) {
  const auto expands = [&](const Inst& inst) { return inst.op == Op::for_ && is_wanted(inst); };
  std::vector<CountedLoop> loops;
  if (contains(kernel.body, expands)) {
    const Ranges visited(kernel, target.plane_dim, [&](Inst& inst, const Ranges& here) {
      if (expands(inst)) {
        const bool may_wrap = !here.stepped_range(inst).fits(kernel.type(inst.index()).scalar);
        loops.push_back({&inst, here.of(inst.step()), may_wrap, here.of(inst.start())});
      }
    });
  }
  return loops;
}

}  // namespace

Value is_before_end(Builder& builder, const Inst& loop, Value index) {
  return test_index(builder, builder, loop, index,
                    Interval::of_type(builder.type(loop.step()).scalar));
}

void expand_counted_loops(Function& kernel, const Target& target) {
  for (const CountedLoop& loop : find_loops(kernel, target, [](const Inst&) { return true; })) {
    expand(kernel, loop);
  }
}

bool expand_for_lockstep(Function& kernel, const Target& target,
                         const std::function<bool(const Inst&)>& is_wanted) {
  std::vector<CountedLoop> loops = find_loops(kernel, target, is_wanted);
  for (CountedLoop& loop : loops) {
    if (loop.may_wrap) {
      count_without_wrapping(kernel, loop);
    }
    expand(kernel, loop);
  }
  return !loops.empty();
}

}  // namespace kiln::ir
