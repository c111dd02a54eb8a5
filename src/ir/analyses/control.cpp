#include "ir/analyses/control.hpp"

#include <algorithm>
#include <set>

namespace kiln::ir {
namespace {

struct EdgeWalk {
  void region(Region& region, Values* yielded) {
    for (Inst& inst : region.insts) {
      if (inst.op == Op::loop) {
        loops[inst.imm] = &inst;
        visit(inst, inst.body().args);
      } else if (inst.op == Op::yield) {
        visit(inst, *yielded);
      } else if (inst.op == Op::break_) {
        visit(inst, loops[inst.imm]->results);
      } else if (inst.op == Op::continue_) {
        visit(inst, loops[inst.imm]->continuing().args);
      }
      for (Region& nested : inst.regions) {
        this->region(nested, inst.op == Op::loop ? &inst.body().args : &inst.results);
      }
    }
  }

  const std::function<void(Inst&, Values&)>& visit;
  std::map<u64, Inst*> loops;
};

}  // namespace

void for_each_edge(Function& function, const std::function<void(Inst&, Values&)>& visit) {
  EdgeWalk{visit, {}}.region(function.body, nullptr);
}

std::vector<const Inst*> jumps_to(const Inst& loop, Op jump) {
  std::vector<const Inst*> found;
  walk(loop.body(), [&](const Inst& inst) {
    if (inst.op == jump && inst.imm == loop.imm) {
      found.push_back(&inst);
    }
  });
  return found;
}

bool continues_only_at_end(const Inst& loop) {
  return jumps_to(loop, Op::continue_) == std::vector{&loop.body().terminator()};
}

bool jumps_out(const Inst& inst, const std::function<bool(const Inst&)>& counts) {
  std::set<u64> inner_loops;
  return contains(inst, [&](const Inst& each) {
    if (each.op == Op::loop) {
      inner_loops.insert(each.imm);
    }
    return is_jump(each.op) && (each.op == Op::exit || !inner_loops.contains(each.imm)) &&
           (!counts || counts(each));
  });
}

bool has_barrier(const Inst& inst) {
  return contains(inst, [](const Inst& each) { return each.op == Op::barrier; });
}

std::optional<LoopGuard> guard_of(const Inst& loop) {
  const auto branch =
      std::ranges::find_if(loop.body().insts, [](const Inst& inst) { return !is_pure(inst.op); });
  if (branch->op != Op::if_ || !branch->results.empty()) {
    return std::nullopt;
  }
  for (const bool stays_if : {true, false}) {
    const Inst& stay = branch->regions[stays_if ? 0 : 1].insts.front();
    const Inst& leave = branch->regions[stays_if ? 1 : 0].insts.front();
    if (stay.op == Op::yield && leave.op == Op::break_ && leave.imm == loop.imm) {
      return LoopGuard{branch, branch->operands[0], stays_if, &leave};
    }
  }
  return std::nullopt;
}

std::optional<LoopGuard> sole_guard_of(const Inst& loop) {
  return jumps_to(loop, Op::break_).size() == 1 && continues_only_at_end(loop) ? guard_of(loop)
                                                                               : std::nullopt;
}

Value next_value(const Inst& loop, size_t argument) {
  const Value next = loop.continuing().terminator().operands[argument];
  const Values& passed = loop.continuing().args;
  const size_t position = std::ranges::find(passed, next) - passed.begin();
  if (position == passed.size()) {
    return next;
  }
  std::set<Value> sources;
  for (const Inst* jump : jumps_to(loop, Op::continue_)) {
    sources.insert(jump->operands[position]);
  }
  return sources.size() == 1 ? *sources.begin() : next;
}

}  // namespace kiln::ir
