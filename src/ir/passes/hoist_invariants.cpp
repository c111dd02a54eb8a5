#include <algorithm>
#include <set>

#include "ir/analyses/control.hpp"
#include "ir/passes/passes.hpp"
#include "ir/reference.hpp"
#include "ir/rewrite.hpp"

namespace kiln::ir {
namespace {

class LoopHoister {
 public:
  LoopHoister(Function& function, Region& outer, InstList::iterator loop)
      : function_(function), loop_(*loop), before_(function, outer, loop, loop->location) {
    walk_inst(loop_, [&](const Inst& inst) {
      inside_.insert(inst.results.begin(), inst.results.end());
      for (const Region& region : inst.regions) {
        inside_.insert(region.args.begin(), region.args.end());
      }
    });
  }

  void run() {
    const Effects effects = effects_of(function_, loop_);
    const auto guard = guard_of(loop_);
    bool always_reached = true;
    bool first_fault = true;
    InstList& body = loop_.body().insts;
    for (auto next = body.begin(); next != body.end();) {
      const auto inst = next++;
      const bool may_move = (inst->op == Op::check && first_fault) ||
                            (inst->op == Op::load &&
                             !effects.may_change(function_, root_of(function_, inst->operands[0])));
      if (may_move && always_reached && is_invariant(*inst)) {
        if (guard) {
          inst->operands.back() = before_.both(inst->mask(), first_test(*guard));
        }
        hoist(body, inst);
      } else if (!guard || inst != guard->branch) {
        always_reached = always_reached && !jumps_out(*inst);
        first_fault = first_fault && !contains(*inst, [](const Inst& each) {
                        return has_effect(each.op, faults);
                      });
        hoist_pure(body, inst);
      }
    }
    hoist_pure_in(loop_.continuing());
  }

 private:
  bool is_invariant(const Inst& inst) const {
    return std::ranges::none_of(inst.operands,
                                [&](Value value) { return inside_.contains(value); });
  }

  void hoist(InstList& from, InstList::iterator inst) {
    inside_.erase(inst->result());
    before_.take(from, inst);
  }

  void hoist_pure(InstList& from, InstList::iterator inst) {
    if (is_pure(inst->op) && is_invariant(*inst)) {
      hoist(from, inst);
    } else if (is_branch(inst->op)) {
      for (Region& arm : inst->regions) {
        hoist_pure_in(arm);
      }
    }
  }

  void hoist_pure_in(Region& region) {
    for (auto next = region.insts.begin(); next != region.insts.end();) {
      hoist_pure(region.insts, next++);
    }
  }

  /// Whether the loop makes a first trip.
  Value first_test(const LoopGuard& guard) {
    if (!first_test_) {
      ValueMap<Value> renamed;
      for (size_t i = 0; i < loop_.operands.size(); ++i) {
        renamed[loop_.body().args[i]] = loop_.operands[i];
      }
      copy_insts(before_, loop_.body().insts.begin(), guard.branch, renamed);
      const Value condition = renamed_or_same(renamed, guard.condition);
      first_test_ = guard.stays_if ? condition : before_.negate(condition);
    }
    return first_test_;
  }

  Function& function_;
  Inst& loop_;
  Builder before_;
  std::set<Value> inside_;
  Value first_test_;
};

void hoist_in(Function& kernel, Region& region) {
  for (auto inst = region.insts.begin(); inst != region.insts.end(); ++inst) {
    for (Region& nested : inst->regions) {
      hoist_in(kernel, nested);
    }
    if (inst->op == Op::loop) {
      LoopHoister(kernel, region, inst).run();
    }
  }
}

}  // namespace

void hoist_invariants(Function& kernel) {
  hoist_in(kernel, kernel.body);
}

}  // namespace kiln::ir
