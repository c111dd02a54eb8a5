#include "ir/analyses/control.hpp"

#include <algorithm>
#include <set>

namespace kiln::ir {
namespace {

struct EdgeWalk {
  void region(Region& region) {
    for (Inst& inst : region.insts) {
      if (is_loop(inst.op)) {
        loops[inst.label()] = &inst;
        visit(inst, inst.carried());
      } else if (inst.op == Op::yield) {
        const Inst& owner = *region.owner();
        visit(inst, owner.op == Op::loop ? owner.body().args : owner.results);
      } else if (inst.op == Op::break_) {
        visit(inst, loops[inst.label()]->results);
      } else if (inst.op == Op::continue_) {
        const Inst& loop = *loops[inst.label()];
        visit(inst, loop.op == Op::for_ ? loop.carried() : loop.continuing().args);
      }
      for (Region& nested : inst.regions) {
        this->region(nested);
      }
    }
  }

  const std::function<void(Inst&, std::span<const Value>)>& visit;
  std::map<Label, Inst*> loops;
};

/// The value that every `continue` of the loop passes at a position, if they agree.
Value passed_on(const Inst& loop, size_t position) {
  std::set<Value> sources;
  for (const Inst* jump : jumps_to(loop, Op::continue_)) {
    sources.insert(jump->operands[position]);
  }
  return sources.size() == 1 ? *sources.begin() : Value();
}

}  // namespace

void for_each_edge(Function& function,
                   const std::function<void(Inst&, std::span<const Value>)>& visit) {
  EdgeWalk{visit, {}}.region(function.body);
}

const Inst& loop_of(const Inst& jump) {
  const Inst* loop = jump.parent();
  while (!is_loop(loop->op) || loop->label() != jump.label()) {
    loop = loop->parent();
  }
  return *loop;
}

std::vector<const Inst*> jumps_to(const Inst& loop, Op jump) {
  std::vector<const Inst*> found;
  walk(loop.body(), [&](const Inst& inst) {
    if (inst.op == jump && inst.label() == loop.label()) {
      found.push_back(&inst);
    }
  });
  return found;
}

bool continues_only_at_end(const Inst& loop) {
  return jumps_to(loop, Op::continue_) == std::vector{&loop.body().terminator()};
}

bool runs_whole_trips(const Inst& loop) {
  return jumps_to(loop, Op::break_).empty() && continues_only_at_end(loop);
}

bool jumps_out(const Inst& inst, const std::function<bool(const Inst&)>& counts) {
  std::set<Label> inner_loops;
  return contains(inst, [&](const Inst& each) {
    if (is_loop(each.op)) {
      inner_loops.insert(each.label());
    }
    return is_jump(each.op) && (each.op == Op::exit || !inner_loops.contains(each.label())) &&
           (!counts || counts(each));
  });
}

bool has_barrier(const Inst& inst) {
  return contains(inst, [](const Inst& each) { return each.op == Op::barrier; });
}

std::optional<LoopGuard> guard_of(const Inst& loop) {
  const auto branch =
      std::ranges::find_if(loop.body().insts, [](const Inst& inst) { return !is_pure(inst.op); });
  if (loop.op != Op::loop || branch->op != Op::if_ || !branch->results.empty()) {
    return std::nullopt;
  }
  for (const bool stays_if : {true, false}) {
    const Inst& stay = branch->regions[stays_if ? 0 : 1].insts.front();
    const Inst& leave = branch->regions[stays_if ? 1 : 0].insts.front();
    if (stay.op == Op::yield && leave.op == Op::break_ && leave.label() == loop.label()) {
      return LoopGuard{&*branch->position(), branch->operands[0], stays_if, &leave};
    }
  }
  return std::nullopt;
}

std::optional<LoopGuard> sole_guard_of(const Inst& loop) {
  return jumps_to(loop, Op::break_).size() == 1 && continues_only_at_end(loop) ? guard_of(loop)
                                                                               : std::nullopt;
}

Value next_value(const Inst& loop, size_t carried) {
  if (loop.op == Op::for_) {
    return passed_on(loop, carried);
  }
  const Value next = loop.continuing().terminator().operands[carried];
  const Values& passed = loop.continuing().args;
  const size_t position = std::ranges::find(passed, next) - passed.begin();
  const Value source = position < passed.size() ? passed_on(loop, position) : Value();
  return source ? source : next;
}

}  // namespace kiln::ir
