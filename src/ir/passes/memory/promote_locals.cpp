#include <set>

#include "ir/passes/passes.hpp"
#include "ir/rewrite.hpp"

namespace kiln::ir {
namespace {

using Variables = std::set<Value>;

/// Threads each variable through every construct that sets it. `simplify` and `remove_dead_code`
/// then drop the results and arguments that were not needed.
class Promoter {
 public:
  explicit Promoter(Function& function) : function_(function) {}

  void run() {
    find_assigned(function_.body);
    visit(function_.body, {});
  }

 private:
  struct LoopVariables {
    Variables carried;
    Variables set_in_body;
  };

  const Variables& find_assigned(const Region& region) {
    Variables found;
    for (const Inst& inst : region.insts) {
      if (inst.op == Op::set) {
        found.insert(inst.operands[0]);
      }
      for (const Region& nested : inst.regions) {
        const Variables& inner = find_assigned(nested);
        // A function of elements sets only variables of its own.
        if (!is_block_function(inst.op)) {
          found.insert(inner.begin(), inner.end());
        }
      }
    }
    return assigned_[&region] = std::move(found);
  }

  Variables assigned_in(const Inst& inst) {
    Variables all;
    for (const Region& region : inst.regions) {
      all.insert(assigned_[&region].begin(), assigned_[&region].end());
    }
    return all;
  }

  Type type_of(Value variable) const { return function_.type(variable).held(); }

  template <class List>
  void append_current(List& values, const Variables& variables) {
    for (const Value variable : variables) {
      values.push_back(current_[variable]);
    }
  }

  /// Makes the last of `values` the variables' current values.
  void take_current(const Values& values, const Variables& variables) {
    size_t position = values.size() - variables.size();
    for (const Value variable : variables) {
      current_[variable] = values[position++];
    }
  }

  void add_arguments(Region& region, const Variables& variables) {
    for (const Value variable : variables) {
      current_[variable] = region.args.add(type_of(variable));
    }
  }

  void add_results(Inst& inst, const Variables& variables) {
    for (const Value variable : variables) {
      current_[variable] = inst.results.add(type_of(variable));
    }
  }

  void visit(Region& region, const Variables& yielded) {
    for (auto inst = region.insts.begin(); inst != region.insts.end();) {
      inst = absorb(*inst) ? region.insts.erase(inst) : std::next(thread_through(inst, yielded));
    }
  }

  /// Handles a `local`, `get` or `set`. Returns whether it was one, which the caller then erases.
  bool absorb(const Inst& inst) {
    if (inst.op == Op::local) {
      current_[inst.result()] = function_.constant(type_of(inst.result()), 0);
    } else if (inst.op == Op::get) {
      function_.replace_uses(inst.result(), current_[inst.operands[0]]);
    } else if (inst.op == Op::set) {
      current_[inst.operands[0]] = inst.operands[1];
    } else {
      return false;
    }
    return true;
  }

  InstList::iterator thread_through(InstList::iterator inst, const Variables& yielded) {
    if (inst->op == Op::yield) {
      append_current(inst->operands, yielded);
    } else if (inst->op == Op::break_) {
      append_current(inst->operands, loops_[inst->label()].carried);
    } else if (inst->op == Op::continue_) {
      append_current(inst->operands, loops_[inst->label()].set_in_body);
    } else if (is_loop(inst->op)) {
      visit_loop(*inst);
    } else if (is_branch(inst->op)) {
      visit_branch(*inst);
    } else if (is_block_function(inst->op)) {
      visit_block_function(*inst);
    }
    return inst;
  }

  void visit_branch(Inst& branch) {
    const Variables variables = assigned_in(branch);
    Values before;
    append_current(before, variables);
    for (Region& arm : branch.regions) {
      take_current(before, variables);
      visit(arm, variables);
    }
    add_results(branch, variables);
  }

  void visit_block_function(Inst& inst) {
    const Variables variables = assigned_in(inst);
    Values before;
    append_current(before, variables);
    visit(inst.body(), {});
    take_current(before, variables);
  }

  void visit_loop(Inst& loop) {
    const LoopVariables& variables =
        loops_[loop.label()] = {assigned_in(loop), assigned_[&loop.body()]};
    append_current(loop.operands, variables.carried);
    add_arguments(loop.body(), variables.carried);
    visit(loop.body(), {});
    if (loop.op == Op::loop) {
      take_current(loop.body().args, variables.carried);
      add_arguments(loop.continuing(), variables.set_in_body);
      visit(loop.continuing(), variables.carried);
    }
    add_results(loop, variables.carried);
  }

  Function& function_;
  std::map<const Region*, Variables> assigned_;
  std::map<Label, LoopVariables> loops_;
  ValueMap<Value> current_;
};

}  // namespace

void promote_locals(Function& kernel) {
  Promoter(kernel).run();
}

}  // namespace kiln::ir
