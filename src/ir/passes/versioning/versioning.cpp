// Chooses the spans to version.

#include "ir/passes/versioning/versioning.hpp"

#include "ir/passes/passes.hpp"
#include "ir/passes/versioning/span_plan.hpp"
#include "ir/rewrite.hpp"

namespace kiln::ir {
namespace {

// In instructions.
constexpr size_t longest_span = 4000;
/// A span ends at this much code that gains nothing, which would be compiled twice.
constexpr size_t longest_gap = 24;
/// Less than this is not worth a test.
constexpr size_t least_saving = 8;
/// A construct is versioned as a whole if that saves one instruction in this many.
constexpr size_t least_share = 24;

/// Leaves one `lane_pos` and one `length` of each buffer, at the top, so that each is one atom.
Value gather_atoms(Function& kernel, std::map<Value, Value>& lengths) {
  const auto top = std::ranges::find_if(
      kernel.body.insts, [](const Inst& inst) { return !has_effect(inst.op, declares); });
  Builder b(kernel, *top);
  const Value lane = b.make(Op::lane_pos, {});
  for (const Param& param : kernel.params) {
    if (kernel.type(param.value).is_reference()) {
      lengths[param.value] = b.make(Op::length, {param.value});
    }
  }
  rewrite(kernel, [&](Builder&, const Inst& inst) {
    const Value one = inst.op == Op::lane_pos ? lane
                      : inst.op == Op::length ? lengths[inst.operands[0]]
                                              : Value();
    return one && one != inst.result() ? one : Value();
  });
  return lane;
}

class Versioner {
 public:
  /// `budget` is how many instructions may still be copied.
  Versioner(SpanContext& context, const std::set<Label>& plane_loops, size_t& budget)
      : context_(context), plane_loops_(plane_loops), budget_(budget) {}

  /// In a fallback, a test that has failed for a whole loop may still pass on most of its trips.
  void visit(Region& region, Confidence boldest, bool is_fallback) {
    for (auto inst = region.insts.begin(); inst != region.insts.end(); ++inst) {
      const bool is_whole = !context_.lane && is_loop(inst->op);
      if (Inst* made = is_whole ? version_loop(*inst)
                                : version_span(*inst, boldest, context_.lane && !is_fallback)) {
        inst = made->position();
        has_changed = true;
        continue;
      }
      for (Region& nested : inst->regions) {
        if (inst->fallback() == Fallback::none || &nested == &inst->regions[0]) {
          visit(nested, is_loop(inst->op) ? Confidence::guess : boldest, is_fallback);
        } else if (!nested.is_rare()) {
          visit(nested, Confidence::border, true);
        }
      }
    }
  }

  bool has_changed = false;

 private:
  static size_t size_of(const Inst& inst) {
    size_t size = 0;
    walk_inst(inst, [&](const Inst&) { ++size; });
    return size;
  }

  static bool meets_others(const Inst& inst) {
    return contains(inst, [](const Inst& each) {
      return has_effect(each.op, collective) || each.op == Op::native || is_async(each.op);
    });
  }

  bool may_join_span(const Inst& inst) const {
    return !is_terminator(inst.op) && !contains(inst, [&](const Inst& each) {
      return has_effect(each.op, declares) || each.op == Op::suspend ||
             each.fallback() != Fallback::none ||
             (each.op == Op::for_ && plane_loops_.contains(each.label()));
    });
  }

  /// On a GPU, where the units that meet in a loop must all take one version.
  Inst* version_loop(Inst& loop) {
    if (!is_loop(loop.op) || !may_join_span(loop) ||
        size_of(loop) > std::min(budget_, longest_span)) {
      return nullptr;
    }
    SpanPlan plan(context_, loop, meets_others(loop) ? Scope::cube : Scope::unit,
                  Confidence::guess);
    if (plan.extend(loop) * least_share < size_of(loop)) {
      return nullptr;
    }
    budget_ -= size_of(loop);
    return &plan.apply(loop, renamed_);
  }

