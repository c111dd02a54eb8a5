#include <unordered_set>
#include <utility>

#include "ir/analyses/control.hpp"
#include "ir/analyses/reference.hpp"
#include "ir/passes/passes.hpp"

namespace kiln::ir {
namespace {

class Liveness {
 public:
  explicit Liveness(Function& kernel) : kernel_(kernel), read_roots_(effects_of(kernel).read) {
    for_each_edge(kernel, [&](const Inst& from, std::span<const Value> to) {
      const size_t first = from.operands.size() - to.size();
      for (size_t i = 0; i < to.size(); ++i) {
        sources_[to[i]].push_back(from.operands[first + i]);
        // A `for` has a result for each value that it carries, so they live or die together.
        if (from.op == Op::for_) {
          sources_[to[i]].push_back(from.results[i]);
          sources_[from.results[i]].push_back(to[i]);
        }
      }
    });
    find_roots(kernel.body);
    while (!pending_.empty()) {
      const Value value = pending_.back();
      pending_.pop_back();
      mark(kernel.definition(value));
      for (const Value source : sources_.at(value)) {
        mark(source);
      }
    }
  }

  bool is_live(Value value) const { return live_values_.at(value); }
  bool is_live(const Inst& inst) const {
    return is_terminator(inst.op) ||
           (has_key(inst) ? live_by_result_.at(inst.result()) : live_.contains(&inst));
  }

 private:
  /// Most instructions are known by their result, which is quicker than hashing their address.
  static bool has_key(const Inst& inst) { return inst.regions.empty() && !inst.results.empty(); }

  /// Gives whether that is news.
  bool set_live(const Inst& inst) {
    return has_key(inst) ? !std::exchange(live_by_result_[inst.result()], true)
                         : live_.insert(&inst).second;
  }

  bool matters(const Inst& inst) const {
    // An atomic load may acquire, by its own order or a fence's, even if its value is not used.
    if (has_effect(inst.op, atomic) && (!is_access(inst.op) || inst.op == Op::atomic_load)) {
      return true;
    }
    if (has_effect(inst.op, writes)) {
      const Value root = root_of(kernel_, inst.operands[0]);
      return kernel_.param(root) != nullptr || read_roots_.contains(root);
    }
    // Jumps are always kept, and so is every loop, since each holds one. A `loop` might never end.
    return has_effect(inst.op, faults | hints) || inst.op == Op::barrier || is_jump(inst.op);
  }

  void find_roots(const Region& region) {
    for (const Inst& inst : region.insts) {
      for (const Region& nested : inst.regions) {
        find_roots(nested);
      }
      if (matters(inst)) {
        mark(&inst);
      }
    }
  }

  void mark(const Inst* inst) {
    for (; inst != nullptr && set_live(*inst); inst = inst->parent()) {
      if (is_block_function(inst->op)) {
        for (const Values* all : {&inst->results.values(), &inst->body().args.values()}) {
          std::ranges::for_each(*all, [&](Value value) { mark(value); });
        }
      }
      // What a loop or a terminator passes on lives only if what receives it does.
      if (inst->op == Op::for_) {
        for (const Value needed : {inst->start(), inst->end(), inst->step(), inst->index()}) {
          mark(needed);
        }
      } else if (inst->op != Op::loop && !is_terminator(inst->op)) {
        for (const Value operand : inst->operands) {
          mark(operand);
        }
      }
    }
  }

  void mark(Value value) {
    if (!live_values_.at(value)) {
      live_values_[value] = true;
      pending_.push_back(value);
    }
  }

  Function& kernel_;
  std::set<Value> read_roots_;
  ValueMap<Values> sources_;
  std::unordered_set<const Inst*> live_;
  ValueMap<bool> live_by_result_;
  ValueMap<bool> live_values_;
  Values pending_;
};

void sweep(Region& region, const Liveness& liveness) {
  const auto is_dead = [&](Value value) { return !liveness.is_live(value); };
  region.args.erase_if(is_dead);
  region.insts.remove_if([&](const Inst& inst) { return !liveness.is_live(inst); });
  for (Inst& inst : region.insts) {
    for (Region& nested : inst.regions) {
      inst.results.erase_if(is_dead);
      sweep(nested, liveness);
    }
  }
}

}  // namespace

void remove_dead_code(Function& kernel) {
  const Liveness liveness(kernel);
  for_each_edge(kernel, [&](Inst& from, std::span<const Value> to) {
    const size_t first = from.operands.size() - to.size();
    Values kept;
    for (size_t i = 0; i < from.operands.size(); ++i) {
      if (i < first || liveness.is_live(to[i - first])) {
        kept.push_back(from.operands[i]);
      }
    }
    from.operands.assign(std::move(kept));
  });
  sweep(kernel.body, liveness);
}

}  // namespace kiln::ir
