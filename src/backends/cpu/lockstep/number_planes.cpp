#include "backends/cpu/lockstep/lockstep.hpp"
#include "ir/rewrite.hpp"

namespace kiln::cpu {

using namespace ir;

void number_planes(Function& kernel, const Target& target) {
  rewrite(kernel, [&](Builder& b, const Inst& inst) -> Edit {
    if (inst.op != Op::unit_pos) {
      return {};
    }
    const Value first = b.make(Op::mul, {b.make(Op::plane_pos, {}), b.index(target.plane_dim)});
    return b.make(Op::add, {first, b.make(Op::lane_pos, {})});
  });
}

}  // namespace kiln::cpu
