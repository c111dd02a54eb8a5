#include "backends/cpu/lockstep/walk_lanes.hpp"

#include "ir/checks/legality.hpp"
#include "ir/lowering/lowering.hpp"
#include "ir/rewrite.hpp"

namespace kiln::cpu {
namespace {

using namespace ir;

/// Gives each report the trip that it is on. Lockstep would reach the lowest trip first, whichever
/// lane it is in, and so that fault is the one to keep.
void count_trips(Builder before, Inst& loop) {
  if (!contains(loop, [](const Inst& inst) { return inst.op == Op::report; })) {
    return;
  }
  // Most loops need no counter, since their index tells.
  Builder top = before.before(loop.body().insts.front());
  const Value scale = top.index(Wide{1} << site_bits);
  const Wide step = loop.op == Op::for_ ? before.function().integer(loop.step()).value_or(0) : 0;
  Value counted;
  if (step != 1 && step != -1) {
    const Value counter = before.variable(Scalar::i64);
    before.set(counter, before.index(0));
    counted = top.make(Op::add, {top.get(counter), scale});
    top.set(counter, counted);
  }
  const auto trip = [&](Builder b) {
    if (counted) {
      return counted;
    }
    const Value distance =
        b.make(Op::sub, {b.cast(loop.index(), Scalar::i64), b.cast(loop.start(), Scalar::i64)});
    // The limit keeps it within an order's bits. LLVM would also turn a plain product into a
    // counter.
    const Value trips = b.make(Op::min, {b.make(Op::mul, {distance, b.index(step)}),
                                         b.index(Wide{1} << (62 - site_bits))});
    return b.make(Op::mul, {trips, scale});
  };
  walk(loop.body(), [&](Inst& inst) {
    if (inst.op == Op::report) {
      Values operands = inst.operands;
      operands.insert(
          operands.end() - 1,
          top.before(inst).make(Op::add, {trip(top.before(inst)), top.index(inst.number())}));
      inst.op = Op::report_at;
      inst.attribute = None();
      inst.operands.assign(operands);
    }
  });
}

/// Scratch memory for a value of each lane, since a register's lanes cannot be indexed.
class LaneSlots {
 public:
  LaneSlots(Builder& b, Type type, u32 plane_dim)
      : type_(type),
        pitch_{size_of(type.element())},
        array_(b.declare(
            Op::array, type.in(Space::scratch),
            Allocation{plane_dim, (placed_bytes(b.function(), Space::scratch) + 63) / 64 * 64})) {}

  void store(Builder b, Value lane, Value value) const {
    b.add(Op::store, {array_, lane, value, b.boolean(true)}, {}, pitch_);
  }
  Value load(Builder& b, Value lane) const {
    return b.make(Op::load, type_, {array_, lane, b.boolean(true)}, pitch_);
  }

 private:
  Type type_;
  MemoryAccess pitch_;
  Value array_;
};

}  // namespace

Values walk_lanes(Builder& b, const Inst& loop, const Values& first_values, Value mask,
                  const std::function<Variation(Value)>& variation, u32 plane_dim) {
  Function& kernel = b.function();
  if (contains(loop, [](const Inst& inst) { return inst.op == Op::report; })) {
    b.add(Op::start_walk, {});
  }
  Inst& each = b.add_loop({b.make(Op::plane_ballot, {mask})});
  const Value left = each.body().args[0];
  const Value none = b.zero(Scalar::u64);
  Builder body = b.at_end(each.body());
  body.break_unless(body.make(Op::ne, {left, none}), each.label());
  const Value lane = body.cast(body.make(Op::countr_zero, {left}), Scalar::i64);

  const Value lanes = b.before(each).make(Op::lane_pos, {});
  const auto in_lane = [&](Value value) {
    if (variation(value).is_affine()) {
      return variation(value).is_uniform() ? value : body.make(Op::in_lane, {value, lane});
    }
    // An index is kept in the type that it was widened from, whose range is then known.
    const Inst* cast = kernel.defined_by(value, Op::cast);
    const bool is_widened = cast != nullptr && kernel.type(value) == Scalar::i64 &&
                            kernel.type(cast->operands[0]) == Scalar::i32;
    const Value kept = is_widened ? cast->operands[0] : value;
    const LaneSlots slots(b, kernel.type(kept), plane_dim);
    slots.store(b.before(each), lanes, kept);
    return body.cast(slots.load(body, lane), kernel.type(value).scalar);
  };
  ValueMap<Value> renamed;
  walk_inst(loop, [&](const Inst& inst) {
    const size_t count = inst.operands.size() - (&inst == &loop ? first_values.size() : 0);
    for (const Value operand : std::span(inst.operands.values()).first(count)) {
      if (!kernel.is_defined_in(operand, loop) && !renamed.at(operand)) {
        renamed[operand] = in_lane(operand);
      }
    }
  });
  Values own;
  std::ranges::transform(first_values, std::back_inserter(own), in_lane);
  Inst& copy = copy_inst(body, loop, renamed);
  for (size_t i = 0; i < own.size(); ++i) {
    copy.operands.set(copy.operands.size() - own.size() + i, own[i]);
  }
  walk_inst(copy, [&](Inst& inst) {
    if (is_of(inst.op, Family::unit_position)) {
      Builder before = body.before(copy);
      kernel.replace_uses(inst.result(),
                          before.make(Op::in_lane, {before.make(inst.op, {}), lane}));
    } else if (is_access(inst.op) && has_effect(inst.op, atomic)) {
      inst.as<MemoryAccess>().once = true;
    }
  });
  count_trips(body.before(copy), copy);

  Values results;
  for (const Value result : copy.results) {
    const LaneSlots slots(b, kernel.type(result), plane_dim);
    slots.store(body, lane, result);
    results.push_back(slots.load(b, lanes));
  }
  body.finish(Op::continue_, {}, each.label());
  Builder next = b.at_end(each.continuing());
  next.finish(Op::yield, {next.both(left, next.make(Op::add, {left, b.integer(Scalar::u64, -1)}))});
  return results;
}

}  // namespace kiln::cpu
