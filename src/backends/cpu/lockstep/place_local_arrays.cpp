#include <bit>

#include "backends/cpu/lockstep/lockstep.hpp"
#include "ir/analyses/control.hpp"
#include "ir/analyses/reference.hpp"
#include "ir/rewrite.hpp"

namespace kiln::cpu {

using namespace ir;

void place_local_arrays(Function& kernel, const Target& target) {
  const u64 width = target.plane_dim;
  // If each plane is done before the next starts, they all share one copy.
  const bool planes_overlap =
      needs_time_slices(kernel) || std::ranges::any_of(kernel.body.insts, has_barrier);
  const u64 copies = planes_overlap ? (kernel.cube_dim() + width - 1) / width : 1;
  u64 scratch_bytes = 0;
  rewrite(kernel, [&](Builder& b, Inst& inst) -> Edit {
    if (inst.op == Op::array && kernel.type(inst.result()).space == Space::local) {
      kernel.retype(inst.result(), kernel.type(inst.result()).in(Space::scratch));
      inst.attribute = Allocation{inst.as<Allocation>().length * width * copies, scratch_bytes};
      scratch_bytes += (array_bytes(kernel, inst) + 63) / 64 * 64;
    } else if (is_access(inst.op) && kernel.type(inst.operands[0]).space == Space::scratch) {
      Value index = b.make(Op::mul, {inst.operands[1], b.index(width)});
      if (copies > 1) {
        const u64 length = kernel.definition(inst.operands[0])->as<Allocation>().length / copies;
        const Value plane =
            b.make(Op::shr, {b.make(Op::unit_pos, {}), b.index(std::countr_zero(width))});
        index = b.make(Op::add, {b.make(Op::mul, {plane, b.index(length)}), index});
      }
      inst.operands.set(1, b.make(Op::add, {index, b.make(Op::lane_pos, {})}));
    }
    return {};
  });
}

}  // namespace kiln::cpu
