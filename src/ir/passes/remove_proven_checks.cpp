#include "ir/analyses/ranges.hpp"
#include "ir/passes/passes.hpp"
#include "ir/rewrite.hpp"

namespace kiln::ir {

void remove_proven_checks(Function& kernel, const Target& target) {
  ValueMap<bool> proven;
  const Ranges visited(kernel, target.plane_dim, [&](const Inst& inst, const Ranges& here) {
    if (inst.op == Op::check) {
      proven[inst.result()] = here.proves(inst);
    }
  });
  rewrite(kernel, [&](Builder&, const Inst& inst) {
    return inst.op == Op::check && proven.at(inst.result()) ? inst.mask() : Value{};
  });
}

}  // namespace kiln::ir
