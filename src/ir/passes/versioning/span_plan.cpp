// Chooses a span's assumptions. apply_plan.cpp builds the fast version.

#include "ir/passes/versioning/span_plan.hpp"

#include <numeric>

#include "ir/analyses/control.hpp"
#include "ir/analyses/reference.hpp"

namespace kiln::ir {
namespace {

// What the fast version saves, in instructions.
constexpr size_t scalar_test = 2;
constexpr size_t deferred_check = 5;
constexpr size_t vector_test = 8;
constexpr size_t gather = 24;

const Inst* integer_comparison(const Function& kernel, Value value) {
  const Inst* inst = kernel.definition(value);
  return inst != nullptr && is_comparison(inst->op) &&
                 is_integer(kernel.type(inst->operands[0]).scalar)
             ? inst
             : nullptr;
}

/// The comparison that a report is for, and what it gives at a fault.
std::optional<std::pair<const Inst*, bool>> failure_of(const Function& kernel, const Inst& report) {
  const auto conjuncts = conjuncts_of(kernel, report.mask());
  const Inst* last =
      conjuncts.empty() ? nullptr : integer_comparison(kernel, conjuncts.back().first);
  return last != nullptr ? std::optional(std::pair(last, conjuncts.back().second)) : std::nullopt;
}

}  // namespace

std::vector<std::pair<Value, bool>> conjuncts_of(const Function& kernel, Value mask) {
  constexpr size_t most_steps = 64;
  std::vector<std::pair<Value, bool>> found;
  std::vector<std::pair<Value, bool>> pending = {{mask, true}};
  for (size_t steps = 0; !pending.empty(); ++steps) {
    const auto [value, truth] = pending.back();
    pending.pop_back();
    const Inst* inst = steps < most_steps ? kernel.definition(value) : nullptr;
    if (inst != nullptr && inst->op == Op::not_) {
      pending.emplace_back(inst->operands[0], !truth);
    } else if (inst != nullptr && inst->op == (truth ? Op::and_ : Op::or_)) {
      pending.emplace_back(inst->operands[1], truth);
      pending.emplace_back(inst->operands[0], truth);
    } else if (kernel.bits(value) != u64{truth}) {
      found.emplace_back(value, truth);
    }
  }
  return found;
}

std::pair<std::tuple<Op, Value, Value>, bool> key_of(const Inst& comparison) {
  const Value a = comparison.operands[0];
  const Value b = comparison.operands[1];
  if (comparison.op == Op::le) {
    return {{Op::lt, b, a}, true};
  }
  return {{comparison.op == Op::lt ? Op::lt : Op::eq, a, b}, comparison.op == Op::ne};
}

void list_checks(SpanContext& context) {
  walk(context.kernel.body, [&](const Inst& inst) {
    if (const auto failure = is_report(inst.op) ? failure_of(context.kernel, inst) : std::nullopt) {
      const auto [key, is_negated] = key_of(*failure->first);
      context.checks[key] = failure->second == is_negated;
    }
  });
}

size_t SpanPlan::extend(Inst& inst) {
  ahead_.extend(inst);
  return plan(inst, {});
}

void SpanPlan::commit(const Needs& needs) {
  for (const u32 need : needs) {
    if (!committed_.insert(need).second) {
      continue;
    }
    needs_.push_back(need);
    if (const Inst* comparison = integer_comparison(kernel_, ahead_[need].value)) {
      const auto [key, is_negated] = key_of(*comparison);
      comparisons_[key] = (ahead_[need].polynomial != 0) != is_negated;
    }
  }
}

void SpanPlan::go_back(Mark mark) {
  const Needs kept(needs_.begin(), needs_.begin() + std::ptrdiff_t(mark.needs));
  accesses_.resize(mark.accesses);
  if (mark.needs < needs_.size()) {
    needs_.clear();
    committed_.clear();
    comparisons_.clear();
    commit(kept);
  }
}

bool SpanPlan::is_settled(Value mask) const {
  return std::ranges::all_of(conjuncts_of(kernel_, mask), [&](std::pair<Value, bool> conjunct) {
    const Inst* comparison = integer_comparison(kernel_, conjunct.first);
    return comparison != nullptr && assumed(*comparison) == conjunct.second;
  });
}

std::optional<bool> SpanPlan::assumed(const Inst& comparison) const {
  const auto [key, is_negated] = key_of(comparison);
  const auto known = comparisons_.find(key);
  return known != comparisons_.end() ? std::optional(known->second != is_negated) : std::nullopt;
}

size_t SpanPlan::plan(Inst& inst, const Needs& inherited) {
  if (is_report(inst.op)) {
    const auto failure = failure_of(kernel_, inst);
    return !failure                   ? 0
           : assumed(*failure->first) ? 1
                                      : plan_check(*failure->first, !failure->second, inherited);
  }
  if (!inst.regions.empty()) {
    return inst.fallback() == Fallback::none ? plan_construct(inst, inherited) : 0;
  }
  return context_.lane && is_access(inst.op) ? plan_access(inst, inherited) : 0;
}

size_t SpanPlan::plan_construct(Inst& construct, Needs inherited) {
  size_t saved = 0;
  if (construct.op == Op::loop && context_.lane) {
    // A loop between clamped bounds keeps its lanes side by side, where the clamps do nothing.
    const auto has_accesses =
        contains(construct, [](const Inst& each) { return is_access(each.op); });
    for (const Value first : construct.operands) {
      saved += has_accesses ? plan_affine(first, inherited) : 0;
    }
  }
  // The test covers the accesses that a branch or a `break` skips, which may be out of range.
  const bool may_skip =
      is_branch(construct.op) || (construct.op == Op::for_ && !runs_whole_trips(construct));
  if (may_skip && !ahead_.accept(Confidence::guess, inherited)) {
    return saved;
  }
  if (construct.op == Op::if_ && context_.lane &&
      contains(construct.regions[0], [](const Inst& each) { return is_access(each.op); })) {
    const Inst* vote = kernel_.defined_by(construct.operands[0], Op::plane_any);
    if (!plan_guards((vote != nullptr ? *vote : construct).operands[0], inherited, saved)) {
      return saved;
    }
  }
  for (Region& region : construct.regions) {
    for (Inst& inst : region.insts) {
      saved += plan(inst, inherited);
    }
  }
  return saved;
}

bool SpanPlan::plan_guards(Value mask, const Needs& inherited, size_t& saved) {
  for (const auto& [value, truth] : conjuncts_of(kernel_, mask)) {
    const Inst* comparison = integer_comparison(kernel_, value);
    if (comparison == nullptr) {
      continue;
    }
    if (const auto known = assumed(*comparison)) {
      if (*known != truth) {
        return false;
      }
      continue;
    }
    const auto moves = [&](Value side) { return ahead_.moves_with_grid(side); };
    Needs needs = inherited;
    const bool can = ahead_.assume(*comparison, truth, needs);
    if (can && std::ranges::count_if(comparison->operands, moves) == 1 &&
        ahead_.accept(Confidence::guess, needs)) {
      commit(needs);
      saved += context_.lanes.of(value).is_uniform() ? scalar_test : vector_test;
      continue;
    }
    const bool picks_one_lane = comparison->op == (truth ? Op::eq : Op::ne) &&
                                std::ranges::any_of(comparison->operands, [&](Value side) {
                                  return context_.lanes.of(side).stride.value_or(0) != 0;
                                });
    if (picks_one_lane || (can && !ahead_.is_available(value))) {
      return false;
    }
  }
  return true;
}

size_t SpanPlan::plan_check(const Inst& comparison, bool truth, Needs needs) {
  if (assumed(comparison) || !ahead_.assume(comparison, truth, needs)) {
    return 0;
  }
  commit(needs);
  if (!context_.lane) {
    return deferred_check;
  }
  return context_.lanes.of(comparison.result()).is_uniform() ? scalar_test : vector_test;
}

size_t SpanPlan::plan_earlier_checks(Value mask, const Needs& inherited) {
  size_t saved = 0;
  for (const auto& [value, truth] : conjuncts_of(kernel_, mask)) {
    const Inst* comparison = integer_comparison(kernel_, value);
    const auto check = comparison != nullptr ? context_.checks.find(key_of(*comparison).first)
                                             : context_.checks.end();
    if (check != context_.checks.end() && check->second == (truth != key_of(*comparison).second)) {
      saved += plan_check(*comparison, truth, inherited);
    }
  }
  return saved;
}

size_t SpanPlan::plan_affine(Value value, Needs needs) {
  const Type type = kernel_.type(value);
  const Variation how = context_.lanes.of(value);
  if (how.is_affine() || type.is_line() || !is_integer(type.scalar)) {
    return 0;
  }
  const Form form = ahead_.exact(value);
  if (!ahead_.is_affine(form.polynomial) || (form.needs.empty() && !how.guarded)) {
    return 0;
  }
  join(needs, form.needs);
  commit(needs);
  return how.guarded ? vector_test : gather;
}

bool SpanPlan::require_in_range(const Inst& access, const Form& index, Needs& needs) {
  const Value root = access.operands[0];
  const auto element = i64(size_of(kernel_.type(root).element()));
  const auto size = i64(size_of(accessed_type(kernel_, access).element()));
  const i64 unit = std::gcd(std::gcd(element, size), i64(access.pitch()));
  const Inst* array = kernel_.definition(root);
  const Polynomial length = array != nullptr ? Polynomial(i64(array->as<Allocation>().length))
                                             : Polynomial(context_.lengths.at(root));
  const Polynomial room =
      length * (element / unit) - size / unit - index.polynomial * (i64(access.pitch()) / unit);
  return ahead_.require(index, 0, i64{1} << 50, needs) &&
         ahead_.require({room}, 0, largest_tested, needs);
}

size_t SpanPlan::plan_access(Inst& access, const Needs& inherited) {
  const Value index = access.operands[1];
  const Variation how = context_.lanes.of(index);
  const Form form = ahead_.exact(index);
  size_t saved = plan_affine(index, inherited);
  saved += plan_earlier_checks(access.mask(), inherited);
  // A load that may be out of range on purpose is followed by the choice of its zero.
  const Inst& next = *std::next(access.position());
  if (access.op == Op::load && next.op == Op::select && next.operands[1] == access.result()) {
    plan_guards(next.operands[0], inherited, saved);
  }
  bool is_in_range = is_settled(access.mask());
  saved += is_in_range && !kernel_.is_constant(access.mask()) ? 1 : 0;
  if (Needs needs = inherited; !is_in_range && access.op == Op::load &&
                               !context_.lanes.of(access.result()).is_uniform() &&
                               require_in_range(access, form, needs)) {
    commit(needs);
    is_in_range = true;
    saved += how.is_affine() && kernel_.type(access.operands[0]).space != Space::global
                 ? scalar_test
                 : vector_test;
  }
  if (std::ranges::all_of(form.needs, [&](u32 need) { return committed_.contains(need); })) {
    accesses_.push_back({&access, form.polynomial, is_in_range});
  }
  return saved;
}

}  // namespace kiln::ir
