#include "backends/cpu/lockstep/walk_lanes.hpp"

#include "ir/checks/legality.hpp"
#include "ir/lowering/lowering.hpp"
#include "ir/rewrite.hpp"

namespace kiln::cpu {
namespace {

using namespace ir;

bool has_report(const Inst& inst) {
  return contains(inst, [](const Inst& each) { return each.op == Op::report; });
}

/// How deep the loops that hold reports nest, from `inst` on.
u32 depth_of(const Inst& inst) {
  u32 deepest = 0;
  for (const Region& region : inst.regions) {
    for (const Inst& nested : region.insts) {
      deepest = std::max(deepest, depth_of(nested));
    }
  }
  return deepest + (is_loop(inst.op) && has_report(inst) ? 1 : 0);
}

/// Gives each report of a walk its place in the order of lockstep, which would reach the lowest
/// trip first, whichever lane it is in. From the top, the digits of an order are a trip, then the
/// number of a report or an inner loop in the body, and so on inwards. Each stops at its highest
/// value.
class ReportOrders {
 public:
  explicit ReportOrders(const Inst& loop)
      : depth_(std::clamp(depth_of(loop), 1U, most_depth)),
        trip_bits_((order_bits - site_bits - part_bits * depth_) / depth_) {}

  void visit_loop(Builder before, Inst& loop) {
    const Wide step = loop.op == Op::for_ ? before.function().integer(loop.step()).value_or(0) : 0;
    Level level = {&loop, step, {}, 0};
    // Most loops need no counter, since their index tells.
    if (step != 1 && step != -1) {
      const Value counter = before.variable(Scalar::i64);
      before.set(counter, before.index(0));
      Builder top = before.before(loop.body().insts.front());
      level.counted = top.make(Op::add, {top.get(counter), top.index(1)});
      top.set(counter, level.counted);
    }
    levels_.push_back(level);
    visit(before, loop.body());
    levels_.pop_back();
  }

 private:
  static constexpr u32 order_bits = 62;
  static constexpr u32 part_bits = 5;
  static constexpr u32 most_depth = 3;

  struct Level {
    const Inst* loop = nullptr;
    Wide step = 0;
    Value counted;
    Wide part = 0;
  };

  void visit(const Builder& model, Region& region) {
    for (Inst& inst : region.insts) {
      if (inst.op == Op::report) {
        Values operands = inst.operands;
        operands.insert(operands.end() - 1, order(model.before(inst), inst.number()));
        inst.op = Op::report_at;
        inst.attribute = None();
        inst.operands.assign(operands);
        ++levels_.back().part;
      } else if (is_loop(inst.op) && levels_.size() < depth_ && has_report(inst)) {
        visit_loop(model.before(inst), inst);
        ++levels_.back().part;
      } else {
        std::ranges::for_each(inst.regions, [&](Region& nested) { visit(model, nested); });
      }
    }
  }

  Value order(Builder b, u64 site) const {
    const auto highest = [](u32 bits) { return (Wide{1} << bits) - 1; };
    Value trips = b.index(0);
    Wide rest = site;
    u32 shift = order_bits;
    for (const Level& level : levels_) {
      shift -= trip_bits_;
      // The limit also keeps LLVM from turning the product into a counter.
      const Value own = b.make(Op::min, {trip(b, level), b.index(highest(trip_bits_))});
      trips = b.make(Op::add, {trips, b.make(Op::mul, {own, b.index(Wide{1} << shift)})});
      shift -= part_bits;
      rest += std::min(level.part, highest(part_bits)) << shift;
    }
    return b.make(Op::add, {trips, b.index(rest)});
  }

  static Value trip(Builder& b, const Level& level) {
    if (level.counted) {
      return level.counted;
    }
    const Value distance = b.make(Op::sub, {b.cast(level.loop->index(), Scalar::i64),
                                            b.cast(level.loop->start(), Scalar::i64)});
    return b.make(Op::mul, {distance, b.index(level.step)});
  }

  u32 depth_;
  u32 trip_bits_;
  std::vector<Level> levels_;
};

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
  if (has_report(loop)) {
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
  if (has_report(copy)) {
    ReportOrders(copy).visit_loop(body.before(copy), copy);
  }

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
