// Builds the two versions of a span. The original instructions become the fast one, so that the
// plan's polynomials need no renaming.

#include <ranges>

#include "ir/analyses/reference.hpp"
#include "ir/passes/versioning/span_plan.hpp"
#include "ir/rewrite.hpp"

namespace kiln::ir {
namespace {

constexpr int max_depth = 32;

Value copy_with(Builder& b, const Inst& inst, const std::function<Value(Value)>& operand_for) {
  Values operands = inst.operands;
  for (Value& operand : operands) {
    operand = operand_for(operand);
  }
  b.location = inst.location;
  return b.make(inst.op, b.type(inst.result()), operands, inst.attribute);
}

/// Whether the value is arithmetic on positions and on values that a plane agrees on.
bool follows_positions(const SpanContext& context, Value value, std::map<Value, bool>& known,
                       int depth = 0) {
  const Inst* inst = context.kernel.definition(value);
  if (context.lanes.of(value).is_affine()) {
    return true;
  }
  if (inst == nullptr || !is_pure(inst->op) || is_float(context.kernel.type(value).scalar) ||
      depth > max_depth) {
    return false;
  }
  if (!known.contains(value)) {
    known[value] = std::ranges::all_of(inst->operands, [&](Value operand) {
      return follows_positions(context, operand, known, depth + 1);
    });
  }
  return known[value];
}

}  // namespace

Inst& SpanPlan::apply(Inst& last, ValueMap<Value>& renamed) {
  Builder& b = ahead_.before();
  std::vector<Requirement> requirements;
  Confidence confidence = Confidence::sure;
  for (const u32 need : needs_) {
    confidence = std::max(confidence, ahead_[need].confidence);
    if (ahead_[need].requirement) {
      requirements.push_back(*ahead_[need].requirement);
    }
  }
  const Value test = emit_test(b, requirements, context_.lanes.ranges(), context_.levels,
                               [&](Value atom) { return ahead_.fetch(atom); });

  Inst& branch = b.add_if(test);
  // A loop is long enough to matter even in the last plane of each row.
  const bool has_long_border = std::ranges::any_of(accesses_, [&](const Access& access) {
    const Inst* inst = access.inst;
    while (inst->region() != first_.region() && !is_loop(inst->op)) {
      inst = inst->parent();
    }
    return is_loop(inst->op) && !context_.lanes.of(access.inst->operands[1]).is_uniform();
  });
  const bool is_common = context_.lane && (confidence == Confidence::guess || has_long_border);
  branch.attribute = is_common ? Fallback::common : Fallback::rare;
  InstList& fast = branch.regions[0].insts;
  fast.splice(fast.end(), branch.region()->insts, first_.position(), std::next(last.position()));
  Builder fallback = b.at_end(branch.regions[1]);
  copy_insts(fallback, fast.begin(), fast.end(), renamed);
  pass_results_on(branch, renamed);
  std::ranges::for_each(accesses_, [&](const Access& access) { rebuild(access); });
  specialize(branch.regions[0]);
  return branch;
}

/// An index or a mask is computed again after the `if`, since as a result it would hide its stride.
void SpanPlan::pass_results_on(Inst& branch, const ValueMap<Value>& renamed) {
  Builder after(kernel_, *std::next(branch.position()));
  std::array<Values, 2> yielded;
  std::map<Value, Value> passed;
  std::map<Value, bool> positional;
  const size_t known_values = kernel_.value_count();
  const std::function<Value(Value)> pass = [&](Value value) {
    if (!kernel_.is_defined_in(value, branch)) {
      return value;
    }
    if (!passed.contains(value)) {
      const Inst& inst = *kernel_.definition(value);
      if (is_pure(inst.op) && !is_float(kernel_.type(value).scalar) &&
          (!context_.lane ? ahead_.is_available(value)
                          : follows_positions(context_, value, positional))) {
        passed[value] = copy_with(after, inst, pass);
        const Inst* copy = kernel_.defined_by(passed[value], inst.op);
        if (copy != nullptr && is_comparison(inst.op) &&
            context_.checks.contains(key_of(inst).first)) {
          context_.checks[key_of(*copy).first] = context_.checks.at(key_of(inst).first);
        }
      } else {
        yielded[0].push_back(value);
        yielded[1].push_back(renamed.at(value));
        passed[value] = branch.results.add(kernel_.type(value));
      }
      if (passed[value].id >= known_values) {
        context_.lanes.add_copy(passed[value], value);
      }
    }
    return passed[value];
  };
  const auto is_outside = [&](const Inst& user) { return !user.is_inside(branch); };
  for (const Inst& inst : branch.regions[0].insts) {
    for (const Value result : inst.results) {
      if (std::ranges::any_of(kernel_.users(result),
                              [&](const Inst* user) { return is_outside(*user); })) {
        kernel_.replace_uses(result, pass(result), is_outside);
      }
    }
  }
  for (size_t arm = 0; arm < 2; ++arm) {
    after.at_end(branch.regions[arm]).finish(Op::yield, yielded.at(arm));
  }
}

/// The index becomes the sum of a scalar part, a part for each lane and a constant. Offsets that
/// differ between lanes are computed in 32 bits, where a small launch has no larger ones.
void SpanPlan::rebuild(const Access& access) {
  Inst& inst = *access.inst;
  Builder b(kernel_, inst);
  const auto emit = [&](const Polynomial& polynomial, Scalar type) {
    const Value made =
        emit_polynomial(b, polynomial, type, context_.levels, [](Value v) { return v; });
    return b.cast(made, Scalar::i64);
  };
  if (access.is_in_range && inst.op == Op::load && !context_.lanes.of(inst.result()).is_uniform()) {
    inst.set_mask(b.boolean(true));
  }
  if (ahead_.is_affine(access.index) || !has_small_index(kernel_, inst)) {
    inst.operands.set(1, emit(access.index, Scalar::i64));
    return;
  }
  const Polynomial across = *access.index.cofactor(context_.lane).times(Polynomial(context_.lane));
  const Polynomial scalar = access.index - across;
  if (!access.is_in_range ||
      scalar.has_atom([&](Value atom) { return !ahead_.is_lane_free(atom); })) {
    inst.operands.set(1, emit(access.index, Scalar::i32));
    return;
  }
  const Value sum =
      b.make(Op::add, {emit(scalar - scalar.constant(), Scalar::i64), emit(across, Scalar::i32)});
  inst.operands.set(1, b.make(Op::add, {sum, b.index(scalar.constant())}));
}

/// Puts what is assumed in place of each value, those from before the span included.
void SpanPlan::specialize(Region& fast) {
  std::map<Value, Polynomial> equals;
  for (const u32 need : needs_) {
    if (ahead_[need].value && kernel_.type(ahead_[need].value) != Scalar::boolean) {
      equals[ahead_[need].value] = ahead_[need].polynomial;
    }
  }
  const auto replacement = [&](Builder& b, const Inst& inst, const FetchAtom& fetch) {
    if (is_comparison(inst.op)) {
      const auto known = assumed(inst);
      return known ? b.boolean(*known) : Value();
    }
    const auto known = inst.results.size() == 1 ? equals.find(inst.result()) : equals.end();
    return known != equals.end() ? emit_polynomial(b, known->second, b.type(inst.result()).scalar,
                                                   context_.levels, fetch)
                                 : Value();
  };
  std::vector<std::pair<Value, Value>> replacements;
  walk(fast, [&](const Inst& inst) {
    Builder b(kernel_, inst);
    if (const Value made = replacement(b, inst, [](Value atom) { return atom; })) {
      replacements.emplace_back(inst.result(), made);
    }
  });
  // From the last, since a replacement may be an earlier value that has one too.
  for (const auto& [value, made] : replacements | std::views::reverse) {
    kernel_.replace_uses(value, made);
  }

  Builder top(kernel_, fast.insts.front());
  std::map<Value, Value> copies;
  const std::function<Value(Value, int)> copy = [&](Value value, int depth) {
    const Inst* inst = kernel_.definition(value);
    if (inst == nullptr || !is_pure(inst->op) || depth > max_depth ||
        is_float(kernel_.type(value).scalar) || inst->is_inside(*fast.owner())) {
      return value;
    }
    if (!copies.contains(value)) {
      const auto operand_for = [&](Value operand) { return copy(operand, depth + 1); };
      Value made = replacement(top, *inst, operand_for);
      if (!made &&
          std::ranges::any_of(inst->operands, [&](Value v) { return operand_for(v) != v; })) {
        made = copy_with(top, *inst, operand_for);
      }
      copies[value] = made ? made : value;
    }
    return copies[value];
  };
  walk(fast, [&](Inst& inst) {
    inst.operands.transform([&](Value operand) { return copy(operand, 0); });
  });
}

}  // namespace kiln::ir
