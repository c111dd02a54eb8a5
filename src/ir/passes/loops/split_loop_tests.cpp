#include "ir/builder.hpp"
#include "ir/passes/passes.hpp"

namespace kiln::ir {
namespace {

/// The `break` that is all of one arm, if the other does nothing.
const Inst* sole_break(const Inst& test) {
  if (test.op != Op::if_ || !test.results.empty() ||
      test.regions[0].insts.size() + test.regions[1].insts.size() != 2) {
    return nullptr;
  }
  const size_t staying = test.regions[0].terminator().op == Op::yield ? 0 : 1;
  const Inst& other = test.regions[1 - staying].terminator();
  return test.regions[staying].terminator().op == Op::yield && other.op == Op::break_ ? &other
                                                                                      : nullptr;
}

/// Makes the short circuit before `test` leave the loop by itself. Gives that new test, if any.
Inst* split(Function& kernel, Inst& test) {
  const Inst* leave = sole_break(test);
  if (leave == nullptr || test.position() == test.region()->insts.begin()) {
    return nullptr;
  }
  Inst& first = *std::prev(test.position());
  if (first.op != Op::if_ || first.results.size() != 1 || first.result() != test.operands[0] ||
      kernel.users(first.result()).size() != 1 || contains(first, [](const Inst& inst) {
        return has_effect(inst.op, collective) || is_jump(inst.op);
      })) {
    return nullptr;
  }
  const u64 leaves_if = leave->region() == &test.regions[0] ? 1 : 0;
  for (const size_t arm : {0, 1}) {
    const Region& shortcut = first.regions[arm];
    if (shortcut.insts.size() != 1 || kernel.bits(shortcut.terminator().operands[0]) != leaves_if) {
      continue;
    }
    Builder b(kernel, first);
    Inst& early = b.add_if(first.operands[0]);
    b.at_end(early.regions[arm]).finish(Op::break_, leave->operands, leave->label());
    b.at_end(early.regions[1 - arm]).finish(Op::yield);
    InstList& rest = first.regions[1 - arm].insts;
    test.operands.set(0, rest.back().operands[0]);
    first.region()->insts.splice(first.position(), rest, rest.begin(), std::prev(rest.end()));
    first.erase();
    return &early;
  }
  return nullptr;
}

}  // namespace

void split_loop_tests(Function& kernel) {
  std::vector<Inst*> tests;
  walk(kernel.body, [&](Inst& inst) {
    if (sole_break(inst) != nullptr) {
      tests.push_back(&inst);
    }
  });
  while (!tests.empty()) {
    Inst* early = split(kernel, *tests.back());
    early != nullptr ? tests.push_back(early) : tests.pop_back();
  }
}

}  // namespace kiln::ir