  Inst* version_span(Inst& first, Confidence boldest, bool takes_constructs) {
    if (!is_report(first.op) && !is_access(first.op) && first.regions.empty()) {
      return nullptr;
    }
    SpanPlan plan(context_, first, context_.lane ? Scope::plane : Scope::unit, boldest);
    Inst* last = nullptr;
    SpanPlan::Mark at_last;
    size_t size = 0;
    size_t size_at_last = 0;
    size_t saved = 0;
    size_t gap = 0;
    size_t savers = 0;
    for (auto inst = first.position(); gap <= longest_gap && may_join_span(*inst); ++inst) {
      const size_t own_size = size_of(*inst);
      if (size + own_size > std::min(budget_, longest_span) ||
          (!takes_constructs && !inst->regions.empty()) ||
          (!context_.lane && meets_others(*inst))) {
        break;
      }
      const size_t own = plan.extend(*inst);
      // A branch is better versioned inside, where its condition is known, unless it is short.
      const bool is_apart = is_branch(inst->op) && (own == 0 || own_size > 2 * longest_gap);
      if (is_apart || (!inst->regions.empty() && own * least_share < own_size)) {
        break;
      }
      size += own_size;
      saved += own;
      gap = own > 0 && saved >= least_saving ? 0 : gap + own_size;
      if (own > 0 || is_access(inst->op) ||
          (last != nullptr && gap == 1 && inst->op == Op::select)) {
        savers += own > 0 ? 1 : 0;
        last = &*inst;
        at_last = plan.mark();
        size_at_last = size;
      }
      if (saved == 0) {
        break;
      }
    }
    const bool is_one_loop = savers == 1 && is_loop(first.op);
    if ((saved < least_saving && !is_one_loop) || (savers == 1 && is_branch(first.op))) {
      return nullptr;
    }
    plan.go_back(at_last);
    budget_ -= size_at_last;
    return &plan.apply(*last, renamed_);
  }

  SpanContext& context_;
  const std::set<Label>& plane_loops_;
  size_t& budget_;
  ValueMap<Value> renamed_;
};

/// Each round may find more inside the versions of the one before.
void version(Function& kernel, const Target& target, bool lockstep,
             const std::set<Label>& plane_loops) {
  constexpr int rounds = 3;
  size_t budget = instruction_count(kernel.body) + 1000;
  for (int round = 0; round < rounds; ++round) {
    std::map<Value, Value> lengths;
    const Value lane = gather_atoms(kernel, lengths);
    Uniformity lanes(kernel, target.plane_dim, lockstep);
    SpanContext context{kernel, lanes, lockstep ? lane : Value(), target.plane_dim, lengths};
    list_checks(context);
    Versioner versioner(context, plane_loops, budget);
    versioner.visit(kernel.body, Confidence::guess, false);
    if (!versioner.has_changed) {
      remove_dead_code(kernel);
      return;
    }
    simplify(kernel);
    reuse_common_subexpressions(kernel);
  }
}

/// The outermost fallback that holds `user` and not `inst`.
Region* fallback_between(const Inst& inst, const Inst& user) {
  Region* found = nullptr;
  for (const Inst* each = &user; each->region() != inst.region(); each = each->parent()) {
    Inst* owner = each->parent();
    if (owner->fallback() != Fallback::none && each->region() == &owner->regions[1]) {
      found = each->region();
    }
  }
  return found;
}

void sink_in(Function& kernel, Region& region) {
  constexpr size_t most_copies = 4;
  for (auto next = region.insts.end(); next != region.insts.begin();) {
    Inst& inst = *std::prev(next);
    for (Region& nested : inst.regions) {
      sink_in(kernel, nested);
    }
    std::vector<Region*> homes;
    const auto note_home = [&](const Inst* user) {
      Region* home = fallback_between(inst, *user);
      if (std::ranges::count(homes, home) == 0) {
        homes.push_back(home);
      }
      return home != nullptr && homes.size() <= most_copies;
    };
    if (!is_pure(inst.op) || !std::ranges::all_of(kernel.users(inst.result()), note_home)) {
      --next;
      continue;
    }
    for (Region* home : homes) {
      Builder top(kernel, *home, home->insts.begin(), inst.location);
      const Value copy =
          top.add(inst.op, inst.operands, {kernel.type(inst.result())}, inst.attribute).result();
      kernel.replace_uses(inst.result(), copy,
                          [&](const Inst& user) { return fallback_between(inst, user) == home; });
    }
    inst.erase();
  }
}

}  // namespace

void version_checks(Function& kernel, const Target& target) {
  if (contains(kernel.body, [](const Inst& inst) { return is_report(inst.op); })) {
    version(kernel, target, false, {});
  }
}

void version_planes(Function& kernel, const Target& target, const std::set<Label>& plane_loops) {
  version(kernel, target, true, plane_loops);
}

void sink_into_fallbacks(Function& kernel) {
  sink_in(kernel, kernel.body);
}

}  // namespace kiln::ir
