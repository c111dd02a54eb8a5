#include <algorithm>

#include "ir/analyses/control.hpp"
#include "ir/analyses/reference.hpp"
#include "ir/lowering/counted_loops.hpp"
#include "ir/passes/passes.hpp"
#include "ir/rewrite.hpp"

namespace kiln::ir {
namespace {

class LoopHoister {
 public:
  LoopHoister(Function& function, Inst& loop)
      : function_(function), loop_(loop), before_(function, loop) {}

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
        if (guard || loop_.op == Op::for_) {
          inst->set_mask(before_.both(inst->mask(), first_test(guard)));
        }
        before_.take(*inst);
      } else if (!guard || &*inst != guard->branch) {
        always_reached = always_reached && !jumps_out(*inst);
        first_fault = first_fault && !contains(*inst, [](const Inst& each) {
                        return has_effect(each.op, faults);
                      });
        hoist_pure(*inst);
      }
    }
    if (loop_.op == Op::loop) {
      hoist_pure_in(loop_.continuing());
    }
  }

 private:
  bool is_invariant(const Inst& inst) const {
    return std::ranges::none_of(inst.operands,
                                [&](Value value) { return function_.is_defined_in(value, loop_); });
  }

  void hoist_pure(Inst& inst) {
    if (is_pure(inst.op) && is_invariant(inst)) {
      before_.take(inst);
    } else if (is_branch(inst.op)) {
      // What only a fallback needs would keep registers from the fast version.
      for (Region& arm : std::span(inst.regions)
                             .first(inst.fallback() != Fallback::none ? 1 : inst.regions.size())) {
        hoist_pure_in(arm);
      }
    }
  }

  void hoist_pure_in(Region& region) {
    for (auto next = region.insts.begin(); next != region.insts.end();) {
      hoist_pure(*next++);
    }
  }

  /// Whether the loop makes a first trip.
  Value first_test(const std::optional<LoopGuard>& guard) {
    if (!first_test_ && !guard) {
      first_test_ = is_before_end(before_, loop_, loop_.start());
    } else if (!first_test_) {
      ValueMap<Value> renamed;
      for (size_t i = 0; i < loop_.operands.size(); ++i) {
        renamed[loop_.body().args[i]] = loop_.operands[i];
      }
      copy_insts(before_, loop_.body().insts.begin(), guard->branch->position(), renamed);
      const Value condition = renamed_or_same(renamed, guard->condition);
      first_test_ = guard->stays_if ? condition : before_.negate(condition);
    }
    return first_test_;
  }

  Function& function_;
  Inst& loop_;
  Builder before_;
  Value first_test_;
};

void hoist_in(Function& kernel, Region& region) {
  for (Inst& inst : region.insts) {
    for (Region& nested : inst.regions) {
      hoist_in(kernel, nested);
    }
    if (is_loop(inst.op)) {
      LoopHoister(kernel, inst).run();
    }
  }
}

}  // namespace

void hoist_invariants(Function& kernel) {
  hoist_in(kernel, kernel.body);
}

}  // namespace kiln::ir
