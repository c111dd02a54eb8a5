#include "ir/blocks/place_barriers.hpp"

#include <utility>

#include "ir/analyses/reference.hpp"

namespace kiln::ir::blocks {
namespace {

/// Accesses to memory that units share.
struct Accesses {
  friend bool operator==(const Accesses&, const Accesses&) = default;

  void add(const Accesses& more) {
    read.insert(more.read.begin(), more.read.end());
    written.insert(more.written.begin(), more.written.end());
    orders |= more.orders;
  }
  bool is_empty() const { return read.empty() && written.empty() && !orders; }

  std::set<Value> read;
  std::set<Value> written;
  /// There is an acquire or a release, which must cover the accesses of all the units.
  bool orders = false;
};

class Placement {
 public:
  Placement(Function& kernel, const std::set<const Inst*>& candidates, const std::set<Value>& rings)
      : kernel_(kernel), candidates_(candidates), rings_(rings) {
    for (const Inst* inst : candidates) {
      while (inst != nullptr && holders_.insert(inst).second) {
        inst = inst->parent();
      }
    }
  }

  void run() {
    visit(kernel_.body, {});
    std::vector<Inst*> idle;
    walk(kernel_.body, [&](Inst& inst) {
      if (candidates_.contains(&inst) && !kept_.contains(&inst)) {
        idle.push_back(&inst);
      }
    });
    std::ranges::for_each(idle, &Inst::erase);
  }

 private:
  Accesses accesses_of(const Inst& inst) const {
    const Effects effects = effects_of(kernel_, inst);
    Accesses found = {effects.read, effects.written, contains(inst, [](const Inst& each) {
                        return each.order() != Order::relaxed;
                      })};
    for (std::set<Value>* roots : {&found.read, &found.written}) {
      std::erase_if(*roots, [&](Value root) {
        const Space space = kernel_.type(root).space;
        return space != Space::shared && space != Space::global;
      });
    }
    return found;
  }

  bool overlap(const std::set<Value>& some, const std::set<Value>& others) const {
    return std::ranges::any_of(some, [&](Value root) {
      return std::ranges::any_of(others, [&](Value other) {
        return root == other ? !rings_.contains(root) : may_alias(kernel_, root, other);
      });
    });
  }

  bool conflict(const Accesses& before, const Accesses& after) const {
    return (before.orders && !after.is_empty()) || (after.orders && !before.is_empty()) ||
           overlap(before.written, after.read) || overlap(before.written, after.written) ||
           overlap(before.read, after.written);
  }

  /// `pending` is what may have happened since the last barrier. Gives that at the region's yield.
  Accesses visit(const Region& region, Accesses pending) {
    // The accesses since the latest candidate that is not kept so far.
    const Inst* candidate = nullptr;
    Accesses since;
    const auto settle = [&] {
      if (candidate != nullptr && conflict(pending, since)) {
        kept_.insert(candidate);
        pending = {};
      }
      pending.add(std::exchange(since, {}));
      candidate = nullptr;
    };
    for (const Inst& inst : region.insts) {
      if (inst.op == Op::barrier) {
        settle();
        const bool is_open = candidates_.contains(&inst) && !kept_.contains(&inst);
        candidate = is_open ? &inst : nullptr;
        pending = is_open ? pending : Accesses();
      } else if (holders_.contains(&inst)) {
        settle();
        pending = is_loop(inst.op) ? visit_loop(inst, pending) : visit_branch(inst, pending);
      } else if (!is_pure(inst.op)) {
        since.add(accesses_of(inst));
        walk_inst(inst, [&](const Inst& jump) {
          if (jump.op == Op::break_ || jump.op == Op::continue_) {
            note_jump(jump, candidate != nullptr && conflict(pending, since) ? Accesses() : pending,
                      since);
          }
        });
      }
    }
    settle();
    return region.terminator().op == Op::yield ? pending : Accesses();
  }

  void note_jump(const Inst& jump, const Accesses& earlier, const Accesses& since) {
    at_jumps_[jump.label()].add(earlier);
    at_jumps_[jump.label()].add(since);
  }

  Accesses visit_branch(const Inst& branch, const Accesses& pending) {
    Accesses after;
    for (const Region& arm : branch.regions) {
      after.add(visit(arm, pending));
    }
    return after;
  }

  Accesses visit_loop(const Inst& loop, Accesses pending) {
    for (bool grew = true; grew;) {
      const Accesses before = pending;
      at_jumps_.erase(loop.label());
      visit(loop.body(), pending);
      pending.add(at_jumps_[loop.label()]);
      grew = pending != before;
    }
    return pending;
  }

  Function& kernel_;
  const std::set<const Inst*>& candidates_;
  const std::set<Value>& rings_;
  /// The candidates, and the constructs around them.
  std::set<const Inst*> holders_;
  std::set<const Inst*> kept_;
  std::map<Label, Accesses> at_jumps_;
};

}  // namespace

void place_barriers(Function& kernel, const std::set<const Inst*>& candidates,
                    const std::set<Value>& rings) {
  Placement(kernel, candidates, rings).run();
}

}  // namespace kiln::ir::blocks
