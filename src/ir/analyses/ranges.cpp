#include "ir/analyses/ranges.hpp"

#include "ir/analyses/control.hpp"

namespace kiln::ir {
namespace {

bool has_range(Type type) {
  return !type.is_reference() && !is_float(type.scalar);
}

}  // namespace

Ranges::Ranges(Function& function, u32 plane_dim, Visit visit)
    : function_(function), plane_dim_(plane_dim), visit_(std::move(visit)) {
  visit_region(function.body);
}

Interval Ranges::of(Value value) const {
  if (const auto known = function_.integer(value)) {
    return {*known, *known};
  }
  return ranges_.at(value).value_or(Interval::of_type(function_.type(value).scalar));
}

bool Ranges::is_below(Value a, Value b) const {
  return of(a).high < of(b).low || orderings_.contains({a, b});
}

bool Ranges::proves(const Inst& check) const {
  const Value index = check.operands[1];
  const Value size = check.operands[2];
  const bool may_equal = check.as<BoundsCheck>().kind == FaultKind::slice;
  return of(index).low >= 0 && (is_below(index, size) ||
                                (may_equal && (index == size || of(index).high <= of(size).low)));
}

void Ranges::visit_region(Region& region) {
  const Inst* owner = region.owner();
  const Mark start = mark();
  for (Inst& inst : region.insts) {
    if (inst.regions.empty() && !inst.results.empty() && has_range(function_.type(inst.result()))) {
      ranges_[inst.result()] = compute(inst);
    }
    if (visit_) {
      visit_(inst, *this);
    }
    if (is_branch(inst.op)) {
      visit_branch(inst);
    } else if (is_loop(inst.op)) {
      visit_loop(inst);
    } else if (inst.op == Op::yield && is_branch(owner->op)) {
      for (size_t i = 0; i < inst.operands.size(); ++i) {
        std::optional<Interval>& so_far = yielded_[owner->results[i]];
        so_far = of(inst.operands[i]).joined(so_far.value_or(of(inst.operands[i])));
      }
    }
  }
  forget(start);
}

void Ranges::visit_branch(Inst& branch) {
  const Value condition = branch.operands[0];
  for (size_t arm = 0; arm < branch.regions.size(); ++arm) {
    const Mark start = mark();
    if (branch.op == Op::if_) {
      assume(condition, arm == 0);
    } else if (arm + 1 < branch.operands.size()) {
      refine(condition, of(branch.operands[arm + 1]));
    }
    visit_region(branch.regions[arm]);
    forget(start);
  }
  for (const Value result : branch.results) {
    if (has_range(function_.type(result))) {
      ranges_[result] = yielded_.at(result);
    }
  }
  // What follows is reached only through the arm that does not jump.
  for (size_t arm = 0; arm < 2 && branch.op == Op::if_; ++arm) {
    if (is_jump(branch.regions[arm].terminator().op)) {
      assume(condition, arm != 0);
    }
  }
}

Interval Ranges::index_range(const Inst& loop) const {
  const Interval start = of(loop.start());
  const Interval end = of(loop.end());
  const Interval step = of(loop.step());
  const Interval rising = step.high > 0 ? Interval{start.low, end.high - 1} : Interval{1, 0};
  const Interval falling = step.low < 0 ? Interval{end.low + 1, start.high} : Interval{1, 0};
  if (rising.low > rising.high) {
    return falling;
  }
  return falling.low > falling.high ? rising : rising.joined(falling);
}

Interval Ranges::stepped_range(const Inst& loop) const {
  const Interval index = index_range(loop);
  const Interval step = of(loop.step());
  const Interval next = {index.low + step.low, index.high + step.high};
  return index.low > index.high ? of(loop.start()) : of(loop.start()).joined(index).joined(next);
}

/// Assumes what holds once a loop has passed its test.
void Ranges::assume_trip(const Inst& loop) {
  if (const auto guard = guard_of(loop)) {
    assume(guard->condition, guard->stays_if);
  } else if (loop.op == Op::for_ && of(loop.step()).low >= 0) {
    refine(loop.step(), {1, of(loop.step()).high});
    assume_below(loop.index(), loop.end(), true);
  } else if (loop.op == Op::for_ && of(loop.step()).high <= 0) {
    assume_below(loop.end(), loop.index(), true);
  }
}

void Ranges::visit_loop(Inst& loop) {
  if (loop.op == Op::for_) {
    const Interval index = index_range(loop);
    ranges_[loop.index()] = index.low <= index.high ? index : of(loop.start());
  }
  for (size_t i = 0; i < loop.carried().size(); ++i) {
    if (is_integer(function_.type(loop.carried()[i]).scalar)) {
      ranges_[loop.carried()[i]] = carried_range(loop, i);
    }
  }
  // The body of a `loop` holds its own test.
  if (loop.op == Op::loop) {
    visit_region(loop.body());
  }
  const Mark start = mark();
  assume_trip(loop);
  visit_region(loop.regions.back());
  forget(start);
}

/// A value that only rises, or only falls, stays between its first value and one step past what
/// the loop's test lets through. Values of the body are not known yet, and count as anything.
Interval Ranges::carried_range(const Inst& loop, size_t position) {
  const Value counter = loop.carried()[position];
  const Interval whole = Interval::of_type(function_.type(counter).scalar);
  const Inst* step = function_.definition(next_value(loop, position));
  if (step == nullptr || step->operands.size() != 2 || step->operands[0] != counter) {
    return whole;
  }
  const Mark start = mark();
  assume_trip(loop);
  const Interval allowed = of(counter);
  forget(start);

  const Interval first = of(loop.first_values()[position]);
  const Interval amount = of(step->operands[1]);
  if ((step->op == Op::shr || (step->op == Op::div && amount.low >= 0)) && first.low >= 0) {
    return {0, first.high};
  }
  const bool saturates = step->op == Op::add_sat || step->op == Op::sub_sat;
  if (!saturates && step->op != Op::add && step->op != Op::sub) {
    return whole;
  }
  const Interval change = unwrapped_result(step->op, Scalar::i64, {0, 0}, amount);
  Interval range = whole;
  if (change.low >= 0) {
    range = {first.low, std::max(first.high, allowed.high + change.high)};
  } else if (change.high <= 0) {
    range = {std::min(first.low, allowed.low + change.low), first.high};
  }
  if (saturates) {
    range = {std::max(range.low, whole.low), std::min(range.high, whole.high)};
  }
  return range.within(whole) ? range : whole;
}

Interval Ranges::position_range(const Inst& inst) const {
  const Wide units = function_.cube_dim();
  const Wide most_cubes = (function_.small ? highest(Scalar::i32) : Wide{1} << 62) / units;
  if (inst.op == Op::unit_pos) {
    return {0, units - 1};
  }
  if (inst.op == Op::lane_pos) {
    return {0, plane_dim_ - 1};
  }
  if (inst.op == Op::plane_pos) {
    return {0, (units - 1) / plane_dim_};
  }
  return inst.op == Op::cube_pos ? Interval{0, most_cubes - 1} : Interval{1, most_cubes};
}

Interval Ranges::compute(const Inst& inst) const {
  const Scalar type = function_.type(inst.result()).scalar;
  const Interval whole = Interval::of_type(type);
  const Values& operands = inst.operands;
  if (is_of(inst.op, Family::unit_position, Family::grid_position)) {
    return position_range(inst);
  }
  if (inst.op == Op::length && function_.param(operands[0]) != nullptr) {
    return {0, function_.small ? highest(Scalar::i32) : max_buffer_bytes};
  }
  if (inst.op == Op::check) {
    return {proves(inst) ? of(inst.mask()).low : 0, of(inst.mask()).high};
  }
  if (inst.op == Op::select) {
    const Interval choice = of(operands[0]);
    return choice.is_point() ? of(operands[choice.low != 0 ? 1 : 2])
                             : of(operands[1]).joined(of(operands[2]));
  }
  if (operands.empty() || !has_range(function_.type(operands[0]))) {
    return whole;
  }
  const Interval a = of(operands[0]);
  if (inst.op == Op::plane_any || inst.op == Op::plane_all || inst.op == Op::cast ||
      inst.op == Op::bit_cast || inst.op == Op::splat || inst.op == Op::extract ||
      inst.op == Op::in_lane) {
    // These keep their operand's range. A vote does too, since it counts only the lanes that reach
    // it.
    return a.within(whole) ? a : whole;
  }
  if (is_comparison(inst.op) && orderings_.contains({operands[0], operands[1]})) {
    return {inst.op != Op::eq, inst.op != Op::eq};
  }
  if (is_comparison(inst.op) && orderings_.contains({operands[1], operands[0]})) {
    return {inst.op == Op::ne, inst.op == Op::ne};
  }
  if (!is_pure(inst.op)) {
    return whole;
  }
  const Interval result =
      unwrapped_result(inst.op, function_.type(operands[0]).scalar, a, of(operands.back()));
  if (inst.op == Op::add_sat || inst.op == Op::sub_sat) {
    return {std::clamp(result.low, whole.low, whole.high),
            std::clamp(result.high, whole.low, whole.high)};
  }
  return result.within(whole) ? result : whole;
}

void Ranges::assume(Value condition, bool truth, int depth) {
  refine(condition, {truth, truth});
  const Inst* inst = function_.definition(condition);
  if (inst == nullptr || depth > 16) {
    return;
  }
  if (inst->op == Op::not_) {
    assume(inst->operands[0], !truth, depth + 1);
  } else if (inst->op == (truth ? Op::and_ : Op::or_)) {
    assume(inst->operands[0], truth, depth + 1);
    assume(inst->operands[1], truth, depth + 1);
  } else if (is_comparison(inst->op) && is_integer(function_.type(inst->operands[0]).scalar)) {
    const Value a = inst->operands[0];
    const Value b = inst->operands[1];
    if (inst->op == Op::lt || inst->op == Op::le) {
      assume_below(truth ? a : b, truth ? b : a, (inst->op == Op::lt) == truth);
    } else if ((inst->op == Op::eq) == truth) {
      assume_below(a, b, false);
      assume_below(b, a, false);
    } else if (of(b).is_point() && of(a).low == of(b).low) {
      assume_below(b, a, true);
    } else if (of(b).is_point() && of(a).high == of(b).low) {
      assume_below(a, b, true);
    }
  }
}

void Ranges::assume_below(Value a, Value b, bool strictly) {
  refine(a, {of(a).low, of(b).high - int(strictly)});
  refine(b, {of(a).low + int(strictly), of(b).high});
  if (strictly && orderings_.insert({a, b}).second) {
    ordering_log_.emplace_back(a, b);
  }
}

void Ranges::refine(Value value, Interval bound) {
  const Interval old = of(value);
  const Interval both = {std::max(old.low, bound.low), std::min(old.high, bound.high)};
  // An empty range means that the code is never reached, where anything holds.
  if (both == old || both.low > both.high) {
    return;
  }
  refinements_.emplace_back(value, ranges_.at(value));
  ranges_[value] = both;
  if (const Inst* cast = function_.defined_by(value, Op::cast)) {
    const Value source = cast->operands[0];
    if (has_range(function_.type(source)) && of(source).fits(function_.type(value).scalar)) {
      refine(source, both);
    }
  }
}

void Ranges::forget(Mark mark) {
  for (; refinements_.size() > mark.refinements; refinements_.pop_back()) {
    ranges_[refinements_.back().first] = refinements_.back().second;
  }
  for (; ordering_log_.size() > mark.orderings; ordering_log_.pop_back()) {
    orderings_.erase(ordering_log_.back());
  }
}

}  // namespace kiln::ir
