#include "frontend/tidy.hpp"

#include <algorithm>
#include <ranges>

#include "core/diagnostics/log.hpp"
#include "core/format.hpp"
#include "ir/rewrite.hpp"

namespace kiln::detail {

using ir::Inst;
using ir::Op;

void drop_unused_loads(ir::Function& function) {
  ir::ValueMap<bool> dropped;
  std::vector<Inst*> choices;
  ir::walk(function.body, [&](Inst& inst) {
    // A load through a chosen view is a branch with a load in each arm.
    if (inst.op == Op::if_ && inst.results.size() == 1 && !function.is_used(inst.result())) {
      inst.results.clear();
      for (ir::Region& arm : inst.regions) {
        arm.terminator().operands.assign({});
      }
      choices.push_back(&inst);
    }
    if (inst.op == Op::load && !function.is_used(inst.result())) {
      dropped[inst.result()] = true;
      for (const Inst* check = function.defined_by(inst.mask(), Op::check); check != nullptr;
           check = function.defined_by(check->mask(), Op::check)) {
        dropped[check->result()] = true;
      }
    }
  });
  ir::rewrite(function, [&](ir::Builder&, const Inst& inst) {
    return !inst.results.empty() && dropped.at(inst.result()) ? ir::Edit::remove() : ir::Edit();
  });
  const auto acts = [](const Inst& inst) { return !ir::is_pure(inst.op) && inst.op != Op::yield; };
  for (Inst* branch : choices | std::views::reverse) {
    if (!ir::contains(branch->regions[0], acts) && !ir::contains(branch->regions[1], acts)) {
      branch->erase();
    }
  }
}

void warn_of_empty_branches(const ir::Function& function) {
  const auto is_empty = [](const ir::Region& region) {
    return region.insts.front().op == Op::yield;
  };
  ir::walk(function.body, [&](const Inst& inst) {
    if (inst.op == Op::if_ && inst.results.empty() && std::ranges::all_of(inst.regions, is_empty)) {
      write_log(
          LogLevel::warn,
          message_at(
              inst.location,
              format("an if_ in kernel '{}' does nothing. A 'return' leaves only the "
                     "lambda: use exit_unit() to end the unit, or returning() to end a helper.",
                     function.name)));
    }
  });
}

}  // namespace kiln::detail
